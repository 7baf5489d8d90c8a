"""`sync` and `audit --fix` change the environment that is meant, completely or not at all."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from resolve_env.commands import audit as audit_command
from resolve_env.commands import sync as sync_command
from resolve_env.install import transaction
from resolve_env.machine.interpreter import find_environment
from resolve_env.model.copies import replace
from support.index import sdist_bytes
from support.project import Venv, run, write, write_rule

HERE = ("--gpu", "none", "--no-link-check")
FIX = ("audit", "--fix", "--yes", "--gpu", "none", "--rules", "rules")
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")


@pytest.fixture
def venv(index):
    """Has `lib 1` and `stray 1`. Its lock has `lib 2` and `new 1`, and a rule forbids `lib 1`."""
    index.add("lib 2", files={"lib/__init__.py": "two", "lib/added.py": ""})
    index.add("new 1", files={"new.py": ""})
    venv = Venv(".venv")
    write("requirements.in", "lib\nnew\n")
    run("lock", *HERE)
    venv.put("lib 1", files={"lib/__init__.py": "one", "lib/dropped/old.py": ""})
    venv.put("stray 1", files={"stray.py": ""})
    write_rule("old-lib", 'packages = { lib = "<2" }')
    return venv


def test_sync_says_where_and_what_and_leaves_no_trace_of_the_old(venv, installer):
    result = run("sync")
    assert (result.status, venv.installed) == (0, ["lib-2", "new-1"])
    assert result.err.startswith("Syncing .venv (venv) with requirements.txt\n")
    assert "  - lib 1 -> 2\n  - new (new) -> 1\n  - stray 1 -> (removed)\n" in result.err
    assert {path.name for path in venv.site.glob("lib/*")} - {"__pycache__"} == {
        "__init__.py",
        "added.py",
    }
    assert run("audit", ".venv", "--lock", "requirements.txt", "--gpu", "none").status == 0


def test_a_script_runs_with_the_environments_python(index, installer):
    entry_points = "[console_scripts]\nhello = tool:main\n"
    source = "import sys\ndef main(): print(sys.prefix)"
    index.add(
        "tool 1", files={"tool.py": source, "tool-1.dist-info/entry_points.txt": entry_points}
    )
    venv = Venv(".venv")
    write("requirements.in", "tool")
    run("lock", *HERE)
    assert run("sync").status == 0
    printed = subprocess.check_output([venv.python.with_name("hello")], text=True)
    assert Path(printed.strip()) == venv.folder


def test_a_dry_run_changes_nothing(venv):
    before = venv.snapshot()
    result = run("sync", "--dry-run")
    assert (result.status, "remove stray 1" in result.err, venv.snapshot()) == (0, True, before)


def test_a_download_that_fails_leaves_everything(venv, index, installer):
    before = venv.snapshot()
    (index.folder / "new/new-1-py3-none-any.whl").unlink()
    assert (run("sync").status, venv.snapshot()) == (3, before)


@pytest.mark.parametrize("command", [("sync",), FIX])
@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("moves_made", [1, 5])
def test_a_failure_among_the_moves_is_undone(venv, monkeypatch, command, error, moves_made):
    before, rename, calls = venv.snapshot(), transaction._rename, []

    def fail_once(source, destination):
        calls.append(source)
        if len(calls) == moves_made + 1:
            raise error
        rename(source, destination)

    monkeypatch.setattr(transaction, "_rename", fail_once)
    assert run(*command).status in (3, 130)
    assert venv.snapshot() == before


DIE_AMONG_THE_MOVES = """
import itertools, os, sys
from resolve_env.cli.main import run
from resolve_env.install import transaction
rename, calls, number = transaction._rename, itertools.count(), int(sys.argv.pop())
def die(*paths):
    if next(calls) == 4:
        os.kill(os.getpid(), number)
    rename(*paths)
transaction._rename = die
run()
"""


def sync_until(number):
    command = [sys.executable, "-c", DIE_AMONG_THE_MOVES, "sync", str(int(number))]
    return subprocess.run(command, capture_output=True).returncode


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_among_the_moves_is_undone(venv, name):
    before, number = venv.snapshot(), getattr(signal, name)
    assert (sync_until(number), venv.snapshot()) == (128 + number, before)


@posix
def test_after_a_kill_audit_says_so_and_the_next_run_recovers(venv):
    sync_until(signal.SIGKILL)
    assert "incomplete-install" in run("audit", ".venv", "--format", "json").ids
    assert (run("sync").status, venv.installed) == (0, ["lib-2", "new-1"])


@posix
def test_verify_leaves_no_probe_and_no_environment_when_it_is_ended(index, tmp_path):
    started, scratch = tmp_path / "started", tmp_path / "scratch"
    source = f"import os, time; open({str(started)!r}, 'w').write(str(os.getpid())); time.sleep(99)"
    index.add("slow 1", files={"slow.py": source})
    write("requirements.in", "slow")
    run("lock", *HERE)
    scratch.mkdir()
    command = [sys.executable, "-m", "resolve_env", "verify"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}) as process:
        while process.poll() is None and not (started.exists() and started.read_text()):
            time.sleep(0.02)
        process.terminate()
    assert (process.returncode, list(scratch.iterdir())) == (128 + signal.SIGTERM, [])
    with pytest.raises(ProcessLookupError):
        os.kill(int(started.read_text()), 0)


def test_a_build_that_fails_leaves_everything(venv, index, installer):
    table = '[build-system]\nrequires = []\nbuild-backend = "absent"\n'
    table += '[project]\nname = "hard"\nversion = "1"\n'
    index.publish("hard", "hard-1.tar.gz", sdist_bytes("hard-1", {"pyproject.toml": table}))
    write("requirements.in", "lib==2\nhard\n")
    run("lock", *HERE)
    before = venv.snapshot()
    assert (run("sync").status, venv.snapshot()) == (3, before)


@pytest.mark.parametrize("text", ["", "\n# nothing\n", "lib==2\n"])
def test_a_file_that_is_no_whole_lock_is_refused(venv, text):
    before = venv.snapshot()
    assert (run("sync", write("other.txt", text)).status, venv.snapshot()) == (2, before)


def test_a_lock_with_nothing_in_it_does_not_empty_an_environment(venv):
    write("requirements.in", "lib; os_name == 'other'")
    run("lock", *HERE)
    assert "would empty it" in run("sync").err


@pytest.mark.parametrize("command", [("sync",), FIX])
@pytest.mark.parametrize("folder", [".", "src"])
def test_another_projects_venv_is_changed_only_when_named(
    venv, tmp_path, monkeypatch, command, folder
):
    other = Venv(tmp_path / "other")
    other.put("lib 1")
    monkeypatch.setenv("VIRTUAL_ENV", str(other.folder))
    write_rule("old-lib", 'packages = { lib = "<2" }').parent.rename("kept")
    command = [Path("kept").absolute() if word == "rules" else word for word in command]
    command += [Path("requirements.txt").absolute()] * (command == ["sync"])
    Path(folder).mkdir(exist_ok=True)
    monkeypatch.chdir(folder)
    result = run(*command)
    assert (result.status, other.installed) == (2, ["lib-1"])
    assert "this project has its own" in result.err
    assert run(*command, "--venv", other.folder).status == 0
    assert "lib-2" in other.installed


@pytest.fixture
def managed(venv, tmp_path, monkeypatch):
    """The venv, passed off as a Python that a system's package manager looks after."""
    stdlib = write(tmp_path / "stdlib/EXTERNALLY-MANAGED", "").parent
    environment = replace(find_environment(venv.folder), kind="system", stdlib=stdlib)
    for command in (sync_command, audit_command):
        monkeypatch.setattr(command, "find_environment", lambda named: environment)
    return venv


@pytest.mark.parametrize("command", [("sync",), FIX])
def test_an_externally_managed_python_is_refused(managed, command):
    before = managed.snapshot()
    result = run(*command)
    assert (result.status, managed.snapshot()) == (2, before)
    assert "is externally managed" in result.err


def test_pip_is_not_advised_for_an_externally_managed_python(managed):
    (finding,) = run("audit", "--rules", "rules", "--format", "json").json["findings"]
    assert (finding["fix"], "own package manager" in finding["remedy"]) == ("", True)


@pytest.fixture
def conda(venv):
    """The venv, with `lib` as conda's package `py-lib`."""
    files = [path.relative_to(venv.folder).as_posix() for path in venv.site.glob("lib*/*")]
    write(".venv/conda-meta/py-lib-1-0.json", json.dumps({"name": "py-lib", "files": files}))
    return venv


@pytest.mark.parametrize("command", [("sync", "--venv", ".venv"), (*FIX, "--venv", ".venv")])
def test_condas_package_is_never_replaced(conda, command):
    before = conda.snapshot()
    result = run(*command)
    assert (result.status in (1, 2), conda.snapshot()) == (True, before)
    assert "conda installed" in result.err


def test_conda_is_advised_for_its_own_package(conda):
    (finding,) = run("audit", ".venv", "--rules", "rules", "--format", "json").json["findings"]
    assert finding["fix"] == "conda install --prefix .venv 'py-lib>=2'"


def test_fix_moves_pips_package_where_condas_may_not_move(conda, index):
    index.add("stray 0.9")
    write_rule("old-lib", 'packages = { lib = "<2", stray = ">=1" }')
    assert (run(*FIX, ".venv").status, conda.installed) == (0, ["lib-1", "stray-0.9"])


def test_a_file_that_two_packages_share_outlives_one_of_them(venv):
    venv.put("new 1", files={"new.py": "", "shared.py": ""})
    venv.put("stray 1", files={"stray.py": "", "shared.py": ""})
    assert (run("sync").status, (venv.site / "shared.py").exists()) == (0, True)


def test_a_record_cannot_have_a_file_outside_the_environment_removed(venv):
    mine = write("precious.py", "mine")
    with (venv.site / "stray-1.dist-info/RECORD").open("a") as record:
        record.write(f"{mine.absolute()},,\n{os.path.relpath(mine, venv.site)},,\n")
    assert (run("sync").status, mine.read_text()) == (0, "mine")
