"""Environments that exist only to be tried."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from packaging.version import Version

from resolve_env.machine.installed import read_installed
from resolve_env.machine.installer import INSTALLERS, run_installer, sync_commands
from resolve_env.machine.interpreter import Environment, find_environment
from resolve_env.system.errors import IncompleteError, InputError

_ENTRY = re.compile(r"^(\w+(?:/__init__)?\.py),", re.M)


def find_python(version: Version) -> Environment:
    for path in _pythons(f"{version.major}.{version.minor}"):
        try:
            found = find_environment(path)
        except InputError:
            continue
        if found.python.release[:2] == version.release[:2]:
            return found
    problem = f"Python {version.major}.{version.minor} was not found"
    raise IncompleteError(problem, "install it on PATH, or with pyenv or uv")


def scratch_environment(folder: Path, python: Environment) -> Environment:
    """One that is already there is reused, since its compiled files make imports far quicker."""
    if not (folder / "pyvenv.cfg").exists():
        command = [str(python.executable), "-I", "-m", "venv", "--without-pip", str(folder)]
        made = subprocess.run(command, capture_output=True, errors="replace")
        if made.returncode:
            raise IncompleteError(f"cannot make a scratch environment: {made.stderr.strip()}")
    return find_environment(folder)


def install(
    environment: Environment, file: Path, names: Collection[str], *, offline: bool = False
) -> None:
    # A sync never removes these, and a probe may be about their absence.
    if (INSTALLERS & read_installed(environment.sites).versions.keys()).difference(names):
        for site in (x for x in environment.sites if x.is_relative_to(environment.prefix)):
            shutil.rmtree(site)
            site.mkdir()
    for _ in range(2):
        for command in sync_commands(environment, file, names):
            run_installer(command, environment, offline=offline, quiet=True)
        if not (damaged := _damaged(environment)):
            return
        for record in damaged:
            shutil.rmtree(record)


def _damaged(environment: Environment) -> list[Path]:
    """Removing a package takes with it any files that it shared with one that stays."""
    return [
        found.path
        for found in read_installed(environment.sites).distributions.values()
        if not all((found.path.parent / x).exists() for x in _ENTRY.findall(found.record))
    ]


def _pythons(version: str) -> Iterator[Path]:
    yield Path(sys.executable)
    yield from map(Path, filter(None, [shutil.which(f"python{version}")]))
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from sorted(pyenv.glob(f"versions/{version}.*/bin/python"), reverse=True)
    if uv := shutil.which("uv"):
        command = [uv, "python", "find", "--system", "--no-python-downloads", version]
        found = subprocess.run(command, capture_output=True).stdout.strip()
        yield from [Path(os.fsdecode(found))] if found else ()
