"""Packages' names as evidence: a lock that holds a placeholder draws a warning."""

from collections.abc import Collection, Sequence

from packaging.specifiers import SpecifierSet

from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.finding import Finding
from resolve_env.model.results import PartialReport
from resolve_env.planner.plan import Objection, Plan
from resolve_env.rules.misnamed import WRONG_NAME, placeholders


class NameEvidence:
    """Reports each pin that only points to another package."""

    def __init__(self, ignored: Collection[str]) -> None:
        self._is_ignored = WRONG_NAME in ignored

    def objections(self, plan: Plan) -> list[Objection]:
        """Return none: what is needed is another package, and only the user can ask for that."""
        return []

    def report(self, plan: Plan, known: Sequence[Finding]) -> PartialReport:
        """Report each placeholder, at the line or under the package that asks for it."""
        if self._is_ignored:
            return PartialReport()
        catalog = plan.problem.catalog
        origins = {demand.name: demand.origin for demand in plan.problem.demands}
        suspects = catalog.knowledge.misnamed.placeholders
        findings = []
        for name, choice in plan.resolution.solution.items():
            if name not in suspects or catalog.index.is_offered(name):
                continue
            pin = Demand(name, SpecifierSet(f"=={choice.version}"), origin=origins.get(name))
            for finding in placeholders([pin], catalog.knowledge):
                if name not in origins and choice.needed_by:
                    parent, _ = choice.needed_by[0]
                    remedy = f"Use a release of {parent} that does not need {name}."
                    finding = replace(finding, remedy=remedy)
                findings.append(finding)
        return PartialReport(tuple(findings))
