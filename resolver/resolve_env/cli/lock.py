"""`resolve-env lock`."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from resolve_env.cli import console
from resolve_env.cli.arguments import COMMANDS
from resolve_env.commands.lock import lock, refresh
from resolve_env.config.load import Options
from resolve_env.model.results import LockResult, NoSolutionError
from resolve_env.planner.request import recorded_locks
from resolve_env.report import locking
from resolve_env.report.findings import finding_lines
from resolve_env.solver.opening import Progress
from resolve_env.system.errors import InputError, did_you_mean


def run(given: dict[str, Any]) -> int:
    if not given["inputs"]:
        del given["inputs"]
    elif not os.path.exists(first := given["inputs"][0]) and (
        hint := did_you_mean(first, COMMANDS)
    ):
        raise InputError(f"{first} is neither a command nor a file", hint)
    if not given.get("refresh"):
        return _run(partial(lock, given), given)
    paths = [Path(text) for text in given.get("inputs", ())] or recorded_locks(given)
    statuses = [_run(partial(refresh, given, path), given) for path in paths]
    return max(statuses)


def _run(work: Callable[[Progress], LockResult], given: dict[str, Any]) -> int:
    as_json = Options(given).text("format") == "json"
    try:
        with console.progress(not given.get("quiet")) as progress:
            result = work(_fetching if given.get("verbose") else progress)
    except NoSolutionError as error:
        if as_json:
            console.out_json(locking.no_solution_json(error))
        else:
            console.err(partial(locking.no_solution_lines, error))
        return 1
    _print(result, given, as_json)
    return int(result.failed or (result.changed and bool(given.get("check"))))


def _fetching(what: str) -> None:
    console.err(lambda pen: [pen.line("fetching ", what)])


def _print(result: LockResult, given: dict[str, Any], as_json: bool) -> None:
    if as_json:
        console.out_json(locking.summary_json(result))
        return
    if (result.path is None or given.get("dry-run")) and not result.failed:
        sys.stdout.write(result.text)
        sys.stdout.flush()
    # A changed pin or a stale lock is never passed over in silence.
    if not given.get("quiet") or result.relaxed or (given.get("check") and result.changed):
        console.err(partial(locking.summary_lines, result))
        return
    for finding in result.findings:
        if finding.severity != "note":
            console.err(partial(finding_lines, finding))
