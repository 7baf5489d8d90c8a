"""When a project's input files were last committed, for `--exclude-newer git`."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from resolve_env.system.errors import InputError


def last_commit_time(files: Sequence[Path]) -> str:
    """Return the time of the latest commit to any of the files, in ISO 8601."""
    times = []
    if shutil.which("git"):
        for path in files:
            command = ["git", "--literal-pathspecs", "log", "-1", "--format=%cI", "--", path.name]
            done = subprocess.run(command, cwd=path.parent, capture_output=True)
            times += os.fsdecode(done.stdout).split()
    if not times:
        raise InputError("--exclude-newer git: no commit holds the input", "give a date instead")
    return max(times)
