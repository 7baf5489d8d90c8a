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
_MOST_OUTPUT = 200_000
_QUIET = {
    "HF_HUB_OFFLINE": "1",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "WANDB_MODE": "disabled",
    "MPLBACKEND": "Agg",
    "NO_COLOR": "1",
    "PYTHONFAULTHANDLER": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8",
}
_NOT_PASSED_ON = ("PYTHONPATH", "PYTHONHOME", "PYTHONSTARTUP", "PYTHONDONTWRITEBYTECODE")


@dataclass(frozen=True)
class ProbeResult:
    status: int
    output: str

    @property
    def last_line(self) -> str:
        return self.output.strip().rpartition("\n")[2]


def run_probe(
    environment: Environment, code: str, seconds: float, words: Sequence[str] = ()
) -> ProbeResult:
    """Caches and settings of the user's own are out of its sight, and it leaves none behind."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        script, log = Path(folder, "probe.py"), Path(folder, "probe.log")
        script.write_text(code, encoding="utf-8")
        variables = {k: v for k, v in os.environ.items() if k not in _NOT_PASSED_ON} | _QUIET
        variables |= dict.fromkeys(("HOME", "HF_HOME", "XDG_CACHE_HOME"), folder)
        variables["PATH"] = os.pathsep.join(
            [str(environment.executable.parent), *os.get_exec_path()]
        )
        with log.open("wb") as output:
            process = subprocess.Popen(
                [str(environment.executable), str(script), *words],
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                status, ending = process.wait(seconds), ""
            except subprocess.TimeoutExpired:
                status, ending = 124, f"\n{TIMED_OUT} in {seconds:g} seconds"
            finally:
                _stop(process)
        with log.open("rb") as output:
            output.seek(max(log.stat().st_size - _MOST_OUTPUT, 0))
            text = output.read().decode(errors="replace")
    if status < 0:
        ending = f"\nFatal: {signal.strsignal(-status)}"
    return ProbeResult(status, text.replace(folder, ".") + ending)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """With any ranks or workers that it started."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
