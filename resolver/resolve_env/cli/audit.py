"""`resolve-env audit`."""

import sys
from functools import partial
from typing import Any

from resolve_env.cli import console, reporting
from resolve_env.commands.audit import Audited, inspect, report_of
from resolve_env.config.load import Options
from resolve_env.model.results import NoSolutionError, Report


def run(given: dict[str, Any]) -> int:
    options = Options(given)
    audited = inspect(options)
    report = report_of(audited)
    if given.get("fix") and not report.ok and _fix(audited, report, ask=not given.get("yes")):
        report = report_of(inspect(options))
    reporting.show(report, options)
    return reporting.status(report, options)


def _fix(audited: Audited, report: Report, *, ask: bool) -> bool:
    from resolve_env.commands.audit_fix import apply_fix, plan_fix, save_undo
    from resolve_env.report.locking import no_solution_lines

    try:
        with console.progress() as progress:
            plan = plan_fix(audited, report, progress)
    except NoSolutionError as error:
        console.err(partial(no_solution_lines, error))
        return False
    if not plan.moves:
        console.notice("no change of versions mends these findings; each gives its own fix")
        return False
    reasons = [f"{x.summary} [{x.id}]" for x in report.findings if x.severity != "note"]
    moves = [f"{name} {old or '(new)'} -> {new}" for name, (old, new) in plan.moves.items()]
    console.err(lambda pen: [pen.paint("Found:", "bold"), *pen.bullets(reasons)])
    title = f"The smallest change to {audited.environment}:"
    console.err(lambda pen: [pen.paint(title, "bold"), *pen.bullets(moves)])
    if ask and not _agreed():
        console.notice("nothing was changed; --yes skips the question")
        return False
    console.notice(f"to undo this, run: {save_undo(audited, plan)}")
    apply_fix(audited, plan)
    return True


def _agreed() -> bool:
    print("Install? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not sys.stdin.isatty():
        print(file=sys.stderr)
    return answer.strip().lower() in ("y", "yes")
