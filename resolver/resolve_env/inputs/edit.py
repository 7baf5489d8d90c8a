"""Changing one requirement in a user's file, and no other byte."""

import codecs
import json
import re

from resolve_env.model.demand import Demand
from resolve_env.system.files import read_bytes, replace_file

_PART = r"(?:===?|~=|!=|<=?|>=?|=)[ \t]*[\w.*+!-]+"
_SPECIFIER = rf"{_PART}(?:[ \t]*,[ \t]*{_PART})*"


def rewrite(demand: Demand, specifier: str) -> bool:
    """Put a new specifier on the demand's line. False if the line cannot be changed safely."""
    assert demand.origin
    data = read_bytes(demand.origin.path)
    encoding = "utf-16-be" if data.startswith(codecs.BOM_UTF16_BE) else json.detect_encoding(data)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "surrogatepass"
    pieces = re.split(r"(\r\n|\r|\n)", data.decode(encoding, errors))
    at = 2 * (demand.origin.line - 1)
    line = pieces[at] if 0 <= at < len(pieces) else ""
    name = "[-_.]+".join(map(re.escape, demand.name.split("-")))
    found = re.search(rf"(?<![\w.-]){name}[ \t]*(?:\[[^]]*\])?[ \t(]*({_SPECIFIER})", line, re.I)
    # Hashes belong to the old version, and conda's versions are not the index's.
    if not found or demand.conda or "--hash" in line or line.endswith("\\"):
        return False
    spaced = re.fullmatch(r"(===?[ \t]*)[^,*]+", found[1])
    new = spaced[1] + specifier[2:] if spaced and specifier.startswith("==") else specifier
    pieces[at] = line[: found.start(1)] + new + line[found.end(1) :]
    replace_file(demand.origin.path, "".join(pieces).encode(encoding, errors))
    return True
