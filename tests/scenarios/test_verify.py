from pathlib import Path

import pytest
from packaging.version import Version

from resolve_env.machine.gpus import Detection
from resolve_env.model.target import Gpu
from support.project import Venv, lock, pins, run, write, write_rule

pytestmark = pytest.mark.usefixtures("without_uv")
HERE = ("--gpu", "none", "--no-builtin-rules")


def verify(*words):
    return run("verify", *words, "--format", "json")


def test_a_failure_names_its_rule_and_what_cannot_run_is_skipped():
    venv = Venv()
    source = """
        def ones(size): raise RuntimeError("Numpy is not available")
        from_numpy = ones
        class version: cuda = None
    """
    venv.put("torch 2.2.2", files={"torch/__init__.py": source})
    venv.put("numpy 2.0.0", files={"numpy.py": ""})
    result = verify("venv", "--gpu", "none")
    assert (result.status, result.ids[0]) == (1, "torch-numpy2-abi")
    assert result.json["checked"] == ["import numpy", "import torch"]
    assert "a matrix product on the GPU" in [x["what"] for x in result.json["unchecked"]]


@pytest.mark.parametrize(
    ("source", "symptom"),
    [
        ("import time; time.sleep(60)", "did not finish"),
        ("import os; os.abort()", "Fatal"),
        ("raise KeyError('odd')", "KeyError: 'odd'"),
    ],
)
def test_a_hang_a_crash_and_an_unknown_error_all_fail(source, symptom):
    Venv().put("app 1", files={"app.py": source})
    (finding,) = verify("venv", "--timeout", "1", "--offline").json["findings"]
    assert (finding["packages"], symptom in finding["symptom"]) == ({"app": "1"}, True)


def test_a_lock_is_installed_and_only_the_imports_of_the_source_run(index):
    index.add("app 1", files={"app.py": "x = 1"})
    write("requirements.in", "app")
    write("main.py", "from app import x\nimport other\nopen('ran', 'w')")
    run("lock", *HERE)
    result = verify()
    assert (result.status, result.json["checked"]) == (0, ["import app"])
    assert [x["what"] for x in result.json["unchecked"]] == ["import other"]
    assert not Path("ran").exists()


def test_lock_verify_feeds_a_diagnosed_failure_back(index):
    index.add("app 1", files={"app.py": ""})
    index.add("app 2", files={"app.py": "raise ValueError('a rare boom')"})
    write_rule("rare", 'packages = { app = ">=2" }', "note", 'symptoms = ["a rare boom"]')
    write("requirements.in", "app")
    assert (run("lock", "--verify", "--rules", "rules", *HERE).status, pins()) == (0, {"app": "1"})


def test_lock_verify_leaves_the_old_lock_if_nothing_passes(index):
    index.add("app 1", files={"app.py": ""})
    lock("app")
    old = Path("requirements.txt").read_bytes()
    index.add("app 2", files={"app.py": "1 / 0"})
    write("requirements.in", "app>=2")
    result = run("lock", "--verify", "-U", *HERE)
    assert (result.status, "ZeroDivisionError" in result.err) == (1, True)
    assert Path("requirements.txt").read_bytes() == old


def test_lock_verify_adds_a_package_that_only_a_run_shows_to_be_missing(index):
    index.add("app 1", files={"app.py": "exec('import yaml')"})
    index.add("pyyaml 1", files={"yaml.py": ""})
    write("requirements.in", "app")
    assert (run("lock", "--verify", *HERE).status, pins()) == (0, {"app": "1", "pyyaml": "1"})
    assert "# added: verify-" in Path("requirements.txt").read_text()


def test_lock_verify_holds_back_a_package_whose_name_only_a_run_misses(index):
    index.add("app 1", "click", files={"app.py": "exec('from click import old')"})
    index.releases("click", "1 2", files={"click.py": "old = 1"})
    index.add("click 3", files={"click.py": ""})
    write("requirements.in", "app")
    assert (run("lock", "--verify", *HERE).status, pins()) == (0, {"app": "1", "click": "2"})


@pytest.mark.parametrize(("flags", "status"), [((), 1), (("--relax",), 0)])
def test_a_failed_run_moves_a_pin_only_with_relax(index, flags, status):
    index.add("app 1", files={"app.py": ""})
    index.add("app 2", files={"app.py": "raise ValueError('a rare boom')"})
    write_rule("rare", 'packages = { app = ">=2" }', "warning", 'symptoms = ["a rare boom"]')
    write("requirements.in", "app==2")
    result = run("lock", "--verify", "--rules", "rules", *HERE, *flags)
    assert (result.status, "app==2 -> app==1" in result.err) == (status, bool(flags))
    assert Path("requirements.txt").exists() == bool(flags)


@pytest.mark.parametrize("has_protobuf", [False, True])
def test_a_module_of_a_hosted_notebook_fails_no_lock(index, has_protobuf):
    index.add("app 1", files=dict.fromkeys(["app.py", *["google/protobuf.py"] * has_protobuf], ""))
    write("requirements.in", "app")
    write("main.py", "import app\nfrom google.colab import drive\n")
    assert run("lock", "--source", "main.py", *HERE).err.count("google") == 0
    result = verify()
    assert (result.status, result.json["checked"][0]) == (0, "import app")
    assert [gap["what"] for gap in result.json["unchecked"]] == ["import google.colab"]


def test_triton_is_not_probed_for_a_gpu_that_it_never_supported():
    Venv().put("triton 3.1.0", files={"triton/__init__.py": ""})
    result = verify("venv", "--gpu", "GTX 1080", "--offline")
    assert result.status == 0
    assert "triton never supported a GPU below 7.0" in result.out


ONNXRUNTIME_WITHOUT_CUDA = """
import numpy
class InferenceSession:
    def __init__(self, model, providers): pass
    def get_providers(self): return ["CPUExecutionProvider"]
    def disable_fallback(self): pass
    def run(self, names, feed): return [numpy.Result()]
"""
NUMPY = "float32 = None\ndef ones(*shape): pass\nclass Result:\n def sum(self): return 16"


@pytest.mark.parametrize(
    ("target", "is_here", "status", "text"),
    [
        ("A100", True, 1, "onnxruntime fell back to the CPU"),
        ("A100", False, 0, "on the GPU: this machine has no NVIDIA GPU"),
        ("none", True, 0, "an onnxruntime session"),
    ],
)
def test_falling_back_to_the_cpu_fails_where_the_gpu_is_meant(
    monkeypatch, target, is_here, status, text
):
    found = Detection((Gpu("A100", Version("8.0")),) if is_here else ())
    monkeypatch.setattr("resolve_env.planner.evidence.trial.detect_gpus", lambda knowledge: found)
    venv = Venv()
    venv.put("onnxruntime-gpu 1.26.0", "numpy", files={"onnxruntime.py": ONNXRUNTIME_WITHOUT_CUDA})
    venv.put("numpy 2.0", files={"numpy.py": NUMPY})
    result = run("verify", "venv", "--gpu", target)
    assert (result.status, text in result.out) == (status, True)
