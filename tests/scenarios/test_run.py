"""`lock --run`: the search for the newest lock with which the user's command passes."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import resolve_env
from resolve_env.planner.runs import search
from support.project import Venv, pins, run, write

pytestmark = pytest.mark.skipif(not shutil.which("uv"), reason="pip is too slow for many runs")
HERE = ("--gpu", "none", "--no-builtin-rules")


@pytest.fixture(autouse=True)
def _one_repeat(monkeypatch):
    monkeypatch.setattr(search, "_MOST_REPEATS", 1)


def monthly(index, name, code=lambda n: "", needs=lambda n: (), *, dated=True):
    for n in range(1, 13):
        date = f"2025-{n:02}-01" if dated else ""
        index.add(f"{name} {n}", *needs(n), files={f"{name}.py": code(n)}, date=date)


def lock_run(requirements, main, *flags, command="python main.py"):
    write("requirements.in", requirements.replace(" ", "\n"))
    write("main.py", main)
    return run("lock", *HERE, "--run", command, *flags)


@pytest.fixture
def held(index):
    """A lock in which a run has held `lib` at 8."""
    monthly(index, "lib", lambda n: f"ANSWER = {42 if n < 9 else 41}")
    monthly(index, "other")
    return lock_run("lib other", "import lib\nassert lib.ANSWER == 42, 'wrong answer'")


def test_a_silent_change_is_held_back_with_its_error_as_the_reason(held):
    assert (held.status, pins()) == (0, {"lib": "8", "other": "12"})
    reason = "# held back: run-lib: with lib 9: AssertionError: wrong answer"
    assert reason in Path("requirements.txt").read_text()
    assert held.err.index("will now run many times") < held.err.index("Run 2")
    assert "to go: lib 9" in held.err
    assert "main.py" not in Path("requirements.txt").read_text()


def test_later_locks_keep_to_what_was_learnt_until_a_run_tries_it_again(held, index):
    index.add("lib 13", files={"lib.py": "ANSWER = 42"}, date="2026-01-01")
    assert run("lock", "--refresh", "--check").status == 0
    for flags in (("-U",), ("--refresh", "-U"), ("-U", "--verify")):
        assert (run("lock", *HERE, "--rebuild", *flags).status, pins()["lib"]) == (0, "8")
        assert "held back: run-lib" in Path("requirements.txt").read_text()
    assert "wrong answer" in run("why", "lib").out
    assert run("lock", *HERE, "-U", "--run", "python main.py").status == 0
    assert pins()["lib"] == "13"
    assert "run-lib" not in Path("requirements.txt").read_text()


def test_what_was_learnt_gives_way_to_the_users_pin_or_ignore(held):
    assert run("lock", *HERE, "-U", "--ignore", "run-lib", "-n").out.count("lib==12") == 1
    write("requirements.in", "lib==10")
    assert "no longer fits, so it was dropped" in run("lock", *HERE).err
    assert pins() == {"lib": "10"}


def test_a_hold_that_the_code_has_outgrown_is_replaced(held):
    assert lock_run("lib other", "import lib\nassert lib.ANSWER == 41").status == 0
    assert pins() == {"lib": "12", "other": "12"}


def test_a_pylock_remembers_too(index):
    monthly(index, "lib", lambda n: f"OK = {n < 9}")
    assert lock_run("lib", "import lib\nassert lib.OK", "-o", "pylock.toml").status == 0
    assert resolve_env.lock("pylock.toml", refresh=True, upgrade=True).pins == {"lib": "8"}


def test_a_damaged_memory_is_named(held):
    lock = Path("requirements.txt")
    lock.write_text(lock.read_text().replace('">8"', '"eight"'))
    result = run("lock", "--refresh", "requirements.txt")
    assert (result.status, "learned" in result.err) == (2, True)


def test_the_finding_is_offered_as_a_rule_whose_probe_proves_it(index):
    monthly(index, "lib", lambda n: f"def go(): return {n}")
    index.add("app 1", "lib", files={"app.py": "import lib\nassert lib.go() < 9, 'too new'"})
    result = lock_run("app", "", "--into", "found", command="python -c 'import app'")
    assert "found/app/app-lib-9.toml" in result.err
    rules = ("--rules", "found", "--no-builtin-rules")
    assert run("rules", "lint", *rules).status == 0
    assert run("rules", "probe", *rules).status == 0
    assert "lib==8" in run("lock", "-o", "-", "--gpu", "none", *rules).out


@pytest.mark.parametrize("dated", [True, False])
def test_several_culprits_that_no_traceback_names(index, dated):
    monthly(index, "one", lambda n: f"OK = {n < 4}", dated=dated)
    monthly(index, "two", lambda n: f"OK = {n < 11}", dated=dated)
    monthly(index, "other", dated=dated)
    index.add("top 1", "one", "two", "other", date="2025-01-01")
    assert lock_run("top", "import one, two\nraise SystemExit(not (one.OK and two.OK))").status == 0
    assert pins() == {"top": "1", "one": "3", "two": "10", "other": "12"}


@pytest.mark.parametrize(
    ("needs", "culprit", "expected"),
    [
        (lambda n: [f"base>={n}"], "app", {"app": "8", "base": "12"}),
        (lambda n: [f"base>={n}"], "base", {"app": "8", "base": "8"}),
        (lambda n: [f"base<={n}"], "base", {"app": "12", "base": "8"}),
        (lambda n: [f"base<={n}"], "app", {"app": "8", "base": "8"}),
    ],
)
def test_a_package_that_only_moves_along_is_not_blamed(index, needs, culprit, expected):
    monthly(index, "app", lambda n: f"N = {n}", needs)
    monthly(index, "base", lambda n: f"N = {n}")
    result = lock_run("app", f"import {culprit}\nraise SystemExit({culprit}.N > 8)")
    assert (result.status, pins()) == (0, expected)
    assert result.err.count("[run-") == result.err.count(f"[run-{culprit}]") > 0


@pytest.mark.parametrize(("broken", "newest"), [((7, 8, 9), "10"), ((9, 10), "8")])
def test_another_error_in_between_is_another_problem(index, broken, newest):
    monthly(index, "lib", lambda n: "raise OSError('odd')" if n in broken else f"N = {n}")
    write("requirements.in", "lib<3")
    run("lock", *HERE)
    assert lock_run("lib", "import lib\nassert lib.N < 11", "-U").status == 0
    assert pins() == {"lib": newest}


def test_an_old_culprit_takes_its_dependency_back_with_it(index):
    monthly(index, "base", lambda n: f"N = {n}")
    code = "import base\nN = {0}\nif base.N > {0} + 2: raise ValueError('binary mismatch')"
    monthly(index, "app", code.format, lambda n: ["base"])
    assert lock_run("app", "import app\nassert app.N <= 5").status == 0
    assert pins() == {"app": "5", "base": "7"}


def test_a_window_between_two_errors_is_found(index):
    monthly(index, "lib", lambda n: f"N = {n}")
    main = "import lib\nif lib.N < 3: raise KeyError('too old')\nassert lib.N == 3"
    assert (lock_run("lib", main).status, pins()) == (0, {"lib": "3"})


def test_a_lock_that_is_too_old_moves_forward(index):
    monthly(index, "lib", lambda n: f"N = {n}")
    monthly(index, "other")
    write("requirements.in", "lib<3\nother<3")
    run("lock", *HERE)
    assert lock_run("lib other", "import lib\nassert lib.N > 5").status == 0
    assert pins() == {"lib": "12", "other": "2"}


def test_the_environment_is_tried_before_any_date(index):
    monthly(index, "lib", lambda n: f"N = {n}")
    Venv(".venv").put("lib 5")
    result = lock_run("lib", "import lib\nassert lib.N == 5", "-U")
    assert (pins(), "the releases of" in result.err) == ({"lib": "5"}, False)


@pytest.mark.parametrize(
    "failure",
    ["exec('import yaml')", "raise ImportError('Please `pip install -U PyYAML` and evil-name')"],
)
def test_a_known_package_that_the_error_misses_is_added_and_stays(index, failure):
    found = "import importlib.util as u\nif not u.find_spec('ya' + 'ml'): "
    index.add("app 1", files={"app.py": found + failure})
    index.add("pyyaml 1", files={"yaml.py": ""})
    index.add("evil-name 1")
    assert lock_run("app", "import app").status == 0
    assert (run("lock", *HERE, "-U").status, pins()) == (0, {"app": "1", "pyyaml": "1"})


def test_a_package_that_a_dependency_used_to_bring_is_added(index):
    index.add("knob 1", files={"dial.py": ""}, date="2025-01-01")
    monthly(index, "cli", needs=lambda n: ["knob"] * (n < 7))
    index.add("app 1", "cli", files={"app.py": "exec('import dial')"}, date="2025-02-01")
    result = lock_run("app", "import app")
    assert pins() == {"app": "1", "cli": "12", "knob": "1"}
    assert "cli used to bring it" in result.err


def add_what_does_not_build(index):
    backend = '[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = ["."]\n'
    info = "Metadata-Version: 2.2\nName: lib\nVersion: 2\n"
    index.add_sdist("lib 2", {"pyproject.toml": backend, "b.py": "1 / 0", "PKG-INFO": info})


def test_a_release_that_does_not_build_is_left_out(index):
    index.add("lib 1", files={"lib.py": ""})
    add_what_does_not_build(index)
    result = lock_run("lib", "import lib")
    assert (pins(), "lib 2 does not build: ZeroDivisionError" in result.err) == ({"lib": "1"}, True)


def test_a_pinned_release_that_does_not_build_is_tried_once(index):
    add_what_does_not_build(index)
    monthly(index, "other")
    result = lock_run("lib==2 other", "import lib")
    assert (result.status, "Run 1" in result.err, "Run 2" in result.err) == (1, True, False)
    assert "lib 2 cannot be installed" in result.err


def test_when_versions_are_not_the_cause_the_old_lock_stays(index):
    monthly(index, "lib")
    lock_run("lib", "")
    before = Path("requirements.txt").read_bytes()
    result = lock_run("lib", "print('loading')\nopen('weights.bin')")
    assert (result.status, Path("requirements.txt").read_bytes()) == (1, before)
    assert "Versions do not seem to be the cause" in result.err
    assert "\nloading\n" in result.err and "weights.bin" in result.err


def test_a_pin_of_the_users_never_moves(index):
    monthly(index, "lib", lambda n: f"OK = {n < 9}")
    result = lock_run("lib==10", "import lib\nassert lib.OK")
    assert (result.status, "allow no other lock" in result.err) == (1, True)


@pytest.mark.parametrize("passing_runs", ["2", "3", "3, 4"])
def test_a_command_that_fails_at_random_blames_no_package(index, passing_runs):
    monthly(index, "lib")
    main = f"""
        with open('tally', 'a') as file:
            file.write('.')
            raise SystemExit(file.tell() not in [{passing_runs}])
    """
    result = lock_run("lib", main, "--format", "json")
    assert (result.status, result.ids) == (1, ["run-flaky"])
    assert result.json["findings"][0]["packages"] == {}
    assert "the runs changed tally" in result.json["notices"]
    assert not list(Path().glob("requirements*.txt"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_hang_meets_the_timeout_and_its_children_end(index):
    index.add("lib 1", files={"lib.py": ""}, date="2025-01-01")
    hang = """
import subprocess, time
open('child', 'w').write(str(subprocess.Popen(['sleep', '99'], start_new_session=True).pid))
time.sleep(99)"""
    index.add("lib 2", files={"lib.py": hang}, date="2025-12-01")
    result = lock_run("lib", "import lib", "--run-timeout", "2")
    assert (pins(), "did not finish in 2 seconds" in result.err) == ({"lib": "1"}, True)
    state = Path(f"/proc/{Path('child').read_text()}/stat")
    assert not state.exists() or " Z " in state.read_text()


def test_at_the_limit_the_best_lock_is_offered_and_the_next_search_starts_there(index):
    monthly(index, "lib", lambda n: f"OK = {n < 9}")
    result = lock_run("lib", "import lib\nassert lib.OK", "--max-runs", "6")
    assert (result.status, "Run 7" in result.err) == (3, False)
    assert int(pins("requirements.passed.txt")["lib"]) < 9
    assert not Path("requirements.txt").exists()
    again = run("lock", *HERE, "--run", "python main.py")
    assert (pins(), "the releases of" in again.err) == ({"lib": "8"}, False)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_ctrl_c_offers_the_best_lock(index, tmp_path, monkeypatch):
    wait = "import time\nopen('waiting', 'w')\ntime.sleep(99)"
    monthly(index, "lib", lambda n: wait if n in (7, 8) else f"OK = {n < 9}")
    write("requirements.in", "lib")
    write("main.py", "import lib\nassert lib.OK")
    (scratch := tmp_path / "scratch").mkdir()
    words = [sys.executable, "-m", "resolve_env", "lock", *HERE, "--run", "python main.py"]
    variables = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=variables) as process:
        while not Path("waiting").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "is in requirements.passed.txt" in process.communicate()[1]
    assert (process.returncode, list(scratch.glob("resolve-env-*"))) == (130, [])


def test_commands_run_in_turn_with_the_users_variables_and_through_the_api(index, monkeypatch):
    index.add("lib 1")
    write("requirements.in", "lib")
    monkeypatch.setenv("GREETING", "hello there")
    save = "python -c \"import os; open('a b', 'w').write(os.getenv('GREETING') + os.getenv('X'))\""
    result = resolve_env.lock(gpu="none", run=[f"X=! {save}", "python -c \"open('a b')\""])
    assert (result.written, result.runs, Path("a b").read_text()) == (True, 1, "hello there!")


def test_a_packaged_project_can_import_itself(index):
    index.add("lib 1")
    write("pyproject.toml", '[project]\nname = "mine"\nversion = "1"\ndependencies = ["lib"]')
    write("src/mine/__init__.py", "")
    assert run("lock", *HERE, "--run", "python -c 'import mine'").status == 0


def test_no_secret_of_a_run_is_printed_or_kept(index, monkeypatch):
    monthly(index, "lib", lambda n: f"OK = {n < 12}")
    monkeypatch.setenv("HF_TOKEN", "hf_planted")
    main = (
        "import lib, os, sys\nassert lib.OK, (os.environ['HF_TOKEN'], sys.argv, os.getcwd() + '/x')"
    )
    result = lock_run("lib", main, "--into", "found", command="python main.py --api-key sk_planted")
    texts = [path.read_text() for path in (Path("requirements.txt"), *Path().rglob("*.toml"))]
    assert (len(texts), "planted" in "".join([result.err, *texts])) == (2, False)
    assert os.getcwd() not in texts[0]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("python a.py && python b.py", "its own --run"),
        ("python 'a.py", "no closing quotation"),
        (" ", "empty"),
        (f"{sys.executable} main.py", "write just python"),
        ("main.py", "write python main.py"),
        ("no-such-tool", "no package of the lock provides"),
    ],
)
def test_a_command_that_would_not_test_the_lock_is_refused(index, command, words):
    index.add("lib 1")
    result = lock_run("lib", "", command=command)
    assert (result.status, words in result.err) == (2, True)


def test_no_file_can_give_the_command(index):
    index.add("lib 1")
    write("resolve-env.toml", "run = \"python -c 'open(1)'\"")
    write("requirements.in", "lib")
    assert run("lock", *HERE).status == 2


def test_a_probe_only_warns_beside_a_command_that_passes(index):
    index.add("lib 1", files={"lib.py": "1 / 0"})
    result = lock_run("lib", "", "--format", "json")
    assert (result.status, result.json["findings"][0]["severity"]) == (0, "warning")


def test_verify_mends_a_probe_by_the_same_search(index):
    monthly(index, "base", lambda n: f"def go(): return {n}")
    index.add("app 1", "base", files={"app.py": "import base\nassert base.go() < 7"})
    write("requirements.in", "app")
    assert (run("lock", *HERE, "--verify").status, pins()) == (0, {"app": "1", "base": "6"})
    assert (run("lock", *HERE, "-U").status, pins()["base"]) == (0, "6")
