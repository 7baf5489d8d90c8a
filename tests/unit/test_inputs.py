from pathlib import Path

import pytest

from resolve_env.inputs.project import read_inputs
from resolve_env.inputs.selection import Selection
from resolve_env.system.errors import InputError
from support.knowledge import KNOWLEDGE
from support.project import write

PYPROJECT = """
[project]
name = "My.App"
dependencies = [
    "a >= 1",  # "b"
    'b; python_version < "3.9"',
]
[project.optional-dependencies]
GPU = ["c"]
all = ["my-app[gpu]; os_name == 'posix'", "my-app[all]"]
[dependency-groups]
test = ["d"]
dev = [{ include-group = "test" }, "e"]
"""


def read(path, **selection):
    return read_inputs([Path(path)], [], Selection(**selection), KNOWLEDGE)


def described(demands):
    return [f"{demand.origin} {demand}" for demand in demands]


def test_includes_constraints_continuations_and_comments():
    write(
        "r.in",
        "# no \\\nA_b[X] >=1, \\\n  <2 --hash=sha256:0  # why\n-rsub/more.in\n-r sub/more.in",
    )
    write("sub/more.in", "c\n--constraint=../limits.txt\n")
    write("limits.txt", "d<3\n")
    inputs = read("r.in")
    assert described(inputs.demands) == ["r.in:2 a-b[x]>=1,<2", "sub/more.in:1 c"]
    assert described(inputs.constraints) == ["limits.txt:1 d<3"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "gbk"])
def test_encodings_and_line_ends(encoding):
    Path("r.in").write_bytes("a==1  # 依赖\r\n\r\nb\r\n".encode(encoding))
    assert described(read("r.in").demands) == ["r.in:1 a==1", "r.in:3 b"]


@pytest.mark.parametrize(
    ("line", "message", "hint"),
    [
        ("torch=2.1", "'torch=2.1' is not a valid requirement", "use == for an exact version"),
        ("torch 2.1", "'torch 2.1' is not a valid requirement", "put == between"),
        ("pip install a", "'pip install a' is not a valid requirement", "write the package alone"),
        ("-r r.in", "r.in includes itself", ""),
        ("-r gone.in", "gone.in does not exist", ""),
        ("--index-url", "--index-url needs a value", ""),
        (
            "--extra-indx-url x",
            "--extra-indx-url is not an option",
            "did you mean --extra-index-url",
        ),
    ],
)
def test_a_bad_line_is_named(line, message, hint):
    write("r.in", f"a\n{line}\n")
    with pytest.raises(InputError) as caught:
        read("r.in")
    assert caught.value.message.startswith(f"r.in:2: {message}")
    assert caught.value.hint.startswith(hint)


def test_pyproject_lines_extras_and_groups():
    write("pyproject.toml", PYPROJECT)
    demands = read("pyproject.toml", extras=["all"], groups=["dev"]).demands
    lines = ["4 a>=1", "5 b", "8 c", "11 d", "12 e"]
    assert described(demands) == [f"pyproject.toml:{line}" for line in lines]
    assert str(demands[2].marker) == 'os_name == "posix"'


def test_dynamic_dependencies_are_read_from_their_file_or_refused():
    head = '[project]\nname = "x"\ndynamic = ["dependencies"]\n'
    write("pyproject.toml", head)
    assert "only a build knows" in read("pyproject.toml").refusals[0].message
    write("pyproject.toml", f'{head}[tool.setuptools.dynamic]\ndependencies.file = "base.in"\n')
    write("base.in", "a\n")
    assert described(read("pyproject.toml").demands) == ["base.in:1 a"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("numpy=1.26", "numpy==1.26.*"),
        ("numpy = 1.26.4", "numpy==1.26.4"),
        ("conda-forge::numpy 1.26 py311_0", "numpy==1.26"),
        ("numpy >= 1.20.*, <2", "numpy>=1.20,<2"),
        ("numpy=1.26.*,>=1.26.2", "numpy>=1.26.2,==1.26.*"),
        ("numpy[version='>=1.2', build=py*]", "numpy>=1.2"),
        ("numpy=*=*mkl*", "numpy"),
        ("PyTorch=2.1.0=py3.10_cuda11.8_0", "torch==2.1.0"),
    ],
)
def test_condas_versions_keep_their_meaning(written, meant):
    inputs = read(write("environment.yml", f"dependencies:\n  - {written}\n"))
    assert described(inputs.demands) == [f"environment.yml:2 {meant}"]
    assert not inputs.notices


def test_no_bound_in_a_conda_file_is_dropped_silently():
    inputs = read(write("environment.yml", "dependencies:\n  - python>=3.9\n  - numpy=1.2|1.4\n"))
    assert [str(versions) for versions, _ in inputs.requires_python] == [">=3.9"]
    assert inputs.notices == [
        "environment.yml:3: pip cannot say `=1.2|1.4`, so the version of numpy is left open"
    ]


def test_an_include_may_be_a_file_url_and_quotes_keep_backslashes():
    more = write("my files/more.in", "a\n")
    inputs = read(write("r.in", f"-r {more.absolute().as_uri()}\n-f 'C:\\my wheels'\n"))
    assert described(inputs.demands) == ["my files/more.in:1 a"]
    assert [url.typed for url in inputs.sources.find_links] == ["C:\\my wheels"]


def test_an_address_in_a_variable_is_never_taken_for_a_release(monkeypatch):
    monkeypatch.setenv("LINE", "a @ https://files.example/a.zip")
    with pytest.raises(InputError, match=r"r\.in:1"):
        read(write("r.in", "${LINE}\n"))


@pytest.mark.parametrize(
    ("groups", "problem"),
    [
        ('a = [{ include-group = "b" }]\nb = [{ include-group = "A" }]', "it includes itself"),
        ('a = ["x"]\nA = ["y"]', "'A' is the same name"),
        ('a = "x"', "expected a list"),
        ('a = [\n  "x=1",\n]', "pyproject.toml:3: 'x=1' is not a valid requirement"),
    ],
)
def test_a_faulty_dependency_group_is_refused(groups, problem):
    with pytest.raises(InputError, match=problem):
        read(write("pyproject.toml", f"[dependency-groups]\n{groups}\n"), groups=["a"])
