"""A lock, apart from its file format."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct, field
from packaging.version import Version

from resolve_env.model.sources import Sources
from resolve_env.model.torch_extension import TorchExtension


class Artifact(Struct, frozen=True):
    """One wheel or sdist of a pin."""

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
    """The rule's id."""
    summary: str


class UrlSource(Struct, frozen=True):
    """Where a package comes from, if not from an index."""

    kind: Literal["vcs", "archive", "directory"]
    url: str
    """It holds no secret, so it may be committed. A path starts from the current folder."""
    ref: str = ""
    """The branch or tag that was asked for."""
    commit: str = ""
    sha256: str = ""
    subdirectory: str = ""
    editable: bool = False

    @property
    def local_path(self) -> str:
        """The path that a lock gives for it; empty if it has an address."""
        return "" if "://" in self.url else f"{self.url}/{self.subdirectory}".rstrip("/")


class Pin(Struct, frozen=True):
    """One package of a lock."""

    name: str
    version: Version
    extras: tuple[str, ...] = ()
    via: tuple[str, ...] = ()
    """The packages and the input files that need it."""
    reasons: tuple[Reason, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    """Filled in only where the format needs them."""
    remark: str = ""
    """A limit of what is known about this release's dependencies."""
    url_source: UrlSource | None = None
    file_address: str = ""
    """Where its file is on its index, if an installer could otherwise take another index's."""


class Learned(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a run has shown, as a lock keeps it. With only an id, it makes that rule an error."""

    id: str
    packages: dict[str, str] = {}
    """The releases that fail."""
    absent: tuple[str, ...] = ()
    """The packages without which they fail, or without which the project does."""
    summary: str = ""


class Record(Struct, frozen=True):
    """What a lock says of how it was written. The keys are the names of flags."""

    target: Mapping[str, Any]
    options: Mapping[str, Any]
    """Those that were given as flags or variables. Paths are relative to the lock."""
    digest: str
    """A hash of what the inputs meant."""
    ignored: tuple[str, ...] = ()
    """The rules that comments in the inputs set aside."""
    learned: tuple[Learned, ...] = ()
    built_with_torch: tuple[TorchExtension, ...] = ()


GIT_REFS = "git-refs"
"""A key among a record's options: the branches and tags behind the lock's commits."""


class Lock(Struct, frozen=True):
    """All that a lock file holds."""

    pins: tuple[Pin, ...]
    record: Record
    command: str = ""
    """The command that writes it again."""
    sources: Sources = field(default_factory=Sources)


@dataclass(frozen=True)
class Change:
    """A requirement that had to give way, and the version that was solved in its place."""

    name: str
    old: str
    """The requirement as it was written."""
    new: Version
    where: str = ""
    """Its file and line."""
