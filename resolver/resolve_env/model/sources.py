"""Where packages come from, and which of their files may be used."""

import os
from dataclasses import dataclass, field

from msgspec import Struct
from packaging.markers import Marker
from packaging.utils import canonicalize_name

from resolve_env.model.url import Url

ALL_PACKAGES = ":all:"
_NO_PACKAGES = ":none:"


class UploadLimit(Struct, frozen=True):
    """How new a file may be."""

    typed: str
    """As the project wrote it. A span such as `7 days` gives another cutoff on each run."""
    cutoff: str
    """The first instant that is too new, in ISO 8601; empty for no limit."""


@dataclass(frozen=True, repr=False)
class ProjectIndex(Url):
    """An index that pyproject.toml declares, for uv or a tool like it."""

    variable_prefix: str = field(default="", compare=False)
    """Its credentials are in the variables that start with this, such as UV_INDEX_ACME."""
    is_flat: bool = False
    """Whether it is one page or folder with the files of all its packages."""
    needs_credentials: bool = False
    missing_statuses: tuple[int, ...] = ()
    """The statuses besides 404 with which it says that it lacks a name."""
    upload_limit: UploadLimit | None = None

    @property
    def credentials(self) -> tuple[str, str] | None:
        """Those in its variables, or else those in its address."""
        if self.variable_prefix:
            user = os.environ.get(f"{self.variable_prefix}_USERNAME", "")
            password = os.environ.get(f"{self.variable_prefix}_PASSWORD", "")
            if user or password:
                return user, password
        return super().credentials


class IndexPin(Struct, frozen=True):
    """The only index from which a package may come."""

    name: str
    index: ProjectIndex
    marker: Marker | None = None
    is_direct: bool = False
    """Whether it is for a requirement that is being locked. Two of those must not disagree."""


class StatedMetadata(Struct, frozen=True):
    """What a project says that a package needs, in place of the package's own metadata."""

    name: str
    version: str
    """Empty for every release."""
    requires: tuple[str, ...]
    requires_python: str
    extras: tuple[str, ...]


class Sources(Struct):
    """The index options of pip and of uv, as a project's files and settings give them."""

    index_url: Url | None = None
    """None for pip's default."""
    extra_index_urls: list[Url] = []
    find_links: list[Url] = []
    trusted_hosts: list[str] = []
    no_index: bool = False
    pre: bool = False
    only_binary: set[str] = set()
    no_binary: set[str] = set()
    torch_variant: str = ""
    """The one build of the torch family that may be used, such as cu128."""
    torch_index: Url | None = None
    """Where that build is, unless one of the other sources has it."""
    index_pins: list[IndexPin] = []
    """Of those on one name whose markers hold, the first counts."""
    last_indexes: list[Url] = []
    """These are asked after the main index."""
    no_default_index: bool = False
    """Whether there is no main index, unless `index_url` names one."""
    merges_indexes: bool = False
    """Whether a name has the releases of every index, and not only of the first that lists it."""
    upload_limits: dict[str, UploadLimit] = {}
    """By package, or under ALL_PACKAGES."""
    stated_metadata: list[StatedMetadata] = []

    @property
    def urls(self) -> list[Url]:
        """Every index and page of links that may serve any package."""
        main = [self.index_url] if self.index_url else []
        return [*main, *self.extra_index_urls, *self.last_indexes, *self.find_links]

    @property
    def all_urls(self) -> list[Url]:
        """Every index and page of links that is named, if only for one package."""
        for_torch = [self.torch_index] if self.torch_index else []
        return [*self.urls, *for_torch, *(pin.index for pin in self.index_pins)]

    def pinned_index(self, name: str) -> ProjectIndex | None:
        """Return the index to which a package is pinned, whatever the pin's marker."""
        return next((pin.index for pin in self.index_pins if pin.name == name), None)

    def restrict(self, value: str, *, binary: bool) -> None:
        """Apply one value of `--only-binary`, or of `--no-binary`. As in pip, later ones win."""
        chosen = self.only_binary if binary else self.no_binary
        other = self.no_binary if binary else self.only_binary
        for word in map(str.strip, value.split(",")):
            if word == _NO_PACKAGES:
                chosen.clear()
            elif word == ALL_PACKAGES:
                other.clear()
                chosen.add(word)
            elif word:
                other.discard(canonicalize_name(word))
                chosen.add(canonicalize_name(word))

    def allows(self, name: str, *, wheel: bool) -> bool:
        """Whether a package's wheels, or its sdists, may be used."""
        barred = self.no_binary if wheel else self.only_binary
        excepted = self.only_binary if wheel else self.no_binary
        return name not in barred and (ALL_PACKAGES not in barred or name in excepted)
