"""From searches to the lock that users want: warnings avoided, no ancient escapes, with reasons."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cache

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.model.demand import Demand
from resolve_env.model.rule import Rule
from resolve_env.solver.candidates import Candidates
from resolve_env.solver.problem import Problem, Solution, versions_of
from resolve_env.solver.proof import ConflictError, Proof
from resolve_env.solver.search import search, search_or_none

LONG_WALK_DAYS = 365
# A release older than this is likely to break more than the one use that a warning is about.
_MOST_DAYS_FOR_A_WARNING = 4 * 365
# A nightly has thousands of releases, and every one may fail for the same reason.
_MOST_TRIES = 48


@dataclass(frozen=True)
class HeldBack:
    name: str
    rules: tuple[Rule, ...]
    instead_of: Version | None
    """What would have been chosen with no rules."""
    days: int
    """How much older than that the pin is."""


@dataclass(frozen=True)
class Resolution:
    solution: Solution
    problem: Problem
    """With only the rules that the solution keeps."""
    held_back: dict[str, HeldBack] = field(default_factory=dict)


def solve_and_explain(problem: Problem, explain: Collection[str] = ()) -> Resolution:
    """Pins kept only by preference get no reason, unless they are named in `explain`."""
    while True:
        found = _Explainer(solve(problem), explain)
        resolution = found.shortened()
        hollow = found.hollow_escapes(resolution)
        too_dear = [
            rule
            for held in resolution.held_back.values()
            for rule in held.rules
            if held.days > _MOST_DAYS_FOR_A_WARNING and rule.severity == "warning"
        ]
        if not (hollow or too_dear):
            return resolution
        problem = problem.constrained(*hollow).without(too_dear)


def solve(problem: Problem) -> Resolution:
    """Keep every error rule, and each warning rule that the requirements leave room for."""
    problem = problem.without(rule for rule in problem.rules if rule.severity == "note")
    dropped: list[Rule] = []
    while True:
        try:
            solution = search(problem.without(dropped))
            break
        except ConflictError as error:
            warnings = [rule for rule in error.proof.rules if rule.severity == "warning"]
            if not warnings:
                raise
            dropped += warnings
    # A proof may cite more warnings than had to go.
    for rule in list(dropped) if len(dropped) > 1 else ():
        fewer = [other for other in dropped if other is not rule]
        if better := search_or_none(problem.without(fewer)):
            solution, dropped = better, fewer
    return Resolution(solution, problem.without(dropped))


def try_newer(
    problem: Problem, solution: Solution, name: str, *, at_any_cost: bool = False
) -> Solution | Proof:
    """A solution with a newer release of one package and no older one of any other, or why not."""
    version = solution[name].version
    # `>1.0` leaves out 1.0.post1, which is newer.
    above = SpecifierSet(f">={version.public},!={version}")
    newer = Demand(name, above, why=f"suppose that {name} were newer than {version}")
    versions = versions_of(solution)
    floors = (_floor(x, kept) for x, kept in versions.items() if x != name and not at_any_cost)
    whole = replace(problem, demands=(newer, *problem.demands), preferred=versions, nearest={})
    whole = whole.constrained(*floors)
    # The package's own rules usually settle it, at a cost that does not grow with the lock.
    rules = tuple(rule for rule in problem.rules if name in rule.packages)
    near = {name}.union(*(rule.packages for rule in rules))
    try:
        search(
            replace(whole, demands=tuple(x for x in whole.demands if x.name in near), rules=rules)
        )
        return search(whole)
    except ConflictError as error:
        # What was supposed is the question, and so no part of the answer.
        facts = tuple(fact for fact in error.proof.facts if fact != newer.why)
        return replace(error.proof, facts=facts)


@cache
def _floor(name: str, version: Version) -> Demand:
    return Demand(
        name, SpecifierSet(f">={version.public}"), why=f"{name} stays at {version} or newer"
    )


class _Explainer:
    def __init__(self, first: Resolution, explain: Collection[str]) -> None:
        self._first = first
        self._problem = first.problem
        self._catalog = first.problem.catalog
        self._settled = {x: v for x, v in self._problem.preferred.items() if x not in explain}
        self._candidates = Candidates(replace(self._problem, preferred={}, nearest={}))
        self._ruled = {name for rule in self._problem.rules for name in rule.packages}
        self._direct = {demand.name for demand in self._problem.demands}
        self._plain: Solution = {}

    def shortened(self) -> Resolution:
        """Where a rule sent a package to an old release, let others give way if they stay newer.

        Dates are compared, not distances: going below a broken range only takes a package further
        from the time of the other one.
        """
        solution = self._first.solution
        if not self._problem.rules or not any(self._could_be_newer(solution, x) for x in solution):
            return self._first
        self._plain = (
            search_or_none(replace(self._problem, rules=(), preferred=self._settled)) or {}
        )
        tried: set[str] = set()
        while ancient := {x: day for x, day in self._moved(solution).items() if x not in tried}:
            name = min(ancient, key=ancient.__getitem__)
            if (self._today() - ancient[name]).days <= LONG_WALK_DAYS:
                break
            tried.add(name)
            bounded = replace(self._problem, most_tries=_MOST_TRIES)
            other = search_or_none(bounded.constrained(self._recent(name)))
            if other and self._is_fair(solution, other, name):
                solution = other
        held = (self._held_back(solution, name) for name in solution)
        return Resolution(solution, self._problem, {x.name: x for x in held if x})

    def hollow_escapes(self, resolution: Resolution) -> list[Demand]:
        """A release that declares no dependencies, where later ones do, only hides them."""
        return [
            Demand(
                name,
                SpecifierSet(f">{version.public}"),
                why=f"{name} {version} and older are no way out: it declares no dependencies",
            )
            for name, version in versions_of(resolution.solution).items()
            if name in resolution.held_back and name in self._plain
            if not self._catalog.metadata(name, resolution.solution[name].position).requires
            if len(self._catalog.requires(name, self._plain[name].position)) > 2
        ]

    def _is_lower(self, solution: Solution, name: str) -> bool:
        plain, choice = self._plain.get(name), solution[name]
        return bool(
            plain and plain.position > choice.position and self._settled.get(name) != choice.version
        )

    def _moved(self, solution: Solution) -> dict[str, date]:
        """The release days of the packages that gave way, apart from those that only followed."""
        names = (x for x in solution if self._is_lower(solution, x))
        days = {x: self._day(solution, x) for x in names if self._could_be_newer(solution, x)}
        return {name: day for name, day in days.items() if day}

    def _is_fair(self, solution: Solution, other: Solution, name: str) -> bool:
        """Whether those that pay for `name` stay newer than it was, and none is more direct."""
        paying = {
            x: day
            for x, day in self._moved(other).items()
            if x not in solution or other[x].position < solution[x].position
        }
        outranked = name not in self._direct and not self._direct.isdisjoint(paying)
        return not outranked and all(day > self._moved(solution)[name] for day in paying.values())

    def _day(self, solution: Solution, name: str) -> date | None:
        return self._catalog.releases(name).day(solution[name].position)

    def _today(self) -> date:
        """The clock would make the same input give different locks."""
        return max(filter(None, (self._day(self._plain, x) for x in self._plain)), default=date.min)

    def _recent(self, name: str) -> Demand:
        project, plain = self._catalog.releases(name), self._plain[name].position
        since = self._today() - timedelta(days=LONG_WALK_DAYS)
        recent = (at for at in range(plain) if (project.day(at) or date.min) >= since)
        floor = SpecifierSet(f">={project.versions[next(recent, plain)].public}")
        return Demand(name, floor, why=f"{name} is kept recent")

    def _could_be_newer(self, solution: Solution, name: str) -> bool:
        """Whether more than preference and the bounds of its parents decided this pin."""
        choice, project = solution[name], self._catalog.releases(name)
        if self._settled.get(name) == choice.version:
            return False
        bounds = list(self._candidates.user_bounds.get(name, ()))
        if name not in self._direct:
            bounds += [demand for _, demand in choice.needed_by]
        newer = -(2 << choice.position)
        for demand in bounds:
            newer &= project.matching(demand.specifier)
        return next(self._candidates.listed(name, newer), None) is not None

    def _held_back(self, solution: Solution, name: str) -> HeldBack | None:
        choice, plain = solution[name], self._plain.get(name)
        free, lower = self._could_be_newer(solution, name), self._is_lower(solution, name)
        as_plain = plain is not None and plain.position == choice.position
        if not ((free and not as_plain) or (lower and name in self._ruled)):
            return None
        proof = try_newer(self._problem, solution, name)
        rules = proof.rules if isinstance(proof, Proof) else ()
        # A package that merely follows its parent's bound is explained by `via`.
        if not any(free or name in rule.packages for rule in rules):
            return None
        if not (plain and lower):
            return HeldBack(name, rules, None, 0)
        days = self._catalog.releases(name).days_between(choice.position, plain.position)
        return HeldBack(name, rules, plain.version, days)
