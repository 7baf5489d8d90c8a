"""When the requirements are the problem: every reason why, and the least change that solves."""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.lock import Change
from resolve_env.solver.candidates import Candidates
from resolve_env.solver.effort import SHARE_FOR_ADVICE, SearchLimitError
from resolve_env.solver.policy import LONG_WALK_DAYS, solve
from resolve_env.solver.problem import Problem, Solution
from resolve_env.solver.proof import ConflictError, Proof
from resolve_env.solver.search import search, search_or_none

_MOST_PROOFS = 10
# How many of a proof's requirements are each tried as the first one to be freed.
_MOST_STARTS = 6


class Relaxation(Struct, frozen=True):
    """A change to the user's requirements that makes a problem solvable."""

    moved: dict[Demand, Version]
    """Each requirement or constraint that has to change, with the version that solves."""
    problem: Problem
    """It has the moved requirements pinned to those versions."""

    @property
    def changes(self) -> tuple[Change, ...]:
        """The moves, as results report them."""
        return tuple(
            Change(demand.name, str(demand), version, str(demand.origin or ""))
            for demand, version in self.moved.items()
        )


def all_proofs(problem: Problem, first: Proof) -> list[Proof]:
    """Return a proof for each of a problem's conflicts, starting with one that is known.

    One proof cites one conflict. Setting its rules aside shows the next, unless that is hard to
    find.
    """
    problem = _errors_only(problem)
    proofs = [first]
    with suppress(SearchLimitError), problem.effort.at_most(SHARE_FOR_ADVICE):
        while proofs[-1].rules and len(proofs) < _MOST_PROOFS:
            problem = problem.without(proofs[-1].rules)
            try:
                search(problem)
                break
            except ConflictError as error:
                proofs.append(error.proof)
    return proofs


def smallest_change(
    problem: Problem, proof: Proof, keep: Collection[str] = ()
) -> Relaxation | None:
    """Return the least change to the requirements that solves, leaving those in `keep` alone.

    Least means fewest requirements changed, then fewest releases away. A long walk is the last
    resort.
    """
    relaxer = _Relaxer(problem, keep)
    solutions: list[Solution] = []
    for name in relaxer.movable(proof)[:_MOST_STARTS]:
        solutions += relaxer.solutions_freeing(name)
    if not solutions:
        return None
    best = min(solutions, key=relaxer.cost)

    # Once it is known what must move, move it to where no warning applies, if that can be done.
    must_move = list(dict.fromkeys(demand.name for demand in relaxer.unmet(best)))
    with_warnings = solve(relaxer.freed(problem, must_move)).solution
    if relaxer.cost(with_warnings).ignoring_distance <= relaxer.cost(best).ignoring_distance:
        best = with_warnings

    moved = {demand: best[demand.name].version for demand in relaxer.unmet(best)}
    return Relaxation(moved, _with_pins(problem, moved))


def _errors_only(problem: Problem) -> Problem:
    return problem.without(rule for rule in problem.rules if rule.severity != "error")


def _with_pins(problem: Problem, moved: dict[Demand, Version]) -> Problem:
    def pinned(demand: Demand) -> Demand:
        if demand not in moved:
            return demand
        return replace(demand, specifier=SpecifierSet(f"=={moved[demand]}"))

    return replace(
        problem,
        demands=tuple(map(pinned, problem.demands)),
        constraints=tuple(map(pinned, problem.constraints)),
    )


class _Cost(NamedTuple):
    """How far a solution is from what was asked for. Earlier fields count for more."""

    has_long_walk: bool
    packages_moved: int
    releases_away: int

    @property
    def ignoring_distance(self) -> tuple[bool, int]:
        """The cost without `releases_away`."""
        return self.has_long_walk, self.packages_moved


class _Relaxer:
    """Searches for solutions in which some packages are freed from the user's bounds."""

    def __init__(self, problem: Problem, keep: Collection[str]) -> None:
        self._problem = _errors_only(problem)
        self._catalog = problem.catalog
        self._keep = keep
        self._candidates = Candidates(replace(problem, preferred={}, nearest={}))
        self._bounds = self._candidates.bounds

    def movable(self, proof: Proof) -> list[str]:
        """Return the packages in a proof whose bounds may be changed.

        Later lines come first, since earlier ones matter more.
        """
        names = (
            bound.name
            for bound in reversed(proof.bounds)
            if bound.specifier and not (bound.why or bound.url)
        )
        return [name for name in dict.fromkeys(names) if name not in self._keep]

    def solutions_freeing(self, first: str) -> Iterator[Solution]:
        """Yield what solves once one package is freed, and others as the proofs call for them."""
        names = [first]
        while True:
            try:
                solution = search(self.freed(self._problem, names))
                break
            except ConflictError as error:
                more = [name for name in self.movable(error.proof) if name not in names]
                if not more:
                    return
                names += more
        yield solution
        # In a freeze, the pins of a package's own dependencies can force it far back.
        if self.cost(solution).has_long_walk:
            names += [name for name in self._movable_pins() if name not in names]
            if with_every_pin_freed := search_or_none(self.freed(self._problem, names)):
                yield with_every_pin_freed

    def freed(self, problem: Problem, names: list[str]) -> Problem:
        """Return a problem in which these lose their bounds, but stay as near to them as they can.

        The first of them is decided before any other requirement.
        """

        def free(demand: Demand) -> Demand:
            if demand.name in names and not demand.why:
                return replace(demand, specifier=SpecifierSet())
            return demand

        anchors = {}
        for name in names:
            if anchor := self._anchor(name):
                anchors[name] = anchor
        demands = sorted(map(free, problem.demands), key=lambda each: each.name not in names[:1])
        return replace(
            problem,
            demands=tuple(demands),
            constraints=tuple(map(free, problem.constraints)),
            preferred={**problem.preferred, **anchors},
            nearest={**problem.nearest, **anchors},
        )

    def unmet(self, solution: Solution) -> list[Demand]:
        """Return the requirements and constraints that a solution does not meet."""
        return [
            bound
            for name, bounds in self._bounds.items()
            if name in solution
            for bound in bounds
            if not bound.specifier.contains(solution[name].version, prereleases=True)
        ]

    def cost(self, solution: Solution) -> _Cost:
        """Return how far a solution is from the bounds."""
        moved = {demand.name for demand in self.unmet(solution)}
        has_long_walk = False
        releases_away = 0
        for name in moved:
            choice = solution[name]
            releases = self._catalog.releases(name)
            anchor = bisect_left(releases.versions, self._anchor(name) or choice.version)
            # A pin may be newer than every release.
            anchor = min(anchor, len(releases.versions) - 1)
            has_long_walk |= releases.days_between(choice.position, anchor) > LONG_WALK_DAYS
            releases_away += releases.distance(choice.position, anchor)
        return _Cost(has_long_walk, len(moved), releases_away)

    def _movable_pins(self) -> list[str]:
        return [
            name
            for name, bounds in self._bounds.items()
            if name not in self._keep and any(bound.pinned for bound in bounds)
        ]

    def _anchor(self, name: str) -> Version | None:
        """Return the version that was asked for, or the newest that the first bound allows."""
        releases = self._catalog.releases(name)
        for bound in self._bounds[name]:
            if not bound.specifier:
                continue
            usable = self._candidates.listed(name, releases.matching(bound.specifier))
            best = next(usable, None)
            if best is not None:
                return releases.versions[best]
            if bound.pinned:
                return Version(bound.pinned.public)
        return None
