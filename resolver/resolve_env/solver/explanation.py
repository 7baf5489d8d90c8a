"""Why a solution holds a package, and what keeps it from being newer."""

from collections.abc import Iterator

from resolve_env.model.copies import replace
from resolve_env.model.results import Explanation
from resolve_env.solver.policy import Resolution, try_newer
from resolve_env.solver.proof import Proof


def explain_pin(resolution: Resolution, name: str) -> Explanation:
    """Return the answer of `why` for one package of a solution."""
    problem, solution = resolution.problem, resolution.solution
    version, releases = solution[name].version, problem.catalog.releases(name)
    needed_by = tuple(dict.fromkeys(_needed_by(resolution, name)))
    explanation = Explanation(name, str(version), needed_by, verdict="It is the newest release.")
    if not releases.has_newer_than(version):
        if releases.is_cut:
            verdict = "It is the newest release before the --exclude-newer date."
            return replace(explanation, verdict=verdict)
        return explanation

    outcome = try_newer(problem, solution, name)
    if not isinstance(outcome, Proof):
        verdict = f"Only the lock keeps it: -P {name} would give {outcome[name].version}."
        return replace(explanation, verdict=verdict)
    # A reason that holds whatever the other pins are is the shorter and the truer one.
    outright = try_newer(problem, solution, name, at_any_cost=True)
    proof = outright if isinstance(outright, Proof) else outcome
    return replace(
        explanation,
        verdict="It cannot be newer, because:",
        facts=proof.facts,
        remedies=tuple(f"{rule.id}: {rule.remedy}" for rule in proof.rules),
    )


def _needed_by(resolution: Resolution, name: str) -> Iterator[str]:
    problem, solution = resolution.problem, resolution.solution
    for demand in problem.demands:
        if demand.name == name:
            yield f"{demand.origin} asks for {demand}"
    for parent, demand in solution[name].needed_by:
        yield f"{parent} {solution[parent].version} needs {demand}"
    if rule := solution[name].added_by:
        yield f"rule {rule.id} adds it: {rule.summary}"
    for demand in problem.constraints:
        if demand.name == name:
            yield f"{demand.origin} allows only {demand}"
