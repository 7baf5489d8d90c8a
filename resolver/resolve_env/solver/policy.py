"""From single searches to the solution that users want.

It avoids warnings where it can, does not escape a rule by way of an ancient release, and has a
reason for each pin that a rule holds back.
"""

from collections.abc import Collection
from datetime import date, timedelta
from functools import cache

from msgspec import Struct
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.finding import RUN_PREFIX, VERIFY_PREFIX
from resolve_env.model.rule import Rule
from resolve_env.solver.candidates import Candidates
from resolve_env.solver.problem import Choice, Problem, Solution, versions_of
from resolve_env.solver.proof import ConflictError, Proof
from resolve_env.solver.release_set import newer_than
from resolve_env.solver.search import search, search_or_none

LONG_WALK_DAYS = 365
"""Going further back than this through a package's releases is a last resort."""
# A release older than this is likely to break more than the one use that a warning is about.
_MOST_DAYS_FOR_A_WARNING = 4 * 365
# A nightly has thousands of releases, and every one may fail for the same reason.
_MOST_TRIES = 48
# A package with this few dependencies may really have had none in an older release.
_FEW_DEPENDENCIES = 2
_SEEN_TO_RUN = (RUN_PREFIX, VERIFY_PREFIX)


class HeldBack(Struct, frozen=True):
    """A package that rules keep from being newer."""

    name: str
    rules: tuple[Rule, ...]
    instead_of: Version | None
    """What would have been chosen with no rules."""
    days: int
    """How much older than that the pin is."""


class Resolution(Struct, frozen=True):
    """A solution, with the problem that it solves."""

    solution: Solution
    problem: Problem
    """It has only the rules that the solution keeps."""
    held_back: dict[str, HeldBack] = {}


def solve_and_explain(problem: Problem, explain: Collection[str] = ()) -> Resolution:
    """Solve for a lock: avoid very old releases too, and find why each pin is held back.

    Pins kept only by preference get no reason, unless they are named in `explain`.
    """
    while True:
        effects = _RuleEffects(solve(problem), explain)
        resolution = effects.shorten_and_explain()
        floors = effects.floors_above_false_escapes(resolution)
        too_dear = [
            rule
            for held in resolution.held_back.values()
            for rule in held.rules
            if held.days > _MOST_DAYS_FOR_A_WARNING and rule.severity == "warning"
        ]
        if not (floors or too_dear):
            return resolution
        problem = problem.constrained(*floors).without(too_dear)


def solve(problem: Problem) -> Resolution:
    """Solve under every error rule, and each warning rule that the requirements leave room for."""
    problem = problem.without(rule for rule in problem.rules if rule.severity == "note")
    solution, dropped = _search_dropping_warnings(problem)
    if len(dropped) > 1:
        # A proof may cite more warnings than had to go, so each is tried again.
        for rule in list(dropped):
            others = [other for other in dropped if other is not rule]
            if better := search_or_none(problem.without(others)):
                solution = better
                dropped = others
    return Resolution(solution, problem.without(dropped))


def try_newer(
    problem: Problem, solution: Solution, name: str, *, at_any_cost: bool = False
) -> Solution | Proof:
    """Return a solution with a newer release of one package, or the proof that there is none.

    No other package may become older, unless `at_any_cost` is set.
    """
    versions = versions_of(solution)
    version = versions[name]
    # `>1.0` leaves out 1.0.post1, which is newer.
    above = SpecifierSet(f">={version.public},!={version}")
    supposition = Demand(name, above, why=f"suppose that {name} were newer than {version}")
    supposed = replace(
        problem, demands=(supposition, *problem.demands), preferred=versions, nearest={}
    )
    if not at_any_cost:
        floors = [_floor(other, pin) for other, pin in versions.items() if other != name]
        supposed = supposed.constrained(*floors)
    try:
        # The package's own rules usually settle it, at a cost that does not grow with the lock.
        search(_narrowed_to_rules_of(name, supposed))
        return search(supposed)
    except ConflictError as error:
        # What was supposed is the question, and so no part of the answer.
        facts = tuple(fact for fact in error.proof.facts if fact != supposition.why)
        return replace(error.proof, facts=facts)


def _search_dropping_warnings(problem: Problem) -> tuple[Solution, list[Rule]]:
    """Drop the warnings that each conflict cites. Return the first solution, and those dropped."""
    dropped: list[Rule] = []
    while True:
        try:
            return search(problem.without(dropped)), dropped
        except ConflictError as error:
            warnings = [rule for rule in error.proof.rules if rule.severity == "warning"]
            if not warnings:
                raise
            dropped += warnings


def _narrowed_to_rules_of(name: str, problem: Problem) -> Problem:
    """Keep only the rules that name a package, and the requirements on what those rules name."""
    rules = tuple(rule for rule in problem.rules if name in rule.packages)
    involved = {name}.union(*(rule.packages for rule in rules))
    demands = tuple(demand for demand in problem.demands if demand.name in involved)
    return replace(problem, demands=demands, rules=rules)


@cache
def _floor(name: str, version: Version) -> Demand:
    return Demand(
        name, SpecifierSet(f">={version.public}"), why=f"{name} stays at {version} or newer"
    )


class _RuleEffects:
    """What the rules did to a solution, found by comparing it with a baseline that has no rules."""

    def __init__(self, resolution: Resolution, explain: Collection[str]) -> None:
        problem = resolution.problem
        self._resolution = resolution
        self._problem = problem
        self._catalog = problem.catalog
        self._candidates = Candidates(replace(problem, preferred={}, nearest={}))
        self._settled = {
            name: version for name, version in problem.preferred.items() if name not in explain
        }
        """The preferred versions that need no reason if they stay."""
        self._named_by_rules = {name for rule in problem.rules for name in rule.mentioned}
        self._direct = {demand.name for demand in problem.demands}
        self._baseline: Solution = {}
        """Empty until `shorten_and_explain` has needed it."""

    def shorten_and_explain(self) -> Resolution:
        """Return the resolution with its long walks shortened, and with what is held back."""
        solution = self._resolution.solution
        if not self._problem.rules:
            return self._resolution
        if not any(self._could_be_newer(solution, name) for name in solution):
            return self._resolution
        without_rules = replace(self._problem, rules=(), preferred=self._settled)
        self._baseline = search_or_none(without_rules) or {}
        solution = self._shorten_long_walks(solution)
        held_back = {}
        for name in solution:
            if held := self._held_back(solution, name):
                held_back[name] = held
        return Resolution(solution, self._problem, held_back)

    def floors_above_false_escapes(self, resolution: Resolution) -> list[Demand]:
        """Return bounds against each release that escapes a rule by not being what is wanted."""
        floors = []
        for name, choice in resolution.solution.items():
            held = resolution.held_back.get(name)
            has_run = held and any(rule.id.startswith(_SEEN_TO_RUN) for rule in held.rules)
            if held and not has_run and (flaw := self._flaw_of_older(held, choice)):
                version = choice.version
                why = f"{name} {version} and older are no way out: {flaw}"
                floors.append(Demand(name, SpecifierSet(f">{version.public}"), why=why))
        return floors

    def _flaw_of_older(self, held: HeldBack, choice: Choice) -> str:
        """Say why a release cannot stand in for the baseline's; "" if it can."""
        name, catalog = held.name, self._catalog
        baseline = self._baseline.get(name)
        if baseline is None:
            return ""
        # Where later releases declare dependencies, one without any only hides them.
        is_bare = not catalog.metadata(name, choice.position).requires
        if is_bare and len(catalog.requires(name, baseline.position)) > _FEW_DEPENDENCIES:
            return "it declares no dependencies"
        by_build = any(when.depends_on_build_of(name) for rule in held.rules for when in rule.when)
        if by_build and catalog.knowledge.cuda_code.is_before_the_table(name, choice.version):
            return "what it was built for is not known"
        since = catalog.knowledge.interface_since(name)
        if since and choice.version < since <= baseline.version:
            return f"code for {name} {since} cannot use it"
        asked = {
            extra for each in self._problem.demands if each.name == name for extra in each.extras
        }
        offered = asked & catalog.extras(name, baseline.position)
        lost = offered - catalog.extras(name, choice.position)
        return f"it has no extra {min(lost)!r}" if lost else ""

    def _shorten_long_walks(self, solution: Solution) -> Solution:
        """Where a rule sent a package to an old release, let others give way if they stay newer.

        Dates are compared, not distances: going below a broken range only takes a package further
        from the time of the other one.
        """
        bounded = replace(self._problem, most_tries=_MOST_TRIES)
        tried: set[str] = set()
        while True:
            days = self._days_of_lowered(solution)
            oldest = min(
                (name for name in days if name not in tried), key=days.__getitem__, default=""
            )
            if not oldest or (self._today() - days[oldest]).days <= LONG_WALK_DAYS:
                return solution
            tried.add(oldest)
            alternative = search_or_none(bounded.constrained(self._recent_floor(oldest)))
            if alternative and self._is_fair(solution, alternative, oldest):
                solution = alternative

    def _is_below_baseline(self, solution: Solution, name: str) -> bool:
        """Return whether a pin is older than the baseline's, and not just because it stayed."""
        choice = solution[name]
        if name not in self._baseline or self._settled.get(name) == choice.version:
            return False
        return choice.position < self._baseline[name].position

    def _days_of_lowered(self, solution: Solution) -> dict[str, date]:
        """Return the release days of the packages that gave way, but not of mere followers."""
        days = {}
        for name in solution:
            if self._is_below_baseline(solution, name) and self._could_be_newer(solution, name):
                days[name] = self._day(solution, name)
        return {name: day for name, day in days.items() if day}

    def _is_fair(self, solution: Solution, alternative: Solution, name: str) -> bool:
        """Return whether an alternative makes one package newer at a fair price to the others.

        Those that pay must stay newer than it was, and a direct one pays only for another such.
        """
        payers = {
            other: day
            for other, day in self._days_of_lowered(alternative).items()
            if other not in solution or alternative[other].position < solution[other].position
        }
        if name not in self._direct and not self._direct.isdisjoint(payers):
            return False
        old_day = self._days_of_lowered(solution)[name]
        return all(day > old_day for day in payers.values())

    def _day(self, solution: Solution, name: str) -> date | None:
        return self._catalog.releases(name).day(solution[name].position)

    def _today(self) -> date:
        """Return the day of the baseline's newest release.

        The clock would make the same input give different locks.
        """
        days = (self._day(self._baseline, name) for name in self._baseline)
        return max(filter(None, days), default=date.min)

    def _recent_floor(self, name: str) -> Demand:
        """Return a bound at a package's first recent release, or else at the baseline's."""
        releases = self._catalog.releases(name)
        baseline = self._baseline[name].position
        since = self._today() - timedelta(days=LONG_WALK_DAYS)
        recent = (
            position
            for position in range(baseline)
            if (releases.day(position) or date.min) >= since
        )
        floor = releases.versions[next(recent, baseline)]
        return Demand(name, SpecifierSet(f">={floor.public}"), why=f"{name} is kept recent")

    def _could_be_newer(self, solution: Solution, name: str) -> bool:
        """Return whether more than preference and the bounds of its parents decided a pin."""
        choice = solution[name]
        if self._settled.get(name) == choice.version:
            return False
        bounds = list(self._candidates.bounds_on(name))
        if name not in self._direct:
            bounds += [demand for _, demand in choice.needed_by]
        releases = self._catalog.releases(name)
        newer = newer_than(choice.position)
        for bound in bounds:
            newer &= releases.matching(bound.specifier)
        return next(self._candidates.listed(name, newer), None) is not None

    def _held_back(self, solution: Solution, name: str) -> HeldBack | None:
        """Return the rules that keep a package from being newer, if any do."""
        choice = solution[name]
        baseline = self._baseline.get(name)
        could_be_newer = self._could_be_newer(solution, name)
        is_lower = self._is_below_baseline(solution, name)
        differs = baseline is None or baseline.position != choice.position
        is_suspect = (could_be_newer and differs) or (is_lower and name in self._named_by_rules)
        if not is_suspect:
            return None
        outcome = try_newer(self._problem, solution, name)
        if not (isinstance(outcome, Proof) and outcome.rules):
            return None
        # A package that merely follows its parent's bound is explained by `via`.
        if not (could_be_newer or any(name in rule.mentioned for rule in outcome.rules)):
            return None
        if not (baseline and is_lower):
            return HeldBack(name, outcome.rules, instead_of=None, days=0)
        days = self._catalog.releases(name).days_between(choice.position, baseline.position)
        return HeldBack(name, outcome.rules, baseline.version, days)
