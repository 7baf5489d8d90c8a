"""Finding, from their wheels' listings, the packages that would write over each other's files."""

from collections.abc import Iterator
from itertools import combinations

from msgspec import Struct

from resolve_env.link.distributions.published import WheelTree
from resolve_env.link.distributions.tree import Tree, top_level_name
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
    owners: dict[str, list[Tree]] = {}
    for tree in sorted(world.trees, key=lambda tree: tree.name):
        for top in set(map(top_level_name, tree.code_files())):
            owners.setdefault(top, []).append(tree)
    pairs = (pair for top in sorted(owners) for pair in combinations(owners[top], 2))
    for first, second in dict.fromkeys(pairs):
        # Two that are both installed have overlapped already, and `audit` says so.
        is_new = isinstance(first, WheelTree) or isinstance(second, WheelTree)
        is_harmless = world.knowledge.overlaps.can_live_together(first.name, second.name)
        if is_new and not is_harmless and (paths := _clashes(first, second)):
            binary_first = min(paths, key=lambda path: path.endswith(".py"))
            yield Overlap(first.name, second.name, binary_first)


def _clashes(first: Tree, second: Tree) -> list[str]:
    def differs(path: str) -> bool:
        return first.checksum(path) != second.checksum(path)

    return clashing_paths(first.code_files(), second.code_files(), differs)
