"""`rules replay`: running old releases beside later dependencies. What fails becomes rules."""

from collections.abc import Generator, Iterator
from datetime import date, timedelta

from packaging.version import Version

from resolve_env.authoring.edges import Edges
from resolve_env.authoring.lab import Lab
from resolve_env.model.rule import Rule
from resolve_env.planner.runs.trials import Tried, Versions
from resolve_env.planner.runs.walk import Walk
from resolve_env.planner.runs.wording import holding_rule
from resolve_env.rules.matcher import PackageSet

_SAMPLES = 7
_STEP = timedelta(days=182)
_MOST_CAUSES_OF_A_FAILURE = 6


def replay(lab: Lab) -> Iterator[Rule]:
    """Yield a rule for each failure of a sampled release, on the days from its own to today."""
    today = date.today()
    for version, released in _samples(lab, today):
        pins = {lab.package: version}
        passing = lab.attempt(pins, released)
        if passing is None or not passing.outcome.passed:
            continue  # The workload does not suit this release.
        days = [released + _STEP * step for step in range(1, (today - released) // _STEP + 1)]
        for day in (*days[1::2], None):
            passing = yield from rules_until_it_passes(lab, pins, day, passing)


def rules_until_it_passes(
    lab: Lab, pins: Versions, day: date | None, passing: Tried
) -> Generator[Rule, None, Tried]:
    """Yield rules until the releases of a day pass. Return the latest trial that has passed."""
    for _ in range(_MOST_CAUSES_OF_A_FAILURE):
        tried = lab.attempt(pins, day)
        if tried is None or tried.outcome.passed:
            return tried or passing
        if known := _known_cause(lab, tried):
            lab.keep_clear_of(known)
            continue
        taken = {rule.id for rule in lab.problem.rules}
        rules = [rule for rule in _new_rules(lab, tried, passing) if rule.id not in taken]
        if not rules:
            break
        for rule in rules:
            lab.keep_clear_of(rule)
            yield rule
    return passing


def _known_cause(lab: Lab, failure: Tried) -> Rule | None:
    """Return a rule that explains a failure. A solution keeps clear of mere notes only if told."""
    problem = lab.problem
    named = {finding.id for finding in lab.repairs.diagnosis(failure.outcome, failure.plan)}
    rules = (rule for rule in problem.rules if rule.id in named)
    broken = problem.matcher.broken(rules, PackageSet(failure.versions))
    return broken[0].rule if broken else None


def _new_rules(lab: Lab, failure: Tried, passing: Tried) -> Iterator[Rule]:
    if failure.outcome.unbuilt or failure.outcome.timed_out:
        return
    culprits = Walk(lab.trials(failure), passing).run()
    for culprit in culprits:
        before = culprit.passing.versions[culprit.name]
        after = culprit.failing.versions.get(culprit.name, before)
        if before < after and not culprit.failing.outcome.unbuilt:
            # One culprit's error would hide the edges of another's.
            others = [holding_rule(each, "held-") for each in culprits if each is not culprit]
            with lab.avoiding(others):
                rule = Edges(lab, culprit).rule()
            yield rule


def _samples(lab: Lab, today: date) -> list[tuple[Version, date]]:
    """Return the newest release of each half year, oldest first, each with its day."""
    newest_first = lab.releases(lab.package)[::-1]
    days = (today - _STEP * step for step in range(_SAMPLES))
    versions = filter(None, (lab.history.newest_on(day, lab.package, newest_first) for day in days))
    dated = ((each, lab.history.day(lab.package, each)) for each in sorted(set(versions)))
    return [(version, day) for version, day in dated if day]
