"""Reading one requirement from its text, with a hint for each usual way of getting it wrong."""

import re
import unicodedata
from itertools import accumulate
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.markers import marker_environment
from resolve_env.model.target import Platform
from resolve_env.model.url import Url, expand_variables, redact
from resolve_env.system.errors import InputError

MAX_REQUIREMENT_LENGTH = 4096
MAX_QUOTED_LENGTH = 200
"""How much of a user's text an error repeats."""
CODE_FENCE_HINT = "delete the lines of the code fence"

_MAX_BRACKET_DEPTH = 50
_SAMPLE_ENVIRONMENT = marker_environment(Version("3.12"), Platform.parse("linux"))

_START_OF_LOCATION = re.compile(
    r"[a-z][a-z0-9+.-]*:[/\\]"  # A scheme, or a drive of Windows.
    r"|file:"
    r"|[.~/\\]"
    r"|\$\{\w+\}/"  # ${ROOT}/
    r"|[^@;=<>\s]*[/\\]",  # A folder.
    re.I,
)
# An archive's bare name, then any extras, then a marker or the end.
_ARCHIVE = re.compile(r"[^@;\s]+\.(whl|zip|tar\.gz|tgz|tar\.bz2)(\[[^][]*\])?\s*(;|$)", re.I)
# name[extras] @ location ; marker
_NAMED_URL = re.compile(r"(?P<name>[\w.-]+(\s*\[[^]]*\])?)\s*@\s*(?P<rest>\S.*)")
_LOCATION_WITH_EXTRAS = re.compile(r"(?P<location>[^#]*?)\[(?P<extras>[\w, .-]*)\]")
_EGG_FRAGMENT = re.compile(r"[#&]egg=(?P<name>[\w.-]+)(?:\[(?P<extras>[^]]*)\])?")
# Not packaging's `parse_wheel_filename`, which also demands valid tags. Those may be a variable
# that is unset where `check` runs, as in torch-2.2.2-${TAGS}.whl, and the version still counts.
_WHEEL_NAME = re.compile(r"(?P<name>[\w.]+)-(?P<version>\d[\w.!+]*)-.*\.whl")

_COMMENT_FOR_US = re.compile(r"#\s*resolve-env:")
_IGNORE_COMMENT = re.compile(
    r"#\s*resolve-env:\s*ignore[\s=\[]+"
    r"(?P<ids>\w[\w.-]*(?:\s*,\s*\w[\w.-]*)*)"
    r"[]\s:-]*(?P<reason>.*)"
)

_NOT_PLAIN_ASCII = re.compile(r"[^\t\n -~]")
# What NULs and line ends look like in a file that `>>` has added to in PowerShell.
_MIXED_ENCODINGS = re.compile("[\0\ufffd]|[\u0a20-\u0a7e\u0d20-\u0d7e]$")

_FREEZE = "use the output of `pip list --format=freeze` instead"
# What an invalid line may look like, and the hint for it. The first that matches is given.
_HINTS = (
    (r"^(pip3?|conda|python3?|!pip|%pip) [a-z-]", "write the package alone, without the command"),
    (r"^(```|~~~)", CODE_FENCE_HINT),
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
    """Read a requirement, a path or a URL, as pip takes them. Raises InputError."""
    if len(text) > MAX_REQUIREMENT_LENGTH:
        problem = f"a requirement is longer than {MAX_REQUIREMENT_LENGTH:,} characters"
        raise InputError(f"{origin}: {problem}", "write one package on each line")
    try:
        demand = _parse(text.strip(), origin, editable)
    except ValueError as error:
        problem = f"{origin}: {excerpt(text)!r} is not a valid requirement"
        raise InputError(problem, _hint(text, error)) from error
    return replace(demand, editable=True) if editable else demand


def parse_marker(text: str) -> Marker:
    """Read a lock's marker. Raises ValueError, also if it would fail only when it is evaluated."""
    _check_bracket_depth(text)
    return _usable_marker(Marker(text), "lock_file")


def parse_url(text: str) -> Url:
    """Read an address or a path. Raises ValueError."""
    url = Url(text)
    if len(text) > MAX_REQUIREMENT_LENGTH or "\0" in text:
        raise ValueError("the address is too long, or holds a NUL")
    try:
        urlsplit(url.address)
    except ValueError:
        raise ValueError("the address has no valid host") from None
    return url


def excerpt(text: str) -> str:
    """Return the start of a user's text, without its secrets, for an error to quote."""
    return redact(text[:MAX_REQUIREMENT_LENGTH])[:MAX_QUOTED_LENGTH]


def odd_character_hint(text: str) -> str:
    """Return a hint about the first character that pasting or saving put in; "" if none."""
    odd = _NOT_PLAIN_ASCII.search(text)
    if not odd:
        return ""
    if _MIXED_ENCODINGS.search(text):
        return "the file mixes encodings; type this line again and save the file as UTF-8"
    name = unicodedata.name(odd[0], "a control character").lower()
    return f"it holds U+{ord(odd[0]):04X} ({name}); delete it, or type it in ASCII"


def note_ignores(inputs: Inputs, origin: Origin, line: str) -> None:
    """Record any `# resolve-env: ignore ID, ID reason` in a line."""
    if comment := _IGNORE_COMMENT.search(line):
        ids = re.findall(r"[^\s,]+", comment["ids"])
        inputs.ignores[origin] = dict.fromkeys(ids, comment["reason"].strip())
    elif _COMMENT_FOR_US.search(line):
        hint = "write `# resolve-env: ignore RULE-ID your reason`"
        raise InputError(f"{origin}: this comment is for resolve-env, but is not understood", hint)


def note_all_ignores(inputs: Inputs, path: Path, text: str) -> None:
    """Record such comments on every line of a file."""
    for number, line in enumerate(text.split("\n"), 1):
        note_ignores(inputs, Origin(path, number), line)


def _hint(text: str, error: ValueError) -> str:
    if hint := odd_character_hint(text):
        return hint
    for pattern, hint in _HINTS:
        if re.search(pattern, text):
            return hint
    # The library's own words could quote a password.
    return redact(str(error).partition("\n")[0])


def _parse(text: str, origin: Origin, editable: bool) -> Demand:
    _check_bracket_depth(text)
    if named_url := _NAMED_URL.fullmatch(text):
        return _parse_location(named_url["rest"], Requirement(named_url["name"]), origin)
    expanded = expand_variables(text)
    if editable or _is_location(text) or _is_location(expanded):
        return _parse_location(text, None, origin)
    requirement = Requirement(expanded)
    if requirement.url:
        raise ValueError("keep the name out of the variable, as in `name @ ${URL}`")
    marker = _usable_marker(requirement.marker, "metadata") if requirement.marker else None
    name = canonicalize_name(requirement.name)
    return Demand(name, requirement.specifier, _extras_of(requirement), marker, origin=origin)


def _is_location(text: str) -> bool:
    return bool(_START_OF_LOCATION.match(text) or _ARCHIVE.match(text))


def _parse_location(text: str, named: Requirement | None, origin: Origin) -> Demand:
    """Read a path or URL with any extras and marker. `named` is what stood before an `@`."""
    # A URL may hold a semicolon, so there a space must stand beside the marker's.
    separator = r"\s;|;\s" if "://" in text else ";"
    location, *marker_texts = re.split(separator, text, maxsplit=1)
    location = location.rstrip()
    extras = _extras_of(named) if named else frozenset()
    if with_extras := _LOCATION_WITH_EXTRAS.fullmatch(location):
        location = with_extras["location"]
        extras = _parse_extras(with_extras["extras"])
    if not location:
        raise ValueError("it names no path or address")

    # A wheel's name is overruled by an #egg= fragment, and that by the name before the `@`.
    name = ""
    specifier = SpecifierSet()
    egg = _EGG_FRAGMENT.search(location)
    if egg and egg["extras"]:
        extras = _parse_extras(egg["extras"])
    if wheel := _WHEEL_NAME.fullmatch(_file_name(location)):
        name = wheel["name"]
        specifier = Requirement(f"placeholder=={wheel['version']}").specifier
    if egg:
        name = egg["name"]
    if named:
        name = named.name

    marker = _usable_marker(Marker(marker_texts[0]), "metadata") if marker_texts else None
    return Demand(canonicalize_name(name), specifier, extras, marker, parse_url(location), origin)


def _file_name(location: str) -> str:
    path = re.split("[#?]", expand_variables(location))[0]
    return re.split(r"[/\\]", unquote(path))[-1]


def _parse_extras(text: str) -> frozenset[str]:
    return _extras_of(Requirement(f"placeholder[{text}]"))


def _extras_of(requirement: Requirement) -> frozenset[str]:
    return frozenset(map(canonicalize_name, requirement.extras))


def _check_bracket_depth(text: str) -> None:
    steps = (1 if bracket == "(" else -1 for bracket in re.findall("[()]", text))
    if max(accumulate(steps), default=0) > _MAX_BRACKET_DEPTH:
        raise ValueError(f"its brackets are nested more than {_MAX_BRACKET_DEPTH} deep")


def _usable_marker(marker: Marker, context: Literal["metadata", "lock_file"]) -> Marker:
    """Refuse a marker that cannot be evaluated, which would drop its line on every machine."""
    if not str(marker).isprintable():
        raise ValueError("the marker holds a character that cannot be printed")
    try:
        marker.evaluate(_SAMPLE_ENVIRONMENT, context)
    except (UndefinedComparison, UndefinedEnvironmentName) as error:
        raise ValueError(f"the marker `{marker}` cannot be true or false") from error
    return marker
