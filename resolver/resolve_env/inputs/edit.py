"""Changing one requirement in a user's file, and no other byte."""

import codecs
import json
import re

from resolve_env.model.demand import Demand
from resolve_env.system.files import read_bytes, replace_file

_BOUND = r"(?:===?|~=|!=|<=?|>=?|=)[ \t]*[\w.*+!-]+"
_SPECIFIER = rf"{_BOUND}(?:[ \t]*,[ \t]*{_BOUND})*"
_EXTRAS = r"\[[^]]*\]"
_EXACT_PIN = re.compile(r"(?P<operator_and_space>===?[ \t]*)[^,*]+")
# Splitting with this gives lines and their ends in turn.
_LINE_END = re.compile(r"(\r\n|\r|\n)")


def replace_specifier(demand: Demand, specifier: str) -> bool:
    """Put a new specifier on the demand's line. False if the line cannot be changed safely."""
    assert demand.origin
    data = read_bytes(demand.origin.path)
    encoding, errors = _lossless_codec(data)
    lines_and_ends = _LINE_END.split(data.decode(encoding, errors))
    index = 2 * (demand.origin.line - 1)
    if not 0 <= index < len(lines_and_ends):
        return False
    line = lines_and_ends[index]
    # Hashes belong to the old version, and conda's versions are not the index's.
    if demand.conda or "--hash" in line or line.endswith("\\"):
        return False
    new_line = _with_specifier(line, demand.name, specifier)
    if new_line is None:
        return False
    lines_and_ends[index] = new_line
    replace_file(demand.origin.path, "".join(lines_and_ends).encode(encoding, errors))
    return True


def _lossless_codec(data: bytes) -> tuple[str, str]:
    """Return an encoding and an error handler with which these bytes can be written back."""
    # Plain "utf-16" would write in this machine's byte order.
    encoding = "utf-16-be" if data.startswith(codecs.BOM_UTF16_BE) else json.detect_encoding(data)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "surrogatepass"
    return encoding, errors


def _with_specifier(line: str, name: str, specifier: str) -> str | None:
    """Return the line with a package's specifier replaced, or None if it has none there."""
    any_spelling = "[-_.]+".join(map(re.escape, name.split("-")))
    pattern = rf"(?<![\w.-]){any_spelling}[ \t]*(?:{_EXTRAS})?[ \t(]*(?P<specifier>{_SPECIFIER})"
    requirement = re.search(pattern, line, re.I)
    if not requirement:
        return None
    old_pin = _EXACT_PIN.fullmatch(requirement["specifier"])
    if old_pin and specifier.startswith("=="):
        specifier = old_pin["operator_and_space"] + specifier.removeprefix("==")
    start, end = requirement.span("specifier")
    return line[:start] + specifier + line[end:]
