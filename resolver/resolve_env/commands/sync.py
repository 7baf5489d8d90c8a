"""`sync`: making an environment match a lock."""

from dataclasses import dataclass
from pathlib import Path

from resolve_env.config.layers import Flags
from resolve_env.config.load import load_config
from resolve_env.lockfile.existing import read_lock
from resolve_env.lockfile.location import find_lock
from resolve_env.machine.installer import can_prune, install_command, run_installer, sync_commands
from resolve_env.machine.interpreter import Environment, check_fits, find_environment
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown


@dataclass(frozen=True)
class Synced:
    """What `sync` did, or with --dry-run would do."""

    lock: Path
    environment: Environment
    commands: list[list[str]]
    has_run: bool
    pruned: bool
    """Whether packages that the lock does not list are removed."""


def sync(path: Path | None, flags: Flags) -> Synced:
    """Install a lock; by default, the project's."""
    lock = read_lock(path or find_lock(load_config("sync", flags).settings.output_file))
    if not lock.looks_generated:
        # Syncing to a partial list would remove every dependency that it leaves out.
        problem = f"{shown(lock.path)} is not a generated lock"
        raise InputError(problem, f"write one with `resolve-env {shown(lock.path)}`")
    config = load_config("sync", flags, record=lock.recorded)
    settings = config.settings
    environment = find_environment(settings.venv)
    if environment.kind == "system" and not settings.venv:
        problem = f"no venv is active, and {environment.executable} is a system Python"
        raise InputError(problem, "make one with `python -m venv .venv`, or name one with --venv")
    check_fits(lock.path, config.recorded_target, environment)

    # A conda environment holds packages that conda installed and needs.
    prune = can_prune(environment) and environment.kind == "venv"
    if prune:
        names = {demand.name for demand in lock.inputs.demands}
        commands = sync_commands(environment, lock.path, names)
    else:
        commands = [install_command(environment, lock.path)]
    if not settings.dry_run:
        for command in commands:
            run_installer(command, environment, offline=settings.offline)
    return Synced(lock.path, environment, commands, not settings.dry_run, prune)
