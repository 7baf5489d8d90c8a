"""The age of the code as evidence: what it was written for, and what has changed since."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache, cached_property

from packaging.version import Version

from resolve_env.inputs.last_commit import last_commit_day
from resolve_env.link.changed_calls import Sighting, sightings_in
from resolve_env.link.check import LinkCheck
from resolve_env.model.bounds import Bounds
from resolve_env.model.changed_call import ChangedCall
from resolve_env.model.demand import Origin
from resolve_env.model.finding import CHANGE_PREFIX, Finding
from resolve_env.model.results import PartialReport
from resolve_env.model.rule import Conditions, Rule
from resolve_env.planner.plan import Objection, Plan
from resolve_env.planner.request import Request
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.release import final_releases
from resolve_env.solver.wheels import may_not_build

_MOST_NAMES = 5
# A larger first number is a year.
_LARGEST_MAJOR = 1000


class AgeEvidence:
    """Objects to a release that changed a call which the project made before that release."""

    def __init__(self, request: Request, link_check: LinkCheck) -> None:
        self._request = request
        self._source = link_check.source
        self._knowledge = link_check.knowledge
        self._raised: set[str] = set()
        self._written_on = cache(last_commit_day)

    def objections(self, plan: Plan) -> list[Objection]:
        """Return a rule for each change that breaks older code, if an older release installs."""
        objections = []
        for change, places in self._changes_met(plan):
            if change.id in self._raised or not change.holds:
                continue
            self._raised.add(change.id)
            catalog = plan.problem.catalog
            older = [place for place in places if self._is_older(place, change, catalog)]
            if older and _has_an_earlier_wheel(change, catalog):
                objections.append(Objection(_rule(change, older[0]), may_move_pins=False))
        return objections

    def report(self, plan: Plan, known: Sequence[Finding]) -> PartialReport:
        """Report the changed calls that remain, and say when a real run would be wise."""
        findings: dict[str, Finding] = {}
        for change, places in self._changes_met(plan):
            older = [each for each in places if self._is_older(each, change, plan.problem.catalog)]
            if older or change.holds:
                finding = _finding(change, older or places, plan, is_old=bool(older))
                # The first of a call's changes is the most exact.
                findings.setdefault(change.call, finding)
        return PartialReport(tuple(findings.values()), notices=tuple(self._run_advice(plan)))

    @cached_property
    def _sightings(self) -> list[Sighting]:
        has_code = self._source and self._source.files_on_disk and self._source.is_served
        return sightings_in(self._source, self._knowledge) if self._source and has_code else []

    def _changes_met(self, plan: Plan) -> Iterator[tuple[ChangedCall, list[Origin]]]:
        """Yield each change that the plan's releases have, with the places that it concerns."""
        for change in self._knowledge.changed_calls if self._sightings else ():
            assert self._source
            version = plan.versions.get(change.package)
            is_ignored = CHANGE_PREFIX + change.id in self._request.settings.ignore
            if version and version in _changed_releases(change) and not is_ignored:
                seen = (each for each in self._sightings if each.change == change.id)
                if places := [self._source.origin(each.path, each.line) for each in seen]:
                    yield change, places

    def _is_older(self, place: Origin, change: ChangedCall, catalog: Catalog) -> bool:
        """Whether a file was last committed before a change. Without git, it is taken to be."""
        releases = final_releases(catalog, change.package)
        days = [each.day for each in releases if each.version in _changed_releases(change)]
        changed_on, written_on = min(filter(None, days), default=None), self._written_on(place.path)
        return not (changed_on and written_on) or written_on < changed_on

    def _run_advice(self, plan: Plan) -> Iterator[str]:
        """Suggest --run where direct requirements have had a major release since the commit."""
        request = self._request
        locked = request.existing.versions if request.existing else {}
        direct = dict.fromkeys(each.name for each in plan.problem.demands if not each.pinned)
        chosen_now = [name for name in direct if locked.get(name) != plan.versions.get(name)]
        if request.settings.run or not chosen_now or not request.commit_days:
            return
        day = request.commit_days[0]
        steps = [
            f"{name} {then.major} to {plan.versions[name].major}"
            for name in chosen_now
            if (then := _newest_on(day, name, plan.problem.catalog))
            if then.major < plan.versions[name].major < _LARGEST_MAJOR
        ]
        if steps:
            more = f" and {len(steps) - _MOST_NAMES} more" if len(steps) > _MOST_NAMES else ""
            yield (
                f"these have had a major release since the project's last commit, on {day}: "
                f"{', '.join(steps[:_MOST_NAMES])}{more}. To be sure that it runs, "
                'give its command: resolve-env lock --run "python main.py"'
            )


def _changed_releases(change: ChangedCall) -> Bounds:
    return Bounds(f">={change.since}")


def _newest_on(day: date, name: str, catalog: Catalog) -> Version | None:
    out = (each for each in final_releases(catalog, name) if each.day and each.day <= day)
    return next((release.version for release in out), None)


def _has_an_earlier_wheel(change: ChangedCall, catalog: Catalog) -> bool:
    """Whether the last release before a change installs on the target without being compiled."""
    releases = final_releases(catalog, change.package)
    last = next((each for each in releases if each.version not in _changed_releases(change)), None)
    return bool(last and last.file and not may_not_build(catalog, last.name, last.position))


def _rule(change: ChangedCall, place: Origin) -> Rule:
    rule_id = CHANGE_PREFIX + change.id
    return Rule(
        rule_id,
        summary=f"{change.package} <{change.since}: {place.path.name} {change.summary}",
        remedy=f"{change.remedy} Or set this aside with --ignore {rule_id}.",
        when=(Conditions({change.package: _changed_releases(change)}),),
        evidence="source",
    )


def _finding(change: ChangedCall, places: list[Origin], plan: Plan, *, is_old: bool) -> Finding:
    return Finding(
        id=CHANGE_PREFIX + change.id,
        severity="warning" if is_old and change.holds else "note",
        packages={change.package: str(plan.versions[change.package])},
        summary=f"{places[0].path.name} {change.summary}",
        remedy=f"{change.remedy} Or use {change.package} below {change.since}.",
        symptom=change.symptom,
        locations=tuple(places),
    )
