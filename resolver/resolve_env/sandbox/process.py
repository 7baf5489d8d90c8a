"""Running a probe or a command with a time limit, and ending all that it starts."""

import os
import signal
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from resolve_env.machine.interpreter import Environment
from resolve_env.system.signals import uninterrupted

SKIPPED = 77
"""The exit status with which a probe says that it cannot run here."""
TIMED_OUT = "TimeoutError: the probe did not finish"
COMMAND_TIMED_OUT = "TimeoutError: the command did not finish"
# Every process that a run starts inherits this, even one that leaves its session.
_MARK = "RESOLVE_ENV_RUN_ID"
_SECONDS_TO_END = 2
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
_CUT_OFF = ("unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
_HOME_VARIABLES = ("HOME", "HF_HOME", "XDG_CACHE_HOME")
_NOT_PASSED_ON = ("PYTHONPATH", "PYTHONHOME", "PYTHONSTARTUP", "PYTHONDONTWRITEBYTECODE")


@dataclass(frozen=True)
class ProbeResult:
    """How a probe or a command ended, and the end of what it wrote to stdout and stderr."""

    status: int
    output: str

    @property
    def last_line(self) -> str:
        """The last line of the output, which after a failure is usually the error."""
        return self.output.strip().rpartition("\n")[2]


def run_probe(
    environment: Environment,
    code: str,
    seconds: float,
    arguments: Sequence[str] = (),
    *,
    cut_off: bool = False,
) -> ProbeResult:
    """Run Python code in an environment, with these arguments.

    Caches and settings of the user's own are out of its sight, and it leaves none behind. With
    `cut_off` it has only a loopback network of its own, if this system lets us arrange that.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        script = Path(folder, "probe.py")
        script.write_text(code, encoding="utf-8")
        words = [str(environment.executable), str(script), *arguments]
        if cut_off and can_cut_off():
            words = [*_CUT_OFF, *words]
        result = run_process(words, Path(folder), _variables(environment, home=folder), seconds)
    return ProbeResult(result.status, result.output.replace(folder, "."))


@cache
def can_cut_off() -> bool:
    """Whether a program can be given a network of its own, as Linux may allow."""
    try:
        return subprocess.run([*_CUT_OFF, "true"], capture_output=True).returncode == 0
    except OSError:
        return False


def run_process(
    words: Sequence[str], folder: Path, variables: Mapping[str, str], seconds: float
) -> ProbeResult:
    """Run a program in a folder. When it ends, or its time is up, so do all its children."""
    mark = uuid.uuid4().hex
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            words,
            cwd=folder,
            env={**variables, _MARK: mark},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            _end(process, mark)
        log.seek(max(os.fstat(log.fileno()).st_size - _MAX_OUTPUT_BYTES, 0))
        output = log.read().decode(errors="replace")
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


def _end(process: subprocess.Popen[bytes], mark: str) -> None:
    """End a process, with any ranks, workers or servers that it started."""
    with uninterrupted():
        if sys.platform == "win32":
            if process.poll() is None:
                subprocess.run(
                    ["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True
                )
        else:
            # A launcher such as torchrun passes this on to workers that have sessions of their own.
            with suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(_SECONDS_TO_END)
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            for variables in Path("/proc").glob("[0-9]*/environ"):
                with suppress(OSError):
                    if mark.encode() in variables.read_bytes():
                        os.kill(int(variables.parent.name), signal.SIGKILL)
        process.kill()
        process.wait()
