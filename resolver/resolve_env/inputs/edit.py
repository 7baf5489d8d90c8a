"""Changing requirements in a user's files, and no other byte."""

import codecs
import json
import re
from collections.abc import Mapping
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from resolve_env.model.demand import Demand
from resolve_env.system.files import read_bytes, replace_file

_BOUND = r"(?:===?|~=|!=|<=?|>=?|=)[ \t]*[\w.*+!-]+"
_SPECIFIER = rf"{_BOUND}(?:[ \t]*,[ \t]*{_BOUND})*"
_EXTRAS = r"\[[^]]*\]"
_EXACT_PIN = re.compile(r"(?P<operator_and_space>===?[ \t]*)[^,*]+")
# A string is matched so that a # inside it is passed over.
_COMMENT = re.compile(r"""(?P<quoted>"(?:[^"\\]|\\.)*"|'[^']*')|#.*""")
_NO_PART_OF_A_MARKER = re.compile(r"""[\s'"\\()]""")
# Splitting with this gives lines and their ends in turn.
_LINE_END = re.compile(r"(\r\n|\r|\n)")


def replace_specifiers(edits: Mapping[Demand, str]) -> bool:
    """Give each demand its new specifier. If any line cannot be changed safely, none is."""
    contents: dict[Path, bytes] = {}
    # Copies on one line that differ only in their extras are edited together.
    distinct = {(each.origin, each.name, each.specifier, each.marker): each for each in edits}
    for demand in distinct.values():
        assert demand.origin
        path = demand.origin.path.resolve()
        data = _edited(contents.get(path) or read_bytes(path), demand, edits[demand])
        if data is None:
            return False
        contents[path] = data
    for path, data in contents.items():
        replace_file(path, data)
    return True


def _edited(data: bytes, demand: Demand, specifier: str) -> bytes | None:
    assert demand.origin
    encoding, errors = _lossless_codec(data)
    lines_and_ends = _LINE_END.split(data.decode(encoding, errors))
    index = 2 * (demand.origin.line - 1)
    if not 0 <= index < len(lines_and_ends):
        return None
    line = lines_and_ends[index]
    # Hashes belong to the old version, and conda's versions are not the index's.
    if demand.conda or "--hash" in line or line.endswith("\\"):
        return None
    places = _places_of(demand, line)
    if not places:
        return None
    for start, end in reversed(places):
        line = line[:start] + _spelt_like(line[start:end], specifier) + line[end:]
    lines_and_ends[index] = line
    return "".join(lines_and_ends).encode(encoding, errors)


def _lossless_codec(data: bytes) -> tuple[str, str]:
    """Return an encoding and an error handler with which these bytes can be written back."""
    # Plain "utf-16" would write in this machine's byte order.
    encoding = "utf-16-be" if data.startswith(codecs.BOM_UTF16_BE) else json.detect_encoding(data)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "surrogatepass"
    return encoding, errors


def _places_of(demand: Demand, line: str) -> list[tuple[int, int]]:
    """Return where a demand's specifier stands in a line, which may hold other demands too."""
    any_spelling = "[-_.]+".join(map(re.escape, demand.name.split("-")))
    pattern = rf"(?<![\w.-]){any_spelling}[ \t]*(?:{_EXTRAS})?[ \t(]*(?P<specifier>{_SPECIFIER})"
    code = _COMMENT.sub(lambda found: found["quoted"] or "", line)
    places = [
        found.span("specifier")
        for found in re.finditer(pattern, code, re.I)
        if _is_same_specifier(found["specifier"], demand)
    ]
    if len(places) > 1:
        return [(start, end) for start, end in places if _has_marker_of(demand, code[end:])]
    return places


def _is_same_specifier(text: str, demand: Demand) -> bool:
    try:
        return SpecifierSet(text) == demand.specifier
    except InvalidSpecifier:
        return False


def _has_marker_of(demand: Demand, rest: str) -> bool:
    """Whether the text after a specifier goes on with the demand's marker, or likewise has none."""
    rest = _NO_PART_OF_A_MARKER.sub("", rest)
    if demand.marker is None:
        return not rest.startswith(";")
    marker = _NO_PART_OF_A_MARKER.sub("", str(demand.marker))
    return bool(re.match(rf";{re.escape(marker)}(?![\w.])", rest))


def _spelt_like(old: str, specifier: str) -> str:
    """Return a specifier, keeping the sign and the spacing of an old pin."""
    old_pin = _EXACT_PIN.fullmatch(old)
    if old_pin and specifier.startswith("=="):
        return old_pin["operator_and_space"] + specifier.removeprefix("==")
    return specifier
