"""`resolve-env lock`."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from resolve_env.cli.arguments import COMMANDS, Invocation
from resolve_env.cli.one_lock import exit_status, print_outcome, try_to_lock
from resolve_env.commands.lock import lock, locks_to_refresh, refresh
from resolve_env.config.fleet import fleet_of
from resolve_env.config.layers import Flags
from resolve_env.config.load import load_config
from resolve_env.config.schema import Settings
from resolve_env.model.results import LockResult
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.progress import Progress


def run(invocation: Invocation) -> int:
    """Write one lock, or one for each target, or with --refresh each that there is."""
    flags = invocation.flags
    _refuse_misspelt_command(flags)
    settings = load_config("lock", flags).settings
    if settings.refresh:
        paths = locks_to_refresh(flags)
        return max(_run_one(partial(refresh, flags, path), settings) for path in paths)
    near = next((Path(text).parent for text in flags.get("inputs", ())), Path())
    if names := fleet_of(load_config("lock", flags, near)):
        from resolve_env.cli.fleet import run_fleet

        return run_fleet(flags, settings, names)
    return _run_one(partial(lock, flags), settings)


def _refuse_misspelt_command(flags: Flags) -> None:
    """`lock` may be left out, so a misspelt command arrives here as the first input."""
    first = next(iter(flags.get("inputs", ())), None)
    if first and not os.path.exists(first) and (hint := did_you_mean(first, COMMANDS)):
        raise InputError(f"{first} is neither a command nor a file", hint)


def _run_one(write: Callable[[Progress, Progress], LockResult], settings: Settings) -> int:
    outcome = try_to_lock(write, settings)
    print_outcome(outcome, settings)
    return exit_status(outcome, settings)
