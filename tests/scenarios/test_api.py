from pathlib import Path

import pytest

import resolve_env
from support.project import Venv, write


def test_each_function_returns_values_and_prints_nothing(index, capfd):
    index.releases("transformers", "4.46.1 4.46.3")
    path = write("r.in", "transformers\n")
    result = resolve_env.lock(path, python_version="3.11", gpu=["A100"])
    assert (result.path, result.pins) == (Path("r.txt"), {"transformers": "4.46.1"})
    assert resolve_env.check(result.path).ok

    Venv().put("transformers 4.46.3")
    report = resolve_env.audit("venv")
    assert not report.ok
    assert report.findings[0].packages == {"transformers": "4.46.3"}
    assert (
        resolve_env.diagnose(report.findings[0].symptom, venv="venv").findings[0].confidence
        == "high"
    )
    assert resolve_env.diagnose(KeyError("x")).findings == ()
    assert capfd.readouterr() == ("", "")


def test_errors_are_typed(index):
    index.releases("transformers", "4.46.1 4.46.3")
    with pytest.raises(resolve_env.NoSolutionError) as caught:
        resolve_env.lock(write("r.in", "transformers==4.46.3"), uses="fsdp")
    assert str(caught.value.changes[0].new) == "4.46.1"
    with pytest.raises(resolve_env.InputError):
        resolve_env.check("missing.txt")
    with pytest.raises(TypeError, match="gpus"):
        resolve_env.check("r.in", gpus="T4")
