"""From a conflict to the error that tells a user why no lock is possible, and what to try."""

from resolve_env.model.results import NoSolutionError
from resolve_env.rules.findings import rule_finding, version_texts
from resolve_env.rules.misnamed import placeholders, what_was_meant
from resolve_env.rules.rule_set import packages_of
from resolve_env.solver.effort import SHARE_FOR_ADVICE, SearchLimitError
from resolve_env.solver.problem import Problem
from resolve_env.solver.proof import Proof
from resolve_env.solver.relax import all_proofs, smallest_change
from resolve_env.system.errors import did_you_mean

_NO_CHANGE_FOUND = (
    "the search for the smallest change that solves stopped at its limit; --relax searches further"
)


def refusal(problem: Problem, proof: Proof, *, suggest_change: bool) -> NoSolutionError:
    """Return the error for a problem with no solution, with every conflict that it has."""
    proofs = all_proofs(problem, proof)
    hint = _name_hint(problem, proof) or _windows_hint(problem, proof)
    relaxation = None
    if suggest_change:
        try:
            with problem.effort.at_most(SHARE_FOR_ADVICE):
                relaxation = smallest_change(problem, proof)
        except SearchLimitError:
            hint = hint or _NO_CHANGE_FOUND
    demands = (*problem.demands, *problem.constraints)
    pins = {demand.name: pin for demand in demands if (pin := demand.pinned)}
    rules = [rule for each in proofs for rule in each.rules]
    return NoSolutionError(
        problem.matcher.target,
        conflicts=[each.facts for each in proofs],
        findings=[rule_finding(rule, version_texts(rule.packages, pins)) for rule in rules],
        changes=relaxation.changes if relaxation else (),
        hint=hint,
    )


def _name_hint(problem: Problem, proof: Proof) -> str:
    """Say what was meant by a requirement that is a placeholder, or that the index lacks.

    Only names that we know are offered, since a guess could be anybody's package.
    """
    knowledge = problem.catalog.knowledge
    known = packages_of(problem.rules)
    for demand in proof.bounds:
        if demand.name in proof.unlisted:
            hint = what_was_meant(demand.name, knowledge)
            if hint := hint or did_you_mean(demand.name, known - {demand.name}):
                return hint
    findings = placeholders(proof.bounds, knowledge)
    return f"{findings[0].summary}. {findings[0].remedy}" if findings else ""


def _windows_hint(problem: Problem, proof: Proof) -> str:
    """Point out a package that only a freeze made on Windows would list."""
    platform = problem.matcher.target.platform
    if platform and platform.system == "windows":
        return ""
    for demand in proof.bounds:
        if demand.origin and demand.name in problem.catalog.knowledge.windows_only:
            marker = '`; sys_platform == "win32"`'
            return (
                f"{demand.name} is for Windows; add {marker} to its line, or use --platform windows"
            )
    return ""
