"""The programs of this machine that compile C++ and CUDA, found as torch's build helper does."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from packaging.version import Version

_USUAL_TOOLKIT = "/usr/local/cuda"
_TIMEOUT_SECONDS = 30


def has_cpp_compiler() -> bool:
    """Whether there is a C++ compiler. On Windows, only the build itself can find Microsoft's."""
    command = os.environ.get("CXX", "").split()
    names = command[:1] or ("c++", "g++", "clang++")
    return sys.platform == "win32" or any(map(shutil.which, names))


def cuda_toolkit() -> Version | None:
    """Return the version of the toolkit that a build would use, or None if there is none."""
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    on_path = None if home else shutil.which("nvcc")
    nvcc = on_path or shutil.which("nvcc", path=Path(home or _USUAL_TOOLKIT, "bin"))
    if nvcc:
        with suppress(OSError, subprocess.TimeoutExpired):
            answer = subprocess.run(
                [nvcc, "--version"], capture_output=True, errors="replace", timeout=_TIMEOUT_SECONDS
            )
            if release := re.search(r"release (\d+\.\d+)", answer.stdout):
                return Version(release[1])
    return None
