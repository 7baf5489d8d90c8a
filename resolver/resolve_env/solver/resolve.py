"""From searches to the lock that users want: warnings avoided, no ancient escapes, with reasons."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import date

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.model.demand import Demand
from resolve_env.model.rule import Rule
from resolve_env.solver.candidates import Candidates
from resolve_env.solver.problem import Problem, Solution, versions_of
from resolve_env.solver.project import Project, newest_first
from resolve_env.solver.proof import ConflictError, Proof
from resolve_env.solver.search import solve

LONG_WALK_DAYS = 365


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


def resolve(problem: Problem, explain: Collection[str] = ()) -> Resolution:
    """Pins kept only by preference get no reason, unless they are named in `explain`."""
    while True:
        found = _Explainer(solve_softly(problem), explain)
        resolution = found.shortened()
        if not (hollow := found.hollow_escapes(resolution)):
            return resolution
        problem = problem.constrained(*hollow)


def solve_softly(problem: Problem) -> Resolution:
    """Keep every error rule, and each warning rule that the requirements leave room for."""
    problem = problem.without(rule for rule in problem.rules if rule.severity == "note")
    dropped: list[Rule] = []
    while True:
        try:
            solution = solve(problem.without(dropped))
            break
        except ConflictError as error:
            warnings = [rule for rule in error.proof.rules if rule.severity == "warning"]
            if not warnings:
                raise
            dropped += warnings
    # A proof may cite more warnings than had to go.
    for rule in list(dropped) if len(dropped) > 1 else ():
        fewer = [other for other in dropped if other is not rule]
        if better := attempt(problem.without(fewer)):
            solution, dropped = better, fewer
    return Resolution(solution, problem.without(dropped))


def attempt(problem: Problem) -> Solution | None:
    try:
        return solve(problem)
    except ConflictError:
        return None


def try_newer(problem: Problem, solution: Solution, name: str) -> Solution | Proof:
    """A solution with a newer release of one package and no older one of any other, or why not."""
    version = solution[name].version
    # `>1.0` leaves out 1.0.post1, which is newer.
    above = SpecifierSet(f">={version.public},!={version}")
    newer = Demand(name, above, why=f"suppose that {name} were newer than {version}")
    floors = (
        Demand(other, SpecifierSet(f">={kept.public}"), why=f"{other} stays at {kept} or newer")
        for other, kept in versions_of(solution).items()
        if other != name
    )
    asked = replace(problem, demands=(newer, *problem.demands), preferred=versions_of(solution))
    try:
        return solve(replace(asked, nearest={}).constrained(*floors))
    except ConflictError as error:
        return error.proof


def days_between(project: Project, older: int, newer: int) -> int:
    try:
        first, last = (date.fromisoformat(project.uploaded(at)[:10]) for at in (older, newer))
    except ValueError:
        return 0
    return (last - first).days


class _Explainer:
    def __init__(self, first: Resolution, explain: Collection[str]) -> None:
        self._first = first
        self._problem = first.problem
        self._catalog = first.problem.catalog
        self._settled = {x: v for x, v in self._problem.preferred.items() if x not in explain}
        self._candidates = Candidates(replace(self._problem, preferred={}, nearest={}))
        self._ruled = {name for rule in self._problem.rules for name in rule.packages}
        self._plain: Solution = {}

    def shortened(self) -> Resolution:
        """Where a rule sent a package far back, let others give way if they lose less."""
        solution = self._first.solution
        if not self._problem.rules or not any(self._could_be_newer(solution, x) for x in solution):
            return self._first
        self._plain = attempt(replace(self._problem, rules=(), preferred=self._settled)) or {}
        tried: set[str] = set()
        while walks := [x for x in solution if self._walk(solution, x) > LONG_WALK_DAYS]:
            name = max(walks, key=lambda x: self._walk(solution, x))
            if name in tried:
                break
            tried.add(name)
            other = attempt(self._problem.constrained(self._recent(name)))
            if other and max(self._walk(other, x) for x in other) < self._walk(solution, name):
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
            if not self._catalog.metadata(name, resolution.solution[name].at).requires
            if len(self._catalog.requires(name, self._plain[name].at)) > 2
        ]

    def _walk(self, solution: Solution, name: str) -> int:
        plain, choice = self._plain.get(name), solution[name]
        if not plain or plain.at <= choice.at or self._settled.get(name) == choice.version:
            return 0
        return days_between(self._catalog.project(name), choice.at, plain.at)

    def _recent(self, name: str) -> Demand:
        project, plain = self._catalog.project(name), self._plain[name].at
        recent = newest_first((2 << plain) - 1)
        oldest = min(at for at in recent if days_between(project, at, plain) <= LONG_WALK_DAYS)
        floor = SpecifierSet(f">={project.versions[oldest].public}")
        return Demand(name, floor, why=f"{name} is kept recent")

    def _could_be_newer(self, solution: Solution, name: str) -> bool:
        """Whether more than preference and the bounds of its parents decided this pin."""
        choice, project = solution[name], self._catalog.project(name)
        if self._settled.get(name) == choice.version:
            return False
        bounds = list(self._candidates.user_bounds.get(name, ()))
        if not any(demand.name == name for demand in self._problem.demands):
            bounds += [demand for _, demand in choice.needed_by]
        newer = -(2 << choice.at)
        for demand in bounds:
            newer &= project.matching(demand.specifier)
        return next(self._candidates.listed(name, newer), None) is not None

    def _held_back(self, solution: Solution, name: str) -> HeldBack | None:
        choice, plain = solution[name], self._plain.get(name)
        free = self._could_be_newer(solution, name)
        lower = plain and plain.at > choice.at and self._settled.get(name) != choice.version
        if not (free and (lower or not plain or plain.at < choice.at)) and not (
            lower and name in self._ruled
        ):
            return None
        proof = try_newer(self._problem, solution, name)
        # A package that merely follows its parent's bound is explained by `via`.
        rules = proof.rules if isinstance(proof, Proof) else ()
        if not any(free or name in rule.packages for rule in rules):
            return None
        instead_of = plain.version if plain and lower else None
        return HeldBack(name, rules, instead_of, self._walk(solution, name))
