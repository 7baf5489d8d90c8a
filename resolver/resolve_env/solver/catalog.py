"""The index as one target sees it: which releases it can install, and what each requires."""

from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import islice

from msgspec import Struct
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version

from resolve_env.index.client import Index
from resolve_env.index.listing import File
from resolve_env.knowledge import Knowledge
from resolve_env.metadata.core import Metadata, mended_requirement, requirements_of
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.markers import marker_environment
from resolve_env.model.sources import ALL_PACKAGES, ProjectIndex, Sources
from resolve_env.model.target import Target
from resolve_env.model.torch_build import TORCH, TorchBuild
from resolve_env.rules.matcher import Matcher
from resolve_env.solver.release_set import ReleaseSet, includes, newest_first, only
from resolve_env.solver.tags import TagRanks
from resolve_env.system.threads import Once

# A wheel with no build number comes after one whose number is 0.
_NO_BUILD_NUMBER = -1


class ChosenFile(Struct, frozen=True):
    """The file of a release that the target would install, or why there is none."""

    file: File | None
    problem: str = ""


class Catalog:
    """The releases that one target can choose from. Each answer is worked out only once.

    A release is given as a package's name and a position; see `release_set`.
    """

    def __init__(
        self,
        index: Index,
        target: Target,
        sources: Sources,
        knowledge: Knowledge,
        cutoff: str = "",
        overrides: Mapping[str, Demand | None] | None = None,
    ) -> None:
        """Files uploaded from `cutoff` on are hidden. For `overrides`, see `with_overrides`."""
        assert target.python and target.platform
        self.index = index
        self.target = target
        self.sources = sources
        self.knowledge = knowledge
        self.markers = marker_environment(target.python, target.platform)
        """The target's values for environment markers."""
        self.matcher = Matcher(target, knowledge, cache(self._torch_build))
        """It reads a torch build from its wheel where the knowledge base does not have it."""
        self.releases = Once[str, ReleaseSet](
            lambda name: ReleaseSet(name, index.listing(name), self._cutoff_for(name))
        )
        """Call it with a name to get that package's releases."""
        self._cutoff = cutoff
        self._overrides = overrides or {}
        self._python = Version(self.markers["python_full_version"])
        self._platform = target.platform
        self._tags = TagRanks(target.python, target.platform, target.free_threaded)
        self._chosen_files = Once[tuple[str, int], ChosenFile](lambda key: self._choose_file(*key))
        self._requires = Once[tuple[str, int, str], tuple[Demand, ...]](self._read_requires)
        self._prefetched_demands: set[tuple[str, str, frozenset[str]]] = set()
        self._prefetched_releases: set[tuple[str, int]] = set()

    def as_of(self, day: str) -> "Catalog":
        """Return the catalog as it was at the end of a day; with no day, as it is now."""
        cutoff = f"{day}T24" if day else ""
        return Catalog(
            self.index, self.target, self.sources, self.knowledge, cutoff, self._overrides
        )

    def with_overrides(
        self, overrides: Iterable[Demand], left_out: Iterable[str] = ()
    ) -> "Catalog":
        """Return the same catalog, in which these replace every requirement on their names.

        No release in it needs a package that is `left_out`.
        """
        by_name: dict[str, Demand | None] = dict.fromkeys(left_out)
        by_name |= {demand.name: demand for demand in overrides}
        if not by_name:
            return self
        return Catalog(self.index, self.target, self.sources, self.knowledge, self._cutoff, by_name)

    def overridden(self, demand: Demand) -> Demand:
        """Return a demand with the range and the extras of its override, if it has one."""
        override = self._overrides.get(demand.name)
        if override is None:
            return demand
        extras = demand.extras | override.extras
        return replace(demand, specifier=override.specifier, extras=extras, url=None)

    def chosen_file(self, name: str, position: int) -> ChosenFile:
        """Return the file of a release that the target would install."""
        return self._chosen_files((name, position))

    def can_install(self, name: str, file: File) -> bool:
        """Return whether a file fits the target, and is of a kind that the user allows."""
        fits = not file.is_wheel or self._tags.rank(file.filename) is not None
        allowed = self.sources.allows(name, wheel=file.is_wheel) or self.index.is_offered(name)
        return fits and allowed and self._runs_here(file.requires_python)

    def file_to_read(self, name: str, position: int) -> File | None:
        """Return the file that best shows a release's metadata and code.

        Another platform's wheel tells what a build would, for a fraction of the download.
        """
        chosen = self.chosen_file(name, position).file
        if chosen and chosen.is_wheel:
            return chosen
        wheels = [file for file in self.releases(name).files(position) if file.is_wheel]
        linux_wheels = [wheel for wheel in wheels if "linux" in wheel.filename]
        return next(iter(linux_wheels or wheels), chosen)

    def metadata(self, name: str, position: int) -> Metadata:
        """Return the metadata of a release, which must have a file to read."""
        if self.sources.stated_metadata:
            version = str(self.releases(name).versions[position])
            if stated := self.index.stated_metadata(name, version):
                return stated
        file = self.file_to_read(name, position)
        assert file
        return self.index.metadata(file)

    def metadata_problem(self, name: str, position: int) -> str:
        """Return what only the metadata shows to be in the way of a release; "" if nothing is."""
        metadata = self.metadata(name, position)
        if not self._runs_here(metadata.requires_python):
            return f"needs Python {metadata.requires_python}"
        for line in metadata.requires:
            if "extra" not in line and mended_requirement(line) is None:
                return "has a dependency line that no installer can read"
        for needed in self.requires(name, position):
            if needed.url and not self.index.is_offered(needed.name):
                return f"needs {needed}, which is used only if the requirements list it"
        return ""

    def requires(self, name: str, position: int, extra: str = "") -> tuple[Demand, ...]:
        """Return what a release needs on this target; with an extra, what that extra adds."""
        return self._requires((name, position, extra))

    def extras(self, name: str, position: int) -> set[str]:
        """Return the normalised names of the extras that a release offers."""
        return set(map(canonicalize_name, self.metadata(name, position).extras))

    def prefetch_listings(self, versions: dict[str, Version]) -> None:
        """Read the listings of these releases. Once one is not cached, fetch the rest together."""
        for name in versions:
            if self.index.transport.used:
                for other in versions:
                    self.prefetch(Demand(other), versions)
                return
            self.releases(name)

    def prefetch(self, demand: Demand, preferred: Mapping[str, Version]) -> None:
        """Start to fetch what a demand will probably lead to, unless all has been cached so far."""
        if demand.url or not self.index.transport.used:
            return
        key = (demand.name, str(demand.specifier), demand.extras)
        if key not in self._prefetched_demands:
            self._prefetched_demands.add(key)
            self.index.in_background(partial(self._prefetch_dependencies, demand, preferred))

    def prefetch_newest(self, name: str, mask: int, count: int) -> None:
        """Start to fetch the metadata of the newest wheels in a mask.

        A walk back through a package's releases would otherwise fetch them one by one.
        """
        if not self.index.transport.used:
            return
        for position in islice(self._with_wheels(name, mask), count):
            if (name, position) not in self._prefetched_releases:
                self._prefetched_releases.add((name, position))
                self.index.in_background(partial(self.metadata, name, position))

    def _prefetch_dependencies(self, demand: Demand, preferred: Mapping[str, Version]) -> None:
        position = self._likely_choice(demand, preferred.get(demand.name))
        if position is None:
            return
        for extra in ("", *demand.extras):
            for needed in self.requires(demand.name, position, extra):
                self.prefetch(needed, preferred)

    def _likely_choice(self, demand: Demand, preferred: Version | None) -> int | None:
        """Guess which release the search will choose for a demand."""
        releases = self.releases(demand.name)
        likely = releases.finals_if_any(releases.matching(demand.specifier))
        preferred_position = releases.position(preferred) if preferred else None
        if preferred_position is not None and includes(likely, preferred_position):
            likely = only(preferred_position)
        for position in newest_first(likely):
            if self.chosen_file(demand.name, position).file:
                return position
        return None

    def _with_wheels(self, name: str, mask: int) -> Iterator[int]:
        for position in newest_first(mask):
            file = self.chosen_file(name, position).file
            if file and file.is_wheel:
                yield position

    def _torch_build(self, version: Version) -> TorchBuild | None:
        """Return a build of torch from the table, or from its wheel if the table falls short."""
        table = self.knowledge.torch
        from_table = table.build(version, self._platform)
        if (from_table and from_table.is_fully_known) or version < table.releases[0]:
            return from_table
        position = self.releases(TORCH).position(version)
        file = None if position is None else self.chosen_file(TORCH, position).file
        if not (file and file.is_wheel):
            return from_table
        from_wheel = self.index.torch_build(file)
        return from_table if from_wheel.backend == "unknown" else from_wheel

    def _choose_file(self, name: str, position: int) -> ChosenFile:
        files = self.releases(name).files(position)
        if usable := [file for file in files if self.can_install(name, file)]:
            return ChosenFile(min(usable, key=self._preference))
        if not any(self._runs_here(file.requires_python) for file in files):
            return ChosenFile(None, f"needs Python {files[0].requires_python}")
        if not self.sources.allows(name, wheel=True):
            return ChosenFile(None, "has no sdist, and --no-binary forbids its wheels")
        has_sdist = not all(file.is_wheel for file in files)
        python = f"Python {self._python.major}.{self._python.minor}"
        sdist = "--only-binary forbids its sdist" if has_sdist else "no sdist"
        problem = f"has no wheel for {python} on {self._platform}, and {sdist}"
        patterns = (
            self.knowledge.devices.useless_on_a_mac if self._platform.system == "macos" else ()
        )
        needs_cuda = any(fnmatchcase(name, pattern) for pattern in patterns)
        return ChosenFile(None, "needs CUDA, which no Mac has" if needs_cuda else problem)

    def _preference(self, file: File) -> tuple[bool, bool, int, int]:
        """Sort the best file first: not yanked, a wheel, the closest tag, the latest build."""
        is_sdist = not file.is_wheel
        if is_sdist:
            return file.yanked, is_sdist, 0, 0
        tag_rank = self._tags.rank(file.filename) or 0
        return file.yanked, is_sdist, tag_rank, -_build_number(file)

    def _runs_here(self, requires_python: str) -> bool:
        return admits(requires_python, self._python)

    def _read_requires(self, key: tuple[str, int, str]) -> tuple[Demand, ...]:
        name, position, extra = key
        declared = requirements_of(self.metadata(name, position), self.markers, extra)
        kept = (demand for demand in declared if self._overrides.get(demand.name, demand))
        return tuple(map(self.overridden, kept))

    def _cutoff_for(self, name: str) -> str:
        """Return a package's own cutoff, or else its index's, the options' or the project's."""
        limits = self.sources.upload_limits
        if name in limits:
            return limits[name].cutoff
        if any(isinstance(url, ProjectIndex) and url.upload_limit for url in self.sources.all_urls):
            index = self.index.index_of(name)
            if isinstance(index, ProjectIndex) and index.upload_limit:
                return index.upload_limit.cutoff
        return self._cutoff or (limits[ALL_PACKAGES].cutoff if ALL_PACKAGES in limits else "")


def _build_number(wheel: File) -> int:
    try:
        _, _, build_tag, _ = parse_wheel_filename(wheel.filename)
    except InvalidWheelFilename:
        return _NO_BUILD_NUMBER
    return build_tag[0] if build_tag else _NO_BUILD_NUMBER


@cache
def admits(requires_python: str, python: Version) -> bool:
    """Return whether a Requires-Python allows this Python."""
    try:
        return SpecifierSet(requires_python).contains(python, prereleases=True)
    except InvalidSpecifier:
        return True  # pip ignores one that it cannot read.
