"""What a project asks for, and where it says so."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct, field
from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from resolve_env.model.repair import PackageRange
from resolve_env.model.sources import Sources
from resolve_env.model.url import Url
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown


@dataclass(frozen=True)
class Origin:
    """A place in a user's file. The line is 0 where it is not known."""

    path: Path
    line: int = 0
    cell: int = 0
    """In a notebook, the number of the cell, counting all kinds from 1."""

    def __str__(self) -> str:
        place = f"{shown(self.path)}:{self.line}" if self.line else shown(self.path)
        return f"{place} (cell {self.cell})" if self.cell else place


# What a flag asks for has the flag in place of a file.
FROM_ENV = Origin(Path("--from-env"))
UPGRADE_PACKAGE = Origin(Path("--upgrade-package"))


class Demand(Struct, frozen=True):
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
    """The reason for a bound that the solver sets itself. A user's bound has none."""
    step: int = 0
    """Which of a file's commands asks for it, where they install one after another."""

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

    @property
    def is_from_index(self) -> bool:
        """Whether an index serves it, and not a URL, a path or conda."""
        return not (self.url or self.conda)

    def as_range(self) -> PackageRange:
        """Return what is asked for, without the marker or any secret."""
        extras = tuple(sorted(self.extras))
        return PackageRange(self.name, specifier_text(self.specifier), extras, str(self.url or ""))

    def __str__(self) -> str:
        return str(self.as_range())


def specifier_text(specifier: SpecifierSet) -> str:
    """Return a specifier with its lower bounds first, as people write it."""
    parts = sorted(map(str, specifier), key=lambda part: (not part.startswith(">"), part))
    return ",".join(parts)


class Inputs(Struct):
    """Everything that a project's input files say. The readers fill it in, one file at a time."""

    demands: list[Demand] = []
    constraints: list[Demand] = []
    overrides: list[Demand] = []
    sources: Sources = field(default_factory=Sources)
    files: list[Path] = []
    """Every file that was read, included ones too."""
    requires_python: list[tuple[SpecifierSet, Origin]] = []
    notices: list[str] = []
    ignores: dict[Origin, dict[str, str]] = {}
    """Rule ids and reasons, from the comments on a requirement's line."""
    python: Version | None = None
    """The version of Python that the file itself installs."""
    toolkit: tuple[Version, Origin] | None = None
    """The CUDA toolkit that a base image has, and the line that names the image."""
    torch_elsewhere: bool = False
    """Whether torch comes from a source whose builds are not known."""
    torch_backend: str = ""
    """The build of torch that the project's settings for another tool ask for."""
    located: list[Demand] = []
    """The paths and URLs of packages, should anything need them. The first for a name counts."""
    replaced: set[str] = set()
    """Packages that are left out, whatever needs them, unless an override applies to them."""
    virtual: set[str] = set()
    """Local projects whose dependencies are installed, but which are not installed themselves."""
    unchecked: list[tuple[str, str]] = []
    """What could not be read, each with the reason. The rest can still be judged."""
    refusals: list[InputError] = []
    """What stands in the way of a lock, but not of judging what is listed."""

    @property
    def ignored_rules(self) -> dict[str, str]:
        """The ids that any line ignores, with their reasons."""
        return {rule: why for line in self.ignores.values() for rule, why in line.items()}
