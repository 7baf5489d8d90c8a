"""`resolve-env constrain`."""

from collections.abc import Iterator

from resolve_env.cli import console, status
from resolve_env.cli.arguments import Invocation
from resolve_env.commands.constrain import Constrained, constrain
from resolve_env.constraints.bound import MARK
from resolve_env.model.results import NoSolutionError
from resolve_env.report.findings import coverage_lines, finding_lines
from resolve_env.report.locking import no_solution_lines
from resolve_env.report.style import Pen
from resolve_env.system.files import shown
from resolve_env.system.text import count


def run(invocation: Invocation) -> int:
    """Bring the bounds up to date. Exit 1 if something is left to do."""
    pen, only_looks = console.stderr_pen(), bool(invocation.flags.get("check"))
    try:
        with console.progress() as progress:
            result = constrain(invocation.flags, progress)
    except NoSolutionError as error:
        console.print_messages(no_solution_lines(error, pen, "working set", can_relax=False))
        return status.FINDINGS
    console.print_messages(_lines(result, pen, only_looks=only_looks))
    is_unfinished = (only_looks and result.changed) or result.left_to_you or result.findings
    return status.FINDINGS if is_unfinished else status.CLEAN


def _lines(result: Constrained, pen: Pen, *, only_looks: bool) -> Iterator[str]:
    file, size = shown(result.project.file), count(len(result.bounds), "bound")
    if not result.changed:
        yield pen.paint(
            f"{file} is up to date ({size})" if result.bounds else f"{file} needs no bound of ours",
            "good",
        )
    elif only_looks:
        yield pen.paint(f"{file} is out of date; `resolve-env constrain` would keep {size}", "bold")
    else:
        yield pen.paint(f"{file} now has {size} of ours", "good")
    for bound in result.bounds:
        yield pen.line("  - ", f"{bound}: {bound.reason}")
    if result.removed:
        yield from pen.section("Old lines:", (line.partition(MARK)[0] for line in result.removed))
    if result.left_to_you:
        steps = (f"{step}: {reason}" for step, reason in result.left_to_you.items())
        yield from pen.section(
            "No line of ours can do this, so it is left to you:", steps, "warning"
        )
    for finding in result.findings.values():
        yield from finding_lines(finding, pen)
    if result.changed and not only_looks:
        yield pen.line("Next: ", _next_step(result), "bold")
    yield from coverage_lines([_places(result)], result.unchecked, pen)


def _next_step(result: Constrained) -> str:
    if result.project.tool == "pip":
        return f"install or compile with `-c {shown(result.project.file)}`"
    return f"run `{result.project.tool} lock`"


def _places(result: Constrained) -> str:
    places = [solved.place for solved in result.solved]
    pythons = sorted({python for python, _ in places})
    systems = dict.fromkeys(platform.system for _, platform in places)
    return f"Python {', '.join(map(str, pythons))} on {', '.join(systems)}"
