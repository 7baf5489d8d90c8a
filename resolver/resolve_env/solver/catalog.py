"""The index as one target sees it: which releases it can install, and what each requires."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.index.client import Index
from resolve_env.index.listing import File
from resolve_env.knowledge import Knowledge
from resolve_env.metadata.core import (
    Metadata,
    mended_requirement,
    requirements_of,
)
from resolve_env.model.demand import Demand
from resolve_env.model.markers import marker_environment
from resolve_env.model.sources import Sources
from resolve_env.model.target import Target
from resolve_env.model.torch_build import TORCH, TorchBuild
from resolve_env.rules.matcher import Matcher
from resolve_env.solver.release_set import ReleaseSet, newest_first
from resolve_env.solver.tags import TagRanks
from resolve_env.system.threads import Once


@dataclass(frozen=True)
class ChosenFile:
    file: File | None
    """The one that the target would install."""
    problem: str = ""
    """Why there is none."""


class Catalog:
    def __init__(
        self,
        index: Index,
        target: Target,
        sources: Sources,
        knowledge: Knowledge,
        cutoff: str = "",
        overrides: Mapping[str, SpecifierSet] | None = None,
    ) -> None:
        assert target.python and target.platform
        self.index = index
        self._overrides = overrides or {}
        """What stands in for every requirement on these names."""
        self.target = target
        self.knowledge = knowledge
        self.matcher = Matcher(target, knowledge, cache(self._torch_build))
        """It reads a torch build from its wheel where the knowledge base does not have it."""
        self._cutoff = cutoff
        self.sources = sources
        self.environment = marker_environment(target.python, target.platform)
        self._python = Version(self.environment["python_full_version"])
        self._platform = target.platform
        self._tags = TagRanks(target.python, target.platform, target.free_threaded)
        self.releases = Once[str, ReleaseSet](
            lambda name: ReleaseSet(name, index.listing(name), cutoff)
        )
        self._chosen_files = Once[tuple[str, int], ChosenFile](lambda key: self._choose_file(*key))
        self._requires = Once[tuple[str, int, str], tuple[Demand, ...]](self._read_requires)
        self._guessed: set[object] = set()

    def as_of(self, day: str) -> "Catalog":
        """The same index at the end of a day; with no day, as it is now."""
        cutoff = f"{day}T24" if day else ""
        return Catalog(self.index, self.target, self.sources, self.knowledge, cutoff)

    def with_overrides(self, overrides: Iterable[Demand]) -> "Catalog":
        """Return the same catalog, in which these replace every requirement on their names."""
        ranges = {demand.name: demand.specifier for demand in overrides}
        if not ranges:
            return self
        return Catalog(self.index, self.target, self.sources, self.knowledge, self._cutoff, ranges)

    def chosen_file(self, name: str, at: int) -> ChosenFile:
        return self._chosen_files((name, at))

    def can_install(self, name: str, file: File) -> bool:
        fits = not file.is_wheel or self._tags.rank(file.filename) is not None
        allowed = self.sources.allows(name, wheel=file.is_wheel) or self.index.is_offered(name)
        return fits and allowed and self._runs_here(file.requires_python)

    def file_to_read(self, name: str, at: int) -> File | None:
        """Another platform's wheel tells what a build would, for a fraction of the download."""
        file = self.chosen_file(name, at).file
        if file and file.is_wheel:
            return file
        wheels = (x for x in self.releases(name).files(at) if x.is_wheel)
        return min(wheels, key=lambda x: "linux" not in x.filename, default=file)

    def metadata(self, name: str, at: int) -> Metadata:
        file = self.file_to_read(name, at)
        assert file
        return self.index.metadata(file)

    def metadata_problem(self, name: str, at: int) -> str:
        """What only the metadata shows to be in the way of a release."""
        metadata = self.metadata(name, at)
        if not self._runs_here(metadata.requires_python):
            return f"needs Python {metadata.requires_python}"
        if any("extra" not in x and mended_requirement(x) is None for x in metadata.requires):
            return "has a dependency line that no installer can read"
        for needed in self.requires(name, at):
            if needed.url and not self.index.is_offered(needed.name):
                return f"needs {needed}, which is used only if the requirements list it"
        return ""

    def requires(self, name: str, at: int, extra: str = "") -> tuple[Demand, ...]:
        """What a release needs on this target; with an extra, what that extra adds."""
        return self._requires((name, at, extra))

    def overridden(self, demand: Demand) -> Demand:
        if demand.name not in self._overrides:
            return demand
        return replace(demand, specifier=self._overrides[demand.name], url=None)

    def extras(self, name: str, at: int) -> set[str]:
        return set(map(canonicalize_name, self.metadata(name, at).extras))

    def _torch_build(self, version: Version) -> TorchBuild | None:
        table = self.knowledge.torch
        tabled = table.build(version, self._platform)
        if (tabled and tabled.is_fully_known) or version < table.releases[0]:
            return tabled
        at = self.releases(TORCH).position(version)
        file = None if at is None else self.chosen_file(TORCH, at).file
        build = self.index.torch_build(file) if file and file.is_wheel else None
        return build if build and build.backend != "unknown" else tabled

    def guess(self, demand: Demand, preferred: dict[str, Version]) -> None:
        """Start to fetch what this demand will probably lead to."""
        key = (demand.name, str(demand.specifier), demand.extras)
        if not demand.url and self.index.transport.used and key not in self._guessed:
            self._guessed.add(key)
            self.index.in_background(partial(self._follow, demand, preferred))

    def load(self, versions: dict[str, Version]) -> None:
        """Fetch the listings of these releases together, where they are not cached."""
        for name in versions:
            if self.index.transport.used:
                for other in versions:
                    self.guess(Demand(other), versions)
                return
            self.releases(name)

    def guess_older(self, name: str, mask: int, count: int) -> None:
        """During a walk back, fetch the next releases together rather than one by one."""
        if self.index.transport.used:
            for at in islice(self._with_wheels(name, mask), count):
                if (name, at) not in self._guessed:
                    self._guessed.add((name, at))
                    self.index.in_background(partial(self.metadata, name, at))

    def _follow(self, demand: Demand, preferred: dict[str, Version]) -> None:
        project = self.releases(demand.name)
        mask = project.matching(demand.specifier)
        mask = mask & project.finals or mask
        kept = project.position(preferred[demand.name]) if demand.name in preferred else None
        mask = mask if kept is None else mask & 1 << kept or mask
        installable = (at for at in newest_first(mask) if self.chosen_file(demand.name, at).file)
        for at in islice(installable, 1):
            for extra in ("", *demand.extras):
                for needed in self.requires(demand.name, at, extra):
                    self.guess(needed, preferred)

    def _with_wheels(self, name: str, mask: int) -> Iterator[int]:
        for at in newest_first(mask):
            if (file := self.chosen_file(name, at).file) and file.is_wheel:
                yield at

    def _choose_file(self, name: str, at: int) -> ChosenFile:
        files = self.releases(name).files(at)
        if usable := [file for file in files if self.can_install(name, file)]:
            return ChosenFile(min(usable, key=self._preference))
        if not any(self._runs_here(file.requires_python) for file in files):
            return ChosenFile(None, f"needs Python {files[0].requires_python}")
        has_sdist = not all(file.is_wheel for file in files)
        if not self.sources.allows(name, wheel=True):
            return ChosenFile(None, "has no sdist, and --no-binary forbids its wheels")
        python = f"Python {self._python.major}.{self._python.minor}"
        sdist = "--only-binary forbids its sdist" if has_sdist else "no sdist"
        return ChosenFile(None, f"has no wheel for {python} on {self._platform}, and {sdist}")

    def _preference(self, file: File) -> tuple[bool, bool, int, int]:
        if not file.is_wheel:
            return file.yanked, True, 0, 0
        parts = file.filename.split("-")
        build = re.match(r"\d+", parts[2]) if len(parts) == 6 else None
        return (
            file.yanked,
            False,
            self._tags.rank(file.filename) or 0,
            -int(build[0] if build else -1),
        )

    def _runs_here(self, requires_python: str) -> bool:
        return _admits(requires_python, self._python)

    def _read_requires(self, key: tuple[str, int, str]) -> tuple[Demand, ...]:
        name, at, extra = key
        return tuple(
            map(self.overridden, requirements_of(self.metadata(name, at), self.environment, extra))
        )


@cache
def _admits(requires_python: str, python: Version) -> bool:
    try:
        return SpecifierSet(requires_python).contains(python, prereleases=True)
    except InvalidSpecifier:
        return True  # pip ignores one that it cannot read.
