"""`rules export`: constraints with which a resolver that knows no rules reaches our lock."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from resolve_env.commands.lock import open_request, plan_lock, reading_evidence
from resolve_env.config.layers import Flags
from resolve_env.model.finding import Finding, worst_first
from resolve_env.planner.plan import judge_plan
from resolve_env.planner.request import new_request
from resolve_env.solver.policy import Resolution
from resolve_env.solver.steering import reason_for, steering_bounds
from resolve_env.system.errors import InputError
from resolve_env.system.files import STDIO, read_text, replace_file, shown
from resolve_env.system.progress import Progress
from resolve_env.system.text import one_line

_HEADER = "# Constraints from `resolve-env rules export`, for"


@dataclass(frozen=True)
class Exported:
    """A constraints file, and what no constraint can do."""

    text: str
    written: bool
    added: tuple[str, ...]
    """The packages that our lock adds, and that the user must ask for."""
    findings: tuple[Finding, ...]


def export(flags: Flags, progress: Progress) -> Exported:
    """Work out the constraints, and write them if the flags name a file."""
    request = new_request({**flags, "output-file": str(STDIO), "upgrade": True})
    with open_request(request, progress) as opened:
        evidence = reading_evidence(opened)
        plan = plan_lock(opened, evidence)
        findings = worst_first(judge_plan(plan, evidence).findings)
        lines = [f"{_HEADER} {request.machine.target}.", *_lines(plan.resolution)]
    text = "".join(f"{one_line(line)}\n" for line in lines)
    # Only a flag counts here: the `output-file` setting names the project's lock.
    path = Path(flags.get("output-file", STDIO))
    if path != STDIO:
        _write(path, text)
    added = tuple(name for name, choice in plan.resolution.solution.items() if choice.added_by)
    return Exported(text, path != STDIO, added, findings)


def _lines(resolution: Resolution) -> Iterator[str]:
    for name, choice in sorted(resolution.solution.items()):
        if rule := choice.added_by:
            yield f"# Add {name} to the requirements: {rule.summary} [{rule.id}]"
    for bound in steering_bounds(resolution):
        yield f"{bound}  # {reason_for(bound.name, resolution)}"


def _write(path: Path, text: str) -> None:
    if path.exists() and not read_text(path).startswith(_HEADER):
        problem = f"{shown(path)} was not written by this command, so it was not replaced"
        raise InputError(problem, "choose another file with -o")
    replace_file(path, text.encode())
