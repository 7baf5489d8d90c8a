"""The rules against a list of requirements, whether pinned or not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.model.demand import Demand, specifier_text
from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.rule import Rule
from resolve_env.rules.findings import judge_all, rule_finding
from resolve_env.rules.matcher import Match, Matcher, PackageSet
from resolve_env.rules.ranges import WayOut, always_broken, broken, samples, way_out
from resolve_env.rules.rule_set import usually_indirect


@dataclass(frozen=True)
class Judged:
    finding: Finding
    demands: tuple[Demand, ...]
    """The requirements at fault."""
    way_out: WayOut | None


class RequirementJudge:
    def __init__(
        self,
        matcher: Matcher,
        rules: Sequence[Rule],
        demands: Sequence[Demand],
        constraints: Sequence[Demand] = (),
        *,
        complete: bool = False,
    ) -> None:
        self._matcher = matcher
        self._complete = complete
        self._bounds: dict[str, list[Demand]] = {}
        for demand in demands:
            self._bounds.setdefault(demand.name, []).append(demand)
        # A constraint installs nothing, but some packages are nearly always there.
        for demand in constraints:
            if demand.name in self._bounds or demand.name in usually_indirect():
                self._bounds.setdefault(demand.name, []).append(demand)
        self._rules = [rule for rule in rules if not self._bounds.keys().isdisjoint(rule.packages)]
        ruled = {name for rule in self._rules for name in rule.packages}
        self._options = {name: self._versions(name) for name in self._bounds if name in ruled}
        self._options = {name: found for name, found in self._options.items() if found}
        self._unnamed = set() if complete else (ruled & usually_indirect()) - self._bounds.keys()
        self._newest = PackageSet(
            {name: versions[-1] for name, versions in self._options.items()},
            complete,
            unversioned=frozenset(self._bounds.keys() - self._options.keys()),
        )

    def unchecked(self) -> list[Unchecked]:
        return judge_all(self._matcher, self._rules, self._newest)[1]

    def judged(self) -> Iterator[Judged]:
        """A fresh install takes the newest, so only what breaks there can always break."""
        matches = broken(self._matcher, self._rules, self._newest)
        for match in matches:
            if self._is_certain(match):
                yield self._judged(match, self._newest, certain=True)
            elif not match.when.enforced:
                yield self._judged(match, self._newest, certain=False)
        guessed = {name: samples(name, self._rules, SpecifierSet())[-1] for name in self._unnamed}
        likely = replace(self._newest, versions={**self._newest.versions, **guessed})
        seen = {match.rule.id for match in matches}
        for match in broken(self._matcher, self._rules, likely) if guessed else ():
            named = self._bounds.keys() & match.when.packages.keys()
            unnamed = match.when.packages.keys() - named
            if named and len(unnamed) == 1 and not (match.rule.id in seen or match.when.enforced):
                yield self._judged(match, likely, certain=False)

    def _versions(self, name: str) -> list[Version]:
        bounds = self._bounds[name]
        pins = sorted({pin for demand in bounds if (pin := demand.pinned)})
        if self._complete or any(demand.url for demand in bounds):
            return pins
        allowed = self._allowed(name)
        if pins:
            return list(allowed.filter(pins, prereleases=True))[-1:]
        return samples(name, self._rules, allowed)

    def _allowed(self, name: str) -> SpecifierSet:
        return reduce(and_, (x.specifier for x in self._bounds.get(name, ())), SpecifierSet())

    def _is_certain(self, match: Match) -> bool:
        """Other rules on the same packages may close what this one leaves open."""
        rule, names = match.rule, set(match.rule.packages)
        allies = [x for x in self._rules if x.severity == "error" and names.issuperset(x.packages)]
        return always_broken(self._matcher, [rule, *allies], self._newest, self._options)

    def _judged(self, match: Match, packages: PackageSet, *, certain: bool) -> Judged:
        names = list(match.when.packages)
        exact = {x for x in names if x in self._bounds and any(b.pinned for b in self._bounds[x])}
        versions = {name: str(packages.versions[name]) if name in exact else None for name in names}
        demands = tuple(demand for name in names for demand in self._bounds.get(name, ()))
        origins = tuple(dict.fromkeys(demand.origin for demand in demands if demand.origin))
        finding = replace(
            rule_finding(match.rule, versions, match.answer.detail), locations=origins
        )
        if certain:
            out = way_out(self._matcher, self._rules, match, packages)
            return Judged(finding, demands, out)
        ranges = {name: self._allowed(name) for name in names if name not in exact}
        out = way_out(self._matcher, self._rules, match, packages, ranges)
        advice = f"Add {self._as_bound(out)}. " if out and out.specifier else ""
        finding = replace(
            finding,
            severity="note",
            summary=f"Likely on a fresh install: {finding.summary}",
            remedy=f"{advice}{finding.remedy}",
        )
        return Judged(finding, demands, out)

    def _as_bound(self, out: WayOut) -> str:
        bound = SpecifierSet(out.specifier.replace("==", "<="))
        return f"`{out.name}{specifier_text(bound)}`"
