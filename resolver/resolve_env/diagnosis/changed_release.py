"""What the index adds to a diagnosis: the release that changed, and an install that undoes it."""

from collections.abc import Iterator
from contextlib import contextmanager

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.diagnosis.history import ReleaseHistory
from resolve_env.link.boundary import nearest
from resolve_env.link.check import LinkCheck
from resolve_env.link.miss import Miss
from resolve_env.model.demand import Demand
from resolve_env.model.index_access import IndexAccess
from resolve_env.model.repair import PackageRange
from resolve_env.model.sources import Sources
from resolve_env.model.target import ASSUMED_TARGET
from resolve_env.rules.matcher import Matcher, PackageSet
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.opening import open_catalog
from resolve_env.solver.problem import Problem, versions_of
from resolve_env.solver.search import search_or_none


class Releases:
    """The index's releases, beside the versions with which a log was made."""

    def __init__(self, catalog: Catalog, link_check: LinkCheck, packages: PackageSet) -> None:
        self._catalog = catalog
        self._link_check = link_check
        self._packages = packages
        self._history = ReleaseHistory(catalog, link_check.linker)

    def source(self, name: str, path: str) -> str:
        """Return a file of a package's release, or of its newest if the release is not known."""
        version = self._packages.versions.get(name) or next(iter(self._history.usable(name)), None)
        trees = self._history.trees({name: version} if version else {})
        contents = (tree.read(path) for tree in trees if path in tree.files())
        return next(contents, b"").decode(errors="replace")

    def having(self, miss: Miss) -> str:
        """Return the releases that have a name, as a specifier; "" if none surely has."""

        def has_it(version: Version) -> bool | None:
            trees = self._history.trees({miss.provider: version})
            world = self._link_check.world(trees, self._catalog.target, complete=False)
            return self._link_check.linker.provides(world, miss)

        installed = self._packages.versions.get(miss.provider)
        # Then something else is wrong, such as an object that was only half made.
        if installed and has_it(installed):
            return ""
        newest_first = self._history.usable(miss.provider)
        if newest_first and has_it(newest_first[0]):
            last_without = nearest(newest_first, lambda version: has_it(version) is False)
            return f">{last_without}" if last_without else ""
        last_with = nearest(newest_first[1:], has_it)
        if last_with is None:
            return ""
        # If the installed release is older still, an upper bound would already be met.
        return f"=={last_with}" if installed and installed < last_with else f"<={last_with}"

    def moves_with(self, wanted: PackageRange, public: set[str]) -> list[str] | None:
        """Return the other pins that a requirement takes along; None if nothing solves with it."""
        versions = self._packages.versions
        # A build that the index lacks, such as a vendor's, is left out.
        names = sorted(public & versions.keys() - {wanted.name})
        kept = [name for name in names if versions[name] in self._catalog.releases(name).versions]
        demands = (Demand(wanted.name, SpecifierSet(wanted.specifier)), *map(Demand, kept))
        catalog = self._catalog
        problem = Problem(catalog, catalog.matcher, demands, preferred=versions, nearest=versions)
        solution = search_or_none(problem)
        if solution is None:
            return None
        solved = versions_of(solution)
        return [f"{name}=={solved[name]}" for name in kept if solved[name] != versions[name]]


@contextmanager
def open_releases(
    access: IndexAccess, matcher: Matcher, packages: PackageSet
) -> Iterator[Releases]:
    """Open the index for the machine of a log."""
    target = ASSUMED_TARGET.overlaid_with(matcher.target)
    with (
        open_catalog(access, Sources(), target, matcher.knowledge) as catalog,
        LinkCheck(matcher.knowledge) as link_check,
    ):
        yield Releases(catalog, link_check, packages)
