"""One command for several targets."""

from pathlib import Path

import pytest

import resolve_env
from support.project import pins, run, write

FLEET = ("--python-version=3.11", "--target=v100", "--target=h100")
SETTINGS = 'python-version = "3.11"\ntarget = ["v100", "h100"]\noutput-file = "locks/{target}.txt"'


@pytest.fixture(autouse=True)
def _project(index):
    index.add("torch 2.10.0", "old-library")
    index.add("torch 2.11.0", "new-library")
    for name in ("old-library", "new-library", "lib"):
        index.add(f"{name} 1")
    write("requirements.in", "torch\nlib\n")


def test_each_target_gets_its_newest_and_the_table_says_why():
    result = run("lock", *FLEET, "-o", "locks/{target}.txt")
    assert (pins("locks/v100.txt")["torch"], pins("locks/h100.txt")["torch"]) == (
        "2.10.0",
        "2.11.0",
    )
    assert "  torch  2.10.0  2.11.0\n  and 2 packages that these bring" in result.err
    assert "torch is held back for v100:" in result.err


def test_json_has_every_lock_and_every_difference():
    answer = run("lock", *FLEET, "--format=json").json
    assert answer["targets"]["v100"]["lock"] == "requirements-v100.txt"
    assert answer["differences"][0] == {
        "name": "new-library",
        "versions": {"v100": None, "h100": "1"},
        "rules": {},
    }
    assert answer["differences"][-1]["rules"] == {"v100": ["torch-gpu-architecture"]}


def test_a_list_in_the_settings_is_locked_refreshed_and_checked(index):
    write("resolve-env.toml", SETTINGS)
    assert run("lock").status == run("lock", "--check").status == 0
    index.add("lib 2")
    assert run("lock", "--refresh", "-U").status == 0
    assert pins("locks/v100.txt")["lib"] == pins("locks/h100.txt")["lib"] == "2"
    assert run("check").status == 0
    Path("locks/v100.txt").write_text(Path("locks/v100.txt").read_text().replace("2.10", "2.11"))
    assert "locks/v100.txt:" in run("check").out.partition(": error: ")[0]


def test_a_plain_file_is_checked_for_each_target():
    write("resolve-env.toml", SETTINGS)
    write("requirements.in", "torch==2.11.0")
    result = run("check", "requirements.in")
    assert (result.status, "the GPU is V100" in result.out) == (1, True)
    assert run("check", "requirements.in", "--target=h100").status == 0


def test_one_target_of_the_fleet_can_be_locked_alone():
    write("resolve-env.toml", SETTINGS)
    assert run("lock", "--target=h100").status == 0
    assert [path.name for path in Path("locks").iterdir()] == ["h100.txt"]


def test_a_target_with_no_lock_stops_no_other():
    write("requirements.in", "torch==2.11.0")
    result = run("lock", *FLEET, "-o", "{target}.txt")
    assert (result.status, Path("v100.txt").exists(), Path("h100.txt").exists()) == (1, False, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "one.txt"], "each target needs a lock of its own"),
        (["--target=h200x"], "there is no target 'h200x'"),
        (["--refresh"], "--refresh writes each lock for its own target"),
    ],
)
def test_bad_input_writes_nothing(words, message):
    result = run("lock", *FLEET, *words)
    assert (result.status, message in result.err, list(Path().glob("*.txt"))) == (2, True, [])


def test_what_takes_one_lock_asks_which():
    write("resolve-env.toml", SETTINGS)
    run("lock")
    assert "name one of those locks" in run("why", "torch").err
    with pytest.raises(resolve_env.InputError, match="there are 2 targets"):
        resolve_env.lock()


def test_saving_a_target_adds_it_to_the_fleet():
    write("resolve-env.toml", SETTINGS)
    assert run("detect", "--save", "here").status == 0
    assert 'target = ["v100", "h100", "here"]' in Path("resolve-env.toml").read_text()
