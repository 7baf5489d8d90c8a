"""For `audit --fix` and `add`: making a change to an environment, in a way that can be undone."""

from itertools import count
from pathlib import Path

from packaging.specifiers import SpecifierSet

from resolve_env.commands.audit import EnvironmentToAudit, audit, open_environment
from resolve_env.config.access import index_access
from resolve_env.config.indexes import sources_for
from resolve_env.install.fill import Move, fill
from resolve_env.install.guards import refuse_unless_meant
from resolve_env.install.order import Item, Order
from resolve_env.install.transaction import changing, unfinished_change
from resolve_env.lockfile.requirements_format import source_lines
from resolve_env.machine.installer import pip_command
from resolve_env.model.demand import Demand
from resolve_env.model.finding import Finding
from resolve_env.model.results import Report
from resolve_env.system.files import replace_file, shown
from resolve_env.system.shell import shell_text


def prepare(subject: EnvironmentToAudit) -> bool:
    """Undo the work of a run that was killed, and return whether there was any.

    Raises InputError if the environment is not the one that the user can have meant.
    """
    if not subject.config.settings.venv:
        refuse_unless_meant(subject.environment, [Path()])
    if not unfinished_change(subject.environment):
        return False
    with changing(subject.environment):
        return True


def order_for(subject: EnvironmentToAudit, moves: list[Move]) -> Order:
    """Return the order that makes these moves, from the indexes that the options name."""
    settings = subject.config.settings
    items = tuple(Item(Demand(move.name, SpecifierSet(f"=={move.new}"))) for move in moves)
    access = index_access(settings, subject.environment)
    return Order(items, sources_for(settings), access, knowledge=subject.config.knowledge)


def install_checked(subject: EnvironmentToAudit, before: Report, order: Order) -> list[Finding]:
    """Change the environment. If that brings new errors, change it back and return those."""
    with changing(subject.environment) as transaction:
        moves = fill(transaction, order)
        known = set(map(_identity, before.findings))
        new_errors = [
            finding
            for finding in audit(open_environment(subject.config)).findings
            if finding.severity == "error" and _identity(finding) not in known
            if any(move.old != move.new and move.name in finding.packages for move in moves)
        ]
        if new_errors:
            transaction.undo()
    return new_errors


def save_undo(subject: EnvironmentToAudit, moves: list[Move], command: str) -> str:
    """Write the old pins into the environment, and return the command that restores them."""
    environment = subject.environment
    paths = (environment.prefix / f"resolve-env-undo-{number}.txt" for number in count(1))
    path = next(path for path in paths if not path.exists())
    old_pins = [f"{move.name}=={move.old}" for move in moves if move.old]
    added = [move.name for move in moves if not move.old]
    lines = [f"# The pins before `resolve-env {command}`."]
    lines += [f"# It added {name}." for name in added]
    lines += [*source_lines(sources_for(subject.config.settings)), *old_pins]
    replace_file(path, "".join(f"{line}\n" for line in lines).encode())
    steps = []
    if old_pins:
        steps.append(pip_command(environment, "install", "--no-deps", "-r", shown(path)))
    if added:
        steps.append(pip_command(environment, "uninstall", *added))
    return shell_text(*steps)


def _identity(finding: Finding) -> tuple[str, frozenset[str]]:
    return finding.id, frozenset(finding.packages)
