"""What a search has found, as rules for the solver, as rules to share, and as findings."""

from collections.abc import Sequence

from packaging.version import Version

from resolve_env.model.bounds import Bounds
from resolve_env.model.copies import replace
from resolve_env.model.finding import RUN_PREFIX, Finding
from resolve_env.model.rule import Conditions, Probe, Rule
from resolve_env.planner.evidence.builds import build_finding
from resolve_env.planner.learned import TRY_AGAIN
from resolve_env.planner.runs.baselines import Baseline
from resolve_env.planner.runs.bench import Check
from resolve_env.planner.runs.trials import Tried
from resolve_env.planner.runs.walk import Culprit
from resolve_env.solver.release import Release
from resolve_env.system.text import count

RUN_FAILS = f"{RUN_PREFIX}fails"
RUN_IS_FLAKY = f"{RUN_PREFIX}flaky"


def holding_rule(culprit: Culprit, prefix: str) -> Rule:
    """Return the rule that keeps a culprit at its passing release."""
    name, error = culprit.name, culprit.failing.outcome.error
    passing, failing = culprit.passing.versions[name], culprit.failing.versions.get(name)
    when = Conditions({name: _failing_range(passing, failing)})
    summary = f"with {name} {failing}: {error}"
    if failing is None or failing == passing:
        summary = f"with {name} free to move: {error}"
    return Rule(prefix + name, summary, TRY_AGAIN, when=(when,), evidence="reproduced")


def rule_to_share(culprit: Culprit, check: Check) -> Rule | None:
    """Return a culprit as a rule for a file, with a probe for each side."""
    name, passing, failing = culprit.name, culprit.passing, culprit.failing
    if failing.versions.get(name, passing.versions[name]) == passing.versions[name]:
        return None
    bounds = {name: _failing_range(passing.versions[name], failing.versions[name])}
    # Only a package that is the same on both sides is known to be the one that minds.
    steady = {each for each, pin in passing.versions.items() if failing.versions.get(each) == pin}
    if caller := next((each for each in failing.outcome.callers if each in steady), ""):
        bounds = {caller: Bounds.parse(f"=={passing.versions[caller].public}"), **bounds}
    pinned = {*bounds, *(demand.name for demand in failing.plan.problem.demands)}
    catalog = failing.plan.problem.catalog
    chosen = failing.plan.resolution.solution.items()
    days = (Release(catalog, each, choice.position).day for each, choice in chosen)
    error = failing.outcome.error
    sound = "older" if passing.versions[name] < failing.versions[name] else "newer"
    return Rule(
        id="-".join(filter(None, (caller, name, str(failing.versions[name].public)))),
        summary=f"{caller or 'This code'} fails with {bounds[name].of(name)}",
        remedy=f"Use {name} {passing.versions[name]} or {sound}.",
        when=(Conditions(bounds),),
        cause=f"It passes with {name} {passing.versions[name]}, and not {failing.versions[name]}.",
        sources=(f"pkg:pypi/{name}@{failing.versions[name]}",),
        symptoms=(error.partition(": ")[2] or error,),
        move=(name,),
        probe=Probe(
            fails=_pins(failing, pinned),
            passes=_pins(passing, pinned),
            code=check.code,
            python=catalog.markers["python_version"],
            date=str(max(filter(None, days), default="")),
        ),
    )


def nothing_passes(
    check: Check, failure: Tried, failed: Sequence[Baseline], diagnosis: Sequence[Finding]
) -> Finding:
    """Return the error for a check that no lock passes, with whether versions seem to matter."""
    outcome = failure.outcome
    if outcome.unbuilt and all(each.tried.outcome.unbuilt for each in failed):
        return _does_not_install(failure)
    others = {frozenset(each.tried.versions.items()): each for each in failed}
    others.pop(frozenset(failure.versions.items()), None)
    different = [each for each in others.values() if each.tried.outcome.kind != outcome.kind]
    alike = len(others) - len(different)
    if not others:
        cause = "The requirements allow no other lock to try."
        remedy = "If a pin is at fault, loosen it and run this again."
    elif not different or (alike and outcome.is_seldom_from_versions):
        cause = f"Versions do not seem to be the cause: {count(alike, 'other lock')} failed alike."
        remedy = "Mend the error itself, or loosen any pin that may be at fault."
    else:
        cause = (
            f"Versions may be the cause: with {different[0].description}, the error is "
            f"{different[0].tried.outcome.error}"
        )
        remedy = "Mend either error, or try the Python that the project was written for."
    if diagnosis:
        likely = diagnosis[0]
        cause = f"{likely.cause} {check.name} fails, and no lock that was tried passes.".strip()
        return replace(likely, severity="error", symptom=outcome.error, cause=cause)
    suspects = (name for name in outcome.suspects[:3] if name in failure.versions)
    return Finding(
        id=RUN_FAILS,
        severity="error",
        packages={name: str(failure.versions[name]) for name in suspects},
        summary=f"{check.name} fails with every lock that was tried",
        remedy=remedy,
        cause=cause,
        symptom=outcome.error,
        evidence="reproduced",
    )


def _does_not_install(failure: Tried) -> Finding:
    """Return the error for a failed build that the requirements leave no way around."""
    name = failure.outcome.unbuilt
    return replace(
        build_finding(failure.plan, name),
        id=RUN_FAILS,
        severity="error",
        summary=f"{name} {failure.versions[name]} cannot be installed, and no lock does without it",
        symptom=failure.outcome.error,
        evidence="reproduced",
    )


def flaky(check: Check, error: str) -> Finding:
    """Return the error for a check that has both passed and failed on one lock."""
    return Finding(
        id=RUN_IS_FLAKY,
        severity="error",
        packages={},
        summary=f"{check.name} passes and fails at random, so no package is blamed",
        remedy="Make it repeatable: fix its seeds, and let no run use an earlier one's files.",
        cause="It both passed and failed with the very same versions.",
        symptom=error,
        evidence="reproduced",
    )


def _failing_range(passing: Version, failing: Version | None) -> Bounds:
    if failing and failing < passing:
        return Bounds.parse(f"<{passing.public}")
    # To a rule, a release's post-releases are part of it.
    is_same_release = failing and failing > passing and failing.release == passing.release
    return Bounds.parse(
        f">={failing.public}" if failing and is_same_release else f">{passing.public}"
    )


def _pins(tried: Tried, names: set[str]) -> tuple[str, ...]:
    return tuple(f"{name}=={pin}" for name, pin in sorted(tried.versions.items()) if name in names)
