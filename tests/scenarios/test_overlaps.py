"""Packages that write over each other's files."""

import pytest

from support.project import lock, pins, run, write

CUDNN = "nvidia/cudnn/lib/libcudnn.so.9"


def findings(*words):
    return lock(*words, "--no-builtin-rules", "--format=json").json["findings"]


@pytest.mark.parametrize(("day", "version"), [("2025-06-01", "1"), ("2023-06-01", "2")])
def test_two_cudnns_are_avoided_unless_only_an_old_release_does(index, day, version):
    for major in (12, 13):
        index.add(f"nvidia-cudnn-cu{major} 9", files={CUDNN: f"for {major}"})
    index.add("first 1", "nvidia-cudnn-cu12")
    index.add("second 1", "nvidia-cudnn-cu12", date=day)
    index.add("second 2", "nvidia-cudnn-cu13", date="2026-06-01")
    found = findings("first second")
    assert pins()["second"] == version
    assert [CUDNN in each["summary"] for each in found] == ([True] if version == "2" else [])


def test_the_advice_on_what_to_drop_works(index):
    for name in ("onnxruntime", "onnxruntime-gpu"):
        index.add(f"{name} 1", files={"onnxruntime/capi/core.so": name})
    index.add("app 1", "onnxruntime")
    (finding,) = findings("app onnxruntime-gpu")
    write("overrides.txt", finding["remedy"].split("`")[1])
    assert findings("app onnxruntime-gpu", "--override", "overrides.txt") == []
    assert pins().keys() == {"app", "onnxruntime-gpu"}
    assert run("lock", "--refresh", "--check").status == 0


def test_a_direct_requirement_is_simply_taken_out(index):
    for name in ("opencv-python", "opencv-python-headless"):
        index.add(f"{name} 4", files={"cv2/cv2.abi3.so": name})
    (finding,) = findings("opencv-python opencv-python-headless")
    assert finding["remedy"].startswith("Drop opencv-python-headless: take it out")
    assert findings("opencv-python opencv-python-headless", "--ignore", finding["id"]) == []


@pytest.mark.parametrize(
    ("names", "path", "is_alike"),
    [
        ("a b", "shared/core.py", True),
        ("a b", "tests/test_it.py", False),
        ("a b", "build_backend.py", False),
        ("a b", "space/__init__.py", False),
        ("mlflow mlflow-skinny", "mlflow/version.py", False),
    ],
)
def test_what_does_no_harm_draws_no_warning(index, names, path, is_alike):
    for name in names.split():
        index.add(f"{name} 1", files={path: "" if is_alike else f"# {name}"})
    assert findings(names) == []
