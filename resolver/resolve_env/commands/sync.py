"""Making an environment match a lock."""

from dataclasses import dataclass
from pathlib import Path

from resolve_env.config.load import Given, Options
from resolve_env.config.target import environment_of
from resolve_env.lockfile.existing import read_lock
from resolve_env.machine.installer import can_prune, install_command, run_installer, sync_commands
from resolve_env.machine.interpreter import Environment
from resolve_env.model.target import Target
from resolve_env.planner.request import find_lock
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown


@dataclass(frozen=True)
class Synced:
    lock: Path
    environment: Environment
    commands: list[list[str]]
    pruned: bool


def sync(path: Path | None, given: Given) -> Synced:
    lock = read_lock(path or find_lock(given))
    if not lock.looks_generated:
        # Syncing to a partial list would remove every dependency that it leaves out.
        problem = f"{shown(lock.path)} is not a generated lock"
        raise InputError(problem, f"write one with `resolve-env {shown(lock.path)}`")
    options = Options(given, recorded=(lock.path, lock.record) if lock.record else None)
    environment = environment_of(options)
    if environment.kind == "system" and not options.paths("venv"):
        problem = f"no venv is active, and {environment.executable} is a system Python"
        raise InputError(problem, "make one with `python -m venv .venv`, or name one with --venv")
    check_fits(lock.path, options.recorded_target, environment)
    # A conda environment holds packages that conda installed and needs.
    prune = can_prune(environment) and environment.kind == "venv"
    commands = [install_command(environment, lock.path)]
    if prune:
        commands = sync_commands(environment, lock.path, {x.name for x in lock.inputs.demands})
    for command in () if options.flag("dry-run") else commands:
        run_installer(command, environment, offline=options.flag("offline"))
    return Synced(lock.path, environment, commands, prune)


def check_fits(path: Path, target: Target, environment: Environment) -> None:
    here, platform = environment.platform, target.platform
    other_python = target.python and target.python.release[:2] != environment.python.release[:2]
    if other_python or (
        platform and (platform.system, platform.machine) != (here.system, here.machine)
    ):
        raise InputError(
            f"{shown(path)} is for Python {target.python} on {platform}, "
            f"but {environment} has Python {environment.python} on {here}",
            "name another environment with --venv, or lock again for this one",
        )
