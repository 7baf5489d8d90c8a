"""The knowledge base is one value, and nothing that is cached outlives a change to it."""

import shutil

import pytest

from resolve_env.config import load
from resolve_env.knowledge import Knowledge
from support.knowledge import KNOWLEDGE
from support.project import TARGET, lock, pins, run, write, write_rule


@pytest.fixture
def edit_knowledge(tmp_path, monkeypatch):
    """Makes the tool use a copy of the knowledge base, and adds text to the end of one file."""
    folder = tmp_path / "knowledge"
    shutil.copytree(KNOWLEDGE.folder, folder, ignore=shutil.ignore_patterns("ledger"))
    monkeypatch.setattr(load, "built_in_knowledge", lambda: Knowledge(folder))

    def append(name, text):
        with (folder / name).open("a") as file:
            file.write(f"\n{text}\n")

    return append


def test_a_cached_link_check_follows_a_new_module_provider(index, edit_knowledge):
    index.add("acme-core 1", files={"acme.py": "from hub import old", "other.py": ""})
    index.add("hub 1", files={"hub.py": "old = 1"})
    index.add("hub 2", files={"hub.py": ""})
    lock("acme-core hub")
    assert pins()["hub"] == "2"
    edit_knowledge("modules.toml", 'acme = ["acme-core"]')
    lock("acme-core hub", "-U")
    assert pins()["hub"] == "1"


def test_the_cached_uses_of_the_source_follow_a_new_sign(index, edit_knowledge):
    index.releases("app", "1 2")
    write("main.py", "juggle()")
    write_rule("drops", 'packages = { app = "==2" }', "note", 'uses = ["juggling"]')
    lock("app", "--source", "main.py")
    assert pins() == {"app": "2"}
    edit_knowledge("uses.toml", '[juggling]\nsigns = ["juggle"]')
    lock("app", "--source", "main.py", "-U")
    assert pins() == {"app": "1"}


def test_a_fact_about_a_package_needs_no_code(index, edit_knowledge):
    index.add("numpy 1")
    edit_knowledge("packages.toml", 'numpy-base = "numpy"')
    write("environment.yml", "dependencies:\n  - numpy-base")
    assert run("lock", "environment.yml", *TARGET, "--gpu", "none").status == 0
    assert pins() == {"numpy": "1"}
