"""`resolve-env lock`."""

import os
import sys
from pathlib import Path

from resolve_env.cli import console, status
from resolve_env.cli.arguments import COMMANDS, Invocation
from resolve_env.commands.lock import lock, locks_to_refresh, refresh
from resolve_env.config.layers import Flags
from resolve_env.config.load import load_config
from resolve_env.config.schema import Settings
from resolve_env.model.results import LockResult, NoSolutionError
from resolve_env.report import locking
from resolve_env.report.findings import finding_lines
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.progress import no_progress
from resolve_env.system.text import one_line


def run(invocation: Invocation) -> int:
    """Write one lock, or with --refresh each of several, and print what was done."""
    flags = invocation.flags
    _refuse_misspelt_command(flags)
    settings = load_config("lock", flags).settings
    if settings.refresh:
        return max(_run_one(flags, settings, path) for path in locks_to_refresh(flags))
    return _run_one(flags, settings, None)


def _refuse_misspelt_command(flags: Flags) -> None:
    """`lock` may be left out, so a misspelt command arrives here as the first input."""
    first = next(iter(flags.get("inputs", ())), None)
    if first and not os.path.exists(first) and (hint := did_you_mean(first, COMMANDS)):
        raise InputError(f"{first} is neither a command nor a file", hint)


def _run_one(flags: Flags, settings: Settings, to_refresh: Path | None) -> int:
    try:
        with console.progress(shown=not settings.quiet) as status_line:
            progress = _print_fetch if settings.verbose else status_line
            announce = no_progress if settings.quiet else _print_line
            if to_refresh:
                result = refresh(flags, to_refresh, progress, announce)
            else:
                result = lock(flags, progress, announce)
    except NoSolutionError as error:
        if settings.format == "json":
            console.print_json(locking.no_solution_json(error))
        else:
            console.print_messages(locking.no_solution_lines(error, console.stderr_pen()))
        return status.FINDINGS
    is_stale = settings.check and result.changed
    if settings.format == "json":
        console.print_json(locking.summary_json(result))
    else:
        _print_text(result, settings, is_stale=is_stale)
    return status.FINDINGS if result.failed or is_stale else status.CLEAN


def _print_fetch(what: str) -> None:
    console.print_messages([console.stderr_pen().line("fetching ", what)])


def _print_line(text: str) -> None:
    console.print_messages([one_line(text)])


def _print_text(result: LockResult, settings: Settings, *, is_stale: bool) -> None:
    if (result.path is None or settings.dry_run) and not result.failed:
        sys.stdout.write(result.text)
        sys.stdout.flush()
    pen = console.stderr_pen()
    # A changed pin or a stale lock is never passed over in silence.
    if not settings.quiet or result.relaxed or is_stale:
        console.print_messages(locking.summary_lines(result, pen, verbose=settings.verbose))
        return
    for finding in result.findings:
        if not finding.is_note:
            console.print_messages(finding_lines(finding, pen))
