import json
import sys
from pathlib import Path

import pytest

from support.project import TARGET, lock, pins, run, write, write_rule

pytestmark = pytest.mark.usefixtures("without_uv")
OWN = ("--rules", "rules", "--no-builtin-rules")
PYTHON = "{}.{}".format(*sys.version_info)


@pytest.fixture
def pair(index):
    index.releases("hub", "1 2", files={"hub.py": "def fetch(): pass"}, date="2024-01-01")
    index.releases("hub", "3 4", files={"hub.py": ""}, date="2025-01-01")
    index.add("app 1", "hub", files={"app.py": ""}, date="2023-01-01")
    index.releases(
        "app", "2 3", "hub", files={"app.py": "from hub import fetch"}, date="2024-02-01"
    )


def rule(symptom="cannot import name 'fetch'", passes="hub==2"):
    more = f'evidence = "reproduced"\ncause = "c"\nsources = ["s"]\nsymptoms = ["{symptom}"]'
    probe = f'code = "import app"\npython = "{PYTHON}"\nfails = ["app==3", "hub==3"]'
    when = f'packages = {{ app = ">=2", hub = ">=3" }}\n[probe]\n{probe}'
    write_rule("fetch", f'{when}\npasses = ["app==3", "{passes}"]', more=more)


def test_reproduced_needs_a_current_proof(pair):
    rule()
    assert "no current proof" in run("rules", "lint", *OWN).out
    assert run("rules", "probe", *OWN).out.startswith("proven")
    assert run("rules", "lint", *OWN).status == 0
    assert run("rules", "probe", *OWN).out.startswith("current")
    rule(symptom="another error")
    assert run("rules", "lint", *OWN).status == 1
    result = run("rules", "probe", *OWN)
    assert (result.status, "shows another error" in result.out) == (1, True)


def test_a_passing_side_that_fails_is_no_proof(pair):
    rule(passes="hub==4")
    assert "the passing side fails" in run("rules", "probe", *OWN).out


def test_a_mined_rule_has_both_bounds_and_teaches_the_offline_hook(pair):
    assert run("rules", "mine", "app", "--no-builtin-rules").out == "rules/app/app-hub-fetch.toml\n"
    assert "app>=2 with hub>=3" in run("rules", "show", "app-hub-fetch", *OWN).out
    assert run("rules", "lint", *OWN).status == 0
    write("r.txt", "app==2\nhub==4")
    assert run("check", "r.txt", *OWN).status == 1
    assert run("rules", "mine", "app", *OWN).out == ""


def test_a_new_rule_loads_lists_what_is_missing_and_is_never_overwritten():
    assert run("rules", "new", "x", "App<2", "hub>=3").status == 0
    assert "cause: a value is required" in run("rules", "lint", *OWN).out
    assert run("rules", "new", "x", "app").status == 2


def test_the_matrix_joins_releases_that_no_rule_tells_apart(pair):
    rule()
    assert run("rules", "matrix", "app", "hub", *OWN).out.splitlines()[:5] == [
        "        hub, from and to",
        "        1  3",
        "app     2  4",
        "1       .  .",
        "2 to 3  .  X",
    ]


def test_exported_constraints_lead_a_plain_resolver_to_our_lock(pair):
    write("requirements.in", "app")
    assert run("rules", "export", "-o", "c.txt", *TARGET).status == 0
    assert Path("c.txt").read_text().splitlines()[1].startswith("hub<=2  # hub <3: app 3 imports")
    assert (lock("app", "-c", "c.txt", "--no-link-check").status, pins()["hub"]) == (0, "2")
    assert run("rules", "export", "-o", "requirements.in", *TARGET).status == 2


@pytest.mark.parametrize(
    ("side", "change"),
    [
        ("fails", {"status": 0}),
        ("fails", {"saw": ""}),
        ("fails", {"saw": "MemoryError"}),
        ("passes", {"status": 1}),
    ],
)
def test_an_entry_that_does_not_show_the_failure_is_no_proof(pair, side, change):
    rule()
    run("rules", "probe", *OWN)
    path = Path("rules/ledger/fetch.json")
    entry = json.loads(path.read_text())
    path.write_text(json.dumps(entry | {side: entry[side] | change}))
    assert "no current proof" in run("rules", "lint", *OWN).out
