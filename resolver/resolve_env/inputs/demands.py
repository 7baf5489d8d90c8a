"""One requirement, from its text."""

import re
from dataclasses import replace
from urllib.parse import unquote

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.errors import InputError
from resolve_env.model.url import Url, expand_variables, redact

_LOCATION = re.compile(r"[a-z][a-z0-9+.-]*:[/\\]|file:|[.~/\\]|\$\{\w+\}/|[^@;=<>\s]*[/\\]", re.I)
_ARCHIVE = re.compile(r"[^@;\s]+\.(whl|zip|tar\.gz|tgz|tar\.bz2)(\[.*\])?\s*(;|$)", re.I)
_NAMED_URL = re.compile(r"(?P<name>[\w.-]+\s*(\[[^]]*\])?)\s*@\s*(?P<rest>\S.*)")
_EGG = re.compile(r"[#&]egg=([\w.-]+)(?:\[([^]]*)\])?")
_WHEEL = re.compile(r"([\w.]+)-(\d[\w.!+]*)-[^/\\]*\.whl(?:[#?].*)?$")
_IGNORE = re.compile(
    r"#\s*resolve-env:\s*ignore[\s=\[]+(\w[\w.-]*(?:\s*,\s*\w[\w.-]*)*)[]\s:-]*(.*)"
)
_HINTS = (
    (r"^(pip3?|conda|python3?|!pip|%pip) ", "write the package alone, without the command"),
    (r"^[\w.-]+\s*=\s*\d[^=]*=", "this is conda's form; use `pip list --format=freeze` instead"),
    (r"^[\w.\[\],-]+\s*=\s*\d", "use == for an exact version"),
    (r"^[\w.-]+\s+v?\d", "put == between the name and the version"),
    (r"^[\w.-]+\s+[A-Za-z]", "write one package on each line"),
    (r"=>|=<", "the signs are >= and <="),
    (r"^(<<<<<<<|=======|>>>>>>>)", "this is left from a merge conflict"),
    (r"\S#", "put a space before the comment"),
    (r"[^\x00-\x7f]", "it holds a character that is not ASCII"),
)


def parse_demand(text: str, origin: Origin, *, editable: bool = False) -> Demand:
    try:
        if named := _NAMED_URL.fullmatch(text):
            located = _located(named["rest"], Requirement(named["name"]), origin)
            return replace(located, editable=editable)
        if editable or _LOCATION.match(text) or _ARCHIVE.match(text):
            return replace(_located(text, None, origin), editable=editable)
        found = Requirement(expand_variables(text))
    except (InvalidRequirement, InvalidMarker) as error:
        hint = next((hint for pattern, hint in _HINTS if re.search(pattern, text)), "")
        problem = f"{origin}: {redact(text)[:200]!r} is not a valid requirement"
        raise InputError(problem, hint or str(error).splitlines()[0]) from error
    name = canonicalize_name(found.name)
    return Demand(name, found.specifier, _extras(found), found.marker, origin=origin)


def note_ignores(inputs: Inputs, origin: Origin, line: str) -> None:
    """Record any `# resolve-env: ignore ID, ID reason` in a line."""
    if found := _IGNORE.search(line):
        ids = re.findall(r"[^\s,]+", found[1])
        inputs.ignores[origin] = dict.fromkeys(ids, found[2].strip())
    elif re.search(r"#\s*resolve-env:", line):
        hint = "write `# resolve-env: ignore RULE-ID your reason`"
        raise InputError(f"{origin}: this comment is for resolve-env, but is not understood", hint)


def _located(text: str, named: Requirement | None, origin: Origin) -> Demand:
    # A URL may hold a semicolon, so there a space must stand beside the marker's.
    location, *marker = re.split(r"\s+;\s*|;\s+" if "://" in text else r"\s*;\s*", text, maxsplit=1)
    extras = _extras(named) if named else frozenset()
    if found := re.fullmatch(r"([^#]*?)\[([\w, .-]*)\]", location):
        location, extras = found[1], _extras(Requirement(f"x[{found[2]}]"))
    egg, wheel = _EGG.search(location), _WHEEL.search(unquote(location))
    if egg and egg[2]:
        extras = _extras(Requirement(f"x[{egg[2]}]"))
    name = named.name if named else egg[1] if egg else wheel[1] if wheel else ""
    return Demand(
        canonicalize_name(name),
        Requirement(f"x=={wheel[2]}").specifier if wheel else SpecifierSet(),
        extras,
        Marker(marker[0]) if marker else None,
        Url(location),
        origin,
    )


def _extras(requirement: Requirement) -> frozenset[str]:
    return frozenset(map(canonicalize_name, requirement.extras))
