"""Choosing the installer for an environment, and running it: uv if it is on PATH, else pip."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from resolve_env.install.order import Order
from resolve_env.machine.installed import read_installed
from resolve_env.machine.interpreter import Environment
from resolve_env.system.errors import IncompleteError
from resolve_env.system.signals import uninterrupted

_MAX_QUOTED_OUTPUT = 600
_FIRST_PIP_THAT_BUILDS_IN_PROCESS = Version("26.0")
# With the installed packages ignored, pip removes none of them.
_PIP_FLAGS = ("--ignore-installed", "--no-user", "--no-warn-script-location")
# Where Debian and Fedora keep the wheel that is otherwise in ensurepip.
_SYSTEM_WHEELS = Path("/usr/share/python-wheels")


class InstallerError(IncompleteError):
    """The installer failed. `log` is all that it printed, without secrets."""

    def __init__(self, message: str, hint: str = "", log: str = "") -> None:
        super().__init__(message, hint)
        self.log = log


def uv_program() -> str | None:
    """Return uv, if it is the installer to use."""
    return shutil.which("uv")


def staging_command(
    order: Order, environment: Environment, file: Path, stage: Path, has_secrets: bool
) -> list[str]:
    """Return a command that installs a file's packages for an environment, but into `stage`."""
    python = str(environment.executable)
    flags = ["--prefix", str(stage)]
    if order.build_variables is not None:
        # A cache of built wheels takes no account of the torch that they were built against.
        flags += ["--no-build-isolation", "--no-cache-dir"]
    if uv := uv_program():
        action = ["install", "-r"] if order.with_dependencies else ["sync"]
        return [uv, "pip", *action, str(file), "--python", python, *flags]
    version, pip = _find_pip(environment)
    flags += [] if order.with_dependencies else ["--no-deps"]
    command = [python, str(pip), "install", *_PIP_FLAGS, "-r", str(file), *flags]
    # An old pip would otherwise run `setup.py develop`, which lists no files.
    command.append("--use-pep517")
    if has_secrets and version >= _FIRST_PIP_THAT_BUILDS_IN_PROCESS:
        # The pip that it otherwise starts for a build gets the indexes as arguments.
        command.append("--use-feature=inprocess-build-deps")
    return command


def run_installer(
    command: Sequence[str],
    variables: Mapping[str, str],
    hide_secrets: Callable[[str], str],
    *,
    quiet: bool,
) -> None:
    """Run an installer. Raises InstallerError if it fails.

    Its output goes to stderr, or with `quiet` into the error.
    """
    # At a terminal, git and ssh may have questions to ask, and Ctrl-C reaches every process.
    is_attended = sys.stdin is not None and sys.stdin.isatty()
    lines = []
    with subprocess.Popen(
        command,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        start_new_session=not is_attended,
    ) as process:
        try:
            assert process.stdout
            for line in map(hide_secrets, process.stdout):
                lines.append(line)
                if not quiet:
                    print(line, end="", file=sys.stderr, flush=True)
        except BaseException:
            _stop(process)
            raise
    if process.returncode:
        output = " ".join("".join(lines).split())[-_MAX_QUOTED_OUTPUT:]
        problem = f"the installer failed with exit status {process.returncode}"
        hint = "its messages are above; the environment is as it was"
        raise InstallerError(problem, output if quiet else hint, "".join(lines))


def _stop(process: subprocess.Popen[str]) -> None:
    """End an installer, with any builds that it started."""
    with uninterrupted():
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()


def _find_pip(environment: Environment) -> tuple[Version, Path]:
    """Return a pip that runs on an environment's Python: its version, and what to give Python.

    That is our own, unless this Python is too old for it.
    """
    ours = distribution("pip")
    if environment.python in SpecifierSet(ours.metadata["Requires-Python"]):
        # As in `pip --python`, this loads pip without the packages that lie beside it.
        return Version(ours.version), Path(str(ours.locate_file("pip/__pip-runner__.py")))
    wheels = [*environment.stdlib.glob("ensurepip/_bundled/pip-*.whl")]
    if not wheels and environment.stdlib.is_relative_to("/usr"):
        wheels = [*_SYSTEM_WHEELS.glob("pip-*.whl")]
    choices = [(parse_wheel_filename(wheel.name)[1], wheel / "pip") for wheel in wheels]
    if own := read_installed(environment.sites).distributions.get("pip"):
        choices.append((own.version, own.path.parent / "pip/__main__.py"))
    if not choices:
        problem = f"{environment} has no pip, and ours does not run on Python {environment.python}"
        raise IncompleteError(problem, "install uv, or install pip in that environment")
    return max(choices)
