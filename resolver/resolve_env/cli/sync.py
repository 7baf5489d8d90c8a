"""`resolve-env sync`."""

import shlex
from pathlib import Path
from typing import Any

from resolve_env.cli import console
from resolve_env.commands.sync import sync
from resolve_env.system.files import shown


def run(given: dict[str, Any]) -> int:
    done = sync(Path(given.pop("lock")) if "lock" in given else None, given)
    if given.get("dry-run"):
        print(*map(shlex.join, done.commands), sep="\n")
        return 0
    message = f"Installed {shown(done.lock)} in {done.environment}"
    console.err(lambda pen: [pen.paint(message, "good")])
    if not done.pruned:
        console.notice("packages that the lock does not list were left in place")
    return 0
