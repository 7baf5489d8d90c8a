"""Which releases of a package may be chosen, and in what order."""

from bisect import bisect_left
from collections.abc import Iterator

from resolve_env.model.demand import Demand
from resolve_env.solver.problem import Problem
from resolve_env.solver.release_set import ReleaseSet, newest_first


class Candidates:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._catalog = problem.catalog
        self.user_bounds: dict[str, list[Demand]] = {}
        for demand in (*problem.demands, *problem.constraints):
            self.user_bounds.setdefault(demand.name, []).append(demand)
        self._needed_prereleases: dict[str, int] = {}

    def best(self, name: str, allowed: int) -> int | None:
        """Reads the metadata of what it returns."""
        usable = self.listed(name, allowed)
        return next((at for at in usable if not self._catalog.metadata_problem(name, at)), None)

    def listed(self, name: str, allowed: int) -> Iterator[int]:
        """Best first, as far as the listing tells."""
        ordered = self._ordered(self._catalog.releases(name), allowed)
        return (at for at in ordered if not self._file_problem(name, at))

    def problem_with(self, name: str, at: int) -> str:
        project = self._catalog.releases(name)
        if problem := self._file_problem(name, at):
            return problem
        if at not in self._ordered(project, 1 << at):
            return "is a pre-release, which needs --pre"
        return self._catalog.metadata_problem(name, at)

    def admit_prereleases(self, needed: Demand) -> bool:
        """Let in those that a dependency names and cannot do without. True if any are new."""
        project = self._catalog.releases(needed.name)
        mask = project.matching(needed.specifier)
        if mask & project.finals or not needed.specifier.prereleases:
            return False
        known = self._needed_prereleases.get(needed.name, 0)
        self._needed_prereleases[needed.name] = known | mask
        return bool(mask & ~known)

    def _ordered(self, project: ReleaseSet, allowed: int) -> Iterator[int]:
        allowed &= project.all
        kept = self._preferred(project)
        if kept is not None and allowed >> kept & 1:
            yield kept
        ordinary = allowed if self._takes_prereleases(project) else allowed & project.finals
        if anchor := self._problem.nearest.get(project.name):
            yield from _by_distance(ordinary, bisect_left(project.versions, anchor), project.finals)
        else:
            yield from newest_first(ordinary)
        yield from newest_first(allowed & ~ordinary & self._needed_prereleases.get(project.name, 0))

    def _takes_prereleases(self, project: ReleaseSet) -> bool:
        bounds = self.user_bounds.get(project.name, ())
        asked = any(demand.specifier.prereleases and not demand.why for demand in bounds)
        return asked or self._catalog.sources.pre or not project.finals

    def _preferred(self, project: ReleaseSet) -> int | None:
        version = self._problem.preferred.get(project.name)
        return project.position(version) if version else None

    def _file_problem(self, name: str, at: int) -> str:
        release = self._catalog.chosen_file(name, at)
        if release.file is None or not release.file.yanked:
            return release.problem
        pinned = any(demand.pinned for demand in self.user_bounds.get(name, ()))
        return "" if pinned or self._preferred(self._catalog.releases(name)) == at else "is yanked"


def distance(first: int, second: int, finals: int) -> int:
    """In final releases."""
    return (finals & ((1 << max(first, second)) - (1 << min(first, second)))).bit_count()


def _by_distance(mask: int, anchor: int, finals: int) -> list[int]:
    """Of two that are equally far, the newer comes first."""
    return sorted(newest_first(mask), key=lambda at: distance(at, anchor, finals))
