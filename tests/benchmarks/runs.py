"""How many runs `lock --run` takes to find one culprit among 100 packages of 50 releases each.

Usage: python tests/benchmarks/runs.py [CASES]
Each case has another culprit and boundary, chosen by a seeded generator, and starts from a lock of
the oldest releases, which passes. Repeats that confirm a result are not counted. Needs uv.
"""

import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.index import FolderIndex

NAMES = [f"p{number:02}" for number in range(100)]
RELEASES = 50
CODE = "def check(first_bad): assert {0} < first_bad\nNUMBER = {0}"
PROGRAMS = {
    "named by the traceback": (10, "import {0}\n{0}.check({1})"),
    "not named": (20, "import {0}\nraise SystemExit({0}.NUMBER >= {1})"),
}


def runs_for(program, culprit, first_bad, folder):
    def lock(*flags):
        words = ["resolve-env", "lock", "--gpu", "none", *flags]
        return subprocess.run(words, cwd=folder, capture_output=True, text=True, check=True).stderr

    (folder / "requirements.txt").unlink(missing_ok=True)
    (folder / "requirements.in").write_text("".join(f"{name}==1\n" for name in NAMES))
    lock()
    (folder / "requirements.in").write_text("\n".join(NAMES))
    (folder / "main.py").write_text(program.format(culprit, first_bad))
    said = lock("-U", "--run", "python main.py")
    locked = dict(re.findall(r"^(\w+)==(\d+)", (folder / "requirements.txt").read_text(), re.M))
    assert locked == dict.fromkeys(NAMES, str(RELEASES)) | {culprit: str(first_bad - 1)}
    return len(re.findall(r"^Run \d+(?!.* again$).*", said, re.M))


def main(cases):
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        index = FolderIndex(root / "index")
        for name in NAMES:
            for number in range(1, RELEASES + 1):
                index.add(f"{name} {number}", files={f"{name}.py": CODE.format(number)})
        os.environ.update(PIP_INDEX_URL=index.url, RESOLVE_ENV_CACHE_DIR=str(root / "cache"))
        os.environ.update(UV_CACHE_DIR=str(root / "uv"))
        (folder := root / "project").mkdir()
        choose = random.Random(0)
        is_within_limits = True
        for label, (limit, program) in PROGRAMS.items():
            pairs = [(choose.choice(NAMES), choose.randint(2, RELEASES)) for _ in range(cases)]
            runs = [runs_for(program, *pair, folder) for pair in pairs]
            print(f"{label}: median {statistics.median(runs)}, most {max(runs)}, limit {limit}")
            is_within_limits &= max(runs) <= limit
    return 0 if is_within_limits else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 5))
