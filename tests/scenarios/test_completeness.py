"""`audit` sees what is only partly installed, and lets a slimmed image pass."""

import shutil

import pytest
from packaging.version import Version

from resolve_env.config import machine
from resolve_env.machine.gpu_names import parse_gpu
from resolve_env.machine.gpus import Detection
from support.knowledge import KNOWLEDGE
from support.project import Venv, run, write

FILES = ("lib/__init__.py", "lib/core.py", "lib/tests/test_core.py", "lib/data.json")


@pytest.fixture
def venv():
    venv = Venv()
    venv.put("lib 1", files=dict.fromkeys(FILES, "x = 1"))
    return venv


def found(*flags):
    findings = run("audit", "venv", "--format", "json", *flags).json["findings"]
    return [(finding["id"], finding["severity"]) for finding in findings]


@pytest.mark.parametrize(
    ("gone", "expected"),
    [
        ("lib/__init__.py", [("missing-files", "error")]),
        ("lib/core.py", [("missing-files", "warning")]),
        ("lib/tests/test_core.py", []),
        ("lib/data.json", []),
    ],
)
def test_only_lost_code_counts(venv, gone, expected):
    (venv.site / gone).unlink()
    assert found() == expected


def test_a_compiled_module_stands_in_for_its_source(venv):
    (venv.site / "lib/core.py").rename(venv.site / "lib/core.pyc")
    assert found() == []


def test_an_install_that_stopped_before_its_record(venv):
    write(venv.site / "lib-1.dist-info/WHEEL", "")
    (venv.site / "lib-1.dist-info/RECORD").unlink()
    assert found() == [("incomplete-install", "warning")]


def test_a_package_managers_missing_record_is_listed_as_not_checked(venv):
    write(venv.site / "lib-1.dist-info/INSTALLER", "debian")
    (venv.site / "lib-1.dist-info/RECORD").unlink()
    result = run("audit", "venv")
    assert (result.status, "Whether files are missing from lib" in result.out) == (0, True)


@pytest.mark.parametrize(
    ("is_replaced", "expected"),
    [(False, ("incomplete-install", "warning")), (True, ("damaged-metadata", "note"))],
)
def test_what_pip_set_aside_and_left(venv, is_replaced, expected):
    (venv.site / "lib-1.dist-info").rename(venv.site / "~ib-1.dist-info")
    shutil.move(venv.site / "lib", venv.site / "~ib")
    if is_replaced:
        venv.put("lib 2")
    assert found() == [expected]


def test_no_pth_file_runs(venv):
    write(venv.site / "hook.pth", f"import os; open({str(venv.folder / 'ran')!r}, 'w')")
    assert (found(), (venv.folder / "ran").exists()) == ([], False)


@pytest.mark.parametrize(
    ("source", "severity"),
    [
        ("from transformers import AutoModel", "note"),
        ("from transformers import Trainer", "warning"),
    ],
)
def test_named_source_decides_whether_a_rule_matters(venv, source, severity):
    venv.put("torch 2.5.1")
    venv.put("transformers 4.46.3")
    write("main.py", source)
    assert {each for _, each in found("--source", ".", "--no-link-check")} >= {severity}
    status = run("audit", "venv", "--source", ".", "--no-link-check").status
    assert status == (severity != "note")


@pytest.mark.parametrize(("cuda", "expected"), [("13.0", []), ("12.2", ["torch-driver-too-old"])])
def test_forward_compatibility_lets_an_old_driver_run_a_new_torch(
    venv, monkeypatch, cuda, expected
):
    gpus = (parse_gpu("H100", KNOWLEDGE),)
    detected = Detection(gpus, Version("535.104.05"), driver_cuda=Version(cuda))
    monkeypatch.setattr(machine, "detect_gpus", lambda knowledge: detected)
    version_file = "__version__ = '2.9.0a0+nv25.09'\ncuda = '13.0'\n"
    venv.put("torch 2.9.0a0+nv25.9", files={"torch/version.py": version_file})
    assert [name for name, severity in found() if severity != "note"] == expected
