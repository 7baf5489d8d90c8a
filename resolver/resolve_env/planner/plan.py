"""The one loop: solve, ask the evidence for objections, add them as rules, and solve again.

`lock`, `why`, `check --fix` and `audit --fix` differ only in their goal and their evidence.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Protocol

from msgspec import Struct
from packaging.version import Version

from resolve_env.model.bounds import Bounds
from resolve_env.model.copies import replace
from resolve_env.model.finding import Finding
from resolve_env.model.results import PartialReport
from resolve_env.model.rule import Conditions, Rule
from resolve_env.rules.findings import judge_all
from resolve_env.rules.matcher import PackageSet
from resolve_env.rules.rule_set import rule_count
from resolve_env.solver.policy import Resolution, solve, solve_and_explain
from resolve_env.solver.problem import Problem, versions_of
from resolve_env.solver.proof import ConflictError
from resolve_env.solver.relax import Relaxation, smallest_change

MAX_ROUNDS = 30


class Objection(Struct, frozen=True):
    """A rule that some evidence has learned from a solution."""

    rule: Rule
    may_move_pins: bool
    """Whether it is a good enough reason to relax the user's pins, where the goal allows that."""
    is_from_a_run: bool = False
    """A run knows best: this replaces any earlier objection of its id, and is dropped last."""


class Goal(Struct, frozen=True):
    """A problem, and what may be done to solve it."""

    problem: Problem
    may_relax: bool = False
    """Whether the user's pins and bounds may be changed, if there is no solution otherwise."""
    keep: Collection[str] = ()
    """The packages whose pins may not be changed even then."""
    for_a_lock: bool = False
    """Whether to also avoid very old releases, and to find the reason for each pin held back."""
    explain_again: Collection[str] = ()
    """Locked pins get no reason when they merely stay, unless they are named here."""
    remembered: tuple[Objection, ...] = ()
    """What earlier runs have shown. The loop starts from these."""


class Plan(Struct, frozen=True, dict=True):
    """A solution, with what it took to get there."""

    goal: Goal
    resolution: Resolution
    problem: Problem
    """The goal's problem after any relaxation, with the objections that may move pins."""
    relaxation: Relaxation | None = None
    objections: tuple[Objection, ...] = ()
    """Those that the solution meets. Any that it could not meet were dropped."""

    @cached_property
    def versions(self) -> dict[str, Version]:
        return versions_of(self.resolution.solution)

    def when_absent(self, absent: tuple[str, ...]) -> Conditions:
        """Return the conditions that hold for this project as long as all of these are absent."""
        # A rule must name a package that is present, and any requirement will do.
        return Conditions({self.problem.demands[0].name: Bounds.parse("*")}, absent)


class Evidence(Protocol):
    """One way of finding out that a solution would not run. A new kind is one new class."""

    def objections(self, plan: Plan) -> list[Objection]:
        """Return rules that would keep the solver from what is wrong with this plan.

        Never raise the same objection twice: if it is still not met, it could not be.
        """

    def report(self, plan: Plan, known: Sequence[Finding]) -> PartialReport:
        """Return what is still wrong with the last plan, and what was and was not checked."""


def find_plan(goal: Goal, evidence: Sequence[Evidence] = ()) -> Plan:
    """Return a plan to which no evidence has an objection that can be met.

    List the evidence from cheapest to dearest: each is asked only when those before it are content.
    Raises ConflictError if the goal has no solution even before any objection.
    """
    solver = _Solver(goal)
    plan = solver.solve_meeting_most(goal.remembered)
    for _ in range(MAX_ROUNDS):
        objections = _first_objections(evidence, plan)
        if not objections:
            break
        replaced = {each.rule.id for each in objections if each.is_from_a_run}
        earlier = [each for each in plan.objections if each.rule.id not in replaced]
        plan = solver.solve_meeting_most((*earlier, *objections))
    return plan


def judge_plan(plan: Plan, evidence: Sequence[Evidence]) -> PartialReport:
    """Return what the rules and the evidence still find in a plan."""
    matcher = plan.problem.matcher
    report = judge_all(matcher, plan.problem.rules, PackageSet(plan.versions))
    rules_checked = f"{rule_count(plan.goal.problem.rules)} of {matcher.knowledge.date}"
    report = replace(report, checked=(rules_checked,))
    for kind in evidence:
        added = kind.report(plan, report.findings)
        # Dearer evidence knows better, so its finding replaces one with the same id.
        ids = {finding.id for finding in added.findings}
        others = tuple(finding for finding in report.findings if finding.id not in ids)
        report = replace(report, findings=others) + added
    return report


def _first_objections(evidence: Sequence[Evidence], plan: Plan) -> list[Objection]:
    for kind in evidence:
        if objections := kind.objections(plan):
            return objections
    return []


class _Solver:
    """Solves one goal under changing objections."""

    def __init__(self, goal: Goal) -> None:
        self._goal = goal
        self._relaxed_plans: dict[tuple[Rule, ...], Plan] = {}

    def solve_meeting_most(self, objections: Sequence[Objection]) -> Plan:
        """Solve, dropping an objection in each conflict until there is a solution.

        That is the latest which no run has proven, or else the earliest.
        """
        kept = list(objections)
        while True:
            try:
                return self.solve(kept)
            except ConflictError as error:
                if not kept:
                    raise
                in_conflict = [each for each in kept if each.rule in error.proof.rules] or kept
                unproven = [each for each in in_conflict if not each.is_from_a_run]
                kept.remove(unproven[-1] if unproven else in_conflict[0])

    def solve(self, objections: Sequence[Objection]) -> Plan:
        """Solve under all these objections. Those that may move pins are applied first."""
        strong = tuple(each.rule for each in objections if each.may_move_pins)
        weak = tuple(each.rule for each in objections if not each.may_move_pins)
        if strong not in self._relaxed_plans:
            self._relaxed_plans[strong] = self._solve_or_relax(
                self._goal.problem.with_rules(strong)
            )
        plan = self._relaxed_plans[strong]
        resolution = self._resolution(plan.problem.with_rules(weak)) if weak else plan.resolution
        return replace(plan, resolution=resolution, objections=tuple(objections))

    def _solve_or_relax(self, problem: Problem) -> Plan:
        goal = self._goal
        try:
            return Plan(goal, self._resolution(problem), problem)
        except ConflictError as error:
            relaxation = (
                smallest_change(problem, error.proof, goal.keep) if goal.may_relax else None
            )
            if relaxation is None:
                raise
        return Plan(goal, self._resolution(relaxation.problem), relaxation.problem, relaxation)

    def _resolution(self, problem: Problem) -> Resolution:
        if self._goal.for_a_lock:
            return solve_and_explain(problem, self._goal.explain_again)
        return solve(problem)
