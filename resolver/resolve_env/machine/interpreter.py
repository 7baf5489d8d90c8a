"""Finding a Python environment and asking its interpreter about itself, importing no package."""

import ast
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from msgspec import Struct
from packaging.version import Version

from resolve_env.model.markers import marker_environment
from resolve_env.model.target import Platform, Target
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown

_OLDEST_PYTHON = (3, 8)
_TIMEOUT_SECONDS = 60
_PYTHONS_IN_A_PREFIX = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
# Run with -S, so that site starts only after it has been kept from running .pth files and
# sitecustomize, either of which may import the environment's packages. It prints a Python literal,
# since importing json would double the time that it takes.
_DESCRIBE_YOURSELF = """
import sys
del sys.path[0]
import os, site
folders = []
site.addsitedir = lambda folder, *rest, **more: folders.append(os.path.abspath(folder))
if hasattr(site, "StartupState"):  # From 3.15 on, site.main() goes through this class.
    site.StartupState.addsitedir = staticmethod(site.addsitedir)
site.execsitecustomize = site.execusercustomize = lambda: None
if sys.version_info >= (3,):
    site.main()
import sysconfig  # Not earlier, since it remembers the prefix, which site.main() sets for a venv.
paths = sysconfig.get_paths()
try:
    libc = os.confstr("CS_GNU_LIBC_VERSION") or ""
except (AttributeError, OSError, ValueError):
    libc = ""
if sys.platform == "darwin":
    import platform
    where = "macos-%s-%s" % (platform.machine(), platform.mac_ver()[0])
elif sys.platform == "linux":
    where = "linux-%s-%s" % (os.uname()[4], libc.replace(" ", "") or "musl")
else:
    where = sysconfig.get_platform().replace("win32", "win-i686")
print(getattr(__builtins__, "ascii", repr)({
    "version": sys.version_info[:3],
    "implementation": getattr(getattr(sys, "implementation", None), "name", ""),
    "free_threaded": "t" in getattr(sys, "abiflags", ""),
    "platform": where,
    "prefix": sys.prefix,
    "virtual": sys.prefix != getattr(sys, "base_prefix", sys.prefix),
    "sites": folders,
    "stdlib": paths["stdlib"],
    "purelib": paths["purelib"],
    "platlib": paths["platlib"],
}))
"""


class Environment(Struct, frozen=True):
    """A Python interpreter, and the folders that its packages are installed in."""

    executable: Path
    python: Version
    free_threaded: bool
    platform: Platform
    prefix: Path
    kind: str
    """venv, conda or system."""
    sites: tuple[Path, ...]
    """The site-packages folders, in import order."""
    stdlib: Path
    purelib: Path
    """Where an installer puts a package of pure Python."""
    platlib: Path
    """Where an installer puts any other package. Mostly it is the same folder."""

    @property
    def markers(self) -> dict[str, str]:
        """The values against which requirements' markers are tested here."""
        return marker_environment(self.python, self.platform)

    @property
    def is_externally_managed(self) -> bool:
        """Whether another package manager has said that pip must not change it (PEP 668)."""
        return self.kind != "venv" and (self.stdlib / "EXTERNALLY-MANAGED").is_file()

    def may_change(self, site: Path) -> bool:
        """Whether an installer would remove a package from this folder of the import path.

        It would not from the system's own folder, or from the Python that a venv was made from.
        """
        if site in (self.purelib, self.platlib):
            return True
        if self.kind == "venv":
            return site in self.sites and site.is_relative_to(self.prefix)
        # The user's own folder comes first, so a package left there would hide the new one.
        return site in self.sites[:1] and not site.is_relative_to(self.prefix)

    def __str__(self) -> str:
        return f"{shown(self.prefix)} ({self.kind})"


def find_environment(given: Path | None = None) -> Environment:
    """Return the environment that a command should work on.

    That is the one given, the active venv or conda environment, ./.venv, or the python on PATH.
    """
    if given is not None:
        return inspect_environment(given)
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    # conda's base is active in every shell, so it says less than a venv in the project does.
    in_base = "VIRTUAL_ENV" not in os.environ and os.environ.get("CONDA_DEFAULT_ENV") == "base"
    if Path(".venv/pyvenv.cfg").is_file() and (in_base or not active):
        return inspect_environment(Path(".venv"))
    if place := active or shutil.which("python") or shutil.which("python3"):
        return inspect_environment(Path(place))
    raise InputError("no Python was found on PATH", "give --venv, or --python-version")


def inspect_environment(place: Path) -> Environment:
    """Return the environment of a folder or an interpreter. Raises InputError if it is unusable."""
    executable = _find_executable(place)
    facts = _ask_interpreter(executable)
    python = Version(".".join(map(str, facts["version"])))
    if python.release < _OLDEST_PYTHON or facts["implementation"] != "cpython":
        actual = f"{facts['implementation'] or 'Python'} {python}"
        raise InputError(f"{shown(executable)} is {actual}; CPython 3.8 or newer is needed")
    prefix = Path(facts["prefix"])
    if facts["virtual"]:
        kind = "venv"
    elif (prefix / "conda-meta").is_dir():
        kind = "conda"
    else:
        kind = "system"
    return Environment(
        executable=executable,
        python=python,
        free_threaded=facts["free_threaded"],
        platform=Platform.parse(facts["platform"]),
        prefix=prefix,
        kind=kind,
        sites=tuple(dict.fromkeys(map(Path, facts["sites"]))),
        stdlib=Path(facts["stdlib"]),
        purelib=Path(facts["purelib"]),
        platlib=Path(facts["platlib"]),
    )


def check_fits(lock_path: Path, target: Target, environment: Environment) -> None:
    """Refuse to install a lock into an environment with another Python, system or processor."""
    python = target.python
    platform = target.platform
    here = environment.platform
    other_python = python and python.release[:2] != environment.python.release[:2]
    other_platform = platform and (platform.system, platform.machine) != (here.system, here.machine)
    if other_python or other_platform:
        raise InputError(
            f"{shown(lock_path)} is for Python {python} on {platform}, "
            f"but {environment} has Python {environment.python} on {here}",
            "name another environment with --venv, or lock again for this one",
        )


def _find_executable(place: Path) -> Path:
    # Never resolved: following a venv's link would give its base interpreter.
    place = Path(os.path.abspath(place.expanduser()))
    if not place.is_dir():
        if not os.path.lexists(place):
            raise InputError(f"{shown(place)} does not exist", "give a venv, or a Python")
        return place
    for name in _PYTHONS_IN_A_PREFIX:
        if (place / name).exists():
            return place / name
    if os.path.lexists(place / "bin/python"):
        raise InputError(f"the Python that {shown(place)} was made from is gone", "make it again")
    raise InputError(f"{shown(place)} is not an environment: it holds no Python")


def _ask_interpreter(executable: Path) -> Any:
    """Return the facts that `_DESCRIBE_YOURSELF` prints when this interpreter runs it."""
    # -E would hide this variable too.
    no_user_site = ["-s"] if os.environ.get("PYTHONNOUSERSITE") else []
    try:
        answer = subprocess.run(
            [executable, "-E", "-S", "-B", *no_user_site, "-c", _DESCRIBE_YOURSELF],
            capture_output=True,
            stdin=subprocess.DEVNULL,
            timeout=_TIMEOUT_SECONDS,
            # Otherwise macOS tells programs built with an old SDK that it is 10.16.
            env={**os.environ, "SYSTEM_VERSION_COMPAT": "0"},
        )
    except OSError as error:
        raise InputError(f"cannot run {shown(executable)}: {error.strerror}") from error
    except subprocess.TimeoutExpired as error:
        problem = f"no answer in {_TIMEOUT_SECONDS} seconds"
        raise InputError(f"cannot run {shown(executable)}: {problem}") from error
    try:
        return dict(ast.literal_eval(answer.stdout.splitlines()[-1].decode()))
    except (SyntaxError, TypeError, ValueError, IndexError) as error:
        problem = f"{shown(executable)} did not answer as a Python does"
        if complaints := answer.stderr.decode(errors="replace").strip().splitlines():
            problem += f": {complaints[-1]}"
        raise InputError(problem) from error
