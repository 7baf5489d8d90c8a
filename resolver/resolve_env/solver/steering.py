"""The bounds with which a resolver that knows no rules would reach our solution."""

from collections.abc import Iterator

from packaging.specifiers import SpecifierSet

from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.solver.policy import Resolution
from resolve_env.solver.problem import Problem, versions_of
from resolve_env.solver.search import search_or_none


def steering_bounds(resolution: Resolution) -> list[Demand]:
    """Return bounds with which a search with no rules agrees with the solution. None is spare.

    A bound cannot add a package, so those that rules added are taken to be asked for.
    """
    ours = versions_of(resolution.solution)
    added = [Demand(name) for name in sorted(ours) if resolution.solution[name].added_by]
    plain = replace(resolution.problem, rules=(), demands=(*resolution.problem.demands, *added))
    bounds = list(_enough_bounds(plain, resolution))
    for bound in list(bounds):
        others = [each for each in bounds if each is not bound]
        solution = search_or_none(plain.constrained(*others)) if others else None
        if solution and versions_of(solution) == ours:
            bounds = others
    return bounds


def _enough_bounds(plain: Problem, resolution: Resolution) -> Iterator[Demand]:
    ours = versions_of(resolution.solution)
    bounded: set[str] = set()
    while solution := search_or_none(plain):
        theirs = versions_of(solution)
        differing = [name for name in ours if name in theirs and theirs[name] != ours[name]]
        if not differing:
            return
        # The others usually follow those that a rule moved.
        held_back = [name for name in differing if name in resolution.held_back]
        for name in held_back or differing[:1]:
            if name in bounded:
                text = f"=={ours[name]}"
            else:
                text = f"{'<=' if theirs[name] > ours[name] else '>='}{ours[name].public}"
            bound = Demand(name, SpecifierSet(text))
            yield bound
            plain = plain.constrained(bound)
            bounded.add(name)


def reason_for(name: str, resolution: Resolution) -> str:
    """Return why a package has a bound, with the ids of the rules."""
    held = resolution.held_back.get(name)
    reasons = [f"{rule.summary} [{rule.id}]" for rule in held.rules] if held else []
    return "; ".join(reasons) or "it goes with the others"
