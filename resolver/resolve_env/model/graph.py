"""Which packages a project gets, and what needs each of them."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from resolve_env.model.demand import Demand

PROJECT_ITSELF = ""
"""Stands among a package's parents if the project asks for it directly."""


class PackageGraph(Struct, frozen=True):
    """The packages of a file or a solution."""

    names: Collection[str]
    parents: Mapping[str, Collection[str]] = {}
    """What needs each package. A plain list of pins does not say."""
    has_foreign_code: bool = False
    """Whether some package comes from a URL, and nothing tells what it needs."""

    @staticmethod
    def of(demands: Sequence[Demand], parents: Mapping[str, Collection[str]]) -> "PackageGraph":
        """Return the graph of a file's lines. A folder among them is taken to be the project."""
        has_url = any(demand.url and "://" in demand.url.typed for demand in demands)
        return PackageGraph({demand.name for demand in demands}, parents, has_url and not parents)

    def is_surely_indirect(self, name: str) -> bool:
        """Whether a package is there only because other packages need it."""
        parents = self.parents.get(name, ())
        return bool(parents) and PROJECT_ITSELF not in parents
