"""With no flag, `lock` reads a project as its user runs it, and by the time it was written in."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.index import metadata_text
from support.project import TARGET, lock, pins, run, write

PROJECT = '[project]\nname = "mine"\nversion = "1"\ndependencies = ["app"]\n'


@pytest.fixture(autouse=True)
def _packages(index):
    index.add("app 1", files={"app.py": ""}, date="2020-01-01")
    index.add("pyyaml 1", files={"yaml.py": ""})


def commit(day):
    if not shutil.which("git"):
        pytest.skip("needs git")
    variables = os.environ | {"GIT_COMMITTER_DATE": f"{day}T12:00:00Z"}
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Work"]):
        subprocess.run([*git, *words], check=True, env=variables)


@pytest.mark.parametrize(
    "files",
    [
        {"main.py": "import yaml"},
        {"main.py": "from tools import load", "tools/load.py": "import yaml"},
        {"src/mine/__init__.py": "from . import load", "src/mine/load.py": "import yaml"},
        {"scripts/go.py": "import yaml", "README.md": "Run `python -u scripts/go.py --fast`."},
        {"mine/cli.py": "import yaml", "README.md": "    python -m mine.cli"},
    ],
)
def test_an_undeclared_import_of_an_entry_is_added_with_its_reason(files):
    for path, text in files.items():
        write(path, text)
    assert (lock("app").status, pins()) == (0, {"app": "1", "pyyaml": "1"})
    assert ".py imports yaml" in Path("requirements.txt").read_text()


@pytest.mark.parametrize(
    "files",
    [
        {"main.py": "try:\n import yaml\nexcept ImportError:\n pass"},
        {"main.py": "def rarely():\n import yaml"},
        {"tools/convert.py": "import yaml"},
        {"test_main.py": "import yaml"},
        {"main.py": "import yaml", "vendored/yaml/__init__.py": ""},
        {"main.py": "import yaml", "yaml/.keep": ""},
    ],
)
def test_nothing_is_added_for_code_that_need_not_run_or_for_a_namesake(files):
    for path, text in files.items():
        write(path, text)
    assert (lock("app").status, pins()) == (0, {"app": "1"})


@pytest.mark.parametrize("name", ["requirements-dev.in", "docs.in", "test-requirements.in"])
def test_requirements_for_tools_do_not_have_to_serve_the_code(name):
    write("main.py", "import yaml")
    write(name, "app")
    assert "yaml" not in run("lock", name, "-o", "-", *TARGET, "--gpu", "none").out


def test_what_the_project_keeps_in_an_extra_is_not_added():
    write("pyproject.toml", f'{PROJECT}[project.optional-dependencies]\nall = ["PyYAML"]')
    write("main.py", "import yaml")
    result = run("lock", *TARGET, "--gpu", "none")
    assert (result.status, pins()) == (0, {"app": "1"})
    assert "has pyyaml in an extra. Choose that with --extra" in result.err


def test_a_name_alone_or_an_sdist_draws_a_warning_and_adds_nothing(index):
    index.add("oddity 1", files={"oddity.py": ""})
    index.add_sdist("fire 1", {"PKG-INFO": metadata_text("fire", "1")})
    write("main.py", "import oddity, fire")
    findings = lock("app", "--format", "json").json["findings"]
    assert (pins(), [each["severity"] for each in findings]) == ({"app": "1"}, ["warning"] * 2)


@pytest.mark.parametrize("line", ["from google import genai", "import google.genai.types"])
@pytest.mark.parametrize("beside", ["app", "app protobuf"])
def test_a_part_of_a_namespace_is_added(index, line, beside):
    index.add("protobuf 1", files={"google/protobuf/__init__.py": ""})
    index.add("google-genai 1", files={"google/genai/__init__.py": "", "google/genai/types.py": ""})
    write("main.py", line)
    assert (lock(beside).status, "google-genai" in pins()) == (0, True)


def test_the_commit_date_shows_which_package_used_to_bring_a_module(index):
    index.add("knob 1", files={"dial.py": ""}, date="2021-01-01")
    index.add("cli 1", "knob", date="2021-01-01")
    index.add("cli 2", date="2024-01-01")
    write("main.py", "import dial")
    commit("2022-01-01")
    result = lock("cli")
    assert (pins(), "cli used to bring it" in result.err) == ({"cli": "2", "knob": "1"}, True)


def test_what_is_added_fits_the_protobuf_of_the_lock(index):
    runtime = {"google/protobuf/__init__.py": ""}
    runtime["google/protobuf/runtime_version.py"] = "def ValidateProtobufRuntimeVersion(*a): pass"
    index.releases("protobuf", "5.29.0 6.31.1", files=runtime)
    check = "from google.protobuf import runtime_version as r\nr.ValidateProtobufRuntimeVersion"
    for version, generator in (("2.19", "5, 28, 3"), ("2.20", "6, 30, 0"), ("2.21", "6, 31, 1")):
        files = {"tensorboard.py": f"{check}(r.Domain, {generator}, '', 'a.proto')"}
        index.add(f"tensorboard {version}", "protobuf", files=files)
    index.add("frame 1", "protobuf<6")
    write("main.py", "import tensorboard")
    assert lock("frame", "--no-builtin-rules").status == 0
    assert pins() == {"frame": "1", "protobuf": "5.29.0", "tensorboard": "2.19"}


@pytest.fixture
def torch(index):
    for version, day in (("2.5.1", "2024-10-29"), ("2.6.0", "2025-01-29")):
        index.add(f"torch {version}", files={"torch.py": "def load(*a, **k): pass"}, date=day)


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize(
    ("code", "version"),
    [
        ("model = torch.load(path)\nmodel.eval()", "2.5.1"),
        ("saved = torch.load(\n path)\nnet = saved['ema'].float()\nnet.state_dict()", "2.5.1"),
        ("saved = torch.load(path)\nprint(saved['args'])", "2.5.1"),
        ("saved = torch.load(path)\nprint(saved['loss'].item())", "2.5.1"),
        ("model = torch.load(path, weights_only=False)\nmodel.eval()", "2.6.0"),
        ("model.load_state_dict(torch.load(path))\nmodel.eval()", "2.6.0"),
        ("state = torch.load(path)\nmodel.load_state_dict(state['model'])\nmodel.eval()", "2.6.0"),
        ('"""torch.load(path).eval()"""', "2.6.0"),
        ("def unused():\n torch.load(path).eval()", "2.6.0"),
        ("def used():\n torch.load(path).eval()\nused()", "2.5.1"),
    ],
)
def test_loading_a_whole_model_holds_torch_back(code, version):
    write("main.py", f"import torch\n{code}")
    assert (lock("torch", "--no-builtin-rules").status, pins()) == (0, {"torch": version})


@pytest.mark.parametrize(
    ("code", "version"),
    [
        ("table.resample('15T')", "2.3.3"),
        ("pd.date_range('2020', periods=3, freq='H')", "2.3.3"),
        ("table.resample('MS')", "3.0.0"),
        ("audio.resample(16000)", "3.0.0"),
        ("pd.date_range('H', periods=3, freq=chosen)", "3.0.0"),
    ],
)
def test_a_value_that_is_no_longer_taken_holds_its_package_back(index, code, version):
    for release in ("2.3.3", "3.0.0"):
        index.add(f"pandas {release}", files={"pandas.py": "def date_range(*a, **k): pass"})
    write("main.py", f"import pandas as pd\n{code}")
    assert (lock("pandas", "--no-builtin-rules").status, pins()) == (0, {"pandas": version})


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize(
    ("requirement", "day", "line"),
    [("torch==2.6.0", "2023-01-01", "main.py:2: warning:"), ("torch", "2025-06-01", "note:")],
)
def test_a_changed_call_that_holds_nothing_back_is_reported(requirement, day, line):
    write("main.py", "import torch\ntorch.load(path).eval()")
    commit(day)
    (said,) = [x for x in lock(requirement, "--no-builtin-rules").err.split("\n") if "whole" in x]
    assert (pins(), line in said) == ({"torch": "2.6.0"}, True)


@pytest.mark.parametrize(
    ("path", "body", "day", "version"),
    [
        ("main.py", "return lib.old", "2022-01-01", "1"),
        ("main.py", "return lib.old", "2025-01-01", "2"),
        ("main.py", "try: return lib.old\n except AttributeError: pass", "2022-01-01", "2"),
        ("tools/unused.py", "return lib.old", "2022-01-01", "2"),
    ],
)
def test_a_name_that_went_after_the_code_was_written_holds_its_package_back(
    index, path, body, day, version
):
    index.add("lib 1", files={"lib.py": "old = 1"}, date="2021-01-01")
    index.add("lib 2", files={"lib.py": ""}, date="2024-01-01")
    write(path, f"import lib\ndef later():\n {body}\nhooks = [later]")
    commit(day)
    assert (lock("lib").status, pins()) == (0, {"lib": version})


def test_a_major_release_since_the_last_commit_suggests_a_run_once(index):
    index.add("lib 1.5", date="2021-01-01")
    index.add("lib 2.0", date="2024-01-01")
    write("requirements.in", "lib")
    commit("2022-01-01")
    assert "lib 1 to 2. To be sure that it runs" in lock("lib app").err
    assert "--run" not in lock("lib app").err


def test_the_table_of_modules_is_read_from_the_wheels(index):
    files = ("acme/__init__.py", "tests/__init__.py", "_private.py", "helper.py")
    index.add("acme 1", files=dict.fromkeys(files, ""))
    index.add("space-rocket 1", files={"space/rocket/__init__.py": "", "space/rocket/a.py": ""})
    table = run("rules", "modules", "acme", "space-rocket").out.partition("\n\n")[2]
    assert table == 'acme = ["acme"]\n"space.rocket" = ["space-rocket"]\nyaml = ["pyyaml"]\n'
