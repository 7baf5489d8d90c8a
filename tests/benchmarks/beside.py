"""Time and memory beside another version of resolve-env, in one run. Uses the real index.

Usage: python tests/benchmarks/beside.py OTHER VENV
OTHER is that version's resolve-env program, and ours is on PATH. Install both in the same way, in
environments that hold nothing else. VENV is a large environment to audit.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scale import OWN, write_project
from speed import INPUTS, PYTHON

LOCK = ["lock", "-q", "--python-version", PYTHON, "--gpu", "none", "-o", "lock.txt"]


def once(program, words, folder, *, cold):
    """Return the seconds and the megabytes of one run, in a folder with a cache of its own."""
    if cold:
        shutil.rmtree(folder / ".cache", ignore_errors=True)
        (folder / "lock.txt").unlink(missing_ok=True)
    variables = os.environ | {"RESOLVE_ENV_CACHE_DIR": str(folder / ".cache")}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start = time.perf_counter()
    process = subprocess.Popen([program, *words], cwd=folder, env=variables, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if os.waitstatus_to_exitcode(status) not in ((0,) if words[0] == "lock" else (0, 1)):
        sys.exit(f"{program} {' '.join(map(str, words))} failed")
    return seconds, usage.ru_maxrss / 1024


def compare(work, words, folders, *, runs, cold=False):
    """Print one row. The two versions take turns, and each goes first half of the time."""
    results = {program: [] for program in folders}
    if not cold:
        for program, folder in folders.items():
            once(program, words, folder, cold=False)
    for number in range(runs):
        for program in sorted(folders, reverse=number % 2 == 1):
            results[program].append(once(program, words, folders[program], cold=cold))
    cells = []
    for measured in results.values():
        seconds, megabytes = zip(*measured, strict=True)
        spread = f"{min(seconds):.3g} to {max(seconds):.3g}"
        cells.append(f"{statistics.median(seconds):.3g} s ({spread}), {max(megabytes):.0f} MB")
    print(f"| {work} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=os.path.abspath)
    parser.add_argument("venv", type=os.path.abspath)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = {"resolve-env": Path(scratch, "ours"), given.other: Path(scratch, "other")}
        print("| Work | Ours | Other |\n|---|---|---|")
        for name, requirements in INPUTS.items():
            for folder in folders.values():
                folder.mkdir(exist_ok=True)
                (folder / "requirements.in").write_text(requirements.replace(" ", "\n"))
            bare = [*LOCK, "--no-link-check"]
            compare(f"{name}: cold, no link check", bare, folders, runs=5, cold=True)
            compare(f"{name}: cold", LOCK, folders, runs=3, cold=True)
            compare(f"{name}: warm", LOCK, folders, runs=15)
            compare(f"{name}: check", ["check", "lock.txt"], folders, runs=21)
        compare("cold audit", ["audit", given.venv], folders, runs=3, cold=True)
        compare("warm audit", ["audit", given.venv], folders, runs=21)
        for folder in folders.values():
            os.chdir(folder)
            index = write_project(2000)
        scaled = ["lock", "-i", index.url, "-o", "lock.txt", *OWN]
        compare("2,000 pins and rules: cold", scaled, folders, runs=3, cold=True)
        compare("2,000 pins and rules: check", ["check", "lock.txt", *OWN], folders, runs=7)
        os.chdir("/")


if __name__ == "__main__":
    main()
