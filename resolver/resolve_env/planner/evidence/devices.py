"""The target's GPU as evidence: a lock that would leave it unused draws a warning."""

from collections.abc import Collection, Sequence

from resolve_env.model.finding import Finding
from resolve_env.model.results import PartialReport
from resolve_env.planner.plan import Objection, Plan
from resolve_env.rules.devices import Wanted, device_findings
from resolve_env.rules.matcher import PackageSet


class DeviceEvidence:
    """Reports each package that would not use the target's GPU."""

    def __init__(self, ignored: Collection[str]) -> None:
        self._ignored = ignored

    def objections(self, plan: Plan) -> list[Objection]:
        """Return none: what is needed is another package or build, which is the user's choice."""
        return []

    def report(self, plan: Plan, known: Sequence[Finding]) -> PartialReport:
        """Report them, unless they are ignored."""
        problem = plan.problem
        found = device_findings(
            problem.matcher, PackageSet(plan.versions), Wanted.of(problem.demands)
        )
        return PartialReport(tuple(each for each in found if each.id not in self._ignored))
