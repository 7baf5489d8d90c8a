"""Each call is judged twice: by the link check, and by really running the script that makes it."""

import itertools
import random
import subprocess

import pytest

from support.project import Venv, run, write

LIB = """
import contextlib, dataclasses, functools, typing

def plain(a, b=1, *, c=2): pass
def by_position(a, /): pass

def keeping(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)
    return wrapper

def renaming(old, new):
    def decorate(function):
        def wrapper(*args, **kwargs):
            if old in kwargs:
                kwargs[new] = kwargs.pop(old)
            return function(*args, **kwargs)
        return wrapper
    return decorate

def forgiving(function):
    def wrapper(*args, **kwargs):
        try:
            return function(*args, **kwargs)
        except TypeError:
            return None
    return wrapper

@keeping
def kept(a): pass
@renaming("old", "new")
def renamed(new=1): pass
@forgiving
def forgiven(a): pass
def forwards(*args, **kwargs): return plain(*args, **kwargs)
def takes_one_out(**kwargs):
    kwargs.pop("extra", None)
    return plain(1, **kwargs)

class Base:
    def __init__(self, size=1):
        self.size = size
    def fit(self, x): pass
    @classmethod
    def load(cls, path): return cls()
    @staticmethod
    def helper(x): pass
class Model(Base): pass
class Open:
    def __getattr__(self, name): return len
class Shape:
    def area(self): pass
class Square(Shape):
    def area(self, unit=""): pass
    def side(self): pass

@dataclasses.dataclass
class Options:
    name: str
    size: int = 1

TABLE = dict(zip("ms", [Model, Square]))
def make() -> Model: return TABLE.copy().pop(chr(109))()
def shape() -> "Shape": return TABLE.copy().pop(chr(115))()
@contextlib.contextmanager
def opened() -> Model: yield
"""
REFUSED = {
    "lib.plain(1, d=2)": "passes d to plain",
    "lib.plain(1, 2, 3)": "passes 3 positional arguments to plain",
    "lib.plain()": "calls plain without a",
    "lib.plain(1, a=1)": "passes a to plain after arguments by position",
    "lib.by_position(a=1)": "passes a to by_position",
    "lib.kept(1, b=2)": "passes b to kept",
    "lib.renamed(older=1)": "passes older to renamed",
    "lib.forwards(1, d=2)": "passes d to plain",
    "lib.takes_one_out(other=1)": "passes other to plain",
    "lib.Model(width=2)": "passes width to Model",
    "lib.Model().fit(1, 2)": "passes 2 positional arguments to Base.fit",
    "lib.Model.load('a', strict=True)": "passes strict to Base.load",
    "lib.Model().helper()": "calls Base.helper without x",
    "lib.Model().predict(1)": "uses Model.predict",
    "lib.make().fit(y=1)": "passes y to Base.fit",
    "lib.make().width": "uses Model.width",
    "lib.Options('a', width=2)": "passes width to Options",
    "class Mine(lib.Model): pass\nMine(width=2)": "passes width to Model",
    "class Mine(lib.Model):\n def __init__(self): super().__init__(width=2)\nMine()": "width",
}
TAKEN = [
    "lib.plain(*[1, 2], **{'c': 3})",
    "lib.renamed(old=1)",
    "lib.forgiven(1, b=2)",
    "lib.takes_one_out(extra=1)",
    "lib.Model().size",
    "lib.Model.fit(lib.Model(), 1)",
    "lib.Open().anything([])",
    "lib.shape().area(unit='m')",
    "lib.shape().side()",
    "lib.opened().gen",
    "model = lib.Model()\nmodel.width = 2\nmodel.width",
    "model = lib.Model()\nsetattr(model, 'width', 2)\nmodel.width",
    "model = lib.Model()\nmodel.fit = print\nmodel.fit(1, 2)",
    "try:\n lib.plain(1, d=2)\nexcept TypeError:\n lib.plain(1)",
    "class Mine(lib.Model):\n def fit(self, x, y): pass\nMine().fit(1, 2)",
]


def judged(script, files):
    """Return the real run of a script, and the findings about it."""
    venv = Venv()
    venv.put("lib 1.0", files=files)
    write("code/main.py", script)
    real = subprocess.run([venv.python, "-B", "code/main.py"], capture_output=True, text=True)
    return real, run("audit", "venv", "--source", "code", "--format", "json").json["findings"]


@pytest.mark.parametrize("call", REFUSED)
def test_a_call_that_python_refuses_is_an_error_at_its_line(call):
    real, (finding,) = judged(f"import lib\n{call}", {"lib.py": LIB})
    assert finding["symptom"].partition(":")[0] in real.stderr
    assert finding["severity"] == "error"
    assert REFUSED[call] in finding["summary"]
    assert f'main.py", line {finding["locations"][0]["line"]}' in real.stderr


@pytest.mark.parametrize("call", TAKEN)
def test_a_call_that_python_takes_gets_no_finding(call):
    real, findings = judged(f"import lib\n{call}", {"lib.py": LIB})
    assert (real.stderr, findings) == ("", [])


def test_arguments_are_bound_as_python_binds_them():
    signatures = ["", "a", "a, b=1", "a, /, b", "a, *, b", "*r, b=1", "a, /, **k", "a=1, *r, **k"]
    arguments = ["", "1", "1, 2", "1, 2, 3", "a=1", "1, a=1", "1, b=1", "a=1, b=1", "1, z=1"]
    pairs = random.Random(7).sample(list(itertools.product(signatures, arguments)), 50)
    library = "".join(f"def f{n}({signature}): pass\n" for n, (signature, _) in enumerate(pairs))
    functions, refused = {}, set()
    exec(library, functions)
    for n, (_, given) in enumerate(pairs):
        write(f"code/script{n}.py", f"import lib\nlib.f{n}({given})")
        try:
            eval(f"f{n}({given})", functions)
        except TypeError:
            refused.add(f"script{n}.py")
    findings = judged("", {"lib.py": library})[1]
    assert {finding["summary"].split()[0] for finding in findings} == refused


@pytest.mark.parametrize("stub", ["lib/_c.pyi", "lib/_c.py"])
def test_a_stub_tells_what_a_compiled_function_takes_and_only_warns(stub):
    files = {"lib/__init__.py": "from ._c import f", "lib/_c.abi3.so": b"\0"}
    files[stub] = "def f(a: int, b: int = ...) -> None: ..."
    assert judged("import lib\nlib.f(1, b=2)", files)[1] == []
    (finding,) = judged("import lib\nlib.f(1, c=2)", files)[1]
    assert (finding["severity"], finding["id"]) == ("warning", "link-project-lib-c-f-c")
