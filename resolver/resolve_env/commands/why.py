"""Why a lock holds a package, and at that version."""

from dataclasses import replace

from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.config.load import Given
from resolve_env.link.check import Links, for_source, open_links
from resolve_env.model.results import Explanation
from resolve_env.planner.evidence.imports import Mender
from resolve_env.planner.problem import problem_of
from resolve_env.planner.request import find_lock, recorded_job
from resolve_env.planner.torch_backend import job_session
from resolve_env.solver.opening import Progress, no_progress
from resolve_env.solver.policy import Resolution, solve, try_newer
from resolve_env.solver.problem import Problem, Solution, versions_of
from resolve_env.solver.proof import ConflictError, Proof
from resolve_env.solver.relax import smallest_change
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.files import shown


def why(package: str, given: Given, progress: Progress = no_progress) -> Explanation:
    name, path = canonicalize_name(package), find_lock(given)
    job = recorded_job(given, path)
    locked = job.existing.versions if job.existing else {}
    if name not in locked:
        raise InputError(f"{shown(path)} has no package {package!r}", did_you_mean(name, locked))
    stale = InputError(f"{shown(path)} no longer fits its inputs or the rules", "write it again")
    with (
        job_session(job, progress) as session,
        open_links(job.options, job.files) as links,
    ):
        problem = problem_of(job, session, for_source(job.options.rules_in_force(), links.source))
        try:
            found = solve(problem)
        except ConflictError as error:
            if not (
                job.options.flag("relax") and (relaxed := smallest_change(problem, error.proof))
            ):
                raise stale from None
            found = solve(problem := relaxed.problem)
        if job.options.flag("link-check", True):
            found = _with_links(links, problem)
        if name not in found.solution or found.solution[name].version != locked[name]:
            raise stale
        return _explain(found.problem, found.solution, name)


def _with_links(links: Links, problem: Problem) -> Resolution:
    """The links that shaped a lock show only in the releases that it left out."""

    def solve_again(asked: Problem) -> tuple[None, dict[str, Version]]:
        return None, versions_of(solve(asked).solution)

    afresh = replace(problem, preferred={}, nearest={})
    rules = (
        Mender(links, afresh, {demand.name for demand in problem.demands}).mend(solve_again).rules
    )
    soft = tuple(replace(rule, severity="warning") for rule in rules)
    return solve(replace(problem, rules=(*problem.rules, *soft)))


def _explain(problem: Problem, solution: Solution, name: str) -> Explanation:
    choice, project = solution[name], problem.catalog.releases(name)
    needed_by = [f"{x.origin} asks for {x}" for x in problem.demands if x.name == name]
    needed_by += (f"{by} {solution[by].version} needs {x}" for by, x in choice.needed_by)
    if rule := choice.added_by:
        needed_by.append(f"rule {rule.id} adds it: {rule.summary}")
    needed_by += (f"{x.origin} allows only {x}" for x in problem.constraints if x.name == name)
    found = Explanation(name, str(choice.version), tuple(dict.fromkeys(needed_by)), "")
    if (
        not (project.finals if project.finals >> choice.position & 1 else project.all)
        >> choice.position + 1
    ):
        dated = " before the --exclude-newer date" if project.is_cut else ""
        return replace(found, verdict=f"It is the newest release{dated}.")
    answer = try_newer(problem, solution, name)
    if not isinstance(answer, Proof):
        verdict = f"Only the lock keeps it: -P {name} would give {answer[name].version}."
        return replace(found, verdict=verdict)
    # A reason that holds whatever the other pins are is the shorter and the truer one.
    outright = try_newer(problem, solution, name, at_any_cost=True)
    answer = outright if isinstance(outright, Proof) else answer
    facts = tuple(fact for fact in answer.facts if not fact.startswith("suppose"))
    remedies = tuple(f"{rule.id}: {rule.remedy}" for rule in answer.rules)
    return replace(found, verdict="It cannot be newer, because:", facts=facts, remedies=remedies)
