"""Giving a problem's rules the severities that the project's source calls for."""

from resolve_env.config.relevance import relevance_for
from resolve_env.model.copies import replace
from resolve_env.model.graph import PROJECT_ITSELF, PackageGraph
from resolve_env.model.rule import Rule
from resolve_env.planner.plan import Goal, find_plan
from resolve_env.planner.request import Request
from resolve_env.solver.problem import Problem, Solution
from resolve_env.solver.proof import ConflictError


def with_relevance(problem: Problem, request: Request) -> Problem:
    """Return the problem, with rules raised and lowered for this project.

    A rule stays lowered only if no package of the solution may lead to what it breaks. Which
    packages those are is known only by solving, so that is done here wherever a rule was lowered.
    """
    relevance = relevance_for(request.config, problem.rules, request.files)
    rules = relevance.applied_to(problem.rules, PackageGraph.of(request.inputs.demands, {}))
    while lowered := _lowered(problem.rules, rules):
        try:
            goal = Goal(replace(problem, rules=rules), may_relax=request.settings.relax)
            solution = find_plan(goal).resolution.solution
        except ConflictError:
            break
        graph = PackageGraph(set(solution), _parents(solution, problem))
        restored = lowered - _lowered(problem.rules, relevance.applied_to(problem.rules, graph))
        if not restored:
            break
        pairs = zip(problem.rules, rules, strict=True)
        rules = tuple(before if before.id in restored else after for before, after in pairs)
    return replace(problem, rules=rules)


def _lowered(before: tuple[Rule, ...], after: tuple[Rule, ...]) -> set[str]:
    pairs = zip(before, after, strict=True)
    return {old.id for old, new in pairs if old.severity != new.severity == "note"}


def _parents(solution: Solution, problem: Problem) -> dict[str, set[str]]:
    parents = {name: {parent for parent, _ in each.needed_by} for name, each in solution.items()}
    for demand in problem.demands:
        parents[demand.name].add(PROJECT_ITSELF)
    return parents
