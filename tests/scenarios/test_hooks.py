"""The real pre-commit runs our hook definitions. tests/live has it install them too."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.git import commit_all
from support.project import lock, pins, write

HOOKS = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())


@pytest.fixture
def pre_commit(tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    program = f"{shlex.quote(sys.executable)} -m resolve_env"
    hooks = [
        hook | {"language": "system", "entry": hook["entry"].replace("resolve-env", program)}
        for hook in HOOKS
    ]
    write(".pre-commit-config.yaml", yaml.dump({"repos": [{"repo": "local", "hooks": hooks}]}))

    def run(hook):
        commit_all()
        command = [sys.executable, "-m", "pre_commit", "run", hook, "--all-files"]
        return subprocess.run(command, capture_output=True, text=True)

    return run


def test_the_hook_fails_on_the_broken_pin_and_passes_on_the_fixed_one(pre_commit):
    write("notes.txt", "not a requirements file\n")
    write("requirements.txt", "torch==2.5.1\ntransformers==4.46.3\n")
    result = pre_commit("resolve-env")
    assert result.returncode == 1
    assert "requirements.txt:2: warning: Trainer with FSDP crashes" in result.stdout
    write("requirements.txt", "torch==2.5.1\ntransformers==4.47.0\n")
    result = pre_commit("resolve-env")
    assert (result.returncode, "Passed" in result.stdout) == (0, True)


def test_the_lock_hook_keeps_each_lock_current_for_its_own_target(pre_commit, index):
    index.releases("torch", "2.10.0 2.11.0")
    index.add("six 1")
    lock("torch", "-o", "locks/v100.txt", gpu="V100")
    lock("torch", "-o", "locks/a100.txt", gpu="A100")
    assert pre_commit("resolve-env-lock").returncode == 0
    write("requirements.in", "torch\nsix\n")
    assert pre_commit("resolve-env-lock").returncode == 1
    assert pins("locks/v100.txt") == {"six": "1", "torch": "2.10.0"}
    assert pins("locks/a100.txt") == {"six": "1", "torch": "2.11.0"}


def test_the_constrain_hook_writes_the_bounds_and_then_passes(pre_commit, index):
    index.add("diffusers 0.27.2", "huggingface-hub")
    index.releases("huggingface-hub", "0.25.2 0.30.0")
    head = '[project]\nname = "x"\nrequires-python = "==3.11.*"\n'
    write("pyproject.toml", f'{head}dependencies = ["diffusers==0.27.2"]\n')
    assert pre_commit("resolve-env-constrain").returncode == 1
    assert '"huggingface-hub<=0.25.2"' in Path("pyproject.toml").read_text()
    assert pre_commit("resolve-env-constrain").returncode == 0


def test_the_hook_is_given_every_format_and_nothing_that_only_looks_like_one():
    wanted = ["a/Pipfile", "pixi.lock", "pdm.lock", "conda-osx-arm64.lock", "a.ipynb"]
    wanted += ["Dockerfile", "a/Dockerfile_gpu", "gpu.Dockerfile", "conda-lock.yml"]
    others = ["Dockerfile.dockerignore", "Dockerfile.md", "Dockerfile_parser.py", "pixi.py"]
    assert [name for name in wanted + others if re.search(HOOKS[0]["files"], name)] == wanted
