"""Each case is judged twice: by the link check, and by really importing it."""

import subprocess
import sys

import pytest

from support.project import Venv, run

LIB = {"lib/__init__.py": "here = 1\ndef f(a, *, b=1): pass"}
TABLE = """
import sys
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    from .models import *
else:
    from .lazy import Lazy
    sys.modules[__name__] = Lazy(__name__, __path__)
"""
LAZY = """
import importlib, types
class Lazy(types.ModuleType):
    def __init__(self, name, path):
        super().__init__(name)
        self.__path__ = path
    def __getattr__(self, name):
        if name.endswith("Fast"):
            return 1
        return getattr(importlib.import_module("lib.models.a"), name)
"""
LAZY_LIB = {
    "lib/__init__.py": TABLE,
    "lib/lazy.py": LAZY,
    "lib/models/__init__.py": "",
    "lib/models/a.py": "class Model: pass\n__all__ = ['Model']",
}
HOOK = """
globals().update({x + "s": 1 for x in "ab"})
def __getattr__(name):
    if name in {"old": "gone"}:
        raise AttributeError("removed")
    raise AttributeError(name)
"""
CACHING = """
    def __getattr__(name):
        if name == "late":
            globals()[name] = 1
            return 1
        raise AttributeError(name)
"""
LISTED = "NAMES = ['a', 'b']\nfor name in NAMES:\n globals()[name] = 1"
GUARD = """
import importlib.metadata, importlib.util
def is_available(name):
    return importlib.util.find_spec(name) is not None
version = tuple(map(int, importlib.metadata.version("lib").split(".")))
"""
FOLDER = """
import importlib, os
names = [x[:-3] for x in os.listdir(os.path.dirname(__file__)) if x.endswith("_arch.py")]
loaded = [importlib.import_module(f"app.{name}") for name in names]
"""
FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(self, name, *rest):
        if name == "lib.old":
            return importlib.util.spec_from_file_location(name, __file__)
def install():
    if not any(isinstance(each, Finder) for each in sys.meta_path):
        sys.meta_path.insert(0, Finder())
"""
BROKEN = {
    "name": ("from lib import gone", LIB),
    "submodule": ("import lib.gone", LIB),
    "package": ("import scipy", LIB),
    "attribute": ("import lib\nclass A(lib.gone): pass", LIB),
    "keyword": ("import lib\nlib.f(1, c=2)", LIB),
    "dataclass": (
        "from lib import A\nA(y=1)",
        {"lib.py": "import dataclasses\n@dataclasses.dataclass\nclass A:\n x: int = 0"},
    ),
    "wrong handler": ("try:\n from lib import gone\nexcept KeyError:\n pass", LIB),
    "raising handler": ("try:\n import scipy\nexcept ImportError:\n raise OSError()", LIB),
    "fallback": ("try:\n from lib import a\nexcept ImportError:\n from lib import b", LIB),
    "python guard": ("import sys\nif sys.version_info >= (3, 8):\n from lib import gone", LIB),
    "presence guard": (GUARD + "if is_available('lib'):\n from lib import gone", LIB),
    "version guard": (GUARD + "if version < (2, 0):\n from lib import gone", LIB),
    "loop": ("import importlib\nfor x in ['lib', 'lib.gone']:\n importlib.import_module(x)", LIB),
    "folder": (FOLDER, LIB | {"app/b_arch.py": "from lib import gone"}),
    "star": ("from lib import gone", {"lib/__init__.py": "from .a import *", "lib/a.py": "x = 1"}),
    "typing only": (
        "from lib import x",
        {"lib.py": "import typing\nif typing.TYPE_CHECKING:\n x = 1"},
    ),
    "lazy": ("from lib import Gone", LAZY_LIB),
    "caching hook": (
        "from lib import gone",
        {"lib.py": f"if True:{CACHING}"},
    ),
    "listed globals": ("from lib import c", {"lib.py": LISTED}),
    "default": ("import lib\ndef f(a=lib.gone):\n pass", LIB),
    "keyword of a method": (
        "import lib\nlib.A(c=2)",
        {"lib.py": "class A:\n def __init__(\n  self, b: int = 1,\n ) -> None:\n  pass"},
    ),
    "error class": (
        "import lib\nlib.Failed(1, 2)",
        {"lib.py": "class Failed(ValueError):\n def __init__(self, a, *, b=1):\n  pass"},
    ),
    "refusing hook": ("import lib\nlib.old", {"lib.py": HOOK}),
}
HEALTHY = {
    "handled": ("try:\n from lib import gone\nexcept ImportError:\n gone = None", LIB),
    "suppressed": ("import contextlib\nwith contextlib.suppress(Exception):\n import no", LIB),
    "typing": ("import typing\nif typing.TYPE_CHECKING:\n from lib import gone", LIB),
    "function": ("def f():\n from lib import gone", LIB),
    "quoted": ("from __future__ import annotations\nimport lib\nx: lib.gone", LIB),
    "quoted parameter": ("import lib\ndef f(a: 'lib.gone', b='lib.gone'):\n pass", LIB),
    "postponed parameter": (
        "from __future__ import annotations\nimport lib\ndef f(a: lib.gone):\n pass",
        LIB,
    ),
    "built-in first": (
        "import lib\nlib.B(c=2)",
        {"lib.py": "class A:\n def __init__(self): pass\nclass B(dict, A): pass"},
    ),
    "undecided": ("import time\nif time.time() < 0:\n from lib import gone", LIB),
    "hasattr": ("import lib\nif hasattr(lib, 'gone'):\n lib.gone", LIB),
    "absent": (GUARD + "if is_available('scipy'):\n import scipy", LIB),
    "other version": (GUARD + "if version >= (2, 0):\n from lib import gone", LIB),
    "early return": ("import time\ndef has():\n if time.time(): return\n import no\nhas()", LIB),
    "left early": ("try:\n int([])\n import no\nexcept TypeError:\n pass", LIB),
    "patched": ("import lib\nlib.gone = 1\nfrom lib import gone", LIB),
    "shimmed": ("import sys, lib\nsys.modules['lib.gone'] = lib\nimport lib.gone", LIB),
    "any keyword": ("import lib\nlib.f(c=2)", {"lib.py": "def f(**options): pass"}),
    "decorated": ("import lib\nlib.f(c=2)", {"lib.py": "@(lambda f: dict)\ndef f(): pass"}),
    "star": ("from lib import x", {"lib/__init__.py": "from .a import *", "lib/a.py": "x = 1"}),
    "globals": ("import lib\nlib.bs", {"lib.py": HOOK}),
    "globals by alias": (
        "from lib import x",
        {"lib.py": "g = globals()\nexec(chr(120) + '=1', g)"},
    ),
    "listed globals": ("from lib import b", {"lib.py": LISTED}),
    "global": ("from lib import x", {"lib.py": "def f():\n global x\n x = 1\nf()"}),
    "lazy": ("from lib import Model", LAZY_LIB),
    "made at run time": ("from lib import ModelFast", LAZY_LIB),
    "finder": (
        "from lib import old\nimport lib.old",
        {"lib/__init__.py": "from .aliases import install\ninstall()", "lib/aliases.py": FINDER},
    ),
    "namespace": ("from space.a import x", {"space/a.py": "x = 1"}),
    "vendored": (
        "import sys\nsys.path.append(__path__[0] + '/vendor')\nimport inner",
        {"app/vendor/inner.py": ""},
    ),
    "string like code": (
        "from lib import x",
        {"lib.py": 'def f():\n return """\ny = 1\n""" + str(\n1)\nx = 1'},
    ),
}
# From Python 3.14 on, an annotation is evaluated only when it is asked for.
ANNOTATED = {
    "annotation": ("import lib\ndef f(x: lib.gone): pass", LIB),
    "nested annotation": ("import lib\nclass A:\n def f(s, a: list[lib.gone] = ()):\n  pass", LIB),
}
if sys.version_info >= (3, 14):
    HEALTHY |= ANNOTATED
else:
    BROKEN |= ANNOTATED


def judged(source, files):
    venv = Venv()
    own = {path: text for path, text in files.items() if path.startswith("app/")}
    venv.put("app 1.0", "lib", files={"app/__init__.py": source, **own})
    venv.put("lib 1.0", files={path: text for path, text in files.items() if path not in own})
    real = subprocess.run([venv.python, "-Bc", "import app"], capture_output=True, text=True)
    return real, run("audit", "venv", "--format", "json")


@pytest.mark.parametrize("case", BROKEN)
def test_a_link_that_fails_on_import_is_an_error(case):
    real, result = judged(*BROKEN[case])
    assert real.returncode == 1
    (finding,) = result.json["findings"]
    assert (finding["severity"], next(iter(finding["packages"]))) == ("error", "app")
    assert finding["symptom"].partition(":")[0] in real.stderr


def test_a_lazy_export_leads_to_its_module():
    behind = {"lib/models/a.py": "import app.gone\n__all__ = ['Model']"}
    real, result = judged("from lib import Model", LAZY_LIB | behind)
    assert (real.returncode, result.ids) == (1, ["link-lib-app-gone"])


@pytest.mark.parametrize("case", HEALTHY)
def test_what_imports_gets_no_finding(case):
    real, result = judged(*HEALTHY[case])
    assert real.returncode == 0, real.stderr
    assert result.json["findings"] == []


@pytest.mark.parametrize(
    "files", [{"lib.py": "def ("}, {"lib.abi3.so": b"\0", "lib.py": "import cython"}]
)
def test_what_cannot_be_read_is_unknown(files):
    assert judged("from lib import x", files)[1].json["findings"] == []


def test_names_that_an_extension_adds_are_unknown():
    files = {"lib.py": "__all__ = ['Tensor']", "torch/__init__.py": "", "torch/sparse.py": ""}
    source = "from lib import Tensor\nfrom torch.sparse import HalfTensor"
    assert judged(source, files)[1].json["findings"] == []


def test_an_edit_to_an_installed_file_is_seen():
    assert judged("from lib import gone", LIB)[1].status == 1
    Venv().site.joinpath("lib/__init__.py").write_text("gone = 1")
    assert run("audit", "venv").status == 0


@pytest.mark.parametrize("worker", ["resolve_env.link.summary.workers", "one_that_dies"])
def test_workers_give_the_same_answer(monkeypatch, worker):
    started = []

    class Watched(subprocess.Popen):
        def __init__(self, command, **options):
            if "serve()" in str(command):
                started.append(command)
                command = [x.replace("resolve_env.link.summary.workers", worker) for x in command]
            super().__init__(command, **options)

    monkeypatch.setattr(subprocess, "Popen", Watched)
    monkeypatch.setattr("resolve_env.link.summary.workers._usable_cores", lambda: 3)
    monkeypatch.setattr("resolve_env.link.read_ahead._BATCH_BYTES", 100)
    parts = {f"lib/part{i}.py": f"def f{i}(): pass" for i in range(60)}
    front = "".join(f"from .part{i} import f{i}\n" for i in range(60))
    found = judged("from lib import f0, f59, gone", {"lib/__init__.py": front, **parts})[1]
    assert (found.ids, len(started)) == (["link-app-lib-gone"], 2)
