"""The rules that a failure itself suggests. Each is only a guess until a run has borne it out."""

import re
from collections.abc import Iterator

from packaging.specifiers import Specifier
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.config.access import index_access
from resolve_env.diagnosis.explain import causes
from resolve_env.diagnosis.log import Log
from resolve_env.model.bounds import Bounds
from resolve_env.model.copies import replace
from resolve_env.model.finding import Finding
from resolve_env.model.rule import Conditions, Rule
from resolve_env.planner.evidence.builds import rule_against_building
from resolve_env.planner.learned import TRY_AGAIN
from resolve_env.planner.plan import Plan
from resolve_env.planner.providers import Provider, Providers
from resolve_env.planner.request import Request
from resolve_env.planner.runs.outcome import Outcome
from resolve_env.rules.matcher import PackageSet
from resolve_env.solver.release import Release

_MISSING_MODULE = re.compile(r"No module named '?([\w.]+)")
# As in "Please `pip install -U accelerate`", or "pip install 'lib[extra]' other".
_ASKS_TO_INSTALL = re.compile(r"pip3? install ((?:[\w.\[\],<>=!~'\"-]+ ?)+)")
_PACKAGE_NAME = re.compile(r"(?<![\w.\[,=<>-])[a-z][\w.-]*\w", re.I)
_LAST_WORDS = 2000
# For each bound that a repair asks for, the releases that it leaves behind.
_OPPOSITE = {">": "<=", "<=": ">", "==": "<", "<": ">=", ">=": "<"}


class Repairs:
    """Reads failures for one lock. The ids of its rules begin with `prefix`."""

    def __init__(self, request: Request, providers: Providers, prefix: str) -> None:
        self._request = request
        self._providers = providers
        self._prefix = prefix

    def suggested_by(self, outcome: Outcome, plan: Plan) -> Iterator[Rule]:
        """Yield each rule that might mend a failure, the likeliest first."""
        diagnosed = [] if outcome.unbuilt else self.diagnosis(outcome, plan)
        known = (self._request.config.rule_set.find(finding.id) for finding in diagnosed)
        yield from (replace(rule, severity="error") for rule in known if rule and rule.when)
        yield from self.plain_ones(outcome, plan)
        for finding in diagnosed:
            if not self._request.config.rule_set.find(finding.id):
                yield from self._moving_a_package(finding, outcome, plan)

    def plain_ones(self, outcome: Outcome, plan: Plan) -> Iterator[Rule]:
        """Yield the repairs that take no search: leave out a failed build, or add a package."""
        if name := outcome.unbuilt:
            position = plan.resolution.solution[name].position
            rule = rule_against_building(plan.problem.catalog, name, position)
            rule_id = f"{self._prefix}build-{name}-{plan.versions[name].public}"
            yield replace(rule, id=rule_id, summary=outcome.error, evidence="reproduced")
            return
        for provider in self._missing(outcome, plan):
            importer = next((name for name in outcome.callers if name in plan.versions), "")
            when = plan.when_absent(provider.names)
            if importer:
                when = Conditions({importer: Bounds.parse("*")}, provider.names)
            name = provider.names[0]
            summary = "; ".join(filter(None, (f"without it, {outcome.error}", provider.remark)))
            rule_id = f"{self._prefix}needs-{name}"
            yield Rule(rule_id, summary, f"Add {name}.", when=(when,), evidence="reproduced")

    def diagnosis(self, outcome: Outcome, plan: Plan) -> list[Finding]:
        """Return the causes that `diagnose` would name with some confidence."""
        config, matcher = self._request.config, plan.problem.matcher
        log = Log(outcome.output, config.knowledge)
        access = index_access(config.settings) if config.settings.link_check else None
        found = causes(log, config.rules_in_force(), matcher, PackageSet(plan.versions), access)
        return [finding for finding in found.findings if finding.confidence != "low"]

    def _missing(self, outcome: Outcome, plan: Plan) -> Iterator[Provider]:
        """Yield the packages that an error misses, or asks for by a name that we know."""
        if not plan.versions:
            return
        last_words = outcome.output[-_LAST_WORDS:]
        knowledge = self._request.config.knowledge
        for module in _MISSING_MODULE.findall(last_words)[-1:]:
            day = next(iter(self._request.commit_days), None)
            if outcome.callers and (choice := plan.resolution.solution.get(outcome.callers[0])):
                day = Release(plan.problem.catalog, outcome.callers[0], choice.position).day
            for spelling in (module, *knowledge.parts_of_namespace(module, last_words)):
                is_own = not outcome.callers
                if provider := self._providers.find(spelling, plan, day, by_the_project=is_own):
                    yield provider
        for words in _ASKS_TO_INSTALL.findall(last_words):
            for name in map(canonicalize_name, _PACKAGE_NAME.findall(words)):
                if name in knowledge.known_providers and self._providers.may_add(name, plan):
                    yield Provider((name,))

    def _moving_a_package(self, finding: Finding, outcome: Outcome, plan: Plan) -> Iterator[Rule]:
        """Yield the rule against the releases that a diagnosis moves away from."""
        needed = finding.repair.requirement if finding.repair else None
        if needed and needed.specifier and needed.name in plan.versions:
            bound = Specifier(needed.specifier)
            outside = Bounds.parse(_OPPOSITE[bound.operator] + Version(bound.version).public)
            summary = f"{needed}: with {plan.versions[needed.name]}, {outcome.error}"
            when = Conditions({needed.name: outside})
            rule_id = self._prefix + needed.name
            yield Rule(rule_id, summary, TRY_AGAIN, when=(when,), evidence="reproduced")
