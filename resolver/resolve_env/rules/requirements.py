"""Judging a list of requirements against the rules, whether they are pinned or not."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.repair import PackageRange
from resolve_env.model.rule import Rule
from resolve_env.rules.findings import finding_of, gaps_of
from resolve_env.rules.matcher import Match, Matcher, PackageSet
from resolve_env.rules.ranges import always_broken, samples
from resolve_env.rules.rule_set import packages_of
from resolve_env.rules.way_out import way_out


class Fault(Struct, frozen=True):
    """A rule that a list of requirements breaks, or is likely to."""

    rule: Rule
    finding: Finding
    demands: tuple[Demand, ...]
    """The requirements at fault."""
    way_out: PackageRange | None
    is_certain: bool = True
    """False if other allowed versions would do, or if it rests on a package that is not named."""


class RequirementJudge:
    """Judges what a fresh install of some requirements would give, with no index to ask."""

    def __init__(
        self,
        matcher: Matcher,
        rules: Sequence[Rule],
        demands: Sequence[Demand],
        constraints: Sequence[Demand] = (),
        *,
        complete: bool = False,
    ) -> None:
        """`complete` says that the demands are a lock, and so name every package."""
        self._matcher = matcher
        self._knowledge = matcher.knowledge
        self._complete = complete
        self._demands: dict[str, list[Demand]] = {}
        for demand in demands:
            self._demands.setdefault(demand.name, []).append(demand)
        for demand in constraints:
            # A constraint installs nothing, but some packages are nearly always there.
            if demand.name in self._demands or demand.name in self._knowledge.brought_by:
                self._demands.setdefault(demand.name, []).append(demand)
        self._rules = [rule for rule in rules if not self._demands.keys().isdisjoint(rule.packages)]
        self._ruled_names = packages_of(self._rules)
        judged = {name for rule in self._rules for name in rule.mentioned}
        self._choices: dict[str, list[Version]] = {}
        for name in self._demands:
            if name in judged and (versions := self._possible_versions(name)):
                self._choices[name] = versions
        self._newest = PackageSet(
            {name: versions[-1] for name, versions in self._choices.items()},
            complete,
            unversioned=frozenset(self._demands.keys() - self._choices.keys()),
            from_conda=frozenset(
                name for name, lines in self._demands.items() if all(each.conda for each in lines)
            ),
        )
        self._matches = list(matcher.matches(self._rules, self._newest))

    def unchecked(self) -> tuple[Unchecked, ...]:
        """Return what kept rules from being judged."""
        pinned = {name: pins[-1] for name in self._choices if (pins := self._pins(name))}
        return gaps_of(self._matches, self._matcher, pinned)

    def faults(self) -> Iterator[Fault]:
        """Yield each rule that the newest allowed versions break.

        It is a note if older versions would do, or if it rests on a package that is not named.
        """
        matches = [match for match in self._matches if match.answer.is_broken]
        for match in matches:
            if self._is_certain(match):
                yield self._certain_fault(match)
            elif not match.when.enforced:
                yield self._likely_fault(match, self._newest)
        if not self._complete:
            yield from self._faults_with_unnamed({match.rule.id for match in matches})

    def _faults_with_unnamed(self, reported: set[str]) -> Iterator[Fault]:
        """Yield the rules that break with the newest release of one usual indirect dependency."""
        brought_by = self._knowledge.brought_by
        unnamed = [
            name
            for name in self._ruled_names - self._demands.keys()
            if not self._demands.keys().isdisjoint(brought_by.get(name, ()))
        ]
        if not unnamed:
            return
        guessed = {name: self._samples(name)[-1] for name in unnamed}
        packages = self._newest.with_versions(guessed)
        for match in self._matcher.broken(self._rules, packages):
            if match.rule.id in reported or match.when.enforced:
                continue
            names = match.when.packages.keys()
            if len(names) > 1 and len(names - self._demands.keys()) == 1:
                yield self._likely_fault(match, packages)

    def _possible_versions(self, name: str) -> list[Version]:
        """Return versions that stand for all that the demands allow, oldest first."""
        pins = self._pins(name)
        if self._complete or any(demand.url for demand in self._demands[name]):
            return pins
        if pins:
            return list(self._allowed(name).filter(pins, prereleases=True))[-1:]
        return self._samples(name)

    def _samples(self, name: str) -> list[Version]:
        return samples(name, self._rules, self._allowed(name), self._knowledge)

    def _pins(self, name: str) -> list[Version]:
        return sorted({pin for demand in self._demands.get(name, ()) if (pin := demand.pinned)})

    def _allowed(self, name: str) -> SpecifierSet:
        allowed = SpecifierSet()
        for demand in self._demands.get(name, ()):
            allowed &= demand.specifier
        return allowed

    def _is_certain(self, match: Match) -> bool:
        """Whether every allowed combination breaks this rule, or an error on the same packages."""
        names = set(match.rule.packages)
        errors = [rule for rule in self._rules if rule.severity == "error"]
        on_the_same = [rule for rule in errors if names.issuperset(rule.packages)]
        return always_broken(self._matcher, [match.rule, *on_the_same], self._newest, self._choices)

    def _certain_fault(self, match: Match) -> Fault:
        escape = way_out(self._matcher, self._rules, match, self._newest)
        return self._fault(match, self._newest, escape)

    def _likely_fault(self, match: Match, packages: PackageSet) -> Fault:
        """Return a note, with the bound that would keep a fresh install clear of the rule."""
        ranges = {name: self._allowed(name) for name in match.when.packages if not self._pins(name)}
        escape = way_out(self._matcher, self._rules, match, packages, within=ranges)
        fault = self._fault(match, packages, escape)
        remedy = fault.finding.remedy
        summary = f"Likely on a fresh install: {fault.finding.summary}"
        if escape and escape.specifier:
            bound = f"`{escape.name}{escape.specifier.replace('==', '<=')}`"
            remedy = f"Add {bound}. {remedy}"
            summary += f"; add {bound}"
        note = replace(fault.finding, severity="note", summary=summary, remedy=remedy)
        return replace(fault, finding=note, is_certain=False)

    def _fault(self, match: Match, packages: PackageSet, escape: PackageRange | None) -> Fault:
        names = match.when.packages
        pinned = {name: packages.versions[name] for name in names if self._pins(name)}
        demands = tuple(demand for name in names for demand in self._demands.get(name, ()))
        origins = tuple(dict.fromkeys(demand.origin for demand in demands if demand.origin))
        finding = replace(finding_of(match, pinned), locations=origins)
        return Fault(match.rule, finding, demands, escape)
