"""`rules canary`: what today's releases have broken, and which rules they have mended."""

from collections.abc import Iterator
from datetime import date, timedelta

from packaging.version import Version

from resolve_env.authoring.lab import Lab
from resolve_env.authoring.replay import rules_until_it_passes
from resolve_env.link.boundary import nearest_lasting
from resolve_env.model.rule import Rule
from resolve_env.system.errors import IncompleteError

_DAYS_BACK = (7, 30, 182)


def new_failures(lab: Lab) -> Iterator[Rule]:
    """Yield a rule for each cause of a failure on the newest releases that the rules allow.

    Raises IncompleteError if the workload still fails after those.
    """
    newest = lab.attempt({}, None)
    if newest and not newest.outcome.passed:
        earlier = (lab.attempt({}, date.today() - timedelta(days)) for days in _DAYS_BACK)
        if passing := next((each for each in earlier if each and each.outcome.passed), None):
            yield from rules_until_it_passes(lab, {}, None, passing)
            newest = lab.attempt({}, None)
    if newest is None or not newest.outcome.passed:
        error = newest.outcome.error if newest else "the requirements have no solution"
        raise IncompleteError(f"no rule was found for this: {error}")


def open_ends(rule: Rule) -> list[str]:
    """Return the packages of which no release is known to mend a rule, if a run could tell."""
    if len(rule.when) != 1 or rule.evidence != "reproduced" or rule.is_about_hardware:
        return []
    (when,) = rule.when
    beyond_all = Version("9999!0")
    endless = [name for name, bounds in when.packages.items() if beyond_all in bounds]
    return [*endless, *when.open_ended]


def mending_release(lab: Lab, rule: Rule, name: str, since: date) -> Version | None:
    """Return the first release of a package with which a rule's probe passes, if a new one does."""
    assert rule.probe
    pins = rule.probe.pins("fails")
    others = {each: pins[each] for each in rule.when[0].packages if each in pins}
    later = [each for each in lab.releases(name) if name in pins and each > pins[name]]
    if not later or (lab.history.day(name, later[-1]) or since) < since:
        return None

    def passes(version: Version) -> bool:
        tried = lab.attempt(others | {name: version}, None)
        is_absent = tried and tried.versions.keys().isdisjoint(rule.when[0].absent)
        return bool(tried and is_absent and tried.outcome.passed)

    return nearest_lasting(later, passes)
