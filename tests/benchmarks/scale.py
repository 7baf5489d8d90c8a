"""What ten times the usual input costs: 200 and 2,000 pins, with as many rules. Needs no network.

Usage: python tests/benchmarks/scale.py
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from speed import once, peaks

sys.path.insert(0, str(Path(__file__).parent.parent))
from support.index import FolderIndex
from support.project import write, write_rule

OWN = ["--rules", "rules", "--no-builtin-rules", "--python-version", "3.11", "--gpu", "none"]


def write_project(size):
    """Each package needs one before it, and one rule in ten holds a package back."""
    index = FolderIndex(Path("index").absolute())
    for number in range(size):
        name, parent = f"p{number}", f"p{number // 2}"
        needs, code = ([parent], f"from {parent} import x") if number else ([], "x = 1")
        index.releases(name, "1 2", *needs, files={f"{name}.py": code})
        bad = "==2" if number % 10 == 0 else ">=3"
        write_rule(f"r{number}", f'packages = {{ {name} = "{bad}" }}')
    write("requirements.in", "\n".join(f"p{number}" for number in range(size)))
    return index


def measure(size):
    index = write_project(size)
    costs = {}
    for command in (["lock", "-i", index.url], ["check", "requirements.txt"]):
        shutil.rmtree("cache", ignore_errors=True)
        costs[command[0]] = once(["resolve-env", *command, *OWN]), peaks[-1]
    return costs


def main():
    results = []
    for size in (200, 2000):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            os.environ["RESOLVE_ENV_CACHE_DIR"] = f"{folder}/cache"
            results.append(measure(size))
    for name, (seconds, memory) in results[0].items():
        more_seconds, more_memory = results[1][name]
        time = (
            f"{more_seconds / seconds:.1f} times the time ({seconds:.2f} s, {more_seconds:.2f} s)"
        )
        print(f"{name}: {time}, {more_memory / memory:.1f} times the memory")


if __name__ == "__main__":
    main()
