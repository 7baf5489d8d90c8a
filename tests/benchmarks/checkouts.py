"""The share of whole checkouts that lock, install and do real work. Uses tens of GB, and Linux.

Usage: python tests/benchmarks/checkouts.py SAMPLE.toml CLONES [--tool TOOL]... [NAME...]
CLONES is a folder with a git clone of each project, named OWNER+NAME. Each project is locked as a
newcomer would lock it, without the lines that name other hosts. Its work runs with no network.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

import tomli
from packaging.version import Version

from resolve_env.sandbox.scratch import find_python

TOOLS = ("uv", "uv-frozen", "lock", "lock-run")
OTHER_HOSTS = re.compile(r"git\+|^\s*(-f|-i|--[a-z-]*(url|links))\b|^\s*https?://|@ *https?://")
NO_NETWORK = ["unshare", "-n", "sh", "-c", 'ip link set lo up; exec "$@"', "sh"]
WORK = [*NO_NETWORK, "python", ".work/work.py"]
QUIET = {"HF_HUB_OFFLINE": "1", "WANDB_MODE": "disabled", "MPLBACKEND": "Agg"}
MOST_SECONDS = 3600


def run(folder, *words):
    path = f"{folder}/.venv/bin:{os.environ['PATH']}"
    variables = os.environ | QUIET | {"PATH": path, "GRADIO_ANALYTICS_ENABLED": "False"}
    words = ["timeout", str(MOST_SECONDS), *map(str, words)]
    return subprocess.run(words, cwd=folder, env=variables, capture_output=True, errors="replace")


def check_out(project, clones, folder):
    place = clones / project["repo"].replace("/", "+")
    clone = next(x for x in (place, place / ".git", *place.glob("*")) if (x / "HEAD").is_file())
    run(folder, "git", "clone", "-q", "--shared", "--no-checkout", clone, ".")
    run(folder, "git", "checkout", "-q", "-f", project["commit"])
    source = folder / project["input"]
    lines = source.read_text().splitlines(keepends=True)
    if source.suffix == ".txt":
        source.write_text("".join(x for x in lines if not OTHER_HOSTS.search(x.partition("#")[0])))
    (folder / ".work").mkdir()
    (folder / ".work/work.py").write_text(f"import sys\nsys.path.insert(0, '')\n{project['code']}")


def lock_command(tool, project, folder):
    if tool.startswith("uv"):
        day = run(folder, "git", "log", "-1", "--format=%cI").stdout.strip()
        frozen = ["--exclude-newer", day] if tool == "uv-frozen" else []
        return ["uv", "pip", "compile", project["input"], "-o", f"{tool}.pins", *frozen]
    search = ["--run", shlex.join(WORK)] if tool == "lock-run" else []
    flags = ["--gpu", "none", "--format", "json", *search]
    return ["resolve-env", "lock", project["input"], "-o", f"{tool}.pins", *flags]


def pins(path):
    return set(re.findall(r"^([\w.-]+)(?:\[.*\])?(==\S+)", path.read_text(), re.M))


def measure(tool, project, folder, logs):
    """Return how far one tool gets with a checkout."""
    run(folder, "uv", "venv", "-p", find_python(Version(project["python"])).executable, ".venv")
    install = ["uv", "pip", "sync"] if tool.startswith("uv") else ["resolve-env", "sync"]
    steps = {
        "lock": lock_command(tool, project, folder),
        "install": [*install, f"{tool}.pins"],
        "work": WORK,
    }
    result = {"project": project["repo"], "tool": tool, "works": False}
    for step, words in steps.items():
        began = time.monotonic()
        done = run(folder, *words)
        if logs:
            name = f"{project['repo'].split('/')[1]}.{tool}.{step}"
            (logs / name).write_text(done.stderr + done.stdout)
        if step == "lock":
            result["minutes"] = round((time.monotonic() - began) / 60, 2)
            result["runs"] = len(re.findall(r"^Run \d+", done.stderr, re.M))
        if done.returncode:
            errors = re.findall(r"^\S*(?:rror|Exception).*", done.stderr, re.M) or [""]
            return result | {"failure": f"{step}: {errors[-1][:160]}"}
    if not run(folder, *lock_command("uv", project, folder)).returncode:
        ours = pins(folder / f"{tool}.pins")
        result["pins equal to uv's"] = round(len(ours & pins(folder / "uv.pins")) / len(ours), 2)
    return result | {"works": True}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--tool", action="append", choices=TOOLS)
    parser.add_argument("--logs", type=Path, help="a folder for the output of each step")
    given = parser.parse_intermixed_args()
    for project in tomli.loads(given.sample.read_text())["project"]:
        if given.names and project["repo"].split("/")[1] not in given.names:
            continue
        for tool in given.tool or TOOLS:
            with tempfile.TemporaryDirectory() as folder:
                check_out(project, given.clones.resolve(), Path(folder))
                print(json.dumps(measure(tool, project, Path(folder), given.logs)), flush=True)


if __name__ == "__main__":
    main()
