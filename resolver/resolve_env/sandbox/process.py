"""Running one probe, in a process and a folder of its own, with a time limit."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from resolve_env.machine.interpreter import Environment

SKIPPED = 77
"""The exit status with which a probe says that it cannot run here."""
TIMED_OUT = "TimeoutError: the probe did not finish"
_TIMEOUT_STATUS = 124  # As the `timeout` command gives.
_MAX_OUTPUT_BYTES = 200_000
# These keep libraries off the network and the screen, and their output plain and complete.
_PROBE_VARIABLES = {
    "HF_HUB_OFFLINE": "1",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "WANDB_MODE": "disabled",
    "MPLBACKEND": "Agg",
    "NO_COLOR": "1",
    "PYTHONFAULTHANDLER": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8",
}
_HOME_VARIABLES = ("HOME", "HF_HOME", "XDG_CACHE_HOME")
_NOT_PASSED_ON = ("PYTHONPATH", "PYTHONHOME", "PYTHONSTARTUP", "PYTHONDONTWRITEBYTECODE")


@dataclass(frozen=True)
class ProbeResult:
    """How a probe ended, and the end of what it wrote to stdout and stderr."""

    status: int
    output: str

    @property
    def last_line(self) -> str:
        """The last line of the output, which after a failure is usually the error."""
        return self.output.strip().rpartition("\n")[2]


def run_probe(
    environment: Environment, code: str, seconds: float, arguments: Sequence[str] = ()
) -> ProbeResult:
    """Run Python code in an environment, with these arguments.

    Caches and settings of the user's own are out of its sight, and it leaves none behind.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        script = Path(folder, "probe.py")
        script.write_text(code, encoding="utf-8")
        log = Path(folder, "probe.log")
        with log.open("wb") as log_file:
            process = subprocess.Popen(
                [str(environment.executable), str(script), *arguments],
                cwd=folder,
                env=_variables(environment, home=folder),
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
            )
            try:
                status = process.wait(seconds)
            except subprocess.TimeoutExpired:
                status = None
            finally:
                _kill(process)
        output = _end_of_log(log).replace(folder, ".")
    if status is None:
        return ProbeResult(_TIMEOUT_STATUS, f"{output}\n{TIMED_OUT} in {seconds:g} seconds")
    if status < 0:
        output += f"\nFatal: {signal.strsignal(-status)}"
    return ProbeResult(status, output)


def _variables(environment: Environment, home: str) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name not in _NOT_PASSED_ON}
    variables |= _PROBE_VARIABLES
    variables |= dict.fromkeys(_HOME_VARIABLES, home)
    variables["PATH"] = os.pathsep.join([str(environment.executable.parent), *os.get_exec_path()])
    return variables


def _kill(process: subprocess.Popen[bytes]) -> None:
    """End a process, with any ranks or workers that it started."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def _end_of_log(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _MAX_OUTPUT_BYTES, 0))
        return file.read().decode(errors="replace")
