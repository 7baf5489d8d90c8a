"""The share of real projects that lock, install and run. Uses the real index, and tens of GB.

Usage: python tests/benchmarks/projects.py [--tool resolve-env|uv|uv-frozen] [NAME...]
projects.jsonl has the requirements and the entry scripts' imports of public repositories.
"""

import argparse
import json
import re
import subprocess
import tempfile
from datetime import date, timedelta
from pathlib import Path

from packaging.version import Version

from resolve_env.knowledge import built_in_knowledge
from resolve_env.lockfile.existing import read_lock
from resolve_env.model.target import Target
from resolve_env.sandbox.probes import BuiltInProbes
from resolve_env.sandbox.process import SKIPPED, run_probe
from resolve_env.sandbox.scratch import find_python, install, scratch_environment
from resolve_env.system.errors import IncompleteError

# Beyond its imports, a project gets the probes of what it uses.
SIGNS = {
    "a tensor to NumPy": "",
    "a Trainer step": r"from transformers import .*Trainer\b",
    "a local dataset": r"from datasets import .*load_dataset",
    "a gradio page": r"import gradio",
}


def lock(tool, project, python, folder):
    output = folder / f"{tool}.txt"
    command = ["uv", "pip", "compile", "--python", python.executable]
    if tool == "uv-frozen":
        command.append(f"--exclude-newer={date.fromisoformat(project['date']) + timedelta(1)}")
    if tool == "resolve-env":
        command = [tool, "--python-version", project["python"], "--gpu=none", "--source=main.py"]
    done = subprocess.run([*command, "in.txt", "-o", output], cwd=folder, capture_output=True)
    return None if done.returncode else read_lock(output)


def outcome(tool, project, folder):
    """A failure in words, or the share of pins that equal plain uv's."""
    source, python = "\n".join(project["imports"]), find_python(Version(project["python"]))
    (folder / "main.py").write_text(source)
    (folder / "in.txt").write_text("\n".join(project["requirements"]))
    if not (locked := lock(tool, project, python, folder)):
        return "no lock"
    environment = scratch_environment(folder / "venv", python)
    try:
        install(environment, locked.path, locked.versions)
    except IncompleteError as error:
        return error.message
    possible = BuiltInProbes(built_in_knowledge()).scripts_for(
        locked.versions, Target(), gpus_here=()
    )
    used = (x for x in possible if x.name in SIGNS and re.search(SIGNS[x.name], source))
    for code in (source, *(trial.code for trial in used if not trial.obstacle)):
        if (ran := run_probe(environment, code, 600)).status not in (0, SKIPPED):
            return ran.last_line
    plain = lock("uv", project, python, folder) or locked
    return len(locked.versions.items() & plain.versions.items()) / len(locked.versions)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", choices=("resolve-env", "uv", "uv-frozen"), default="resolve-env")
    parser.add_argument("names", nargs="*")
    given = parser.parse_args()
    lines = Path(__file__).with_suffix(".jsonl").read_text().splitlines()
    results = []
    for project in map(json.loads, lines):
        if not given.names or project["repo"].rpartition("/")[2] in given.names:
            with tempfile.TemporaryDirectory() as folder:
                results.append(result := outcome(given.tool, project, Path(folder)))
            text = result if isinstance(result, str) else f"runs; {result:.0%} of pins as plain uv"
            print(f"{project['repo']}: {text}", flush=True)
    shares = [result for result in results if isinstance(result, float)]
    mean = sum(shares) / max(len(shares), 1)
    print(f"{len(shares)} of {len(results)} run; {mean:.0%} of their pins as plain uv, on average")


if __name__ == "__main__":
    main()
