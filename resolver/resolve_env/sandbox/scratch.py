"""Making and filling environments that exist only to be tried."""

import os
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from packaging.version import Version

from resolve_env.install.fill import fill
from resolve_env.install.order import Order, requirements_order
from resolve_env.install.transaction import changing
from resolve_env.machine.interpreter import Environment, find_environment
from resolve_env.model.copies import replace
from resolve_env.model.index_access import IndexAccess
from resolve_env.system.errors import IncompleteError, InputError
from resolve_env.system.files import read_text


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
    environment: Environment, file: Path, names: Collection[str] = (), *, offline: bool = False
) -> None:
    """Make a scratch environment hold exactly what a requirements file pins.

    Any `names` that the file leaves out may stay too.
    """
    order = requirements_order(file, read_text(file), environment)
    order = replace(order, access=IndexAccess(offline=offline), keep=frozenset(names))
    hold_exactly(environment, order)


def hold_exactly(environment: Environment, order: Order) -> None:
    """Install an order and remove all else: even pip, since a probe may be about its absence."""
    with changing(environment) as transaction:
        fill(transaction, replace(order, keep=order.keep or frozenset()), quiet=True)
    for site in environment.sites:
        for folder in filter(_holds_only_caches, site.glob("*/")):
            shutil.rmtree(folder, ignore_errors=True)


def _holds_only_caches(folder: Path) -> bool:
    """Whether a removed package left this behind, as Numba's do. It would pass for the package."""
    if folder.name == "__pycache__" or not folder.is_dir():
        return False
    files = (path for path in folder.rglob("*") if not path.is_dir())
    return all(path.parent.name == "__pycache__" for path in files)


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
