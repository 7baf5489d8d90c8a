"""NumPy makes its names while it runs, so a table says which releases have them."""

import pytest

from resolve_env.authoring.made_names import made_names_table
from support.project import Venv, lock, pins, run, write

NUMPY = {"numpy/__init__.py": "from os import environ\nglobals().update(environ)"}


def audit(code, version="2.0.0", dependency=""):
    venv = Venv()
    venv.put(f"numpy {version}", files=NUMPY)
    venv.put("acme 1", "numpy", files={"acme.py": f"import numpy as np\n{dependency}"})
    write("src/main.py", f"import numpy as np\n{code}")
    return run("audit", "venv", "--source", "src")


@pytest.mark.parametrize(
    ("code", "version", "status"),
    [
        ("np.NaN", "1.26.4", 0),
        ("np.NaN", "2.0.0", 1),
        ("from numpy import float_", "2.1.0", 1),
        ("np.bool", "1.23.5", 0),
        ("np.bool", "1.26.4", 1),
        ("np.bool", "2.0.0", 0),
        ("np.trapezoid", "1.26.4", 1),
        ("np.in_no_table", "2.0.0", 0),
    ],
)
def test_a_name_counts_as_missing_only_where_the_table_says(code, version, status):
    assert audit(code, version).status == status


@pytest.mark.parametrize(
    "code",
    [
        "np.NaN = np.nan\nnp.NaN",
        "if not hasattr(np, 'NaN'):\n np.NaN = np.nan\nnp.NaN",
        "if input():\n np.NaN = np.nan\nnp.NaN",
        "setattr(np, 'NaN', np.nan)\nnp.NaN",
        "for old, new in {'NaN': np.nan}.items():\n setattr(np, old, new)\nnp.NaN",
        "np.__dict__['NaN'] = np.nan\nnp.NaN",
        "try:\n np.NaN\nexcept AttributeError:\n pass",
        "x = np.NaN if np.__version__ < '2' else np.nan",
    ],
)
@pytest.mark.parametrize("is_own", [True, False])
def test_code_that_puts_a_name_back_or_does_without_is_sound(code, is_own):
    result = audit(code) if is_own else audit("import acme", dependency=code)
    assert result.status == 0, result.out


def test_a_package_may_put_a_name_back_in_a_function():
    assert audit("", dependency="def mend():\n np.NaN = np.nan\nmend()\nnp.NaN").status == 0


def test_a_lock_keeps_the_numpy_that_has_the_name(index):
    index.releases("numpy", "1.23.5 1.26.4 2.0.0 2.1.0", files=NUMPY)
    index.add("acme 1", "numpy", files={"acme.py": "import numpy\nLIMIT = numpy.Inf"})
    assert (lock("acme").status, pins()["numpy"]) == (0, "1.26.4")


def test_the_table_is_written_from_real_environments():
    pythons = []
    for version, code in (("1.0", "a = b = c = 0"), ("1.1", "a = d = 0"), ("2.0", "a = b = 0")):
        venv = Venv(version)
        venv.put(f"acme {version}", files={"acme.py": f"__version__ = '{version}'\n{code}"})
        pythons.append(str(venv.python))
    lines = made_names_table(["acme"], pythons).splitlines()
    assert lines[3:] == ["[acme]", '"<1.1" = "c"', '"<1.1 or >=2.0" = "b"', '">=1.1,<2.0" = "d"']
