"""A lock, apart from its file format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from packaging.version import Version

from resolve_env.model.sources import Sources


@dataclass(frozen=True)
class Artifact:
    filename: str
    url: str
    sha256: str
    installable: bool
    """Whether the lock's target can use this file."""


@dataclass(frozen=True)
class Reason:
    """Why a pin is not what a plain resolver would choose."""

    effect: Literal["held back", "added", "warning"]
    rule: str
    summary: str


@dataclass(frozen=True)
class UrlSource:
    """Where a package comes from, if not from an index."""

    kind: Literal["vcs", "archive", "directory"]
    url: str
    """Fit to commit. A path starts from the current folder."""
    ref: str = ""
    commit: str = ""
    sha256: str = ""
    subdirectory: str = ""
    editable: bool = False


@dataclass(frozen=True)
class Pin:
    name: str
    version: Version
    extras: tuple[str, ...] = ()
    via: tuple[str, ...] = ()
    reasons: tuple[Reason, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    """Filled in only where the format needs them."""
    remark: str = ""
    """A limit of what is known about this release's dependencies."""
    url_source: UrlSource | None = None


@dataclass(frozen=True)
class Record:
    """What a lock says of itself, under the names of the flags."""

    target: Mapping[str, Any]
    options: Mapping[str, Any]
    """Those that were given as flags or variables. Paths are relative to the lock."""
    digest: str
    ignored: tuple[str, ...] = ()
    """The rules that comments in the inputs set aside."""


GIT_REFS = "git-refs"
"""A key among a record's options: the branches and tags behind the lock's commits."""


@dataclass(frozen=True)
class Lock:
    pins: tuple[Pin, ...]
    record: Record
    command: str = ""
    sources: Sources = field(default_factory=Sources)


@dataclass(frozen=True)
class Change:
    """A requirement that had to give way, and the version that was solved in its place."""

    name: str
    old: str
    new: Version
    where: str = ""
