"""Which releases of a package may be chosen, and in what order."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from resolve_env.model.demand import Demand
from resolve_env.solver.problem import Problem
from resolve_env.solver.release_set import ReleaseSet, includes, newest_first, only


class Candidates:
    """The releases that one problem lets the search try, best first."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._catalog = problem.catalog
        self.bounds: dict[str, list[Demand]] = {}
        """The problem's requirements and constraints, by package."""
        for demand in (*problem.demands, *problem.constraints):
            self.bounds.setdefault(demand.name, []).append(demand)
        self._needed_prereleases: dict[str, int] = {}

    def bounds_on(self, name: str) -> Sequence[Demand]:
        """Return the problem's requirements and constraints on one package."""
        return self.bounds.get(name, ())

    def best(self, name: str, allowed: int) -> int | None:
        """Return the best usable release in a mask. This reads metadata, which may need a fetch."""
        for position in self.listed(name, allowed):
            if not self._catalog.metadata_problem(name, position):
                return position
        return None

    def listed(self, name: str, allowed: int) -> Iterator[int]:
        """Return the releases in a mask that are usable as far as the listing tells, best first."""
        ordered = self._best_first(self._catalog.releases(name), allowed)
        return (position for position in ordered if not self._file_problem(name, position))

    def problem_with(self, name: str, position: int) -> str:
        """Return why a release cannot be chosen, as words to follow its name; "" if it can be."""
        if problem := self._file_problem(name, position):
            return problem
        if position not in self._best_first(self._catalog.releases(name), only(position)):
            return "is a pre-release, which needs --pre"
        return self._catalog.metadata_problem(name, position)

    def admit_prereleases(self, needed: Demand) -> bool:
        """Let in the pre-releases that a dependency names and cannot do without.

        Return whether any of them had not been let in before.
        """
        releases = self._catalog.releases(needed.name)
        matching = releases.matching(needed.specifier)
        if matching & releases.finals or not needed.specifier.prereleases:
            return False
        admitted = self._needed_prereleases.get(needed.name, 0)
        self._needed_prereleases[needed.name] = admitted | matching
        return bool(matching & ~admitted)

    def _best_first(self, releases: ReleaseSet, allowed: int) -> Iterator[int]:
        """Yield the preferred release, then the ordinary ones, then any needed pre-releases."""
        allowed &= releases.all
        preferred = self._preferred(releases)
        if preferred is not None and includes(allowed, preferred):
            yield preferred
        ordinary = allowed if self._takes_prereleases(releases) else allowed & releases.finals
        if anchor_version := self._problem.nearest.get(releases.name):
            anchor = bisect_left(releases.versions, anchor_version)
            # The sort is stable, so of two that are equally far the newer comes first.
            yield from sorted(
                newest_first(ordinary), key=lambda position: releases.distance(position, anchor)
            )
        elif self._problem.vintage:
            yield from self._problem.vintage.best_first(self._catalog, releases.name, ordinary)
        else:
            yield from newest_first(ordinary)
        needed_prereleases = self._needed_prereleases.get(releases.name, 0)
        yield from newest_first(allowed & ~ordinary & needed_prereleases)

    def _takes_prereleases(self, releases: ReleaseSet) -> bool:
        bounds = self.bounds_on(releases.name)
        user_names_one = any(bound.specifier.prereleases and not bound.why for bound in bounds)
        return user_names_one or self._catalog.sources.pre or not releases.finals

    def _preferred(self, releases: ReleaseSet) -> int | None:
        version = self._problem.preferred.get(releases.name)
        return releases.position(version) if version else None

    def _file_problem(self, name: str, position: int) -> str:
        """Return why a release has no file to install. A yanked one will do where it is pinned."""
        chosen = self._catalog.chosen_file(name, position)
        if chosen.file is None or not chosen.file.yanked:
            return chosen.problem
        is_pinned = any(bound.pinned for bound in self.bounds_on(name))
        if is_pinned or self._preferred(self._catalog.releases(name)) == position:
            return ""
        return "is yanked"
