"""The product as it is shipped."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.git import commit_all
from support.project import Venv, run, write

pytestmark = pytest.mark.live
ROOT = Path(__file__).parents[2]


def test_pre_commit_installs_and_runs_the_hook(tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    write("requirements.txt", "torch==2.5.1\ntransformers==4.46.3\n")
    commit_all()
    command = [sys.executable, "-m", "pre_commit", "try-repo", ROOT, "resolve-env", "--all-files"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "requirements.txt:2: warning" in result.stdout) == (1, True)


def test_audit_fix_mends_a_real_environment():
    venv, broken = Venv(), ["diffusers==0.28.2", "huggingface-hub==0.26.0"]
    pip = [sys.executable, "-m", "pip", "--python", venv.python]
    subprocess.run([*pip, "install", "-q", *broken], check=True)
    assert run("audit", "venv").status == 1
    assert run("audit", "venv", "--fix", "--yes").status == 0
    subprocess.run([venv.python, "-c", "import diffusers"], check=True)


def test_the_readmes_first_command_writes_a_lock(monkeypatch):
    command = re.search(r"&& resolve-env (.*?) +#", (ROOT / "README.md").read_text())[1]
    monkeypatch.chdir(ROOT)
    result = run(*command.split())
    assert (result.status, "\ntorch==" in result.out) == (0, True)
