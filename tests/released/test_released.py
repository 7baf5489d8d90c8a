"""Today's code opens what each release stored, and keeps what programs were written against."""

import json
from pathlib import Path

import pytest

from released import interface, sample
from support.project import run, write

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/interface.json"))
# Sentences may be reworded, and the knowledge base's date moves on. Keys and types must stay.
MAY_CHANGE = {
    *("summary", "cause", "remedy", "symptom", "checked", "why", "what", "notices", "text"),
    *("conflicts", "verdict", "facts", "needed_by", "remedies", "knowledge_date"),
}

# Values that a release got wrong, each with the right one.
CORRECTED = {
    # The lock would have recorded --relax, and overridden the user's pins ever after.
    "resolve-env lock --refresh requirements.txt --relax": "resolve-env check --fix pyproject.toml",
}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def project(release, index, server, monkeypatch):
    """The project as that release left it."""
    monkeypatch.setenv("SAMPLE_HOST", server.host)
    sample.publish(index)
    sample.write_inputs()
    for path in (release / "project").rglob("*"):
        if path.is_file():
            text = path.read_text().replace(sample.STORED_HOST, server.host)
            write(path.relative_to(release / "project"), text)


def assert_kept(old, new, where):
    """Everything in the old JSON is still there. New keys are allowed."""
    assert type(new) is type(old), where
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{where}.{key}"
            if key in MAY_CHANGE or (key, where) == ("version", ".json.runs[0].tool.driver"):
                assert type(new[key]) is type(value), f"{where}.{key}"
            else:
                assert_kept(value, new[key], f"{where}.{key}")
    elif where.endswith(".unchecked"):
        # A later release may check more, and so have more to say that it could not.
        assert_kept(old, new[: len(old)], f"{where}, as released")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for number, pair in enumerate(zip(old, new, strict=True)):
            assert_kept(*pair, f"{where}[{number}]")
    else:
        assert new == CORRECTED.get(old, old), where


@pytest.mark.parametrize("path", sample.LOCKS)
def test_a_lock_is_current_by_its_own_record(project, path):
    result = run("lock", "--refresh", path, "--check")
    assert result.status == 0, result.err


@pytest.mark.parametrize("path", sample.LOCKS)
def test_the_same_command_and_settings_write_the_same_lock(project, server, path):
    stored = Path(path).read_text()
    Path(path).unlink()
    sample.write_lock(path, server)
    assert Path(path).read_text() == stored


def test_a_rule_keeps_its_proof(project):
    assert run("rules", "probe").out.split() == ["current", "app-hub-fetch"]
    assert "app-hub-fetch" not in run("rules", "lint").out


def test_saving_the_same_target_again_changes_nothing(project):
    stored = Path("pyproject.toml").read_text()
    assert run(*sample.SAVE_TARGET.split()).status == 0
    assert Path("pyproject.toml").read_text() == stored


@pytest.mark.parametrize("name", sample.JSON_COMMANDS)
def test_json_keeps_its_keys_and_values(release, project, name, monkeypatch):
    if name.startswith("check"):
        # The project's setting alone is not enough to send `check` online.
        monkeypatch.setenv("RESOLVE_ENV_LINK_CHECK", "1")
    stored = json.loads((release / "json" / f"{name}.json").read_text())
    assert_kept(stored, sample.json_answer(name), "")


def test_rule_ids_stay(release):
    today = {rule["id"] for rule in run("rules", "list", "--format", "json").json["rules"]}
    assert today >= set((release / "rule-ids.txt").read_text().split())


def test_public_names_keep_their_signatures(release):
    stored = json.loads((release / "interface.json").read_text())
    today = interface.describe()
    for name, old in stored["names"].items():
        new = today["names"][name]
        added = [parameter for parameter in new["parameters"] if parameter not in old["parameters"]]
        positional = [parameter for parameter in old["parameters"] if "positional" in parameter]
        assert set(new["parameters"]) >= set(old["parameters"]), name
        assert new["parameters"][: len(positional)] == positional, name
        assert all(" = " in parameter for parameter in added), name
        for key in ("members", "bases"):
            assert set(new.get(key, ())) >= set(old.get(key, ())), name
    for name, keywords in stored["keywords"].items():
        assert set(today["keywords"][name]) >= set(keywords), name


def test_commands_keep_their_flags(release):
    stored = json.loads((release / "interface.json").read_text())
    today = interface.describe()["commands"]
    for command, arguments in stored["commands"].items():
        for name, old in arguments.items():
            new = today[command][name]
            assert new["values"] == old["values"], (command, name)
            if name.startswith("-") and old["repeats"]:
                assert new["repeats"], (command, name)
            if new["choices"]:
                assert old["choices"], (command, name)
                assert set(new["choices"]) >= set(old["choices"]), (command, name)
