"""Imports that fail although no name of a package is missing."""

import pytest

from support.elf import shared_object
from support.project import Venv, lock, pins, run, write

ASSERTING = """
import engine
def version_of(text):
    return tuple(int(part) for part in text.split("."))
assert version_of("2.0") <= version_of(engine.__version__) < version_of("2.2"), "incompatible"
"""
GENERATED = """
from google.protobuf import runtime_version as _runtime_version
_runtime_version.ValidateProtobufRuntimeVersion(_runtime_version.Domain.PUBLIC, 5, 28, 1, "", "a")
"""
OLD_GENERATED = "from google.protobuf import descriptor\ndescriptor.FieldDescriptor(name='a')"
RUNTIME = {
    "google/protobuf/__init__.py": "",
    "google/protobuf/descriptor.py": "class FieldDescriptor:\n def __init__(self, name): pass",
    "google/protobuf/runtime_version.py": (
        "class Domain:\n PUBLIC = 2\ndef ValidateProtobufRuntimeVersion(*numbers): pass"
    ),
}
FOR_NUMPY1 = b"\0_ARRAY_API is not PyCapsule object\0"


def test_a_lock_keeps_within_the_versions_that_a_package_asserts(index):
    for version in ("1.9", "2.0", "2.1", "2.2", "3.0"):
        index.add(f"engine {version}", files={"engine.py": f"__version__ = '{version}'"})
    index.add("detector 1", "engine", files={"detector.py": ASSERTING})
    assert (lock("detector").status, pins()["engine"]) == (0, "2.1")


@pytest.mark.parametrize(("version", "status"), [("1.9", 1), ("2.1", 0), ("2.2", 1)])
def test_an_audit_sees_an_assertion_on_a_version(version, status):
    venv = Venv()
    venv.put(f"engine {version}", files={"engine.py": f"__version__ = '{version}'"})
    venv.put("detector 1", "engine", files={"detector.py": ASSERTING})
    result = run("audit", "venv")
    assert result.status == status
    assert ("checks the version of engine" in result.out) == bool(status)


def test_the_version_that_was_compared_is_blamed(index):
    for version in ("2.1", "2.2"):
        index.add(f"engine {version}", files={"engine.py": f"__version__ = '{version}'"})
    index.add("other 0.9", files={"other.py": "__version__ = '0.9'"})
    code = (
        "import engine, other\nfrom packaging.version import parse\n"
        "first, second = parse(engine.__version__), parse(other.__version__)\n"
        "assert first < parse('2.2')"
    )
    index.add("packaging 1", files={"packaging/version.py": "def parse(text): pass"})
    index.add("detector 1", "engine", "other", "packaging", files={"detector.py": code})
    assert (lock("detector").status, pins()["engine"]) == (0, "2.1")


def test_old_generated_code_holds_protobuf_back(index):
    index.releases("protobuf", "3.20.3 4.21.0 5.0.0", files=RUNTIME)
    index.add("app 1", "protobuf", files={"app.py": OLD_GENERATED})
    assert (lock("app").status, pins()["protobuf"]) == (0, "3.20.3")


def test_new_generated_code_is_left_when_protobuf_is_pinned(index):
    index.releases("protobuf", "5.27.0 5.28.1", files=RUNTIME)
    index.add("app 1", "protobuf", files={"app.py": ""})
    index.add("app 2", "protobuf", files={"app.py": GENERATED})
    assert (lock("app protobuf==5.27.0").status, pins()["app"]) == (0, "1")
    assert (lock("app", "-U").status, pins()["app"]) == (0, "2")


@pytest.mark.parametrize(
    ("binary", "numpy"),
    [(FOR_NUMPY1, "1.26"), (FOR_NUMPY1 + b"numpy._core._multiarray_umath", "2.1")],
)
def test_a_wheel_that_was_built_for_numpy_1_holds_it_back(index, binary, numpy):
    index.releases("numpy", "1.25 1.26 2.0 2.1", files={"numpy/__init__.py": ""})
    files = {"fast/__init__.py": "from . import core", "fast/core.abi3.so": binary}
    index.add("fast 1", "numpy", files=files)
    assert (lock("fast").status, pins()["numpy"]) == (0, numpy)


OLD_ERROR = "_ZN3c105ErrorC2ENS_14SourceLocationESs"
NEW_ERROR = "_ZN3c105ErrorC2ENS_14SourceLocationENSt7__cxx1112basic_stringIcSt11char_traitsIcEEE"


@pytest.mark.parametrize(
    ("binaries", "torch"),
    [
        ({"_C.so": [OLD_ERROR]}, "2.6"),
        ({"_C.so": [NEW_ERROR]}, "2.8"),
        ({"_C.so": ["_ZN3c106IValue4hashERKS0_"]}, "2.8"),  # The main library may have it.
        ({"_C_pt26.so": [OLD_ERROR], "_C_pt28.so": [NEW_ERROR]}, "2.8"),
        ({"contrib/rarely_used.so": [OLD_ERROR]}, "2.8"),
    ],
)
def test_a_wheel_that_was_built_for_an_older_torch_holds_it_back(index, binaries, torch):
    for version in ("2.5", "2.6", "2.7", "2.8"):
        core = shared_object(exports=[OLD_ERROR if version < "2.7" else NEW_ERROR])
        index.add(f"torch {version}", files={"torch/__init__.py": "", "torch/lib/libc10.so": core})
    files = {f"fast/{path}": shared_object(imports=each) for path, each in binaries.items()}
    index.add("fast 1", "torch", files={"fast/__init__.py": "import torch", **files})
    assert (lock("fast", "--no-builtin-rules").status, pins()["torch"]) == (0, torch)


@pytest.mark.parametrize(
    ("statement", "python", "expected"),
    [
        ("from typing import NotRequired", "3.10", "1"),
        ("from typing import NotRequired", "3.11", "2"),
        ("import imghdr", "3.13", "1"),
        ("import imghdr", "3.12", "2"),
        ("from collections import Mapping", "3.10", "1"),
        ("from collections import Mapping", "3.9", "2"),
        ("import datetime\ndatetime.UTC", "3.10", "1"),
    ],
)
def test_a_release_that_needs_another_pythons_library_is_left(index, statement, python, expected):
    index.add("app 1", files={"app.py": ""})
    index.add("app 2", files={"app.py": statement})
    write("requirements.in", "app")
    assert run("lock", "--gpu", "none", "--python-version", python).status == 0
    assert pins() == {"app": expected}
