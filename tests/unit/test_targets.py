import platform
from pathlib import Path

import pytest
from packaging.version import Version

from resolve_env.machine.installed import read_installed
from resolve_env.machine.interpreter import find_environment
from resolve_env.machine.pip_config import PipConfig
from resolve_env.machine.targets import named_target
from resolve_env.model.target import Platform
from resolve_env.solver.tags import TagRanks
from support.knowledge import KNOWLEDGE
from support.project import Venv, run, write


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("linux", "linux-x86_64-glibc2.28"),
        ("Linux-arm64", "linux-aarch64-glibc2.28"),
        ("x86_64-manylinux_2_31", "linux-x86_64-glibc2.31"),
        ("manylinux2014_x86_64", "linux-x86_64-glibc2.17"),
        ("x86_64-unknown-linux-musl", "linux-x86_64-musl1.2"),
        ("win_amd64", "windows-x86_64"),
        ("x86_64-pc-windows-msvc", "windows-x86_64"),
        ("aarch64-apple-darwin", "macos-aarch64-14.0"),
        ("macosx_10_15_x86_64", "macos-x86_64-10.15"),
    ],
)
def test_platforms(text, meaning):
    assert str(Platform.parse(text)) == str(Platform.parse(meaning)) == meaning


@pytest.mark.parametrize(
    ("where", "tag", "fits"),
    [
        ("linux-x86_64-glibc2.27", "cp311-cp311-manylinux_2_28_x86_64", False),
        ("linux", "cp311-cp311-manylinux_2_28_x86_64", True),
        ("linux", "cp37-abi3-manylinux1_x86_64", True),
        ("linux", "cp312-cp312-manylinux1_x86_64", False),
        ("linux-musl", "cp311-cp311-manylinux2014_x86_64", False),
        ("windows", "cp311-cp311-win_amd64", True),
        ("macos", "cp311-none-macosx_11_0_arm64", True),
        ("macos-13", "cp311-none-macosx_14_0_arm64", False),
    ],
)
def test_wheel_tags(where, tag, fits):
    ranks = TagRanks(Version("3.11"), Platform.parse(where), free_threaded=False)
    assert (ranks.rank(f"a-1-{tag}.whl") is not None) == fits


@pytest.mark.parametrize("name", KNOWLEDGE.targets)
def test_builtin_targets_name_their_gpus(name):
    assert named_target(name, {}, KNOWLEDGE).gpus is not None


def test_an_environment_is_read_without_running_its_packages():
    venv = Venv(".venv")
    venv.put("Some_Name 1.0")
    write(venv.site / "trap.pth", "import pathlib; pathlib.Path('ran').touch()\n")
    write(venv.site / "sitecustomize.py", "open('ran', 'w')\n")
    write("json.py", "open('ran', 'w')\n")
    found = find_environment()
    assert (found.kind, found.python) == ("venv", Version(platform.python_version()))
    assert read_installed(found.sites).versions == {"some-name": Version("1.0")}
    assert not Path("ran").exists()


def test_the_active_venv_comes_before_the_projects(monkeypatch):
    Venv(".venv")
    monkeypatch.setenv("VIRTUAL_ENV", str(Venv("active").folder))
    assert find_environment().prefix.name == "active"


def test_save_keeps_the_rest_of_pyproject_and_becomes_the_default(index):
    before = '[project]  # mine\nname = "x"\ndependencies = ["a"]\n'
    write("pyproject.toml", before)
    index.add("a 1")
    assert run("detect", "--target", "colab-t4", "--save", "colab").status == 0
    assert Path("pyproject.toml").read_text().startswith(before)
    assert "Target: Python 3.12, linux-x86_64-glibc2.35, T4 (7.5), driver 550" in run().err
    assert "Target: Python 3.12, linux-x86_64-glibc2.35, H100 (9.0)\n" in run("--gpu", "H100").err


def test_variables_come_between_settings_and_flags(index, monkeypatch):
    write("requirements.in", "")
    write("resolve-env.toml", 'gpu = "T4"\npython-version = "3.9"\n')
    monkeypatch.setenv("RESOLVE_ENV_GPU", "L4")
    assert run("--format", "json").json["target"]["gpu"] == ["L4 (8.9)"]
    assert run("--format", "json", "--gpu", "none").json["target"]["gpu"] == ["none"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--driver", "12.4"], "--driver: '12.4' is not an NVIDIA driver version"),
        (["--gpu", "none", "--gpu", "T4"], "--gpu: none cannot be combined with a GPU"),
        (["--python-version", "311"], "--python-version: '311' is not a version of Python"),
        (["--platform", "linux-sparc"], "--platform: 'linux-sparc' is not a platform"),
        (["--target", "colab"], "did you mean colab-t4?"),
        (["--venv", "."], "is not an environment"),
        (["--gpus", "T4"], "did you mean --gpu?"),
    ],
)
def test_a_bad_target_is_bad_input(flags, message):
    result = run("detect", *flags)
    assert result.status == 2
    assert message in result.err


def test_pip_settings_rise_from_file_to_variable(monkeypatch):
    monkeypatch.delenv("PIP_INDEX_URL")
    assert PipConfig.load(None).index_url.address.endswith("/simple")
    write(
        "pip.conf",
        "[install]\nindex_url = http://b.test/%41\n[global]\nindex-url = http://a.test\n",
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    assert PipConfig.load(None).index_url.address == "http://b.test/%41"
    monkeypatch.setenv("PIP_INDEX_URL", "http://c.test")
    assert PipConfig.load(None).index_url.address == "http://c.test"
