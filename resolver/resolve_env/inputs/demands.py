"""One requirement, from its text."""

import re
import unicodedata
from dataclasses import replace
from itertools import accumulate
from typing import Literal
from urllib.parse import unquote, urlsplit

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.markers import marker_environment
from resolve_env.model.target import Platform
from resolve_env.model.url import Url, expand_variables, redact
from resolve_env.system.errors import InputError

MAX_REQUIREMENT_LENGTH = 4096
_DEEPEST_BRACKET = 50
_SOME_MACHINE = marker_environment(Version("3.12"), Platform.parse("linux"))
_LOCATION = re.compile(r"[a-z][a-z0-9+.-]*:[/\\]|file:|[.~/\\]|\$\{\w+\}/|[^@;=<>\s]*[/\\]", re.I)
_ARCHIVE = re.compile(r"[^@;\s]+\.(whl|zip|tar\.gz|tgz|tar\.bz2)(\[[^][]*\])?\s*(;|$)", re.I)
_NAMED_URL = re.compile(r"(?P<name>[\w.-]+(\s*\[[^]]*\])?)\s*@\s*(?P<rest>\S.*)")
_EGG = re.compile(r"[#&]egg=([\w.-]+)(?:\[([^]]*)\])?")
_WHEEL = re.compile(r"([\w.]+)-(\d[\w.!+]*)-.*\.whl")
_IGNORE = re.compile(
    r"#\s*resolve-env:\s*ignore[\s=\[]+(\w[\w.-]*(?:\s*,\s*\w[\w.-]*)*)[]\s:-]*(.*)"
)
_FREEZE = "use the output of `pip list --format=freeze` instead"
_HINTS = (
    (r"^(pip3?|conda|python3?|!pip|%pip) [a-z-]", "write the package alone, without the command"),
    (r"^(```|~~~)", "delete the lines of the code fence"),
    (r"^(WARNING|DEPRECATION|ERROR|Note):|^\[notice\]", "this is a message from pip; delete it"),
    (r"^Package\s+Version\b", f"this is the table of `pip list`; {_FREEZE}"),
    (r"^[\w.-]+\s{2,}\d\S*\s{2,}\w", f"this is the table of `conda list`; {_FREEZE}"),
    (r"^@EXPLICIT", f"this lists conda's own files; {_FREEZE}"),
    (r"^[\w.-]+\s*=\s*\d[^=]*=", f"this is conda's form; {_FREEZE}"),
    (r"^(name|channels|dependencies):", "the name of a conda environment must end in .yml"),
    (r"^\[(project|build-system|tool\.)", "this is TOML; name the file pyproject.toml"),
    (r"^[\w.\[\],-]+\s*=\s*\d", "use == for an exact version"),
    (r"^[\w.-]+\s+v?\d", "put == between the name and the version"),
    (r"^[\w.-]+(\s*[=<>~!]=\s*[\w.+]+)?(\s*,\s*|\s+)[A-Za-z]", "write one package on each line"),
    (r"=>|=<", "the signs are >= and <="),
    (r"^(<<<<<<<|=======|>>>>>>>)", "this is left from a merge conflict"),
    (r"\S#", "put a space before the comment"),
)


def parse_demand(text: str, origin: Origin, *, editable: bool = False) -> Demand:
    if len(text) > MAX_REQUIREMENT_LENGTH:
        problem = f"a requirement is longer than {MAX_REQUIREMENT_LENGTH:,} characters"
        raise InputError(f"{origin}: {problem}", "write one package on each line")
    try:
        demand = _parsed(text.strip(), origin, editable)
    except ValueError as error:
        known = (hint for pattern, hint in _HINTS if re.search(pattern, text))
        # The library's own words could quote a password.
        hint = odd_character(text) or next(known, "") or redact(str(error).partition("\n")[0])
        problem = f"{origin}: {redact(text)[:200]!r} is not a valid requirement"
        raise InputError(problem, hint) from error
    return replace(demand, editable=True) if editable else demand


def parse_marker(text: str) -> Marker:
    """Raises ValueError, also for a marker that would fail only when it is evaluated."""
    _check_depth(text)
    return _tried(Marker(text), "lock_file")


def parse_url(text: str) -> Url:
    """Raises ValueError."""
    url = Url(text)
    if len(text) > MAX_REQUIREMENT_LENGTH or "\0" in text:
        raise ValueError("the address is too long, or holds a NUL")
    try:
        urlsplit(url.address)
    except ValueError:
        raise ValueError("the address has no valid host") from None
    return url


def odd_character(text: str) -> str:
    """A hint about the first character that pasting or saving is likely to have put in."""
    found = re.search(r"[^\t\n -~]", text)
    if not found:
        return ""
    # What NULs and line ends look like in a file that `>>` has added to in PowerShell.
    if re.search("[\0\ufffd]|[\u0a20-\u0a7e\u0d20-\u0d7e]$", text):
        return "the file mixes encodings; type this line again and save the file as UTF-8"
    name = unicodedata.name(found[0], "a control character").lower()
    return f"it holds U+{ord(found[0]):04X} ({name}); delete it, or type it in ASCII"


def note_ignores(inputs: Inputs, origin: Origin, line: str) -> None:
    """Record any `# resolve-env: ignore ID, ID reason` in a line."""
    if found := _IGNORE.search(line):
        ids = re.findall(r"[^\s,]+", found[1])
        inputs.ignores[origin] = dict.fromkeys(ids, found[2].strip())
    elif re.search(r"#\s*resolve-env:", line):
        hint = "write `# resolve-env: ignore RULE-ID your reason`"
        raise InputError(f"{origin}: this comment is for resolve-env, but is not understood", hint)


def _parsed(text: str, origin: Origin, editable: bool) -> Demand:
    _check_depth(text)
    if named := _NAMED_URL.fullmatch(text):
        return _located(named["rest"], Requirement(named["name"]), origin)
    expanded = expand_variables(text)
    if editable or any(_LOCATION.match(x) or _ARCHIVE.match(x) for x in (text, expanded)):
        return _located(text, None, origin)
    found = Requirement(expanded)
    if found.url:
        raise ValueError("keep the name out of the variable, as in `name @ ${URL}`")
    marker = _tried(found.marker, "metadata") if found.marker else None
    name = canonicalize_name(found.name)
    return Demand(name, found.specifier, _extras(found), marker, origin=origin)


def _check_depth(text: str) -> None:
    steps = (1 if sign == "(" else -1 for sign in re.findall("[()]", text))
    if max(accumulate(steps), default=0) > _DEEPEST_BRACKET:
        raise ValueError(f"its brackets are nested more than {_DEEPEST_BRACKET} deep")


def _tried(marker: Marker, context: Literal["metadata", "lock_file"]) -> Marker:
    """A marker that cannot be evaluated would drop its line on every machine."""
    if not str(marker).isprintable():
        raise ValueError("the marker holds a character that cannot be printed")
    try:
        marker.evaluate(_SOME_MACHINE, context)
    except (UndefinedComparison, UndefinedEnvironmentName) as error:
        raise ValueError(f"the marker `{marker}` cannot be true or false") from error
    return marker


def _located(text: str, named: Requirement | None, origin: Origin) -> Demand:
    # A URL may hold a semicolon, so there a space must stand beside the marker's.
    location, *marker = re.split(r"\s;|;\s" if "://" in text else ";", text, maxsplit=1)
    location, extras = location.rstrip(), _extras(named) if named else frozenset()
    if found := re.fullmatch(r"([^#]*?)\[([\w, .-]*)\]", location):
        location, extras = found[1], _extras(Requirement(f"x[{found[2]}]"))
    if not location:
        raise ValueError("it names no path or address")
    filename = re.split(r"[/\\]", unquote(re.split("[#?]", expand_variables(location))[0]))[-1]
    egg, wheel = _EGG.search(location), _WHEEL.fullmatch(filename)
    if egg and egg[2]:
        extras = _extras(Requirement(f"x[{egg[2]}]"))
    name = named.name if named else egg[1] if egg else wheel[1] if wheel else ""
    return Demand(
        canonicalize_name(name),
        Requirement(f"x=={wheel[2]}").specifier if wheel else SpecifierSet(),
        extras,
        _tried(Marker(marker[0]), "metadata") if marker else None,
        parse_url(location),
        origin,
    )


def _extras(requirement: Requirement) -> frozenset[str]:
    return frozenset(map(canonicalize_name, requirement.extras))
