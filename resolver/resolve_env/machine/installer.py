"""Installing into an environment: with uv if it is on PATH, else with pip-tools or pip."""

import os
import shutil
import subprocess
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from packaging.version import Version

from resolve_env.machine.installed import read_installed
from resolve_env.machine.interpreter import Environment
from resolve_env.machine.pip_config import PipConfig
from resolve_env.model.repair import PackageRange, Repair
from resolve_env.model.url import expand_variables
from resolve_env.system.errors import IncompleteError
from resolve_env.system.files import shown

INSTALLERS = frozenset({"pip", "setuptools", "wheel", "uv"})
"""The packages that may be in an environment although its lock does not list them."""
_MAX_QUOTED_OUTPUT = 600


def can_prune(environment: Environment) -> bool:
    """Whether unlisted packages may be removed. In our own environment this tool would go too."""
    return environment.prefix.resolve() != Path(sys.prefix).resolve()


def install_command(environment: Environment, file: Path) -> list[str]:
    """Return a command that installs exactly what a file lists."""
    python = str(environment.executable)
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--no-deps", "-r", str(file), "--python", python]
    return [*_our_pip(environment), "install", "--no-deps", "-r", str(file)]


def sync_commands(environment: Environment, file: Path, listed: Collection[str]) -> list[list[str]]:
    """Return commands that install what a file lists, and remove whatever is not `listed`."""
    python = str(environment.executable)
    if uv := shutil.which("uv"):
        return [[uv, "pip", "sync", str(file), "--python", python]]
    installed = read_installed(environment.sites).versions
    # pip-sync reads no pylock.toml, and refuses an environment whose pip is old.
    if file.suffix != ".toml" and installed.get("pip", Version("0")) >= _our_pip_version():
        pip_sync = [sys.executable, "-m", "piptools", "sync"]
        return [[*pip_sync, str(file), "--python-executable", python]]
    commands = []
    if unlisted := sorted(installed.keys() - {*listed, *INSTALLERS}):
        commands.append([*_our_pip(environment), "uninstall", "--yes", *unlisted])
    commands.append(install_command(environment, file))
    return commands


def pip_command(environment: Environment, action: str, *flags: str) -> tuple[str, ...]:
    """Return the start of a command for the user: the environment's own pip, or else uv."""
    python = shown(environment.executable)
    if any((site / "pip").is_dir() for site in environment.sites):
        return python, "-m", "pip", action, *flags
    return "uv", "pip", action, "--python", python, *flags


def install_repair(environment: Environment, requirement: PackageRange, *flags: str) -> Repair:
    """Return the repair that installs a requirement into an environment."""
    return Repair(pip_command(environment, "install", *flags), requirement)


def run_installer(
    command: Sequence[str], environment: Environment, *, offline: bool = False, quiet: bool = False
) -> None:
    """Run an installer's command. Raises IncompleteError if it fails.

    Its output goes to stderr, or with `quiet` into the error.
    """
    result = subprocess.run(
        command,
        env=_installer_variables(environment, offline=offline),
        stdout=subprocess.PIPE if quiet else sys.__stderr__,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    if not result.returncode:
        return
    problem = f"the installer failed with exit status {result.returncode}"
    if quiet:
        output = " ".join(result.stdout.split())
        raise IncompleteError(problem, output[-_MAX_QUOTED_OUTPUT:])
    raise IncompleteError(problem, "its messages are above")


def _installer_variables(environment: Environment, *, offline: bool) -> dict[str, str]:
    variables = dict(os.environ)
    # A lock is made from pip's index, and uv does not read pip's settings.
    config = PipConfig.load(environment.prefix)
    if "index-url" in config.values:
        variables.setdefault("UV_DEFAULT_INDEX", expand_variables(config.index_url.typed))
    # Every version is pinned, so uv may look past an index that has only other releases.
    variables.setdefault("UV_INDEX_STRATEGY", "unsafe-first-match")
    # A constraints file in pip's settings could contradict the lock.
    variables["PIP_CONSTRAINT"] = os.devnull
    if offline:
        variables |= {"UV_OFFLINE": "1", "PIP_NO_INDEX": "1"}
    return variables


def _our_pip(environment: Environment) -> list[str]:
    """Return the start of a command that runs this tool's own pip on an environment."""
    return [sys.executable, "-m", "pip", "--python", str(environment.executable)]


def _our_pip_version() -> Version:
    from importlib.metadata import version

    return Version(version("pip"))
