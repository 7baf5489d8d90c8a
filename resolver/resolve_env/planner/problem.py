"""From a job to the solver's problem, and from a conflict to an answer that a user can act on."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from resolve_env.inputs.demands import parse_demand
from resolve_env.machine.installed import read_installed
from resolve_env.model.demand import Demand, Origin
from resolve_env.model.markers import applies
from resolve_env.model.results import NoSolutionError
from resolve_env.model.rule import Rule
from resolve_env.planner.request import REFS, Job, check_python
from resolve_env.rules.findings import rule_finding
from resolve_env.rules.matcher import PackageSet
from resolve_env.rules.ranges import broken
from resolve_env.solver.opening import Session, builder
from resolve_env.solver.problem import Problem
from resolve_env.solver.proof import Proof
from resolve_env.solver.relax import Relaxation, all_proofs
from resolve_env.system.errors import did_you_mean

_WINDOWS_ONLY = ("pywin32", "pypiwin32", "pywinpty", "windows-curses", "tensorflow-intel")


def problem_of(job: Job, session: Session, rules: tuple[Rule, ...]) -> Problem:
    assert job.machine.target.python
    check_python(job.inputs, job.machine.target.python)
    upgrades = [
        parse_demand(text, Origin(Path("--upgrade-package")))
        for text in job.options.texts("upgrade-package")
    ]
    catalog, inputs = session.catalog, job.inputs
    lists = [
        [demand for demand in listed if applies(demand.marker, catalog.environment)]
        for listed in (inputs.overrides, inputs.demands, inputs.constraints)
    ]
    if any(demand.url for listed in lists for demand in listed):
        lists = _by_name(lists, job, session, {demand.name for demand in upgrades})
    catalog.overrides = {demand.name: demand.specifier for demand in lists[0]}
    demands = tuple(map(catalog.overridden, lists[1]))
    constraints = (*lists[0], *lists[2])
    locked = job.existing.versions_for(catalog.environment) if job.existing else {}
    preferred = {} if job.options.flag("upgrade") else installed_versions(job) | locked
    for demand in upgrades:
        preferred.pop(demand.name, None)
    constraints += tuple(demand for demand in upgrades if demand.specifier)
    problem = Problem(session.catalog, session.matcher, demands, constraints, rules, preferred)
    return replace(problem, nearest=_known_bad(problem, locked))


def _by_name(
    lists: list[list[Demand]], job: Job, session: Session, upgrades: Collection[str]
) -> list[list[Demand]]:
    """Fetch what URLs and paths point to. A branch stays at the commit that is locked."""
    from resolve_env.index.url_requirements import UrlRequirements, locked_commits

    existing = None if job.options.flag("upgrade") else job.existing
    commits = locked_commits(existing.inputs.demands) if existing else {}
    record = existing.record if existing else None

    def locked(repository: str, ref: str) -> str:
        name, commit = commits.get(repository, ("", ""))
        # Another tool's lock does not say which branch or tag its commit came from.
        same = f"{repository}@{ref}" in record.options.get(REFS, ()) if record else not ref
        return commit if same and name not in upgrades else ""

    directs = UrlRequirements(
        session.catalog.index, session.catalog.environment, builder(job.options), locked
    )
    named = [list(map(directs.resolve, listed)) for listed in lists]
    session.directs.update(directs.found)
    return named


def binding(rules: Iterable[Rule], ids: Collection[str]) -> tuple[Rule, ...]:
    """The rules, with these made errors: a fix must clear the warnings that it was asked about."""
    return tuple(replace(rule, severity="error") if rule.id in ids else rule for rule in rules)


def installed_versions(job: Job) -> dict[str, Version]:
    environment = job.machine.environment
    if not (environment and job.use_installed):
        return {}
    return read_installed(environment.sites).versions


def _known_bad(problem: Problem, locked: dict[str, Version]) -> dict[str, Version]:
    """Locked pins that break a rule move no further than they must, so that the rest can stay."""
    kept = {name: version for name, version in locked.items() if name in problem.preferred}
    in_force = (rule for rule in problem.rules if rule.severity != "note")
    matches = broken(problem.matcher, in_force, PackageSet(kept))
    return {name: kept[name] for match in matches for name in match.when.packages}


def no_solution(problem: Problem, proof: Proof, relaxation: Relaxation | None) -> NoSolutionError:
    proofs = all_proofs(problem, proof)
    pins = {x.name: str(x.pinned) for x in (*problem.demands, *problem.constraints) if x.pinned}
    findings = [
        rule_finding(rule, {name: pins.get(name) for name in rule.packages})
        for each in proofs
        for rule in each.rules
    ]
    return NoSolutionError(
        problem.matcher.target,
        [each.facts for each in proofs],
        findings,
        relaxation.changes if relaxation else (),
        _spelling(proof, problem.rules, problem.demands) or _frozen_on_windows(problem, proof),
    )


def _frozen_on_windows(problem: Problem, proof: Proof) -> str:
    platform = problem.matcher.target.platform
    found = [x for x in proof.bounds if x.name in _WINDOWS_ONLY and x.origin]
    if not found or (platform and platform.system == "windows"):
        return ""
    marker = '`; sys_platform == "win32"`'
    return f"{found[0].name} is for Windows; add {marker} to its line, or use --platform windows"


def _spelling(proof: Proof, rules: tuple[Rule, ...], demands: tuple[Demand, ...]) -> str:
    """Only names that the rules know are offered: a guess could be anybody's package."""
    known = {name for rule in rules for name in rule.packages}
    typed = (demand.name for demand in demands if demand.name in proof.unlisted)
    return next((hint for name in typed if (hint := did_you_mean(name, known - {name}))), "")
