"""Writing one lock from the command line, and printing how that went."""

import sys
from collections.abc import Callable

from resolve_env.cli import console, status
from resolve_env.config.schema import Settings
from resolve_env.model.results import LockResult, NoSolutionError
from resolve_env.report import locking
from resolve_env.report.findings import finding_lines
from resolve_env.system.progress import Progress, no_progress
from resolve_env.system.text import one_line

Outcome = LockResult | NoSolutionError


def try_to_lock(write: Callable[[Progress, Progress], LockResult], settings: Settings) -> Outcome:
    """Call a function that writes a lock, showing its progress as the options ask."""
    try:
        with console.progress(shown=not settings.quiet) as status_line:
            progress = _print_fetch if settings.verbose else status_line
            return write(progress, no_progress if settings.quiet else _print_line)
    except NoSolutionError as error:
        return error


def exit_status(outcome: Outcome, settings: Settings) -> int:
    """Return 1 if there is no lock, or with --check if it is out of date."""
    if isinstance(outcome, NoSolutionError) or outcome.failed:
        return status.FINDINGS
    return status.FINDINGS if settings.check and outcome.changed else status.CLEAN


def print_outcome(outcome: Outcome, settings: Settings, *, briefly: bool = False) -> None:
    """Print a lock's summary, or why there is none. `briefly` is for one lock among several."""
    pen = console.stderr_pen()
    if settings.format == "markdown":
        _print_markdown(outcome)
    elif isinstance(outcome, NoSolutionError):
        if settings.format == "json":
            console.print_json(locking.no_solution_json(outcome))
        else:
            console.print_messages(locking.no_solution_lines(outcome, pen))
    elif settings.format == "json":
        console.print_json(locking.summary_json(outcome))
    else:
        _print_text(outcome, settings, briefly=briefly)


def _print_markdown(outcome: Outcome) -> None:
    from resolve_env.report import markdown

    if isinstance(outcome, NoSolutionError):
        console.print_result(markdown.no_solution_lines(outcome))
    else:
        console.print_result(markdown.lock_lines(outcome))


def _print_fetch(what: str) -> None:
    console.print_messages([console.stderr_pen().line("fetching ", what)])


def _print_line(text: str) -> None:
    console.print_messages([one_line(text)])


def _print_text(result: LockResult, settings: Settings, *, briefly: bool) -> None:
    if (result.path is None or settings.dry_run) and not result.failed:
        sys.stdout.write(result.text)
        sys.stdout.flush()
    pen = console.stderr_pen()
    # A changed pin or a stale lock is never passed over in silence.
    if not settings.quiet or result.relaxed or (settings.check and result.changed):
        if briefly:
            console.print_messages(locking.brief_lines(result, pen))
        else:
            console.print_messages(locking.summary_lines(result, pen, verbose=settings.verbose))
        return
    for finding in result.findings:
        if not finding.is_note:
            console.print_messages(finding_lines(finding, pen))
