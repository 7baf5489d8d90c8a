"""`resolve-env add`."""

from resolve_env.cli import console, status
from resolve_env.cli.arguments import Invocation
from resolve_env.cli.asking import print_findings, user_agrees
from resolve_env.commands.add import Addition, asked_for, plan_addition
from resolve_env.commands.audit import EnvironmentToAudit, audit, open_environment
from resolve_env.commands.audit_fix import install_checked, prepare, save_undo
from resolve_env.config.load import load_config
from resolve_env.model.results import NoSolutionError
from resolve_env.report.findings import finding_lines, note_line
from resolve_env.report.locking import no_solution_lines


def run(invocation: Invocation) -> int:
    """Show the least change that adds some packages, and make it if the user agrees."""
    config = load_config("add", invocation.flags)
    subject = open_environment(config)
    inputs = asked_for(subject, invocation.operands.get("requirements", ()))
    if not config.settings.dry_run and prepare(subject):
        console.notice("a change that was cut short has been undone")
        subject = open_environment(config)
    try:
        with console.progress() as progress:
            before = audit(subject)
            addition = plan_addition(subject, before, inputs, progress)
    except NoSolutionError as error:
        console.print_messages(no_solution_lines(error, console.stderr_pen(), "such change"))
        return status.FINDINGS
    if not addition.moves:
        console.notice(f"{subject.environment} has all of that already")
        return status.CLEAN
    _print_plan(subject, addition)
    if addition.breakages:
        console.notice("nothing was changed, since that would break; --ignore ID lets one pass")
        return status.FINDINGS
    if config.settings.dry_run:
        return status.CLEAN
    if not (config.settings.yes or user_agrees()):
        console.notice("nothing was changed; --yes skips the question")
        return status.FINDINGS
    if new_errors := install_checked(subject, before, addition.order):
        print_findings("The change was undone, since it broke something:", new_errors)
        return status.FINDINGS
    console.notice(f"to undo this, run: {save_undo(subject, addition.moves, 'add')}")
    return status.CLEAN


def _print_plan(subject: EnvironmentToAudit, addition: Addition) -> None:
    pen = console.stderr_pen()
    title = f"The smallest change to {subject.environment}:"
    console.print_messages(pen.section(title, map(str, addition.moves)))
    for finding in addition.findings:
        lines = [note_line(finding, pen)] if finding.is_note else finding_lines(finding, pen)
        console.print_messages(lines)
    for notice in addition.notices:
        console.notice(notice)
