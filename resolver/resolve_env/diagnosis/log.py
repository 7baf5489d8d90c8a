"""What a log shows: whether it has a symptom, whose code its frames are in, and which versions."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from packaging.version import InvalidVersion, Version

from resolve_env.knowledge import Knowledge

GAP = 200
"""The most characters that `...` in a symptom stands for. Matches this near are of one error."""

_NOISE = str.maketrans("", "", " \t\r\n\f\v\xa0`'\"\u2018\u2019\u201c\u201d*")
_FRAME = re.compile(r"(?:site|dist)-packages/+(?:[^/\s]+\.egg/)?(\w+)(?:/+(\w+))?")
_LONGEST_VERSION = 100
_NUMBER = r"v?(\d+\.\d[\w.+]*)"
_VERSION_FORMS = (
    # As installers print it, and in a folder's name: torch-2.1.0
    rf"(?<![\w.-])([a-z][\w.-]{{0,40}}?)-{_NUMBER}(?=\.dist-info|-py\d|\s|$)",
    # A line of a package list: torch==2.1.0, or torch   2.1.0
    rf"^[^\S\n]*(?:\[pip3?\] |- )?([a-z][\w.-]{{0,40}})(?:==|:? +){_NUMBER}[^\S\n]*$",
    # From a bug template: `torch` version: 2.1.0
    r"(?<![\w.-])([a-z][\w.-]{0,40})`?(?: version|\.__version__)[^:=\n]{0,8}[:=] *" + _NUMBER,
)
# How Python joins one traceback to the next, as `squeeze` leaves it.
_CHAINED = ("directcauseofthefollowingexception:", "anotherexceptionoccurred:")


def squeeze(text: str) -> str:
    """Return a text without case, quotes or white space, since pasting changes all three."""
    return text.lower().translate(_NOISE).replace("\\", "/")


class Log:
    """The text of a failed run. Positions in it are those of its squeezed form."""

    def __init__(self, text: str, knowledge: Knowledge) -> None:
        self.text = text
        self.squeezed = squeeze(text)
        self._knowledge = knowledge

    def shows(self, pattern: str) -> bool:
        """Whether a rule's symptom or context is in the log."""
        return self.find(pattern) >= 0

    def find(self, pattern: str) -> int:
        """Return where a symptom last begins, or -1. `...` stands for any short text."""
        parts = [part for part in squeeze(pattern).split("...") if part]
        if not parts or not all(part in self.squeezed for part in parts):
            return -1
        *earlier, last = parts
        if not earlier:
            return self.squeezed.rfind(last)
        # From the end backwards. One regular expression would try every choice of gaps.
        starts = list(self._places(last))
        for part in reversed(earlier):
            starts = [
                start for start in self._places(part) if _is_followed(start + len(part), starts)
            ]
        return max(starts, default=-1)

    @cached_property
    def frames(self) -> list[set[str]]:
        """For each frame in an installed package, the distributions that it could belong to."""
        modules = _FRAME.findall(self.text)
        return [self._knowledge.likely_providers(module, inner) for module, inner in modules]

    @cached_property
    def packages_in_frames(self) -> set[str]:
        """Every distribution that some frame could belong to."""
        return set().union(*self.frames)

    @cached_property
    def last_failure(self) -> int:
        """Where the last chain of tracebacks begins."""
        start = len(self.squeezed)
        while (start := self.squeezed.rfind("traceback(mostrecent", 0, start)) > 0:
            just_before = self.squeezed[max(start - 100, 0) : start]
            if not any(words in just_before for words in _CHAINED):
                break
        return start

    @cached_property
    def python(self) -> Version | None:
        """The version of Python that the frames' paths show."""
        found = re.search(r"(?ia)/python(3)\.?(\d{1,2})/", self.text)
        return Version(f"{found[1]}.{found[2]}") if found else None

    def versions(self, names: Collection[str]) -> dict[str, Version]:
        """Return the versions that the log gives for these packages."""
        versions = {}
        for form in _VERSION_FORMS:
            for typed_name, number in re.findall(form, self.text, re.I | re.M):
                name = self._knowledge.index_name_for_log(typed_name)
                if name in names and len(number) <= _LONGEST_VERSION:
                    with suppress(InvalidVersion):
                        versions[name] = Version(number.removesuffix(".dist").rstrip("."))
        return versions

    def _places(self, part: str) -> Iterator[int]:
        position = -1
        while (position := self.squeezed.find(part, position + 1)) >= 0:
            yield position


def _is_followed(end: int, starts: Sequence[int]) -> bool:
    """Whether one of the sorted starts lies within a gap after this end."""
    nearest = bisect_left(starts, end)
    return nearest < len(starts) and starts[nearest] - end <= GAP
