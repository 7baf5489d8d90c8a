"""Solving a job: its rules, then the least relaxation if that is asked for, then its links."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from packaging.version import Version

from resolve_env.link.check import LinkReport, Links, for_source, open_links
from resolve_env.model.finding import NO_LINK_CHECK, Finding, Unchecked, worst_first
from resolve_env.model.lock import Change
from resolve_env.model.rule import Rule
from resolve_env.planner.evidence.imports import Mender
from resolve_env.planner.problem import no_solution, problem_of
from resolve_env.planner.request import Job
from resolve_env.rules.findings import judge_all
from resolve_env.rules.matcher import PackageSet
from resolve_env.rules.rule_set import knowledge_date, rule_count
from resolve_env.solver.opening import Session
from resolve_env.solver.policy import Resolution, solve_and_explain
from resolve_env.solver.problem import Problem, versions_of
from resolve_env.solver.proof import ConflictError
from resolve_env.solver.relax import smallest_change


@dataclass(frozen=True)
class Plan:
    resolution: Resolution
    relaxed: tuple[Change, ...]
    findings: tuple[Finding, ...]
    checked: tuple[str, ...]
    unchecked: tuple[Unchecked, ...]


def plan_job(
    job: Job, session: Session, explain: Collection[str] = (), learnt: Sequence[Rule] = ()
) -> Plan:
    """`learnt` rules replace those of their ids. Kept pins in `explain` get their reasons anew."""
    with open_links(job.options, job.files) as links:
        in_force = for_source(job.options.rules_in_force(), links.source)
        rules = tuple({rule.id: rule for rule in (*in_force, *learnt)}.values())
        resolution, problem, relaxed = _resolve(job, problem_of(job, session, rules), explain)
        resolution, report_links = _link(job, links, problem, resolution, explain)
        packages = PackageSet(versions_of(resolution.solution))
        findings, unchecked = judge_all(session.matcher, rules, packages)
        links_report = report_links(findings)
    return Plan(
        resolution,
        relaxed,
        worst_first((*findings, *map(_as_warning, links_report.findings))),
        (f"{rule_count(in_force)} of {knowledge_date()}", *links_report.checked),
        (*unchecked, *links_report.unchecked),
    )


def _resolve(
    job: Job, problem: Problem, explain: Collection[str]
) -> tuple[Resolution, Problem, tuple[Change, ...]]:
    try:
        return solve_and_explain(problem, explain), problem, ()
    except ConflictError as error:
        proof = error.proof
    relaxation = smallest_change(problem, proof)
    if relaxation and job.options.flag("relax"):
        return (
            solve_and_explain(relaxation.problem, explain),
            relaxation.problem,
            relaxation.changes,
        )
    raise no_solution(problem, proof, relaxation)


def _link(
    job: Job, links: Links, problem: Problem, first: Resolution, explain: Collection[str]
) -> tuple[Resolution, Callable[[Sequence[Finding]], LinkReport]]:
    if not job.options.flag("link-check", True):
        return first, lambda known: LinkReport(unchecked=[NO_LINK_CHECK])

    def solve_again(asked: Problem) -> tuple[Resolution, dict[str, Version]]:
        found = first if asked.rules == problem.rules else solve_and_explain(asked, explain)
        return found, versions_of(found.solution)

    mended = Mender(links, problem, {demand.name for demand in problem.demands}).mend(solve_again)
    return mended.result, partial(links.report, mended.world, mended.linked)


def _as_warning(finding: Finding) -> Finding:
    """The lock is written all the same: no release that the requirements allow mends this."""
    return replace(finding, severity="warning") if finding.severity == "error" else finding
