"""A cold lock for five targets beside one for a single target, in one run. Uses the real index.

Usage: python tests/benchmarks/fleet.py
"""

import os
import tempfile
from pathlib import Path

from speed import INPUTS, PYTHON, medians, row

TARGETS = ("h100", "t4", "v100", "a100", "rtx-5090")


def command(targets):
    # The locks go into the cache's folder, which is emptied before each cold run.
    words = ["resolve-env", "lock", "-q", "--python-version", PYTHON, "-o", "cache/{target}.txt"]
    return [*words, *(f"--target={name}" for name in targets)]


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["RESOLVE_ENV_CACHE_DIR"] = f"{folder}/cache/ours"
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        Path("requirements.in").write_text(INPUTS["ml"].replace(" ", "\n"))
        five, one = medians(command(TARGETS), command(TARGETS[:1]), runs=3, cold=True)
        row("ml: five targets, cold", five, "one target", one)
        os.chdir("/")


if __name__ == "__main__":
    main()
