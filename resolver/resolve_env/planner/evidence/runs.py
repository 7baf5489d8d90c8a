"""Real runs as evidence: each plan is installed and probed, and a failure becomes a rule."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import Specifier
from packaging.version import Version

from resolve_env.model.bounds import Bounds
from resolve_env.model.finding import LINK_PREFIX, VERIFY_PREFIX, Finding
from resolve_env.model.repair import PackageRange
from resolve_env.model.results import PartialReport
from resolve_env.model.rule import Conditions, Rule
from resolve_env.planner.build_lock import lock_text, pins_of
from resolve_env.planner.evidence.trial import Trial, try_lock
from resolve_env.planner.plan import Objection, Plan
from resolve_env.planner.request import Request
from resolve_env.system.progress import Progress

MOST_RUNS = 5
# For each bound that a repair asks for, the releases that it leaves behind.
_OPPOSITE = {">": "<=", "<=": ">", "==": "<"}


class RunEvidence:
    """Objects to a plan that fails when it is really run, as `lock --verify` asks."""

    def __init__(self, request: Request, scratch: Path, progress: Progress) -> None:
        """Every plan is installed into one environment, in the folder `scratch`."""
        self._request = request
        self._scratch = scratch
        direct = {demand.name for demand in request.inputs.demands}
        demands = (*request.inputs.demands, *request.inputs.located)
        urls = tuple(demand.url for demand in demands if demand.url)
        target = request.machine.target
        self._trial = Trial(request.config, target, direct, request.files, progress, urls)
        self._runs: dict[frozenset[tuple[str, Version]], PartialReport] = {}

    def objections(self, plan: Plan) -> list[Objection]:
        """Run a new plan, and return a rule for each failure whose cause is known."""
        if _pins(plan) in self._runs:
            return []
        failures = self._run(plan).findings
        if len(self._runs) >= MOST_RUNS:
            return []
        rules = [self._rule_for(failure, plan) for failure in failures]
        return [Objection(rule, may_move_pins=True) for rule in rules if rule]

    def report(self, plan: Plan, known: Sequence[Finding]) -> PartialReport:
        """Report the failures that remain. Their repairs have been tried, or cannot be."""
        report = self._run(plan)
        return replace(report, findings=tuple(each.with_repair(None) for each in report.findings))

    def _run(self, plan: Plan) -> PartialReport:
        if _pins(plan) not in self._runs:
            request = self._request
            path = request.output or Path("requirements.txt")
            text = lock_text(request, pins_of(request, plan), plan)
            self._runs[_pins(plan)] = try_lock(
                self._trial, path, text, request.sources, self._scratch
            )
        return self._runs[_pins(plan)]

    def _rule_for(self, failure: Finding, plan: Plan) -> Rule | None:
        """Make a known rule an error, or forbid the releases that a repair moves away from."""
        if known := self._request.config.rule_set.find(failure.id):
            return replace(known, severity="error") if known.when else None
        needed = failure.repair.requirement if failure.repair else None
        when = _without(needed, plan) if needed and plan.versions else None
        if when is None:
            return None
        rule_id = VERIFY_PREFIX + failure.id.removeprefix(LINK_PREFIX)
        return Rule(rule_id, failure.summary, failure.remedy, when=(when,), evidence="reproduced")


def _pins(plan: Plan) -> frozenset[tuple[str, Version]]:
    return frozenset(plan.versions.items())


def _without(needed: PackageRange, plan: Plan) -> Conditions | None:
    """Return the conditions under which a requirement is not met, if a solver could meet it."""
    if needed.name not in plan.versions:
        return plan.when_absent((needed.name,))
    if not needed.specifier:
        return None
    bound = Specifier(needed.specifier)
    outside = _OPPOSITE[bound.operator] + Version(bound.version).public
    return Conditions({needed.name: Bounds.parse(outside)})
