"""`add`: installing into an environment with the least change that breaks nothing."""

import io
from types import SimpleNamespace

import pytest

from support.index import FolderIndex
from support.project import Venv, run, write

VENDORS_TORCH = "2.6.0a0+df5bbc09d1.nv24.12"


@pytest.fixture
def venv():
    return Venv()


def add(*words):
    return run("add", "--venv=venv", "--gpu=none", "--no-builtin-rules", *words)


def test_a_vendors_torch_stays_and_the_release_that_fits_it_is_taken(index, venv, installer):
    index.add("torch 2.10.0")
    index.add("plugin 1", "torch>=2")
    index.add("plugin 2", "torch>=2.9")
    venv.put(f"torch {VENDORS_TORCH}")
    result = add("plugin", "--yes")
    assert venv.installed == ["plugin-1", f"torch-{VENDORS_TORCH}"]
    assert "ask for plugin==2" in result.err
    refused = add("plugin==2", "--yes")
    assert (refused.status, "is replaced only if you name torch" in refused.err) == (1, True)
    assert add("plugin==2", "torch", "--yes").status == 0
    assert venv.installed == ["plugin-2", "torch-2.10.0"]


def test_a_release_for_another_python_is_not_suggested(index, venv):
    index.add("plugin 1")
    index.add("plugin 2", python=">=4")
    result = add("plugin", "--yes")
    assert (venv.installed, "plugin==2" in result.err) == (["plugin-1"], False)


def test_what_must_move_moves_no_further_than_it_must(index, venv):
    index.releases("lib", "1 2 3")
    index.releases("other", "1 2")
    index.add("plugin 1", "lib>=2", "other")
    venv.put("lib 1")
    venv.put("other 1")
    assert add("plugin", "--yes").status == 0
    assert venv.installed == ["lib-2", "other-1", "plugin-1"]


@pytest.mark.parametrize("is_mended", [True, False])
def test_an_installed_import_is_not_broken(index, venv, is_mended):
    index.add("lib 1", files={"lib.py": "old = 1"})
    index.add("lib 2", files={"lib.py": "new = 1"})
    index.add("app 1", "lib", files={"app.py": "from lib import old"})
    if is_mended:
        index.add("app 2", "lib", files={"app.py": "from lib import new"})
    index.add("plugin 1", "lib>=2")
    venv.put("lib 1", files={"lib.py": "old = 1"})
    venv.put("app 1", "lib", files={"app.py": "from lib import old"})
    result = add("plugin", "--yes")
    expected = (0, ["app-2", "lib-2", "plugin-1"]) if is_mended else (1, ["app-1", "lib-1"])
    assert (result.status, venv.installed) == expected


def test_what_is_wrong_already_is_left_alone(index, venv):
    index.add("lib 1", files={"lib.py": "old = 1"})
    index.add("lib 2", files={"lib.py": ""})
    index.add("plugin 1")
    venv.put("lib 2", files={"lib.py": ""})
    venv.put("app 1", "lib<2", "private", files={"app.py": "from lib import old"})
    assert (add("plugin", "--yes").status, venv.installed) == (0, ["app-1", "lib-2", "plugin-1"])


def test_a_package_is_not_installed_over_one_that_stands_in_for_it(index, venv):
    index.add("onnxruntime 1", files={"onnxruntime/core.py": "cpu = 1"})
    index.add("app 1", "onnxruntime")
    venv.put("onnxruntime-gpu 1", files={"onnxruntime/core.py": "gpu = 1"})
    assert (add("app", "--yes").status, venv.installed) == (0, ["app-1", "onnxruntime_gpu-1"])
    assert run("audit", "venv").status == 0
    named = add("onnxruntime", "--yes")
    assert (named.status, "both write onnxruntime/core.py" in named.err) == (1, True)


def test_an_ancient_release_is_no_way_round_a_change(index, venv):
    index.add("lib 1", date="2026-01-01")
    index.add("lib 2", date="2026-03-01")
    index.add("plugin 0.1", date="2019-01-01")
    index.add("plugin 1", "lib>=2", date="2024-06-01")
    venv.put("lib 1")
    assert (add("plugin", "--yes").status, venv.installed) == (0, ["lib-2", "plugin-1"])


def test_torchvision_comes_from_the_index_of_the_installed_build(index, venv, tmp_path, serve):
    index.add("torchvision 0.22.1", "torch==2.7.1")
    builds = FolderIndex(tmp_path / "whl" / "cpu")
    builds.add("torch 2.7.1+cpu")
    builds.add("torchvision 0.22.1+cpu", "torch==2.7.1")
    mirror = serve(SimpleNamespace(folder=tmp_path / "whl"), prefix="/whl")
    mirror.json = False
    venv.put("torch 2.7.1+cpu")
    assert add("torchvision", "--yes", "--torch-index-url", mirror.url).status == 0
    assert venv.installed == ["torch-2.7.1+cpu", "torchvision-0.22.1+cpu"]


def test_files_and_wheels_can_be_named(index, venv):
    index.releases("lib", "1 2")
    write("more.txt", "lib")
    write("bounds.txt", "lib<2")
    assert add(index.add("plugin 1"), "-r", "more.txt", "-c", "bounds.txt", "--yes").status == 0
    assert venv.installed == ["lib-1", "plugin-1"]
    assert "has all of that already" in add("lib").err


@pytest.mark.parametrize(("words", "answer", "status"), [(["--dry-run"], "y", 0), ([], "n", 1)])
def test_nothing_changes_without_a_yes(index, venv, monkeypatch, words, answer, status):
    index.add("plugin 1")
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    before = venv.snapshot()
    result = add("plugin", *words)
    assert (result.status, "plugin (new) -> 1" in result.err) == (status, True)
    assert venv.snapshot() == before


def test_a_failed_step_leaves_the_environment_as_it_was(index, venv):
    index.add("lib 2")
    metadata = "Metadata-Version: 2.2\nName: plugin\nVersion: 1\nRequires-Dist: lib>=2\n"
    backend = '[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = ["."]\n'
    index.add_sdist("plugin 1", {"PKG-INFO": metadata, "pyproject.toml": backend, "b.py": "1 / 0"})
    venv.put("lib 1", files={"lib.py": ""})
    before = venv.snapshot()
    assert (add("plugin", "--yes").status, venv.snapshot()) == (3, before)


def test_something_must_be_named(venv):
    assert (add().status, add("two words").status) == (2, 2)
