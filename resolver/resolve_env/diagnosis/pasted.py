"""Reading a log as people paste it, cut down to the parts that can tell of an error."""

import html
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import IO

from resolve_env.diagnosis.log import squeeze

# This much of the start and of the end is always kept.
_END_SIZE = 2 << 20
_BLOCK_SIZE = 64 << 10
_WINDOW = 6000
_MOST_WINDOWS_FOR_A_WORD = 100
_MOST_BLOCKS_FOR_A_SYMPTOM = 3
_MOST_LINES_REMEMBERED = 100_000
_ALARMS = (
    *("cannot import name", "No module named", "has no attribute"),
    *("rror", "Exception", "Traceback", "ERROR", "Warning", "ailed", "version"),
)
_NO_DIGITS = str.maketrans("", "", "0123456789")
_COLOUR = re.compile(
    r"(?:\x1b|\\u001b|\\x1b|\\033|\u241b|\ufffd|\^\[)\[[0-9;?]*[A-Za-z]|\[[0-9;]+m"
)
# What torchrun and ray put before each line of a worker.
_PREFIX = re.compile(r"\[(?:rank|default)\d+\]: ?|\([\w =]*pid=\d+[^)]{0,40}\) ?")
# Python refuses to convert a number of thousands of digits, as in `&#99...9;`.
_LONG_NUMBER = re.compile(r"(&#\d{20})\d+")
_BOXES = re.compile("[\u2500-\u257f\u2771]")


def read_log(stream: IO[bytes], symptoms: Iterable[str] = ()) -> str:
    """Return a log's start and end, and of what lies between, all that may tell of an error.

    That is wherever one of the symptoms shows, and around each kind of alarm.
    """
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    reader = io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)[:4]), "replace")
    start = reader.read(_END_SIZE)
    sieve = _Sieve(symptoms)
    kept: list[str] = []
    before, end = start[-_WINDOW:], ""
    is_cut = False
    while block := reader.read(_BLOCK_SIZE):
        end += block
        if len(end) > _END_SIZE + _BLOCK_SIZE:
            kept += sieve.parts_to_keep(before + end[: _BLOCK_SIZE + _WINDOW])
            before, end = end[_BLOCK_SIZE - _WINDOW : _BLOCK_SIZE], end[_BLOCK_SIZE:]
            is_cut = True
    # Otherwise the wrappers would close the caller's stream.
    reader.detach()
    buffered.detach()
    return _cleaned("\n".join([start, *kept, before + end]) if is_cut else start + end)


class _Sieve:
    """Picks from the middle of a long log. Lines that differ only in their numbers count as one."""

    def __init__(self, symptoms: Iterable[str]) -> None:
        self._symptoms = symptoms
        self._lines_seen: set[str] = set()
        self._times_kept: Counter[object] = Counter()
        self._alarms_seen: dict[str, set[str]] = {word: set() for word in _ALARMS}

    @cached_property
    def _clues(self) -> set[tuple[str, ...]]:
        """The parts of each symptom, in the form in which lines are compared."""
        patterns = (squeeze(text).translate(_NO_DIGITS) for text in self._symptoms)
        return {tuple(filter(None, pattern.split("..."))) for pattern in patterns} - {()}

    def parts_to_keep(self, block: str) -> list[str]:
        """Return all of a block if it shows a symptom, and else what surrounds its alarms."""
        if len(self._lines_seen) > _MOST_LINES_REMEMBERED:
            self._lines_seen.clear()
        lines = dict.fromkeys(_cleaned(block).translate(_NO_DIGITS).split("\n"))
        new_lines = [line for line in lines if line not in self._lines_seen]
        if not new_lines:
            return []
        self._lines_seen.update(new_lines)
        text = squeeze("".join(new_lines))
        shown = [clue for clue in self._clues if all(part in text for part in clue)]
        self._times_kept.update(shown)
        if any(self._times_kept[clue] <= _MOST_BLOCKS_FOR_A_SYMPTOM for clue in shown):
            return [block]
        return list(self._windows(block))

    def _windows(self, block: str) -> Iterator[str]:
        """Yield the text around each new kind of alarm. No one word can crowd out the others."""
        for word, seen in self._alarms_seen.items():
            position = block.find(word)
            while position >= 0 and len(seen) < _MOST_WINDOWS_FOR_A_WORD:
                rest_of_line = block[position : position + 120].partition("\n")[0]
                kind = re.sub(r"[\d.]+", "", rest_of_line)[:80]
                if kind not in seen:
                    seen.add(kind)
                    yield block[max(position - _WINDOW, 0) : position + _WINDOW]
                position = block.find(word, position + 1)


def _cleaned(text: str) -> str:
    """Remove colours, rank prefixes, the boxes of rich tracebacks, and a notebook's escapes."""
    text = _COLOUR.sub("", text)
    text = _PREFIX.sub("", text)
    text = _BOXES.sub(" ", text)
    text = html.unescape(_LONG_NUMBER.sub(r"\1", text))
    return text.replace('\\"', '"').replace("\\\\", "/").replace("\\", "/")
