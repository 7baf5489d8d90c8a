"""Packages that are built against torch: marked in the lock, and built after it."""

from pathlib import Path

import pytest
from packaging.version import Version

from resolve_env.install import torch_extensions
from resolve_env.machine import gpus
from resolve_env.machine.compilers import cuda_toolkit
from resolve_env.metadata.build_needs import build_needs
from resolve_env.model.target import Gpu
from support.index import metadata_text
from support.project import Venv, run, write

BACKEND = """
import torch, helper, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    stem = "NAME-1".replace("-", "_", "NAME".count("-"))
    files = {"built.py": f"against = {torch.__version__!r}", f"{stem}.dist-info/RECORD": ""}
    files[f"{stem}.dist-info/METADATA"] = open("PKG-INFO").read()
    files[f"{stem}.dist-info/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true"
    with zipfile.ZipFile(f"{folder}/{stem}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
    return f"{stem}-py3-none-any.whl"
"""
PROJECT = '[build-system]\nrequires = ["helper"]\nbuild-backend = "b"\nbackend-path = ["."]\n'


def source_of(name, backend=BACKEND):
    files = {"PKG-INFO": metadata_text(name, "1"), "pyproject.toml": PROJECT}
    return files | {"b.py": backend.replace("NAME", name)}


@pytest.fixture
def venv(index):
    for version in ("2.8.0", "2.9.0"):
        index.add(f"torch {version}", files={"torch.py": f"__version__ = '{version}'"})
    index.add("helper 1", "deeper", files={"helper.py": "import deeper"})
    index.add("deeper 1", files={"deeper.py": ""})
    index.add("setuptools 80")
    return Venv(".venv")


def lock(lines, *flags):
    write("requirements.in", lines)
    return run("lock", "--gpu=none", "--no-link-check", "--no-builtin-rules", *flags)


@pytest.mark.parametrize("output", ["requirements.txt", "pylock.toml"])
def test_it_is_built_against_the_locked_torch_and_again_for_another(index, venv, installer, output):
    index.add_sdist("fast 1", source_of("fast"))
    for version in ("2.8.0", "2.9.0"):
        assert "must be built against" in lock(f"torch=={version}\nfast", "-o", output).err
        assert run("sync", output).status == 0
        assert (venv.site / "built.py").read_text() == f"against = '{version}'"
        assert venv.installed == ["fast-1", f"torch-{version}"]
    assert "no change" in run("sync", output).err


def test_a_build_that_fails_takes_torch_back_out(index, venv):
    index.add_sdist("fast 1", source_of("fast", "import torch\n1 / 0"))
    lock("torch\nfast")
    before = venv.snapshot()
    assert (run("sync").status, venv.snapshot()) == (3, before)


def test_add_builds_against_the_installed_torch(index, venv):
    index.add_sdist("fast 1", source_of("fast"))
    venv.put("torch 2.6.0a0+nv1", files={"torch.py": "__version__ = 'theirs'"})
    assert run("add", "fast", "--yes", "--gpu=none", "--no-link-check").status == 0
    assert (venv.site / "built.py").read_text() == "against = 'theirs'"


@pytest.mark.parametrize(
    ("name", "has_gpu", "compiler", "toolkit", "message"),
    [
        ("torch-scatter", False, False, None, "no C++ compiler"),
        ("torch-scatter", True, True, None, "toolkit for CUDA 12, and this machine has none"),
        ("flash-attn", False, True, Version("13.0"), "for CUDA 12, and this machine has 13.0"),
    ],
)
def test_the_machine_is_checked_before_anything_is_fetched(
    index, venv, monkeypatch, name, has_gpu, compiler, toolkit, message
):
    index.add_sdist(f"{name} 1", source_of(name))
    index.add("torch 2.8.0+cu128")
    lock(f"torch==2.8.0\n{name}")
    found = gpus.Detection((Gpu("A100", Version("8.0")),) if has_gpu else ())
    monkeypatch.setattr(gpus, "detect_gpus", lambda knowledge: found)
    monkeypatch.setattr(torch_extensions, "has_cpp_compiler", lambda: compiler)
    monkeypatch.setattr(torch_extensions, "cuda_toolkit", lambda: toolkit)
    result = run("sync")
    assert (result.status, message in result.err, venv.installed) == (3, True, [])


def test_the_toolkit_is_the_one_that_cuda_home_names(tmp_path, monkeypatch):
    text = "#!/bin/sh\necho 'Cuda compilation tools, release 12.4, V12.4.131'"
    write(tmp_path / "cuda/bin/nvcc", text).chmod(0o755)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "cuda"))
    assert cuda_toolkit() == Version("12.4")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert cuda_toolkit() is None


def test_a_locks_mark_cannot_send_the_installer_to_an_address(index, venv):
    index.add_sdist("fast 1", source_of("fast"))
    lock("torch\nfast")
    text = Path("requirements.txt").read_text()
    write("requirements.txt", text.replace('"helper"', '"helper @ file:///elsewhere"'))
    assert (run("sync").status, venv.installed) == (2, [])


@pytest.mark.parametrize(
    ("files", "uses_torch", "tools"),
    [
        ({"setup.py": "from torch.utils.cpp_extension import CppExtension"}, True, ()),
        ({"setup.py": "try:\n    import torch\nexcept ImportError:\n    pass"}, False, ()),
        ({"setup.py": "import torchgen_like"}, False, ()),
        ({"pyproject.toml": '[build-system]\nrequires = ["torch>=2", "cmake"]'}, True, ("cmake",)),
        ({"pyproject.toml": "[build-system"}, False, ()),
    ],
)
def test_what_a_build_needs_is_read(files, uses_torch, tools):
    needs = build_needs({path: text.encode() for path, text in files.items()})
    assert (needs.uses_torch, needs.tools) == (uses_torch, tools)
