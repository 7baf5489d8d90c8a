"""What knowledge/classes.toml tells the link check and `diagnose`."""

import pytest

from support.project import Venv, run, write

TORCH = """
class Module:
    def _call_impl(self, *args, **kwargs):
        return self.forward(*args, **kwargs)
    __call__ = _call_impl
"""
LAYERS = """
from torch.nn.modules.module import Module
class Rotary(Module):
    def forward(self, x, position_ids): pass
"""
FRAME = """
class DataFrame:
    def head(self): pass
    def __getattr__(self, name): return self.columns[name]
"""


@pytest.mark.parametrize(
    ("code", "is_broken"),
    [
        ("Rotary()(1, seq_len=8)", True),
        ("Rotary()(1, position_ids=8)", False),
        ("layer = Rotary()\nlayer.forward = print\nlayer(1, seq_len=8)", False),
        ("DataFrame().append({})", True),
        ("DataFrame().price", False),
        ("DataFrame(columns=['ix']).ix", False),
    ],
)
def test_calls_of_modules_and_members_of_tables(code, is_broken):
    venv = Venv()
    venv.put("torch 1", files={"torch/__init__.py": "", "torch/nn/modules/module.py": TORCH})
    venv.put("layers 1", files={"layers.py": LAYERS})
    venv.put("pandas 1", files={"pandas/__init__.py": "", "pandas/core/frame.py": FRAME})
    imports = "from layers import Rotary\nfrom pandas.core.frame import DataFrame\n"
    write("src/main.py", f"{imports}{code}\n")
    found = run("audit", venv.folder, "--source=src", "--no-builtin-rules", "--format=json").ids
    assert any(each.startswith("link-project") for each in found) == is_broken


@pytest.mark.parametrize(
    ("error", "packages"),
    [
        ("AttributeError: 'DataFrame' object has no attribute 'iteritems'", ["pandas"]),
        ("AttributeError: 'DataFrame' object has no attribute 'prise'", []),
        ("TypeError: SamplingParams.__init__() got an unexpected keyword argument 'q'", ["vllm"]),
        ("TypeError: MyParams.__init__() got an unexpected keyword argument 'q'", []),
    ],
)
def test_diagnose_knows_a_class_that_no_frame_imports(error, packages):
    frame = '  File "/srv/main.py", line 3, in <module>\n    work(x)\n'
    write("log.txt", f"Traceback (most recent call last):\n{frame}{error}\n")
    findings = run("diagnose", "log.txt", "--offline", "--format=json").json["findings"]
    assert [name for finding in findings[:1] for name in finding["packages"]] == packages
