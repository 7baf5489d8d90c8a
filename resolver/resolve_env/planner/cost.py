"""What it would cost to meet an objection, where that is only the better of two evils."""

from collections.abc import Collection

from resolve_env.model.bounds import Bounds
from resolve_env.model.copies import replace
from resolve_env.model.rule import Rule
from resolve_env.planner.plan import Plan
from resolve_env.solver.effort import SHARE_FOR_ADVICE, SearchLimitError
from resolve_env.solver.policy import Resolution, solve
from resolve_env.solver.proof import ConflictError
from resolve_env.solver.wheels import may_not_build

_MOST_TRIES = 24


def meeting(rule: Rule, plan: Plan) -> Resolution | None:
    """Return the solution with one more rule, if a short search finds one."""
    problem = replace(plan.resolution.problem.with_rules([rule]), most_tries=_MOST_TRIES)
    try:
        with problem.effort.at_most(SHARE_FOR_ADVICE):
            return solve(problem)
    except (ConflictError, SearchLimitError):
        return None


def longest_walk(plan: Plan, other: Resolution, names: Collection[str]) -> int:
    """Return the most days by which one of these packages is older in another solution."""
    now, then, releases = plan.resolution.solution, other.solution, plan.problem.catalog.releases
    both = (name for name in names if name in now and name in then)
    walks = (releases(name).days_between(then[name].position, now[name].position) for name in both)
    return max(walks, default=0)


def brings_trouble(plan: Plan, other: Resolution) -> bool:
    """Whether another solution gives up on a warning, or has to compile something more."""
    if not set(other.problem.rules).issuperset(plan.resolution.problem.rules):
        return True
    return any(
        may_not_build(plan.problem.catalog, name, choice.position)
        for name, choice in other.solution.items()
        if choice.version != plan.versions.get(name)
    )


def long_before(plan: Plan, name: str, days: int) -> Bounds:
    """Return the releases of a package that are more than so many days older than its pin."""
    releases, pin = plan.problem.catalog.releases(name), plan.resolution.solution[name].position
    near = (each for each in range(pin) if releases.days_between(each, pin) <= days)
    return Bounds(f"<{releases.versions[next(near, pin)].public}")
