"""`resolve-env audit`."""

from resolve_env.cli import console
from resolve_env.cli.arguments import Invocation
from resolve_env.cli.asking import print_findings, user_agrees
from resolve_env.cli.reporting import exit_status, print_report
from resolve_env.commands.audit import EnvironmentToAudit, audit, open_environment
from resolve_env.config.load import load_config
from resolve_env.model.results import NoSolutionError, Report


def run(invocation: Invocation) -> int:
    """Judge an environment. With --fix, mend it and judge it again."""
    config = load_config("audit", invocation.flags)
    subject = open_environment(config)
    if config.settings.fix:
        from resolve_env.commands.audit_fix import prepare

        if prepare(subject):
            console.notice("a change that was cut short has been undone")
            subject = open_environment(config)
    report = _audit(subject)
    if config.settings.fix and not report.ok and _fix(subject, report):
        report = _audit(open_environment(config))
    print_report(report, config.settings)
    return exit_status(report, config.settings)


def _audit(subject: EnvironmentToAudit) -> Report:
    with console.progress():
        return audit(subject)


def _fix(subject: EnvironmentToAudit, report: Report) -> bool:
    """Show the smallest change, and install it if the user agrees. Return whether it was."""
    from resolve_env.commands.audit_fix import install_checked, order_for, save_undo
    from resolve_env.commands.audit_plan import plan_fix
    from resolve_env.report.locking import no_solution_lines

    pen = console.stderr_pen()
    try:
        with console.progress() as progress:
            fix = plan_fix(subject, report, progress)
    except NoSolutionError as error:
        console.print_messages(no_solution_lines(error, pen))
        if subject.installed.from_conda:
            console.notice("the packages that conda installed are left to conda")
        return False
    if not fix.moves:
        console.notice("no change of versions mends these findings; each gives its own fix")
        return False
    print_findings("Found:", [finding for finding in report.findings if not finding.is_note])
    title = f"The smallest change to {subject.environment}:"
    console.print_messages(pen.section(title, map(str, fix.moves)))
    if fix.side_effects:
        print_findings("Nothing was changed, since that would fail another way:", fix.side_effects)
        return False
    if not (subject.config.settings.yes or user_agrees()):
        console.notice("nothing was changed; --yes skips the question")
        return False
    if new_errors := install_checked(subject, report, order_for(subject, fix.moves)):
        print_findings("The change was undone, since it failed another way:", new_errors)
        return False
    console.notice(f"to undo this, run: {save_undo(subject, fix.moves, 'audit --fix')}")
    return True
