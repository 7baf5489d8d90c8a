"""What a project asks for, and where it says so."""

from dataclasses import dataclass, field
from pathlib import Path

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from resolve_env.model.url import Url
from resolve_env.system.files import shown


@dataclass(frozen=True)
class Origin:
    path: Path
    line: int = 0

    def __str__(self) -> str:
        return f"{shown(self.path)}:{self.line}" if self.line else shown(self.path)


@dataclass(frozen=True)
class Demand:
    """One requirement or constraint."""

    name: str
    """Normalised; empty for a path or URL that gives none."""
    specifier: SpecifierSet = field(default_factory=SpecifierSet)
    extras: frozenset[str] = frozenset()
    marker: Marker | None = None
    url: Url | None = None
    origin: Origin | None = None
    project: str = ""
    """The project that declares it, for a dependency in pyproject.toml."""
    conda: bool = False
    """Whether it names conda's build of the package."""
    editable: bool = False
    why: str = ""
    """The reason for a bound that the solver sets itself."""

    @property
    def pinned(self) -> Version | None:
        """The version, if exactly one is asked for."""
        for part in self.specifier:
            if part.operator in ("==", "==="):
                try:
                    return Version(part.version)
                except InvalidVersion:
                    continue
        return None

    def __str__(self) -> str:
        extras = f"[{','.join(sorted(self.extras))}]" if self.extras else ""
        if self.url:
            return f"{self.name}{extras} @ {self.url}" if self.name else str(self.url)
        return f"{self.name}{extras}{specifier_text(self.specifier)}"


def specifier_text(specifier: SpecifierSet) -> str:
    """Lower bounds first, as people write them."""
    return ",".join(sorted(map(str, specifier), key=lambda part: (part[0] != ">", part)))


@dataclass
class Sources:
    """Where packages come from, and which of their files may be used."""

    index_url: Url | None = None
    extra_index_urls: list[Url] = field(default_factory=list)
    find_links: list[Url] = field(default_factory=list)
    trusted_hosts: list[str] = field(default_factory=list)
    no_index: bool = False
    pre: bool = False
    only_binary: set[str] = field(default_factory=set)
    no_binary: set[str] = field(default_factory=set)
    torch_variant: str = ""
    """The one build of the torch family that may be used, such as cu128."""
    torch_index: Url | None = None
    """Where that build is, unless one of the other sources has it."""

    def restrict(self, value: str, *, binary: bool) -> None:
        """Apply one `--only-binary` or `--no-binary` value; as in pip, the later one wins."""
        from packaging.utils import canonicalize_name

        chosen, other = self.only_binary, self.no_binary
        if not binary:
            chosen, other = other, chosen
        for word in filter(None, map(str.strip, value.split(","))):
            if word == ":none:":
                chosen.clear()
            elif word == ":all:":
                other.clear()
                chosen.add(word)
            else:
                other.discard(canonicalize_name(word))
                chosen.add(canonicalize_name(word))

    def allows(self, name: str, *, wheel: bool) -> bool:
        barred, forced = self.no_binary, self.only_binary
        if not wheel:
            barred, forced = forced, barred
        return name not in barred and (":all:" not in barred or name in forced)


@dataclass
class Inputs:
    """Everything that a project's input files say."""

    demands: list[Demand] = field(default_factory=list)
    constraints: list[Demand] = field(default_factory=list)
    overrides: list[Demand] = field(default_factory=list)
    sources: Sources = field(default_factory=Sources)
    files: list[Path] = field(default_factory=list)
    """Every file read, includes too."""
    requires_python: list[tuple[SpecifierSet, Origin]] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    ignores: dict[Origin, dict[str, str]] = field(default_factory=dict)
    """Rule ids and reasons, from the comments on a requirement's line."""
    python: Version | None = None
    """The version that the file itself installs."""
    torch_elsewhere: bool = False
    """Whether torch comes from a source whose builds are not known."""
