import dataclasses
import gc
import json
import pickle
import shlex
import typing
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


def test_a_lock_leaves_no_long_collection_behind(index):
    index.releases("a", "1")
    gc.collect()
    young = []
    threshold = gc.get_threshold()
    # With a threshold of 0, nothing but the link check can make the list old.
    gc.set_threshold(0)
    try:
        resolve_env.lock(write("r.in", "a"))
    finally:
        old = gc.get_objects(generation=2)
        gc.set_threshold(*threshold)
    assert any(each is young for each in old)


def test_a_lock_leaves_the_callers_frozen_objects_frozen(index):
    index.releases("a", "1")
    frozen = []
    gc.freeze()
    try:
        resolve_env.lock(write("r.in", "a"))
        assert not any(each is frozen for each in gc.get_objects())
    finally:
        gc.unfreeze()


def test_errors_are_typed(index):
    index.releases("transformers", "4.46.1 4.46.3")
    with pytest.raises(resolve_env.NoSolutionError) as caught:
        resolve_env.lock(write("r.in", "transformers==4.46.3"), uses="fsdp")
    assert str(caught.value.changes[0].new) == "4.46.1"
    with pytest.raises(resolve_env.InputError):
        resolve_env.check("missing.txt")
    with pytest.raises(TypeError, match="gpus"):
        resolve_env.check("r.in", gpus="T4")


def test_lock_takes_what_the_command_takes(index):
    index.releases("a", "1 2")
    index.releases("b", "1 2")
    target = {"python_version": "3.11", "platform": "linux", "gpu": "none"}
    resolve_env.lock(write("r.in", "a==1\nb==1"), newline="CRLF", annotate=False, **target)
    write("r.in", "a\nb")
    stale = resolve_env.lock("r.txt", refresh=True, check=True, timeout=5)
    assert (stale.changed, stale.written) == (True, False)
    assert resolve_env.lock("r.txt", refresh=True, upgrade_package="b").pins == {"a": "1", "b": "2"}
    assert Path("r.txt").read_bytes().endswith(b"a==1\r\nb==2\r\n")
    with pytest.raises(resolve_env.InputError, match="2 locks"):
        resolve_env.lock("r.txt", "other.txt", refresh=True)


def test_a_refusal_survives_pickling(index):
    index.releases("transformers", "4.46.1 4.46.3")
    with pytest.raises(resolve_env.NoSolutionError) as caught:
        resolve_env.lock(write("r.in", "transformers==4.46.3"), uses="fsdp")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), vars(copy)) == (str(caught.value), vars(caught.value))


def test_every_type_that_a_public_name_mentions_is_public():
    def classes(hint):
        if isinstance(hint, type) and hint.__module__.startswith("resolve_env"):
            yield hint.__name__
        for inner in typing.get_args(hint):
            yield from classes(inner)

    for name in resolve_env.__all__:
        value = getattr(resolve_env, name)
        is_error = isinstance(value, type) and issubclass(value, Exception)
        hints = typing.get_type_hints(value.__init__ if is_error else value)
        assert {x for hint in hints.values() for x in classes(hint)} <= set(resolve_env.__all__)


def test_a_finding_carries_its_repair_as_data_and_the_fix_is_rendered_from_it():
    venv = Venv()
    venv.put("torch 2.2.2")
    venv.put("numpy 2.0.0")
    (finding,) = resolve_env.audit("venv", gpu="none").findings
    assert finding.repair.requirement == resolve_env.PackageRange("numpy", "<2")
    assert shlex.split(finding.fix) == [*finding.repair.command, "numpy<2"]
    assert json.loads(json.dumps(dataclasses.asdict(finding)))["fix"] == finding.fix
