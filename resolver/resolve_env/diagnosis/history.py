"""The releases of an index as trees, and which of them have or need a name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache

from packaging.version import Version

from resolve_env.link.boundary import nearest, nearest_if_last
from resolve_env.link.distributions.published import published_tree
from resolve_env.link.distributions.tree import Tree
from resolve_env.link.linker import Linker
from resolve_env.link.miss import Miss
from resolve_env.link.world import World
from resolve_env.model.bounds import Bounds
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.release_set import newest_first


@dataclass(frozen=True)
class AffectedRange:
    """The releases between two that are known to be unaffected. None is an open end."""

    below: Version | None
    above: Version | None

    @property
    def bounds(self) -> Bounds:
        ends = ((">", self.below), ("<", self.above))
        return Bounds.parse(",".join(f"{sign}{x.public}" for sign, x in ends if x) or "*")


class Releases:
    def __init__(self, catalog: Catalog, linker: Linker, at_hand: Iterable[Tree] = ()) -> None:
        self._catalog = catalog
        self._linker = linker
        self._at_hand = {(tree.name, tree.version): tree for tree in at_hand}
        self.tree = cache(self._tree)

    def trees(self, versions: Mapping[str, Version]) -> list[Tree]:
        return [x for name in sorted(versions) if (x := self.tree(name, versions[name]))]

    def lacking(self, miss: Miss, world: World, day: date | None) -> AffectedRange | None:
        """Around the provider's release in this world. None if no release is sure to have it.

        The release that was current on `day`, when the importer came out, is tried first.
        """
        older, newer = self._around(miss.provider, world)

        def has(version: Version) -> bool | None:
            return self._linker.provides(self._with(world, miss.provider, version), miss)

        likely = self.current(miss.provider, older, day)
        above = nearest_if_last(newer, has)
        if above and not (likely and has(likely)):
            return AffectedRange(None, above)
        below = nearest(older, has, likely)
        above = above or (None if below else nearest(newer, has))
        return AffectedRange(below, above) if below or above else None

    def needing(self, miss: Miss, world: World, *, down: bool, up: bool) -> AffectedRange:
        """Around the importer's release. A side that is not searched counts as affected."""
        older, newer = self._around(miss.importer, world)

        def is_free(version: Version) -> bool:
            return not self._linker.makes(self._with(world, miss.importer, version), miss)

        return AffectedRange(
            nearest(older, is_free) if down else None, nearest(newer, is_free) if up else None
        )

    def way_out(self, name: str, stretch: AffectedRange) -> str:
        """For example "<0.26 or >=1.2"."""
        ways = [f"<{self._after(name, stretch.below)}"] if stretch.below else []
        return " or ".join(ways + ([f">={_short(stretch.above)}"] if stretch.above else []))

    def exactly(self, name: str, stretch: AffectedRange) -> Bounds:
        """As a person would write it: from the first release that is affected."""
        ends = [f">={self._after(name, stretch.below)}"] if stretch.below else []
        ends += [f"<{_short(stretch.above)}"] if stretch.above else []
        return Bounds.parse(",".join(ends) or "*")

    def _after(self, name: str, version: Version) -> str:
        project = self._catalog.releases(name)
        later = (x for x in project.versions if x > version and not x.is_prerelease)
        return _short(next(later, project.versions[-1]))

    def usable(self, name: str) -> list[Version]:
        """Newest first. A release that would have to be compiled is a poor way out."""
        project = self._catalog.releases(name)
        files = {
            at: self._catalog.chosen_file(name, at).file for at in newest_first(project.finals)
        }
        kept = {at: file for at, file in files.items() if file and not file.yanked}
        wheels = [at for at, file in kept.items() if file.is_wheel]
        compiled = any(not kept[at].filename.endswith("-any.whl") for at in wheels[:1])
        return [project.versions[at] for at in (wheels if compiled else kept)]

    def day(self, name: str, version: Version) -> date | None:
        project = self._catalog.releases(name)
        return None if (at := project.position(version)) is None else project.day(at)

    def _around(self, name: str, world: World) -> tuple[list[Version], list[Version]]:
        """Both lists lead away from the release in the world."""
        now, usable = Version(world.by_name[name].version), self.usable(name)
        return [x for x in usable if x < now], [x for x in reversed(usable) if x > now]

    def current(self, name: str, releases: list[Version], day: date | None) -> Version | None:
        return next((x for x in releases if day and (self.day(name, x) or date.max) <= day), None)

    def _with(self, world: World, name: str, version: Version) -> World:
        tree = self.tree(name, version)
        assert tree
        return world.with_tree(tree)

    def _tree(self, name: str, version: Version) -> Tree | None:
        if tree := self._at_hand.get((name, str(version))):
            return tree
        project = self._catalog.releases(name)
        if (at := project.position(version)) is None:
            return None
        file = self._catalog.file_to_read(name, at)
        index, workers = self._catalog.index, self._linker.workers
        return published_tree(name, str(version), file, index, workers) if file else None


def _short(version: Version) -> str:
    return version.public.removesuffix(".0") if len(version.release) > 2 else version.public
