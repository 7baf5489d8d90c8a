"""The core metadata of a distribution, installed or not, and the requirements in it."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from msgspec import Struct
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.markers import applies
from resolve_env.model.url import Url

UNKNOWN_VERSION = Version("0+unknown")
"""The version of a source tree, where only a build would tell."""
UNREADABLE = "dependencies are not known: only a build would tell, which --allow-build permits"
REFUSED_BY_PIP = "its metadata is not valid, so pip 24.1 and newer refuse it; install with uv"

_FORMATS_BEFORE_PEP_643 = ("", "1.0", "1.1", "1.2", "2.0", "2.1")
# A marker whose last test is for an extra. With an `or` outside brackets, the line could apply
# without that extra, so that does not match.
_ONLY_FOR_AN_EXTRA = re.compile(
    r";(?:(?:\([^()]*\)|[^()o]|o(?!r ))* and)?"
    r"""\s*extra\s*==\s*["'](?P<extra>[\w.-]+)["']$"""
)
_PLAINLY_VALID = re.compile(
    r"[a-zA-Z0-9]([\w.-]*[a-zA-Z0-9])?(\[\w+\])?"  # name[extra]
    r"(([<>]=?|[=!]=)\d+(\.\d+)*(,(?=[<>=!])|(?=;| ;|$)))*"  # >=1.2,<2
    r"""( ?; extra == ("[\w-]+"|'[\w-]+'))?""",
    re.ASCII,
)
# Slips in old releases' requirements.
_ORDERED_WILDCARD = re.compile(r"([<>]=?\s*[\d.]*\d)\.?\*")  # >=1.9.*
_ORDERED_LOCAL = re.compile(r"([<>~]=?\s*[\w.]+)\+[\w.]+")  # >=1.9+cu111
_MISSING_COMMA = re.compile(r"(\d)\s*([<>!]=?\s*\d)")  # >=1.9<2
# Whole lines of the fields that fill most of a header. We need none, and parsing them is slow.
_LONG_LISTS = re.compile(r"^(?:Classifier|Project-URL|License-File): [^\r\n]*\n(?![ \t])", re.M)


class Metadata(Struct, frozen=True):
    """The fields that resolving needs, as text, since those of old releases may be invalid."""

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
    """Read a METADATA or PKG-INFO file, however invalid. A missing field is left empty."""
    from packaging.metadata import parse_email

    # The description, which follows the first blank line, is most of the file and is not needed.
    headers = data.replace(b"\r\n", b"\n").partition(b"\n\n")[0].decode(errors="replace")
    headers = _LONG_LISTS.sub("", headers)
    # The first Content-Type counts, so the file's own cannot have it parsed as nested messages.
    fields, unparsed = parse_email(f"Content-Type: text/plain\n{headers}")

    def single(field: str, parsed: str | None) -> str:
        # packaging sets a field aside if it is wrongly repeated. The first value counts.
        return _unfolded(unparsed[field][0] if field in unparsed else parsed or "")

    format_version = single("metadata-version", fields.get("metadata_version"))
    dynamic = [_unfolded(field).lower() for field in fields.get("dynamic", ())]
    return Metadata(
        name=single("name", fields.get("name")),
        version=single("version", fields.get("version")),
        requires=tuple(map(_unfolded, fields.get("requires_dist", ()))),
        requires_python=single("requires-python", fields.get("requires_python")),
        extras=tuple(map(_unfolded, fields.get("provides_extra", ()))),
        static=format_version not in _FORMATS_BEFORE_PEP_643 and "requires-dist" not in dynamic,
    )


def wheel_metadata(data: bytes) -> Metadata:
    """Read a wheel's METADATA, with a remark if pip would refuse one of its requirements."""
    metadata = parse_metadata(data)
    # The usual line is plainly valid, and a large project has hundreds.
    unusual = (text for text in metadata.requires if not _PLAINLY_VALID.fullmatch(text))
    if all(map(_valid_requirement, unusual)):
        return metadata
    return replace(metadata, remark=REFUSED_BY_PIP)


def parse_egg_requires(text: str) -> tuple[str, ...]:
    """Turn setuptools' requires.txt into lines of Requires-Dist.

    Its sections are `[extra]`, `[:marker]` or `[extra:marker]`.
    """
    requires = []
    extra = marker = ""
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
        elif line and not line.startswith("#"):
            requires.append(with_conditions(line, [marker] if marker else [], extra))
    return tuple(requires)


def with_conditions(requirement: str, markers: Sequence[str], extra: str) -> str:
    """Return a line of Requires-Dist that applies under all these markers, and for any extra."""
    conditions = [f"({marker})" for marker in markers]
    if extra:
        conditions.append(f'extra == "{extra}"')
    return f"{requirement} ; {' and '.join(conditions)}" if conditions else requirement


def mended_requirement(text: str) -> Requirement | None:
    """Read a line of Requires-Dist, or return None if it cannot be understood.

    Old releases hold invalid lines such as `torch (>=1.9.*)`, whose meaning is plain.
    """
    if requirement := _valid_requirement(text):
        return requirement
    mended, semicolon, marker = text.partition(";")
    mended = _ORDERED_WILDCARD.sub(r"\1", mended)
    mended = _ORDERED_LOCAL.sub(r"\1", mended)
    mended = _MISSING_COMMA.sub(r"\1,\2", mended)
    return _valid_requirement(mended + semicolon + marker)


def root_packages(metadata: Mapping[str, Metadata], environment: dict[str, str]) -> set[str]:
    """Return the packages that no other requires, apart from one that they require in turn.

    A freeze does not say what the user asked for, so these stand in for that.
    """
    edges = {
        (name, needed.name)
        for name, package in metadata.items()
        for needed in requirements_of(package, environment)
    }
    return metadata.keys() - {needed for name, needed in edges if (needed, name) not in edges}


def requirements_of(
    metadata: Metadata, environment: dict[str, str], extra: str = ""
) -> tuple[Demand, ...]:
    """Return what a release needs in an environment; with an extra, only what that extra adds."""
    demands = []
    for text in metadata.requires:
        # Most lines of a large project belong to extras; this spares parsing them.
        if not _may_belong_to(extra, text):
            continue
        requirement = mended_requirement(text)
        if requirement is None or not applies(requirement.marker, environment, extra):
            continue
        if extra and applies(requirement.marker, environment):
            continue  # It is needed without the extra too.
        name = canonicalize_name(requirement.name)
        extras = frozenset(map(canonicalize_name, requirement.extras))
        url = Url(requirement.url) if requirement.url else None
        demands.append(Demand(name, requirement.specifier, extras, url=url))
    return tuple(demands)


def _may_belong_to(extra: str, text: str) -> bool:
    """Whether a line's text leaves it possible that it is this extra's; "" stands for no extra."""
    if "extra" not in text:
        return not extra
    if marker := _ONLY_FOR_AN_EXTRA.search(text):
        return bool(extra) and canonicalize_name(marker["extra"]) == extra
    return True


@cache
def _valid_requirement(text: str) -> Requirement | None:
    """Read a requirement, or return None for a line that pip, since 24.1, refuses."""
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None


def _unfolded(value: str) -> str:
    """Put a field's value on one line, with single spaces."""
    return " ".join(value.split())
