"""`rules export`: constraints with which a resolver that knows no rules reaches our lock."""

from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from resolve_env.config.load import Given
from resolve_env.model.demand import Demand
from resolve_env.planner.plan import Plan, plan_job
from resolve_env.planner.request import new_job
from resolve_env.planner.torch_backend import job_session
from resolve_env.solver.opening import Progress
from resolve_env.solver.policy import search_or_none
from resolve_env.system.errors import InputError
from resolve_env.system.files import read_text, replace_file, shown
from resolve_env.system.text import one_line

_HEADER = "# Constraints from `resolve-env rules export`, for"


def export(given: Given, progress: Progress) -> tuple[str, Plan]:
    """The text is also written, if an output file is given."""
    job = new_job({**given, "output-file": "-", "upgrade": True})
    with job_session(job, progress) as session:
        plan = plan_job(job, session)
        lines = [f"{_HEADER} {job.machine.target}.", *_lines(plan)]
    text = "".join(f"{one_line(line)}\n" for line in lines)
    if (path := Path(given.get("output-file", "-"))) != Path("-"):
        if path.exists() and not read_text(path).startswith(_HEADER):
            problem = f"{shown(path)} was not written by this command, so it was not replaced"
            raise InputError(problem, "choose another file with -o")
        replace_file(path, text.encode())
    return text, plan


def _lines(plan: Plan) -> list[str]:
    resolution, lines = plan.resolution, []
    ours, plain = resolution.solution, replace(resolution.problem, rules=())
    for name, choice in sorted(ours.items()):
        if rule := choice.added_by:
            lines.append(f"# Add {name} to the requirements: {rule.summary} [{rule.id}]")
            plain = replace(plain, demands=(*plain.demands, Demand(name)))
    bounded: set[str] = set()
    while theirs := search_or_none(plain):
        differing = [x for x in ours if x in theirs and theirs[x].position != ours[x].position]
        # The others usually follow those that a rule moved.
        moved = [x for x in differing if x in resolution.held_back] or differing[:1]
        for name in moved:
            sign = (
                "=="
                if name in bounded
                else "<="
                if theirs[name].position > ours[name].position
                else ">="
            )
            version = ours[name].version
            bound = SpecifierSet(f"{sign}{version if sign == '==' else version.public}")
            plain, held = plain.constrained(Demand(name, bound)), resolution.held_back.get(name)
            why = "; ".join(f"{x.summary} [{x.id}]" for x in (held.rules if held else ()))
            lines.append(f"{name}{bound}  # {why or 'it goes with the others'}")
            bounded.add(name)
        if not moved:
            break
    return lines
