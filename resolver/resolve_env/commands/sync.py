"""`sync`: making an environment match a lock."""

import sys
from dataclasses import dataclass
from pathlib import Path

from resolve_env.config.access import index_access
from resolve_env.config.indexes import sources_for
from resolve_env.config.layers import Flags
from resolve_env.config.load import load_config
from resolve_env.inputs.project import signed_urls
from resolve_env.install.difference import Difference, difference
from resolve_env.install.fill import Move, fill
from resolve_env.install.guards import refuse_unless_meant
from resolve_env.install.order import Order
from resolve_env.install.programs import uv_program
from resolve_env.install.transaction import changing, unfinished_change
from resolve_env.lockfile.existing import read_lock
from resolve_env.lockfile.installable import lock_order
from resolve_env.lockfile.location import find_lock
from resolve_env.machine.installed import read_installed
from resolve_env.machine.installer import INSTALLERS
from resolve_env.machine.interpreter import Environment, check_fits, find_environment
from resolve_env.model.copies import replace
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown
from resolve_env.system.shell import shell_text


@dataclass(frozen=True)
class SyncPlan:
    """What `sync` is about to do."""

    lock: Path
    environment: Environment
    order: Order
    difference: Difference
    is_dry_run: bool

    @property
    def prunes(self) -> bool:
        """Whether packages that the lock does not list are removed."""
        return self.order.keep is not None

    @property
    def commands(self) -> list[list[str]]:
        """What would make the same change by hand, with no way back if it fails."""
        python, lock = str(self.environment.executable), str(self.lock)
        if uv := uv_program():
            action = ["sync"] if self.prunes else ["install", "--no-deps", "-r"]
            return [[uv, "pip", *action, lock, "--python", python]]
        pip = [sys.executable, "-m", "pip", "--python", python]
        unlisted = [each.name for each in self.difference.to_remove]
        removal = [[*pip, "uninstall", "--yes", *unlisted]] if unlisted else []
        return [*removal, [*pip, "install", "--no-deps", "-r", lock]]


def plan_sync(path: Path | None, flags: Flags) -> SyncPlan:
    """Work out how to install a lock; by default, the project's. Nothing is changed yet."""
    lock = read_lock(path or find_lock(load_config("sync", flags).settings.output_file))
    write_one = "write a lock with `resolve-env`"
    if not lock.text.strip():
        raise InputError(f"{shown(lock.path)} is empty", write_one)
    if not lock.looks_generated:
        # Syncing to a partial list would remove every dependency that it leaves out.
        command = shell_text(["resolve-env", shown(lock.path)])
        raise InputError(
            f"{shown(lock.path)} is not a generated lock", f"write one with `{command}`"
        )
    config = load_config("sync", flags, record=lock.recorded)
    settings = config.settings
    environment = find_environment(settings.venv)
    if not settings.venv:
        _refuse_unnamed(environment, lock.path)
    check_fits(lock.path, config.recorded_target, environment)

    order = lock_order(lock.path, lock.text, environment)
    order = replace(order, signed_urls=signed_urls(settings.inputs), knowledge=config.knowledge)
    order = order.with_options(sources_for(settings), index_access(settings))
    if _may_prune(environment):
        order = replace(order, keep=INSTALLERS)
    needed = difference(order, environment, read_installed(environment.sites))
    if needed.to_remove and not order.items:
        problem = f"{shown(lock.path)} lists no package for {environment}, and would empty it"
        raise InputError(problem, f"{write_one}; for an empty environment, make a new one")
    return SyncPlan(lock.path, environment, order, needed, settings.dry_run)


def sync(plan: SyncPlan) -> list[Move]:
    """Carry out a plan, completely or not at all, and return what changed."""
    has_work = plan.difference.to_install or plan.difference.to_remove
    if not (has_work or unfinished_change(plan.environment)):
        return []
    with changing(plan.environment) as transaction:
        return fill(transaction, plan.order)


def _refuse_unnamed(environment: Environment, lock: Path) -> None:
    refuse_unless_meant(environment, [Path(), lock.parent])
    if environment.kind == "system":
        problem = f"no venv is active, and {environment.executable} is a system Python"
        raise InputError(problem, "make one with `python -m venv .venv`, or name one with --venv")


def _may_prune(environment: Environment) -> bool:
    """Only a venv is the lock's alone. From our own environment, this tool would go too."""
    return environment.kind == "venv" and environment.prefix.resolve() != Path(sys.prefix).resolve()
