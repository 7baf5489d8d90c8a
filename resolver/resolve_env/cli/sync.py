"""`resolve-env sync`."""

import shlex
from pathlib import Path

from resolve_env.cli import console, status
from resolve_env.cli.arguments import Invocation
from resolve_env.commands.sync import sync
from resolve_env.system.files import shown


def run(invocation: Invocation) -> int:
    """Install a lock, or with --dry-run print the commands that would."""
    named = invocation.operands.get("path")
    synced = sync(None if named is None else Path(named), invocation.flags)
    if not synced.has_run:
        console.print_result(map(shlex.join, synced.commands))
        return status.CLEAN
    message = f"Installed {shown(synced.lock)} in {synced.environment}"
    console.print_messages([console.stderr_pen().paint(message, "good")])
    if not synced.pruned:
        console.notice("packages that the lock does not list were left in place")
    return status.CLEAN
