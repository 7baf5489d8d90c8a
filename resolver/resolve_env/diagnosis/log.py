"""A log as people paste it, cut down to the parts that can tell of an error."""

import html
import io
import json
import re
from collections.abc import Iterator
from typing import IO

_CHUNK = 2 << 20
_WINDOW = 6000
_MOST_WINDOWS = 1000
_ALARMS = ("rror", "Exception", "Traceback", "ERROR", "Warning", "ailed", "version")
_COLOUR = re.compile(
    r"(?:\x1b|\\u001b|\\x1b|\\033|\u241b|\ufffd|\^\[)\[[0-9;?]*[A-Za-z]|\[[0-9;]+m"
)
_PREFIX = re.compile(r"\[(?:rank|default)\d+\]: ?|\([\w =]*pid=\d+[^)]{0,40}\) ?")
# Python refuses to convert a number of thousands of digits, as in `&#99...9;`.
_LONG_NUMBER = re.compile(r"(&#\d{20})\d+")
_BOXES = re.compile("[\u2500-\u257f\u2771]")


def read_log(stream: IO[bytes]) -> str:
    """Its start, its end, and what surrounds each distinct alarming word between them."""
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    text = io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)[:4]), "replace")
    kept, last = [text.read(_CHUNK)], ""
    seen: set[str] = set()
    while chunk := text.read(_CHUNK):
        # The last full chunk stays whole, in case the final one is short.
        if len(chunk) == _CHUNK:
            kept += _windows(last + chunk[:_WINDOW], seen)
            last = ""
        last += chunk
    text.detach()
    buffered.detach()
    return clean("\n".join(kept) + "\n" * (len(kept) > 1) + last)


def clean(text: str) -> str:
    """Without colours, rank prefixes, the boxes of rich tracebacks, or a notebook's escapes."""
    text = _BOXES.sub(" ", _PREFIX.sub("", _COLOUR.sub("", text)))
    text = _LONG_NUMBER.sub(r"\1", text)
    return html.unescape(text).replace('\\"', '"').replace("\\\\", "/").replace("\\", "/")


def _windows(text: str, seen: set[str]) -> Iterator[str]:
    for word in _ALARMS:
        at = text.find(word)
        while at >= 0 and len(seen) < _MOST_WINDOWS:
            kind = re.sub(r"[\d.]+", "", text[at : at + 120].partition("\n")[0])[:80]
            if kind not in seen:
                seen.add(kind)
                yield text[max(at - _WINDOW, 0) : at + _WINDOW]
            at = text.find(word, at + 1)
