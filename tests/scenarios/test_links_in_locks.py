import json
import subprocess
from pathlib import Path

import pytest

from support.index import metadata_text
from support.project import TARGET, Venv, lock, pins, run, write, write_rule

HAS, LACKS = {"hub.py": "def fetch(url, token=None): pass"}, {"hub.py": ""}
NEEDS = {"app.py": "from hub import fetch"}


@pytest.fixture
def hub(index):
    index.releases("hub", "0.1 0.2", files=LACKS)
    index.releases("hub", "0.3 0.4 0.5", files=HAS)
    index.releases("hub", "0.6 0.7 1.0", files=LACKS)


def test_the_provider_is_held_at_the_exact_boundary_with_its_reason(index, hub):
    index.add("app 1.0", "hub", files=NEEDS)
    assert (lock("app").status, pins()) == (0, {"app": "1.0", "hub": "0.5"})
    text = Path("requirements.txt").read_text()
    assert "hub <0.6: app 1.0 imports fetch" in text
    assert "up to date" in lock("app").err
    assert "link-app-hub-fetch" in run("why", "hub").out


def test_the_importer_moves_when_the_provider_is_pinned(index, hub):
    index.releases("app", "1 2", "hub", files={"app.py": ""})
    index.releases("app", "3 4 5", "hub", files=NEEDS)
    assert (lock("app hub==0.2").status, pins()) == (0, {"app": "2", "hub": "0.2"})


def test_what_the_pins_leave_no_way_to_mend_is_written_with_a_warning(index, hub):
    index.add("app 1.0", "hub", files=NEEDS)
    result = lock("app==1.0 hub==1.0")
    assert (result.status, pins()["hub"]) == (0, "1.0")
    assert "warning: app 1.0 imports fetch, which hub 1.0 does not have" in result.err


def test_a_name_that_no_release_has_moves_nothing(index, hub):
    index.add("app 0.9", "hub", files={"app.py": ""})
    index.add("app 1.0", "hub", files={"app.py": "from hub import never"})
    assert "warning" in lock("app").err
    assert pins() == {"app": "1.0", "hub": "1.0"}


@pytest.mark.parametrize("flags", [["--no-link-check"], ["--ignore", "link-app-hub-fetch"]])
def test_it_can_be_turned_off(index, hub, flags):
    index.add("app 1.0", "hub", files=NEEDS)
    assert (lock("app", *flags).status, pins()["hub"]) == (0, "1.0")


def test_only_the_table_names_a_package_to_add(index):
    index.add("setuptools 81", files={"pkg_resources/__init__.py": ""})
    index.add("setuptools 82", files={"setuptools/__init__.py": ""})
    index.add("stranger 1", files={"stranger.py": ""})
    index.add("app 1", files={"app.py": "import pkg_resources, stranger"})
    assert "app 1 imports stranger, which no package here provides" in lock("app").err
    assert pins() == {"app": "1", "setuptools": "81"}


def test_an_sdist_is_read_too(index, hub):
    info = "Metadata-Version: 2.2\nName: app\nVersion: 1\nRequires-Dist: hub\n"
    index.add_sdist("app 1", {"PKG-INFO": info, "src/app/__init__.py": NEEDS["app.py"]})
    assert (lock("app").status, pins()["hub"]) == (0, "0.5")


def test_a_pure_package_can_be_held_at_a_release_that_has_only_an_sdist(index, hub):
    index.add("app 1.0", "hub", files=NEEDS)
    index.add_sdist("hub 0.5.1", {"PKG-INFO": "Name: hub\nVersion: 0.5.1", **HAS})
    assert (lock("app").status, pins()["hub"]) == (0, "0.5.1")


def test_a_repeated_lock_fetches_no_wheel_data(index, hub, server):
    index.add("app 1.0", "hub", files=NEEDS)
    lock("app")
    server.requests.clear()
    Path("requirements.txt").unlink()
    assert (lock("app", "--rebuild").status, pins()["hub"]) == (0, "0.5")
    assert not [x for x in server.requests if ".whl" in str(x)]


NOTEBOOK = json.dumps(
    {"cells": [{"cell_type": "code", "source": ["!pip list\n", "from hub import fetch"]}]}
)


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({"train.py": "from hub import fetch"}, "0.5"),
        ({"a.ipynb": NOTEBOOK}, "0.5"),
        ({"a.py": "import pkg.b", "pkg/b.py": "import hub\nx = hub.fetch"}, "0.5"),
        ({"a.py": "def f():\n from hub import fetch\nif __name__ == '__main__':\n f()"}, "0.5"),
        ({"a.py": "def f():\n from hub import fetch"}, "1.0"),
        ({"a.py": "try:\n import b\nexcept ImportError:\n pass", "b.py": NEEDS["app.py"]}, "1.0"),
        ({"a.py": "from hub import fetch", "hub.py": ""}, "1.0"),
        ({"tests/a.py": "from hub import fetch"}, "1.0"),
        ({"env/pyvenv.cfg": "", "env/a.py": "from hub import fetch"}, "1.0"),
        ({".gitignore": "old/", "old/a.py": "from hub import fetch"}, "1.0"),
    ],
)
def test_only_source_that_certainly_runs_holds_a_package_back(hub, files, version):
    subprocess.run(["git", "init", "-q"], check=True)
    for path, text in files.items():
        write(path, text)
    result = lock("hub")
    assert (result.status, pins(), "warning" in result.err) == (0, {"hub": version}, False)


def test_a_keyword_warns_unless_the_call_certainly_runs(index):
    index.add("hub 1", files=HAS)
    index.add("hub 2", files={"hub.py": "def fetch(url): pass"})
    body = "import hub\nclass Client:\n def __init__(self):\n  hub.fetch(1, token=2)"
    index.add("app 1", "hub", files={"app.py": body})
    write("main.py", "from app import Client")
    assert "warning: app 1 passes token to fetch" in lock("app").err
    write("main.py", "from app import Client\nClient()")
    assert (lock("app").status, pins()["hub"]) == (0, "1")


def test_a_use_in_the_source_turns_its_rules_on(index):
    index.releases("a", "1 2")
    write_rule("eight", 'packages = { a = ">=2" }', "note", 'uses = ["8bit"]')
    assert (lock("a").status, pins()) == (0, {"a": "2"})
    write("main.py", "load(load_in_8bit=True)")
    assert (lock("a").status, pins()) == (0, {"a": "1"})


def test_check_points_at_the_line_and_ranges_get_a_note(index, hub):
    write("main.py", "\n\nimport os\nfrom hub import fetch")
    write("r.txt", "hub==1.0")
    assert run("check", "r.txt").status == 0
    result = run("check", "r.txt", "--link-check", *TARGET)
    assert (result.status, result.out.partition(": ")[0]) == (1, "main.py:2")
    write("r.txt", "hub")
    result = run("check", "r.txt", "--link-check")
    assert result.status == 0
    assert result.out.startswith("note: main.py:2: hub 1.0: in a fresh install")


def test_audit_fix_mends_a_link(index, hub, without_uv):
    index.add("app 1.0", "hub", files=NEEDS)
    venv = Venv()
    venv.put("app 1.0", "hub", files=NEEDS)
    venv.put("hub 1.0", files=LACKS)
    assert run("audit", "venv", "--fix", "--yes").status == 0
    assert subprocess.run([venv.python, "-c", "import app"]).returncode == 0


def test_diagnose_names_both_sides_and_the_releases_that_have_the_name(index):
    index.releases("timm", "0.1 0.2 0.3", files={"timm.py": "def old(): pass"})
    index.releases("timm", "0.4 0.5", files={"timm.py": ""})
    frame = '  File "/v/site-packages/app/x.py", line 1, in <module>\n'
    write("log", f"Traceback:\n{frame}ImportError: cannot import name 'old' from 'timm' (/v)")
    (found,) = run("diagnose", "log", "--format", "json").json["findings"]
    assert (list(found["packages"]), found["fix"][-12:]) == (["app", "timm"], " 'timm<=0.3'")
    (found,) = run("diagnose", "log", "--offline", "--format", "json").json["findings"]
    assert (found["confidence"], found["fix"]) == ("medium", "")


def test_an_sdist_may_import_an_extension_that_its_build_makes(index):
    info = metadata_text("fast", "1")
    index.add_sdist("fast 1", {"PKG-INFO": info, "fast/__init__.py": "import fast_2_cuda"})
    result = lock("fast")
    assert (result.status, "fast_2_cuda" in result.err) == (0, False)


def test_a_module_that_wraps_its_namesake_needs_the_real_one(index):
    alters_path = "import sys\nsys.path.append('x')\nimport app.tensorboard"
    files = {"app/__init__.py": alters_path, "app/tensorboard/__init__.py": "import tensorboard"}
    index.add("app 1", files=files)
    index.add("tensorboard 2", files={"tensorboard.py": ""})
    assert (lock("app").status, pins()) == (0, {"app": "1", "tensorboard": "2"})
