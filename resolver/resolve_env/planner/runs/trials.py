"""Trials: each solves a variant of a failing plan's problem, and runs the check on the result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.rule import Rule
from resolve_env.planner.plan import Objection, Plan
from resolve_env.planner.runs.bench import Bench, Check
from resolve_env.planner.runs.outcome import Outcome
from resolve_env.planner.runs.repairs import Repairs
from resolve_env.solver.effort import Effort, SearchLimitError
from resolve_env.solver.policy import solve
from resolve_env.solver.proof import ConflictError
from resolve_env.solver.vintage import Vintage

Versions = Mapping[str, Version]
_MOST_REPAIRS_IN_A_TRIAL = 4


@dataclass(frozen=True)
class Variant:
    """How a trial's problem differs. The user's own requirements always hold."""

    pinned: Versions = field(default_factory=dict)
    floors: Versions = field(default_factory=dict)
    preferred: Versions = field(default_factory=dict)
    nearest: Versions = field(default_factory=dict)
    vintage: Vintage | None = None
    afresh: bool = False
    """Whether to leave out what other evidence and earlier runs have objected to."""


@dataclass(frozen=True)
class Tried:
    """A plan, and how the check ended on it."""

    plan: Plan
    outcome: Outcome

    @property
    def versions(self) -> Versions:
        return self.plan.versions


class Trials:
    """The trials that look for the cause of one failure."""

    def __init__(self, bench: Bench, check: Check, failure: Tried, repairs: Repairs) -> None:
        self.failure = failure
        self.repaired: list[Rule] = []
        """What some trials needed before they could show anything, such as a missing package."""
        self._bench = bench
        self._check = check
        self._repairs = repairs

    def attempt(self, variant: Variant, purpose: str, runs_left: int = 0) -> Tried | None:
        """Solve a variant and run it. Return None if it has no solution."""
        tried = None
        for _ in range(1 + _MOST_REPAIRS_IN_A_TRIAL):
            plan = self.solve(variant)
            if plan is None or (tried and tried.versions == plan.versions):
                break
            tried = Tried(plan, self._bench.run(self._check, plan, purpose, runs_left))
            repair = self._repair_for(tried)
            if repair is None:
                break
            self.repaired.append(repair)
            purpose = "the same, with that mended"
        return tried

    def solve(self, variant: Variant, extra_rules: Iterable[Rule] = ()) -> Plan | None:
        """Return the plan for a variant. Objections give way where its pins need them to."""
        failing = self.failure.plan
        objected = [each.rule for each in failing.objections]
        wanted = self.repaired if variant.afresh else [*objected, *self.repaired]
        soft = [replace(rule, severity="warning") for rule in wanted]
        problem = replace(
            failing.problem.without(objected).with_rules([*soft, *extra_rules]),
            preferred=variant.preferred,
            nearest=variant.nearest,
            vintage=variant.vintage,
            effort=Effort(failing.problem.effort.limit),
        )
        bounds = [_bound(name, f"=={version}") for name, version in variant.pinned.items()]
        bounds += (_bound(name, f">={version.public}") for name, version in variant.floors.items())
        try:
            resolution = solve(problem.constrained(*bounds))
        except (ConflictError, SearchLimitError):
            return None
        return Plan(failing.goal, resolution, problem, failing.relaxation)

    def repairs_needed_by(self, plan: Plan) -> list[Objection]:
        """Return those of the trials' repairs that shaped a plan."""
        added = {each.added_by.id for each in plan.resolution.solution.values() if each.added_by}
        return [
            Objection(rule, may_move_pins=False, is_from_a_run=True)
            for rule in self.repaired
            if rule.id in added
        ]

    def _repair_for(self, tried: Tried) -> Rule | None:
        if tried.outcome.passed or tried.outcome.kind == self.failure.outcome.kind:
            return None
        made = {rule.id for rule in self.repaired}
        suggested = self._repairs.plain_ones(tried.outcome, tried.plan)
        return next((rule for rule in suggested if rule.id not in made), None)


def _bound(name: str, specifier: str) -> Demand:
    return Demand(name, SpecifierSet(specifier), why=f"a trial keeps {name}{specifier}")
