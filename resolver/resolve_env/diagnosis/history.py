"""Searching a package's releases for those that have a missing name, or that do without it."""

from collections.abc import Iterable, Mapping
from datetime import date
from functools import cache

from msgspec import Struct
from packaging.version import Version

from resolve_env.link.boundary import nearest, nearest_lasting
from resolve_env.link.distributions.published import published_tree
from resolve_env.link.distributions.tree import Tree
from resolve_env.link.linker import Linker
from resolve_env.link.miss import Miss
from resolve_env.link.world import World
from resolve_env.model.bounds import Bounds
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.release import final_releases, find_release


class AffectedRange(Struct, frozen=True):
    """The releases that lie between two that are known to be sound. None is an open end."""

    below: Version | None
    above: Version | None

    @property
    def bounds(self) -> Bounds:
        ends = [f">{self.below.public}"] if self.below else []
        if self.above:
            ends.append(f"<{self.above.public}")
        return Bounds.parse(",".join(ends) or "*")


class ReleaseHistory:
    """The code of an index's releases, and where in a package's history a broken link lies."""

    def __init__(self, catalog: Catalog, linker: Linker, installed: Iterable[Tree] = ()) -> None:
        """A release among the `installed` trees is read from there, and not from the index."""
        self._catalog = catalog
        self._linker = linker
        self._installed = {(tree.name, tree.version): tree for tree in installed}
        self._tree = cache(self._read_tree)

    def trees(self, versions: Mapping[str, Version]) -> list[Tree]:
        """Return the files of these releases, leaving out any that cannot be had."""
        return [tree for name in sorted(versions) if (tree := self._tree(name, versions[name]))]

    def usable(self, name: str) -> list[Version]:
        """Return the releases that could be a way out, newest first.

        If the newest wheel is compiled, a release with only an sdist is too likely not to build.
        """
        files = {release.version: release.file for release in final_releases(self._catalog, name)}
        usable = {version: file for version, file in files.items() if file and not file.yanked}
        with_wheels = [version for version, file in usable.items() if file.is_wheel]
        is_compiled = with_wheels and not usable[with_wheels[0]].filename.endswith("-any.whl")
        return with_wheels if is_compiled else list(usable)

    def day(self, name: str, version: Version) -> date | None:
        """Return the day on which a release came out, if the index says."""
        release = find_release(self._catalog, name, version)
        return release.day if release else None

    def newest_on(self, day: date | None, name: str, newest_first: list[Version]) -> Version | None:
        """Return the first of these releases that was out on a day."""
        for version in newest_first:
            released = self.day(name, version)
            if day and released and released <= day:
                return version
        return None

    def had(self, miss: Miss, world: World, day: date | None) -> bool:
        """Whether the provider's newest release on a day is sure to have had the name."""
        then = self.newest_on(day, miss.provider, self.usable(miss.provider))
        return bool(then and self._linker.provides(self._swapped(world, miss.provider, then), miss))

    def lacking(self, miss: Miss, world: World, day: date | None) -> AffectedRange | None:
        """Return the provider's releases that lack the name, or None if none is sure to have it.

        `day` is when the importer came out. The release of that time most likely has the name.
        """
        older, newer = self._neighbours(miss.provider, world)

        def has_it(version: Version) -> bool | None:
            return self._linker.provides(self._swapped(world, miss.provider, version), miss)

        likely = self.newest_on(day, miss.provider, older)
        above = nearest_lasting(newer, has_it)
        if above and not (likely and has_it(likely)):
            return AffectedRange(None, above)
        below = nearest(older, has_it, likely)
        if not (above or below):
            # The name may have come in a later release, and gone again.
            above = nearest(newer, has_it)
        return AffectedRange(below, above) if below or above else None

    def needing(self, miss: Miss, world: World, *, down: bool, up: bool) -> AffectedRange:
        """Return the importer's releases that need the name. A side not searched counts as such."""
        older, newer = self._neighbours(miss.importer, world)

        def does_without(version: Version) -> bool:
            return not self._linker.makes_link(self._swapped(world, miss.importer, version), miss)

        below = nearest(older, does_without) if down else None
        above = nearest(newer, does_without) if up else None
        return AffectedRange(below, above)

    def describe_outside(self, name: str, affected: AffectedRange) -> str:
        """Return the sound releases in words, such as "<0.26 or >=1.2"."""
        ways = [f"<{self._first_after(name, affected.below)}"] if affected.below else []
        if affected.above:
            ways.append(f">={short(affected.above)}")
        return " or ".join(ways)

    def bounds_as_written(self, name: str, affected: AffectedRange) -> Bounds:
        """Return a range as a person would write it, starting at the first affected release."""
        ends = [f">={self._first_after(name, affected.below)}"] if affected.below else []
        if affected.above:
            ends.append(f"<{short(affected.above)}")
        return Bounds.parse(",".join(ends) or "*")

    def _first_after(self, name: str, version: Version) -> str:
        versions = self._catalog.releases(name).versions
        later = (other for other in versions if other > version and not other.is_prerelease)
        return short(next(later, versions[-1]))

    def _neighbours(self, name: str, world: World) -> tuple[list[Version], list[Version]]:
        """Return the releases older and newer than the world's, each list nearest first."""
        current = Version(world.by_name[name].version)
        usable = self.usable(name)
        older = [version for version in usable if version < current]
        newer = [version for version in reversed(usable) if version > current]
        return older, newer

    def _swapped(self, world: World, name: str, version: Version) -> World:
        tree = self._tree(name, version)
        assert tree, "a usable release has a file"
        return world.with_tree(tree)

    def _read_tree(self, name: str, version: Version) -> Tree | None:
        if tree := self._installed.get((name, str(version))):
            return tree
        release = find_release(self._catalog, name, version)
        file = release.file_to_read if release else None
        if file is None:
            return None
        return published_tree(name, str(version), file, self._catalog.index)


def short(version: Version) -> str:
    """Return 0.26 for 0.26.0."""
    return version.public.removesuffix(".0") if len(version.release) > 2 else version.public
