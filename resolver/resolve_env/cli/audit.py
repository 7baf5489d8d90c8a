"""`resolve-env audit`."""

import sys

from resolve_env.cli import console
from resolve_env.cli.arguments import Invocation
from resolve_env.cli.reporting import exit_status, print_report
from resolve_env.commands.audit import EnvironmentToAudit, audit, open_environment
from resolve_env.config.load import load_config
from resolve_env.model.results import NoSolutionError, Report


def run(invocation: Invocation) -> int:
    """Judge an environment. With --fix, mend it and judge it again."""
    config = load_config("audit", invocation.flags)
    subject = open_environment(config)
    report = audit(subject)
    if config.settings.fix and not report.ok and _fix(subject, report):
        report = audit(open_environment(config))
    print_report(report, config.settings)
    return exit_status(report, config.settings)


def _fix(subject: EnvironmentToAudit, report: Report) -> bool:
    """Show the smallest change, and install it if the user agrees. Return whether it was."""
    from resolve_env.commands.audit_fix import install_moves, plan_moves, save_undo
    from resolve_env.report.locking import no_solution_lines

    pen = console.stderr_pen()
    try:
        with console.progress() as progress:
            moves = plan_moves(subject, report, progress)
    except NoSolutionError as error:
        console.print_messages(no_solution_lines(error, pen))
        return False
    if not moves:
        console.notice("no change of versions mends these findings; each gives its own fix")
        return False
    found = [
        f"{finding.summary} [{finding.id}]" for finding in report.findings if not finding.is_note
    ]
    changes = [f"{move.name} {move.old or '(new)'} -> {move.new}" for move in moves]
    console.print_messages(pen.section("Found:", found))
    console.print_messages(pen.section(f"The smallest change to {subject.environment}:", changes))
    if not (subject.config.settings.yes or _user_agrees()):
        console.notice("nothing was changed; --yes skips the question")
        return False
    console.notice(f"to undo this, run: {save_undo(subject.environment, moves)}")
    install_moves(subject, moves)
    return True


def _user_agrees() -> bool:
    print("Install? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not sys.stdin.isatty():
        print(file=sys.stderr)
    return answer.strip().lower() in ("y", "yes")
