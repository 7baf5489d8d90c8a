"""The link check as evidence: each name that is certainly missing becomes a rule."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import date

from msgspec import Struct
from packaging.version import Version

from resolve_env.diagnosis.history import AffectedRange, ReleaseHistory
from resolve_env.inputs.last_commit import last_commit_day
from resolve_env.link.check import LinkCheck
from resolve_env.link.distributions.tree import Tree
from resolve_env.link.findings import advice_to_add, describe_link, link_id, symptom
from resolve_env.link.linker import Linked
from resolve_env.link.miss import PROJECT, PYTHON, Miss
from resolve_env.link.world import World, is_standard_in_other_pythons
from resolve_env.model.bounds import Bounds
from resolve_env.model.copies import replace
from resolve_env.model.finding import Finding
from resolve_env.model.results import PartialReport
from resolve_env.model.rule import Conditions, Rule
from resolve_env.planner.plan import Objection, Plan
from resolve_env.planner.providers import Providers
from resolve_env.planner.request import Request
from resolve_env.solver.problem import Problem

# One mismatch breaks many links, and the move that mends the first few usually mends the rest.
_MOST_RULES_FOR_A_PAIR = 4


class _Checked(Struct, frozen=True):
    """The outcome of the link check for one set of versions."""

    versions: Mapping[str, Version]
    world: World
    linked: Linked


class ImportEvidence:
    """Objects to a plan in which a package, or the project, imports something that is not there."""

    def __init__(
        self,
        link_check: LinkCheck,
        problem: Problem,
        direct: Collection[str] | None = None,
        installed: Sequence[Tree] = (),
        *,
        may_move_pins: bool = False,
        request: Request | None = None,
    ) -> None:
        """The check starts from the `direct` packages, by default the problem's demands.

        A lock's `request` tells when the project was written, and what it can do without.
        """
        self._request = request
        self._link_check = link_check
        self._target = problem.matcher.target
        self._direct = {demand.name for demand in problem.demands} if direct is None else direct
        self._installed = installed
        self._may_move_pins = may_move_pins
        self._history = ReleaseHistory(problem.catalog, link_check.linker, installed)
        self._providers = Providers(problem, self._history, link_check.source)
        self._raised: set[object] = set()
        self._latest: _Checked | None = None

    def objections(self, plan: Plan) -> list[Objection]:
        """Return a rule for each broken link that some release is sure to mend."""
        checked = self._check(plan)
        rules_for_pair: Counter[tuple[str, str]] = Counter()
        objections = []
        for miss in self._link_check.misses(checked.linked):
            pair = miss.importer, miss.provider
            case = miss.link, plan.versions.get(miss.importer), plan.versions.get(miss.provider)
            if not (miss.certain or miss.likely) or case in self._raised:
                continue
            if rules_for_pair[pair] < _MOST_RULES_FOR_A_PAIR:
                self._raised.add(case)
                if rule := self._rule_for(miss, checked.world, plan):
                    rules_for_pair[pair] += 1
                    objections.append(Objection(rule, self._may_move_pins))
        return objections

    def report(self, plan: Plan, known: Sequence[Finding]) -> PartialReport:
        """Report the links that stay broken. No allowed release mends them, so they only warn."""
        checked = self._check(plan)
        report = self._link_check.report(checked.world, checked.linked, known, plan.problem.rules)
        findings = tuple(
            replace(finding, severity="warning") if finding.severity == "error" else finding
            for finding in map(self._pointing_at_an_extra, report.findings)
        )
        return replace(report, findings=findings)

    def _pointing_at_an_extra(self, finding: Finding) -> Finding:
        """Advise choosing an extra, where it has the package that a finding would have added."""
        is_about_an_absent_package = finding.locations and not finding.packages
        if self._request and is_about_an_absent_package:
            for name, demand in self._request.optional_demands.items():
                if finding.remedy == advice_to_add(name):
                    remedy = f"{demand.origin} has {name} in an extra. Choose that with --extra."
                    return replace(finding, remedy=remedy)
        return finding

    def _check(self, plan: Plan) -> _Checked:
        if self._latest is None or self._latest.versions != plan.versions:
            world = self._world(plan.versions)
            linked = self._link_check.linker.link(world, self._direct)
            self._latest = _Checked(plan.versions, world, linked)
        return self._latest

    def _world(self, versions: Mapping[str, Version]) -> World:
        trees = self._history.trees(versions)
        is_complete = {tree.name for tree in trees} >= versions.keys()
        # Installed files that no record lists stay in place for as long as their package does.
        unlisted = [
            tree
            for tree in self._installed
            if not tree.complete and tree not in trees
            if tree.version == str(versions.get(tree.name, ""))
        ]
        return self._link_check.world([*unlisted, *trees], self._target, complete=is_complete)

    def _rule_for(self, miss: Miss, world: World, plan: Plan) -> Rule | None:
        """Return the rule that leads the solver away from a broken link, if there is a way."""
        if miss.importer != PROJECT and miss.importer not in plan.versions:
            return None
        if miss.provider not in plan.versions:
            if not miss.certain:
                return None
            adding = None if miss.provider else self._rule_adding_a_provider(miss, world, plan)
            return adding or self._rule_for_this_python(miss, world, plan)
        written_on = self._written_on(miss, plan)
        if not (miss.certain or self._history.had(miss, world, written_on)):
            return None
        lacking = self._history.lacking(miss, world, written_on)
        if lacking is None:
            return None
        sound = self._history.describe_outside(miss.provider, lacking)
        summary = f"{miss.provider} {sound}: {describe_link(miss, world)}"
        if miss.importer == PROJECT:
            return _rule(miss, summary, Conditions({miss.provider: lacking.bounds}))
        return self._rule_for_two_packages(miss, world, plan, lacking, summary)

    def _rule_adding_a_provider(self, miss: Miss, world: World, plan: Plan) -> Rule | None:
        is_own = miss.importer == PROJECT
        day = self._written_on(miss, plan)
        provider = self._providers.find(miss.module, plan, day, by_the_project=is_own)
        if provider is None or not plan.versions:
            return None
        if is_own and self._request and provider.names[0] in self._request.optional_demands:
            return None
        when = plan.when_absent(provider.names)
        if not is_own:
            present = {miss.importer: Bounds.parse(f"=={plan.versions[miss.importer].public}")}
            when = Conditions(present, provider.names)
        summary = "; ".join(filter(None, (describe_link(miss, world), provider.remark)))
        return _rule(miss, summary, when)

    def _rule_for_this_python(self, miss: Miss, world: World, plan: Plan) -> Rule | None:
        """Forbid the importer's releases that need something of another Python's library."""
        is_standard = miss.provider == PYTHON or is_standard_in_other_pythons(miss.module)
        if not is_standard or miss.importer == PROJECT:
            return None
        needing = self._history.needing(miss, world, down=True, up=True)
        if not (sound := self._history.describe_outside(miss.importer, needing)):
            return None
        lacks = "which Python {}.{} lacks".format(*world.python)
        summary = f"{miss.importer} {sound}: {describe_link(miss, world)}, {lacks}"
        return _rule(miss, summary, Conditions({miss.importer: needing.bounds}))

    def _written_on(self, miss: Miss, plan: Plan) -> date | None:
        """Return when the code that makes a link was released, or was last committed."""
        if miss.importer != PROJECT:
            return self._history.day(miss.importer, plan.versions[miss.importer])
        source = self._link_check.source
        return last_commit_day(source.files_on_disk[miss.path]) if source else None

    def _rule_for_two_packages(
        self, miss: Miss, world: World, plan: Plan, lacking: AffectedRange, summary: str
    ) -> Rule:
        """Forbid the importer's releases that need the name, beside the provider's that lack it."""
        current = plan.versions[miss.importer]
        needing_bounds = Bounds.parse(f"=={current.public}")
        importer_can_move = any(
            version != current for version in self._allowed(miss.importer, plan)
        )
        if importer_can_move:
            lacking_bounds = lacking.bounds
            allowed = self._allowed(miss.provider, plan)
            provider_is_stuck = all(version in lacking_bounds for version in allowed)
            # Where a name was removed, an older importer is a way out only if nothing else is.
            needing = self._history.needing(
                miss,
                world,
                down=provider_is_stuck or lacking.above is not None,
                up=provider_is_stuck or lacking.below is not None,
            )
            needing_bounds = needing.bounds
            sound = self._history.describe_outside(miss.importer, needing)
            if provider_is_stuck and sound:
                lacks = f"which {miss.provider} {plan.versions[miss.provider]} lacks"
                summary = f"{miss.importer} {sound}: {describe_link(miss, world)}, {lacks}"
        when = Conditions({miss.importer: needing_bounds, miss.provider: lacking.bounds})
        return _rule(miss, summary, when)

    def _allowed(self, name: str, plan: Plan) -> list[Version]:
        """Return the releases of a package that the user's pins and bounds leave open."""
        usable = self._history.usable(name)
        if self._may_move_pins:
            return usable
        demands = (*plan.problem.demands, *plan.problem.constraints)
        ranges = [demand.specifier for demand in demands if demand.name == name]
        return [version for version in usable if all(version in allowed for allowed in ranges)]


def _rule(miss: Miss, summary: str, when: Conditions) -> Rule:
    rule_id = link_id(miss)
    remedy = f"Keep to this, or set it aside with --ignore {rule_id}."
    return Rule(
        rule_id, summary, remedy, when=(when,), evidence="source", symptoms=(symptom(miss),)
    )
