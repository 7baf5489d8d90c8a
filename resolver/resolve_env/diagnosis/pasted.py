"""Reading a log as people paste it, cut down to the parts that can tell of an error."""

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
# What torchrun and ray put before each line of a worker.
_PREFIX = re.compile(r"\[(?:rank|default)\d+\]: ?|\([\w =]*pid=\d+[^)]{0,40}\) ?")
# Python refuses to convert a number of thousands of digits, as in `&#99...9;`.
_LONG_NUMBER = re.compile(r"(&#\d{20})\d+")
_BOXES = re.compile("[\u2500-\u257f\u2771]")


def read_log(stream: IO[bytes]) -> str:
    """Return a log's start and end, and what surrounds each distinct alarm between them."""
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    reader = io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)[:4]), "replace")
    start = reader.read(_CHUNK)
    windows: list[str] = []
    seen: set[str] = set()
    end = ""
    while chunk := reader.read(_CHUNK):
        # The last full chunk stays whole, in case the final one is short.
        if len(chunk) == _CHUNK:
            windows += _windows(end + chunk[:_WINDOW], seen)
            end = ""
        end += chunk
    # Otherwise the wrappers would close the caller's stream.
    reader.detach()
    buffered.detach()
    return _cleaned("\n".join([start, *windows, end]) if windows else start + end)


def _cleaned(text: str) -> str:
    """Remove colours, rank prefixes, the boxes of rich tracebacks, and a notebook's escapes."""
    text = _COLOUR.sub("", text)
    text = _PREFIX.sub("", text)
    text = _BOXES.sub(" ", text)
    text = html.unescape(_LONG_NUMBER.sub(r"\1", text))
    return text.replace('\\"', '"').replace("\\\\", "/").replace("\\", "/")


def _windows(text: str, seen: set[str]) -> Iterator[str]:
    """Yield the text around each alarm. Lines that differ only in their numbers count as one."""
    for word in _ALARMS:
        position = text.find(word)
        while position >= 0 and len(seen) < _MOST_WINDOWS:
            rest_of_line = text[position : position + 120].partition("\n")[0]
            kind = re.sub(r"[\d.]+", "", rest_of_line)[:80]
            if kind not in seen:
                seen.add(kind)
                yield text[max(position - _WINDOW, 0) : position + _WINDOW]
            position = text.find(word, position + 1)
