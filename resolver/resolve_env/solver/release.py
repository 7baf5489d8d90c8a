"""One release in a catalog, for callers that know it by name and version.

Inside the solver a release is a position in its package's list, and a set of them is a bit mask.
"""

from datetime import date

from msgspec import Struct
from packaging.version import Version

from resolve_env.index.listing import File
from resolve_env.metadata.core import Metadata
from resolve_env.model.demand import Demand
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.release_set import newest_first


class Release(Struct, frozen=True):
    """One version of one package, as the catalog's target sees it."""

    catalog: Catalog
    name: str
    position: int

    @property
    def version(self) -> Version:
        """The version at its position."""
        return self.catalog.releases(self.name).versions[self.position]

    @property
    def day(self) -> date | None:
        """The day of its first upload, if the index says."""
        return self.catalog.releases(self.name).day(self.position)

    @property
    def files(self) -> list[File]:
        """All its files, for any target."""
        return self.catalog.releases(self.name).files(self.position)

    @property
    def file(self) -> File | None:
        """The file that the target would install, if it can install any."""
        return self.catalog.chosen_file(self.name, self.position).file

    @property
    def file_to_read(self) -> File | None:
        """The file that best shows its metadata and its code."""
        return self.catalog.file_to_read(self.name, self.position)

    @property
    def metadata(self) -> Metadata:
        """Its core metadata, which may need a fetch."""
        return self.catalog.metadata(self.name, self.position)

    @property
    def requires(self) -> tuple[Demand, ...]:
        """What it needs on the target, without any extra."""
        return self.catalog.requires(self.name, self.position)

    @property
    def extras(self) -> set[str]:
        """The extras that it offers."""
        return self.catalog.extras(self.name, self.position)


def find_release(catalog: Catalog, name: str, version: Version) -> Release | None:
    """Return the release with this version, if the index has it."""
    position = catalog.releases(name).position(version)
    return None if position is None else Release(catalog, name, position)


def final_releases(catalog: Catalog, name: str) -> list[Release]:
    """Return a package's releases without its pre-releases, newest first."""
    positions = newest_first(catalog.releases(name).finals)
    return [Release(catalog, name, position) for position in positions]
