"""Wall time beside uv, pip-compile and pip, as ratios taken in one run. Uses the real index.

Usage: python tests/benchmarks/speed.py VENV [--no-pip-compile]
VENV is a large environment to audit. resolve-env, uv and pip-compile must be on PATH.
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

INPUTS = {
    "ml": "torch transformers triton peft trl bitsandbytes accelerate datasets",
    "vllm": "vllm",
    "walk back": "transformers==4.28.1 peft sentence-transformers datasets",
}
PYTHON = "{}.{}".format(*sys.version_info)
OURS = f"resolve-env lock -q --python-version {PYTHON} --gpu none -o ours.txt".split()
UV = f"uv pip compile -q requirements.in --python-version {PYTHON} -o uv.txt".split()
PIP_COMPILE = ["pip-compile", "-q", "requirements.in", "-o", "pip.txt"]
CACHES = ("RESOLVE_ENV_CACHE_DIR", "UV_CACHE_DIR", "PIP_CACHE_DIR", "PIP_TOOLS_CACHE_DIR")
peaks = []


def once(command, *, cold=False):
    if cold:
        shutil.rmtree("cache", ignore_errors=True)
        for name in ("ours.txt", "uv.txt", "pip.txt"):
            Path(name).unlink(missing_ok=True)
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    # 1 is a finding for `check` and `audit`; for a resolver it means that no lock was written.
    allowed = (0, 1) if {"check", "audit"} & set(command) else (0,)
    if os.waitstatus_to_exitcode(status) not in allowed:
        sys.exit(f"{' '.join(map(str, command))} failed")
    if command[0] == "resolve-env":
        peaks.append(usage.ru_maxrss >> 10)
    return seconds


def medians(*commands, runs, cold=False):
    """The commands take turns, so that a slow moment costs them all alike."""
    for command in () if cold else commands:
        once(command)
    rounds = [[once(command, cold=cold) for command in commands] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def row(work, ours, peer, theirs):
    print(f"| {work} | {ours:.2f} s | {peer}: {theirs:.3g} s | {ours / theirs:.2f} |", flush=True)


def locks(name, *, with_pip_compile):
    Path("requirements.in").write_text("\n".join(INPUTS[name].split()))
    if with_pip_compile:
        slow = once(PIP_COMPILE, cold=True)
    bare, uv, linked = medians([*OURS, "--no-link-check"], UV, OURS, runs=3, cold=True)
    row(f"{name}: cold, no link check", bare, "uv", uv)
    row(f"{name}: cold", linked, "uv", uv)
    if with_pip_compile:
        row(f"{name}: cold", linked, "pip-compile", slow)
    warm, uv, offline = medians(OURS, UV, [*UV, "--offline"], runs=7)
    row(f"{name}: warm", warm, "uv, repeated", uv)
    row(f"{name}: warm", warm, "uv --offline", offline)
    if name != "walk back":
        check = ["resolve-env", "check", "ours.txt"]
        ours, nothing = medians(check, [sys.executable, "-c", "pass"], runs=21)
        pins = Path("ours.txt").read_text().count("==")
        row(f"{name}: check, {pins} pins", ours, "python -c pass", nothing)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("venv", type=lambda text: Path(text).absolute())
    parser.add_argument("--no-pip-compile", action="store_true", help="it downloads gigabytes")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update({name: f"{folder}/cache/{name}" for name in CACHES})
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        print("| Work | Ours | Peer | Ratio |\n|---|---|---|---|")
        for name in INPUTS:
            locks(name, with_pip_compile=name == "ml" and not given.no_pip_compile)
        pip_check = [given.venv / "bin/python", "-m", "pip", "check"]
        ours, pip = medians(["resolve-env", "audit", given.venv], pip_check, runs=7)
        size = len(list(given.venv.glob("lib/*/site-packages/*.dist-info")))
        row(f"warm audit, {size} packages", ours, "pip check", pip)
    print(f"\nPeak memory: {max(peaks)} MB")


if __name__ == "__main__":
    main()
