"""Installing into an environment: with uv if it is on PATH, else with pip-tools or pip."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from resolve_env.machine.interpreter import Environment
from resolve_env.machine.pip_config import PipConfig
from resolve_env.model.errors import IncompleteError
from resolve_env.model.url import expand_variables


def can_prune(environment: Environment) -> bool:
    """Removing unlisted packages from our own environment would remove this tool."""
    return environment.prefix.resolve() != Path(sys.prefix).resolve()


def install_command(environment: Environment, file: Path, *, prune: bool) -> list[str]:
    """A command that installs exactly what a file lists; with `prune`, it removes the rest."""
    python = str(environment.executable)
    if uv := shutil.which("uv"):
        action = ["sync"] if prune else ["install", "--no-deps", "-r"]
        return [uv, "pip", *action, str(file), "--python", python]
    has_pip = any((site / "pip").is_dir() for site in environment.sites)
    if prune and has_pip and file.suffix != ".toml":
        return [sys.executable, "-m", "piptools", "sync", str(file), "--python-executable", python]
    return [
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        "-r",
        str(file),
    ]


def prunes(command: Sequence[str]) -> bool:
    return "sync" in command[:4]


def run_installer(
    command: Sequence[str], environment: Environment, *, offline: bool = False, quiet: bool = False
) -> None:
    """The installer's output goes to stderr, or with `quiet` into any error."""
    variables = dict(os.environ)
    # A lock is made from pip's index. uv does not read pip's settings, and a constraints file in
    # them could contradict the lock.
    config = PipConfig.load(environment.prefix)
    if "index-url" in config.values:
        variables.setdefault("UV_DEFAULT_INDEX", expand_variables(config.index_url.typed))
    variables["PIP_CONSTRAINT"] = os.devnull
    if offline:
        variables |= {"UV_OFFLINE": "1", "PIP_NO_INDEX": "1"}
    done = subprocess.run(
        command,
        env=variables,
        stdout=subprocess.PIPE if quiet else sys.__stderr__,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    if done.returncode:
        said = " ".join(done.stdout.split())[-600:] if quiet else "its messages are above"
        raise IncompleteError(f"the installer failed with exit status {done.returncode}", said)
