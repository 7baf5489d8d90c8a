"""When the requirements are the problem: every reason why, and the least change that solves."""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.model.demand import Demand
from resolve_env.model.lock import Change
from resolve_env.solver.candidates import Candidates, distance
from resolve_env.solver.policy import LONG_WALK_DAYS, solve
from resolve_env.solver.problem import Problem, Solution
from resolve_env.solver.proof import ConflictError, Proof
from resolve_env.solver.search import search, search_or_none

_MOST_PROOFS = 10
_MOST_STARTS = 6


@dataclass(frozen=True)
class Relaxation:
    moved: dict[Demand, Version]
    problem: Problem
    """With the moved requirements pinned to what was solved."""

    @property
    def changes(self) -> tuple[Change, ...]:
        return tuple(Change(x.name, str(x), v, str(x.origin or "")) for x, v in self.moved.items())


def all_proofs(problem: Problem, first: Proof) -> list[Proof]:
    """One proof cites one conflict. Setting its rules aside shows the next."""
    problem, proofs = _errors_only(problem), [first]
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
    """Fewest requirements changed, then fewest releases away; a long walk is the last resort."""
    relaxer = _Relaxer(problem, keep)
    found = [x for name in relaxer.movable(proof)[:_MOST_STARTS] for x in relaxer.starting(name)]
    if not found:
        return None
    best = min(found, key=relaxer.cost)
    names = list(dict.fromkeys(demand.name for demand in relaxer.unmet(best)))
    # Once it is known what must move, move it to where no warning applies, if that can be done.
    careful = solve(relaxer.freed(problem, names)).solution
    best = careful if relaxer.cost(careful)[:2] <= relaxer.cost(best)[:2] else best
    unmet = relaxer.unmet(best)

    def pinned(demand: Demand) -> Demand:
        if demand not in unmet:
            return demand
        return replace(demand, specifier=SpecifierSet(f"=={best[demand.name].version}"))

    moved = {demand: best[demand.name].version for demand in unmet}
    demands, constraints = (tuple(map(pinned, x)) for x in (problem.demands, problem.constraints))
    return Relaxation(moved, replace(problem, demands=demands, constraints=constraints))


def _errors_only(problem: Problem) -> Problem:
    return problem.without(rule for rule in problem.rules if rule.severity != "error")


class _Relaxer:
    def __init__(self, problem: Problem, keep: Collection[str]) -> None:
        self._problem = _errors_only(problem)
        self._catalog = problem.catalog
        self._keep = keep
        self._candidates = Candidates(replace(problem, preferred={}, nearest={}))
        self._bounds = self._candidates.user_bounds

    def movable(self, proof: Proof) -> list[str]:
        """Later lines first, since earlier ones matter more."""
        names = (x.name for x in reversed(proof.bounds) if x.specifier and not (x.why or x.url))
        return [name for name in dict.fromkeys(names) if name not in self._keep]

    def starting(self, first: str) -> Iterator[Solution]:
        """Free one requirement, then others as the proofs call for them."""
        names = [first]
        while True:
            try:
                solution = search(self.freed(self._problem, names))
                break
            except ConflictError as error:
                if not (more := [x for x in self.movable(error.proof) if x not in names]):
                    return
                names += more
        yield solution
        # In a freeze, the pins of a package's own dependencies can force it far back.
        if self.cost(solution)[0]:
            pins = [x for x, bounds in self._bounds.items() if any(b.pinned for b in bounds)]
            names += [name for name in pins if name not in names and name not in self._keep]
            if together := search_or_none(self.freed(self._problem, names)):
                yield together

    def freed(self, problem: Problem, names: list[str]) -> Problem:
        """These lose their bounds, and stay as near to them as they can."""

        def free(demand: Demand) -> Demand:
            loose = demand.name in names and not demand.why
            return replace(demand, specifier=SpecifierSet()) if loose else demand

        anchors = {name: anchor for name in names if (anchor := self._anchor(name))}
        demands = sorted(map(free, problem.demands), key=lambda x: x.name not in names[:1])
        return replace(
            problem,
            demands=tuple(demands),
            constraints=tuple(map(free, problem.constraints)),
            preferred={**problem.preferred, **anchors},
            nearest={**problem.nearest, **anchors},
        )

    def unmet(self, solution: Solution) -> list[Demand]:
        return [
            demand
            for name, bounds in self._bounds.items()
            for demand in bounds
            if name in solution
            if not demand.specifier.contains(solution[name].version, prereleases=True)
        ]

    def cost(self, solution: Solution) -> tuple[bool, int, int]:
        names = {demand.name for demand in self.unmet(solution)}
        long_walk, steps = False, 0
        for name in names:
            project, at = self._catalog.releases(name), solution[name].position
            anchor = bisect_left(project.versions, self._anchor(name) or solution[name].version)
            anchor = min(anchor, len(project.versions) - 1)
            long_walk |= project.days_between(at, anchor) > LONG_WALK_DAYS
            steps += distance(at, anchor, project.finals)
        return long_walk, len(names), steps

    def _anchor(self, name: str) -> Version | None:
        """The version that was asked for, or the newest that the first bound allows."""
        project = self._catalog.releases(name)
        for demand in self._bounds[name]:
            usable = self._candidates.listed(name, project.matching(demand.specifier))
            if demand.specifier and (at := next(usable, None)) is not None:
                return project.versions[at]
            if demand.pinned:
                return Version(demand.pinned.public)
        return None
