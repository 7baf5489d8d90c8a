"""When a project was last committed, which tells what it was written for."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from resolve_env.system.errors import InputError


def last_commit_time(files: Sequence[Path]) -> str:
    """Return the time of the latest commit to any of the files, in ISO 8601."""
    times = [time for path in files if (time := _commit_time(path.parent, path.name))]
    if not times:
        raise InputError("--exclude-newer git: no commit holds the input", "give a date instead")
    return max(times)


def last_commit_day(path: Path) -> date | None:
    """Return the day of the latest commit to a file or a folder, if git knows one."""
    time = _commit_time(path, ".") if path.is_dir() else _commit_time(path.parent, path.name)
    return date.fromisoformat(time.partition("T")[0]) if time else None


def _commit_time(folder: Path, name: str) -> str:
    if not shutil.which("git"):
        return ""
    # A repository's own settings could name a program for git to check signatures with.
    log = ["log", "-1", "--no-show-signature", "--format=%cI", "--", name]
    done = subprocess.run(["git", "--literal-pathspecs", *log], cwd=folder, capture_output=True)
    return os.fsdecode(done.stdout).strip()
