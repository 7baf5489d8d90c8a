"""`resolve-env lock` with several targets."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from resolve_env.cli import console, status
from resolve_env.cli.one_lock import exit_status, print_outcome, try_to_lock
from resolve_env.commands.fleet import differences, fleet_requests
from resolve_env.commands.lock import write_lock
from resolve_env.config.layers import Flags
from resolve_env.config.schema import Settings
from resolve_env.model.results import LockResult, NoSolutionError
from resolve_env.report import fleet, locking
from resolve_env.report.findings import SCHEMA


def run_fleet(flags: Flags, settings: Settings, names: Sequence[str]) -> int:
    """Write a lock for each target, and then say where they differ. One failure stops no other."""
    requests = fleet_requests(flags, names)
    outcomes: dict[str, LockResult | NoSolutionError] = {}
    for name, request in requests.items():
        outcomes[name] = try_to_lock(partial(write_lock, request), settings)
        if settings.format != "json":
            print_outcome(outcomes[name], settings, briefly=not settings.verbose)
    results = {name: each for name, each in outcomes.items() if isinstance(each, LockResult)}
    direct = {demand.name for request in requests.values() for demand in request.inputs.demands}
    rows = list(differences(results, direct))
    if settings.format == "json":
        targets = {name: _as_json(outcome) for name, outcome in outcomes.items()}
        console.print_json(
            {"schema": SCHEMA, "targets": targets, "differences": fleet.rows_json(rows)}
        )
    elif not settings.quiet:
        pen = console.stderr_pen()
        if len(results) > 1:
            console.print_messages(fleet.table_lines(rows, pen, verbose=settings.verbose))
        if not settings.verbose:
            console.print_messages(locking.common_lines(list(results.values()), pen))
    return max((exit_status(each, settings) for each in outcomes.values()), default=status.CLEAN)


def _as_json(outcome: LockResult | NoSolutionError) -> dict[str, Any]:
    if isinstance(outcome, NoSolutionError):
        return locking.no_solution_json(outcome)
    return locking.summary_json(outcome)
