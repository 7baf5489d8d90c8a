"""Making and filling environments that exist only to be tried."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from packaging.version import Version

from resolve_env.machine.installed import Distribution, read_installed
from resolve_env.machine.installer import INSTALLERS, run_installer, sync_commands
from resolve_env.machine.interpreter import Environment, find_environment
from resolve_env.system.errors import IncompleteError, InputError

# `name.py` or `name/__init__.py`, at the start of a line of a RECORD.
_TOP_LEVEL_MODULE = re.compile(r"^(\w+(?:/__init__)?\.py),", re.M)
# The second sync puts back any package that the first one damaged.
_MAX_SYNCS = 2


def find_python(version: Version) -> Environment:
    """Return a Python of this minor version. Raises IncompleteError if the machine has none."""
    minor_version = f"{version.major}.{version.minor}"
    for path in _candidate_pythons(minor_version):
        try:
            candidate = find_environment(path)
        except InputError:
            continue
        if candidate.python.release[:2] == version.release[:2]:
            return candidate
    problem = f"Python {minor_version} was not found"
    raise IncompleteError(problem, "install it on PATH, or with pyenv or uv")


def scratch_environment(folder: Path, python: Environment) -> Environment:
    """Return a virtual environment of this Python in a folder.

    One that is already there is reused, since its compiled files make imports far quicker.
    """
    if not (folder / "pyvenv.cfg").exists():
        command = [str(python.executable), "-I", "-m", "venv", "--without-pip", str(folder)]
        result = subprocess.run(command, capture_output=True, errors="replace")
        if result.returncode:
            raise IncompleteError(f"cannot make a scratch environment: {result.stderr.strip()}")
    return find_environment(folder)


def install(
    environment: Environment, file: Path, names: Collection[str], *, offline: bool = False
) -> None:
    """Make a scratch environment hold exactly what a file pins. `names` are those packages."""
    installed_tools = INSTALLERS & read_installed(environment.sites).versions.keys()
    # A sync never removes these, and a probe may be about their absence.
    if installed_tools.difference(names):
        _remove_all_packages(environment)
    for _ in range(_MAX_SYNCS):
        for command in sync_commands(environment, file, names):
            run_installer(command, environment, offline=offline, quiet=True)
        distributions = read_installed(environment.sites).distributions.values()
        damaged = list(filter(_has_lost_files, distributions))
        if not damaged:
            return
        # Without its record a package counts as missing, so a sync installs it again.
        for distribution in damaged:
            shutil.rmtree(distribution.path)


def _remove_all_packages(environment: Environment) -> None:
    for site in environment.sites:
        if site.is_relative_to(environment.prefix):
            shutil.rmtree(site)
            site.mkdir()


def _has_lost_files(distribution: Distribution) -> bool:
    """Whether a module of its is gone, as happens when a package that shared it is removed."""
    site = distribution.path.parent
    modules = _TOP_LEVEL_MODULE.findall(distribution.record)
    return not all((site / module).exists() for module in modules)


def _candidate_pythons(version: str) -> Iterator[Path]:
    """Yield our own Python, then those of this version that PATH, pyenv and uv know."""
    yield Path(sys.executable)
    if on_path := shutil.which(f"python{version}"):
        yield Path(on_path)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from sorted(pyenv.glob(f"versions/{version}.*/bin/python"), reverse=True)
    if uv := shutil.which("uv"):
        command = [uv, "python", "find", "--system", "--no-python-downloads", version]
        if answer := subprocess.run(command, capture_output=True).stdout.strip():
            yield Path(os.fsdecode(answer))
