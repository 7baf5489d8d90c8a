"""The core metadata of a distribution, installed or not."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.model.demand import Demand
from resolve_env.model.markers import applies
from resolve_env.model.url import Url

UNKNOWN_VERSION = Version("0+unknown")
"""That of a source tree, where only a build would tell."""
UNREADABLE = "dependencies are not known: only a build would tell, which --allow-build permits"
REFUSED_BY_PIP = "its metadata is not valid, so pip 24.1 and newer refuse it; install with uv"
# With an `or` outside brackets, the line could apply without that extra.
_FOR_AN_EXTRA = re.compile(
    r""";(?:(?:\([^()]*\)|[^()o]|o(?!r ))* and)?\s*extra\s*==\s*["']([\w.-]+)["']$"""
)
_USUAL = re.compile(
    r"[a-zA-Z0-9]([\w.-]*[a-zA-Z0-9])?(\[\w+\])?"
    r"(([<>]=?|[=!]=)\d+(\.\d+)*(,(?=[<>=!])|(?=;| ;|$)))*"
    r"""( ?; extra == ("[\w-]+"|'[\w-]+'))?""",
    re.ASCII,
)
_ORDERED_WILDCARD = re.compile(r"([<>]=?\s*[\d.]*\d)\.?\*")
_ORDERED_LOCAL = re.compile(r"([<>~]=?\s*[\w.]+)\+[\w.]+")
_MISSING_COMMA = re.compile(r"(\d)\s*([<>!]=?\s*\d)")


@dataclass(frozen=True)
class Metadata:
    name: str
    version: str
    requires: tuple[str, ...] = ()
    requires_python: str = ""
    extras: tuple[str, ...] = ()
    static: bool = False
    """Whether the format promises that a build would not change the dependencies (PEP 643)."""
    remark: str = ""
    """Why the dependencies are less than certain, if they are."""


def parse_metadata(data: bytes) -> Metadata:
    from email.parser import HeaderParser

    head = data.replace(b"\r\n", b"\n").partition(b"\n\n")[0]
    fields = HeaderParser().parsestr(head.decode(errors="replace"))

    def values(key: str) -> tuple[str, ...]:
        return tuple(" ".join(str(value).split()) for value in fields.get_all(key, ()))

    def value(key: str) -> str:
        return next(iter(values(key)), "")

    modern = value("Metadata-Version") not in ("", "1.0", "1.1", "1.2", "2.0", "2.1")
    return Metadata(
        name=value("Name"),
        version=value("Version"),
        requires=values("Requires-Dist"),
        requires_python=value("Requires-Python"),
        extras=values("Provides-Extra"),
        static=modern and "requires-dist" not in map(str.lower, values("Dynamic")),
    )


def wheel_metadata(data: bytes) -> Metadata:
    found = parse_metadata(data)
    # The usual line is plainly valid, and a large project has hundreds.
    odd = (text for text in found.requires if not _USUAL.fullmatch(text))
    return found if all(map(parse_requirement, odd)) else replace(found, remark=REFUSED_BY_PIP)


def parse_egg_requires(text: str) -> tuple[str, ...]:
    """setuptools' requires.txt, whose sections are `[extra]`, `[:marker]` or `[extra:marker]`."""
    requires = []
    markers: list[str] = []
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            markers = [f"({marker})"] * bool(marker) + [f'extra == "{extra}"'] * bool(extra)
        elif line and not line.startswith("#"):
            requires.append(f"{line} ; {' and '.join(markers)}" if markers else line)
    return tuple(requires)


@cache
def parse_requirement(text: str) -> Requirement | None:
    """None for a line that pip, since 24.1, refuses."""
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None


def mended_requirement(text: str) -> Requirement | None:
    """Old releases hold lines such as `torch (>=1.9.*)`, whose meaning is plain."""
    if found := parse_requirement(text):
        return found
    requirement, mark, marker = text.partition(";")
    mended = _ORDERED_LOCAL.sub(r"\1", _ORDERED_WILDCARD.sub(r"\1", requirement))
    return parse_requirement(_MISSING_COMMA.sub(r"\1,\2", mended) + mark + marker)


def root_packages(metadata: Mapping[str, Metadata], environment: dict[str, str]) -> set[str]:
    """Return the packages that no other requires, apart from one that they require in turn.

    A freeze does not say what the user asked for, so these stand in for that.
    """
    edges = {
        (name, needed.name)
        for name, found in metadata.items()
        for needed in requirements_of(found, environment)
    }
    return metadata.keys() - {needed for name, needed in edges if (needed, name) not in edges}


def requirements_of(
    metadata: Metadata, environment: dict[str, str], extra: str = ""
) -> tuple[Demand, ...]:
    """What a release needs in an environment; with an extra, what that extra adds."""
    demands = []
    for text in metadata.requires:
        # Most lines of a large project belong to extras; this spares parsing them.
        named = _FOR_AN_EXTRA.search(text)
        if (named and canonicalize_name(named[1]) != extra) or (extra and "extra" not in text):
            continue
        found = mended_requirement(text)
        if found is None or not applies(found.marker, environment, extra):
            continue
        if not extra or not applies(found.marker, environment):
            extras = frozenset(map(canonicalize_name, found.extras))
            url = Url(found.url) if found.url else None
            demands.append(Demand(canonicalize_name(found.name), found.specifier, extras, url=url))
    return tuple(demands)
