"""`rules replay` and `rules canary`: rules that are found by running workloads."""

import shutil
import sys
from datetime import date, timedelta
from pathlib import Path

import pytest
import tomlkit

from resolve_env.knowledge import Knowledge
from resolve_env.model.workload import Workload
from resolve_env.sandbox.process import can_cut_off
from support.knowledge import KNOWLEDGE
from support.project import run

pytestmark = pytest.mark.skipif(not shutil.which("uv"), reason="pip is too slow for many runs")
OWN = ("--no-builtin-rules", "--into", "rules")
PYTHON = "{}.{}".format(*sys.version_info)
HAS, LACKS = {"hub.py": "def fetch(): pass"}, {"hub.py": ""}
NEEDS = {"app.py": "from hub import fetch"}


def ago(days):
    return str(date.today() - timedelta(days))


def give_workload(monkeypatch, code):
    workloads = {"app": Workload(("app",), code, PYTHON)}
    monkeypatch.setattr(Knowledge, "workloads", property(lambda _: workloads))


@pytest.fixture(autouse=True)
def _knowledge(monkeypatch):
    give_workload(monkeypatch, "import app\n")
    monkeypatch.setattr(Knowledge, "date", ago(10))


@pytest.fixture
def history(index):
    for version, days, files in ((1, 900, HAS), (2, 800, HAS), (3, 300, LACKS), (4, 200, LACKS)):
        index.add(f"hub {version}", files=files, date=ago(days))
    index.add("app 1", "hub", files={"app.py": ""}, date=ago(850))
    index.add("app 2", "hub", files=NEEDS, date=ago(840))
    index.add("app 3", "hub", files=NEEDS, date=ago(700))


def only_file(pattern="*/*.toml"):
    (path,) = Path("rules").glob(pattern)
    return tomlkit.parse(path.read_text()).unwrap()


def test_a_replay_writes_a_proven_rule_with_every_edge(index, history):
    index.add("app 4", "hub", files={"app.py": ""}, date=ago(250))
    assert run("rules", "replay", *OWN).status == 1
    rule = only_file()
    assert rule["when"]["packages"] == {"app": ">=2,<4", "hub": ">=3"}
    assert (rule["evidence"], rule["breaks-import"]) == ("reproduced", ["app"])
    assert run("rules", "lint", "rules", "--no-builtin-rules").status == 0
    again = run("rules", "replay", *OWN)
    assert ("found again" in again.out, "Run 1" in again.err) == (True, False)
    assert run("rules", "replay", *OWN, "--rules", "rules").status == 0


def test_a_package_that_is_no_longer_brought_is_added(index):
    index.add("click 1", files={"click.py": ""}, date=ago(900))
    index.add("cli 1", "click", date=ago(900))
    index.add("cli 2", date=ago(100))
    index.add("app 1", "cli", files={"app.py": "import click"}, date=ago(800))
    run("rules", "replay", "app", *OWN)
    rule = only_file()
    assert rule["when"] == {"packages": {"app": ">=1"}, "absent": ["click"]}
    assert rule["evidence"] == "reproduced"


def test_the_canary_proposes_a_rule_for_a_new_failure(index):
    index.add("hub 1", files=HAS, date=ago(100))
    index.add("app 1", "hub", files=NEEDS, date=ago(90))
    assert run("rules", "canary", *OWN).status == 0
    index.add("hub 2", files=LACKS, date=ago(1))
    assert run("rules", "canary", *OWN, "--rebuild").status == 1
    assert only_file()["when"]["packages"] == {"app": ">=1", "hub": ">=2"}


def test_the_canary_proposes_an_end_for_a_rule_that_a_release_has_mended(index, history):
    run("rules", "replay", *OWN)
    before = only_file()
    assert run("rules", "canary", *OWN, "--rules", "rules").status == 0
    index.add("app 4", "hub", files=NEEDS, date=ago(3))
    index.releases("app", "5 6", "hub", files={"app.py": ""}, date=ago(2))
    assert "mended by app 5" in run("rules", "canary", *OWN, "--rules", "rules", "--rebuild").out
    assert only_file("*/*.ended")["when"]["packages"] == {"app": ">=2,<5", "hub": ">=3"}
    assert only_file() == before


def test_the_canary_closes_a_range_that_ended_at_the_newest_release(index, history):
    run("rules", "replay", *OWN)
    [path] = Path("rules").glob("*/*.toml")
    text = path.read_text().replace('app = ">=2"', 'app = ">=2,<=3"')
    path.write_text(text.replace("[when]\n", '[when]\nopen-ended = ["app"]\n'))
    index.add("app 4", "hub", files=NEEDS, date=ago(3))
    index.add("app 5", "hub", files={"app.py": ""}, date=ago(2))
    run("rules", "canary", *OWN, "--rules", "rules", "--rebuild")
    assert only_file("*/*.ended")["when"] == {"packages": {"app": ">=2,<5", "hub": ">=3"}}


def test_a_failure_that_no_rule_explains_is_not_passed_over(index):
    index.add("app 1", files={"app.py": "1 / 0"}, date=ago(90))
    result = run("rules", "canary", *OWN)
    assert (result.status, "ZeroDivisionError" in result.out) == (3, True)


def test_a_package_with_no_workload_is_bad_input():
    assert "there is no workload for ap" in run("rules", "replay", "ap", *OWN).err


@pytest.mark.skipif(not can_cut_off(), reason="this system gives a program no network of its own")
def test_a_workload_has_only_a_loopback_network(index, monkeypatch):
    index.add("app 1", date=ago(90))
    code = "import os, socket\nsocket.create_server(('127.0.0.1', 0))\n"
    ours = Path("/proc/self/ns/net").readlink()
    give_workload(monkeypatch, f"{code}assert os.readlink('/proc/self/ns/net') != '{ours}'")
    assert run("rules", "canary", *OWN).status == 0


def test_every_shipped_workload_compiles_and_is_named_for_its_package(monkeypatch):
    monkeypatch.undo()
    for name, workload in KNOWLEDGE.workloads.items():
        compile(workload.code, name, "exec")
        assert workload.needs[0].partition("[")[0] == name
