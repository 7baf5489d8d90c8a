"""Finding, from their wheels' listings, the packages that would write over each other's files."""

from collections.abc import Iterator
from itertools import combinations

from msgspec import Struct

from resolve_env.link.distributions.tree import top_level_name
from resolve_env.link.world import World
from resolve_env.model.overlap import clashing_paths


class Overlap(Struct, frozen=True):
    """Two packages, and a file that they write differently: a binary, if there is one."""

    first: str
    second: str
    path: str

    @property
    def folder(self) -> str:
        """The top-level module or folder in which they clash."""
        return top_level_name(self.path)


def overlaps_in(world: World) -> Iterator[Overlap]:
    """Yield each such pair once, apart from those that are known to live together."""
    listings = {tree.name: tree.code_checksums() for tree in world.trees}
    owners: dict[str, list[str]] = {}
    for name in sorted(listings):
        for top in set(map(top_level_name, listings[name])):
            owners.setdefault(top, []).append(name)
    pairs = {pair for names in owners.values() for pair in combinations(names, 2)}
    for first, second in sorted(pairs):
        paths = clashing_paths(listings[first], listings[second])
        if paths and not world.knowledge.overlaps.can_live_together(first, second):
            yield Overlap(first, second, min(paths, key=lambda path: path.endswith(".py")))
