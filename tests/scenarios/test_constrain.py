"""`constrain` keeps its own lines in another tool's file, and touches nothing else."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tomli

from support.project import run, write, write_rule

PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11,<3.13"\n'
NEEDS_A = f'{PROJECT}dependencies = ["a==1"]\n'
POETRY = '[tool.poetry]\nname = "app"\n[tool.poetry.dependencies]\npython = "~3.11"\na = "1"\n'
PIXI = '[workspace]\nplatforms = ["linux-64"]\n[dependencies]\npython = "3.11.*"\n'
MARK = "  # by resolve-env: clash breaks [clash]"


@pytest.fixture(autouse=True)
def _packages(index):
    index.releases("a", "1 2", "b")
    index.releases("b", "1 2 3")
    write_rule("clash", 'packages = { a = "<2", b = ">=3" }')


def constrain(*flags):
    return run("constrain", "--rules=rules", "--no-builtin-rules", "--no-link-check", *flags)


def text(name="pyproject.toml"):
    return Path(name).read_bytes().decode()


def uv_bounds():
    return tomli.loads(text())["tool"]["uv"]["constraint-dependencies"]


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("pyproject.toml", NEEDS_A, '    "b<=2",'),
        ("pyproject.toml", f"{NEEDS_A}\n[tool.uv]\npackage = false\n\n[tool.x]\n", '    "b<=2",'),
        (
            "pyproject.toml",
            f'{NEEDS_A}[tool.uv]\nconstraint-dependencies = [  # why\n    "c>1"  # mine\n]\n',
            '    "b<=2",',
        ),
        ("pyproject.toml", NEEDS_A.replace("\n", "\r\n"), '    "b<=2",'),
        ("pyproject.toml", f"\ufeff{NEEDS_A}", '    "b<=2",'),
        ("pyproject.toml", POETRY, 'b = "<=2"'),
        ("pixi.toml", f'{PIXI}[pypi-dependencies]\na = "==1"\n\n[tasks]\nx = "y"\n', 'b = "<=2"'),
    ],
)
def test_a_bound_comes_and_goes_and_leaves_the_file_as_it_was(name, content, line):
    Path(name).write_bytes(content.encode())
    assert constrain("--check").status == 1
    assert text(name) == content
    assert constrain().status == 0
    assert line + MARK in text(name).splitlines()
    assert text(name).count("\r\n") in (0, text(name).count("\n"))
    assert constrain("--check").status == 0

    def with_new_a(old):
        return old.replace("a==1", "a==2").replace('a = "1"', 'a = "2"').replace("==1", "==2")

    Path(name).write_bytes(with_new_a(text(name)).encode())
    assert constrain().status == 0
    assert text(name) == with_new_a(content)


def test_a_list_on_one_line_keeps_its_entries():
    write("pyproject.toml", f'{NEEDS_A}[tool.uv]\nconstraint-dependencies = ["c>1"]  # ours\n')
    constrain()
    assert uv_bounds() == ["b<=2", "c>1"]
    assert "# ours" in text()


def test_a_users_own_bound_makes_ours_needless():
    content = f'{NEEDS_A}[tool.uv]\nconstraint-dependencies = ["b<2"]\n'
    write("pyproject.toml", content)
    assert (constrain().status, text()) == (0, content)


def test_a_bound_has_a_marker_only_where_it_would_be_in_the_way():
    write("pyproject.toml", f'{PROJECT}dependencies = ["b", "a==1; python_version >= \'3.12\'"]\n')
    constrain()
    assert uv_bounds() == ["b<=2; python_version >= '3.12'"]
    write("pyproject.toml", f'{PROJECT}dependencies = ["b", "a==1; sys_platform == \'win32\'"]\n')
    constrain()
    assert uv_bounds() == ["b<=2; sys_platform == 'win32'"]
    write("pyproject.toml", f"{PROJECT}dependencies = [\"a==1; sys_platform == 'win32'\"]\n")
    constrain()
    assert uv_bounds() == ["b<=2"]


def test_what_follows_from_a_bound_gets_none(index):
    index.add("c 1", "b")
    index.add("c 2", "b>=3")
    write("pyproject.toml", f'{PROJECT}dependencies = ["a==1", "c"]\n')
    constrain()
    assert uv_bounds() == ["b<=2"]


def test_extras_groups_and_members_that_nothing_needs_all_count():
    write(
        "pyproject.toml", f'{PROJECT}dependencies = ["b"]\n[tool.uv.workspace]\nmembers = ["m"]\n'
    )
    member = PROJECT.replace("app", "m") + '[dependency-groups]\ndev = ["a==1"]\n'
    write("m/pyproject.toml", member)
    assert constrain("m/pyproject.toml").status == 0
    assert (uv_bounds(), text("m/pyproject.toml")) == (["b<=2"], member)


def test_extras_that_exclude_each_other_are_not_bounded_against_each_other():
    extras = '[project.optional-dependencies]\nold = ["a==1"]\nnew = ["a==2", "b>=3"]\n'
    conflicts = '[tool.uv]\nconflicts = [[{ extra = "old" }, { extra = "new" }]]\n'
    write("pyproject.toml", PROJECT + extras + conflicts)
    result = constrain()
    assert (result.status, text()) == (1, PROJECT + extras + conflicts)
    assert "ask for b<=2 in the parts that need it" in result.err


def test_an_entry_of_the_users_is_never_replaced_in_pixi():
    content = f'{PIXI}[pypi-dependencies]\na = "==1"\nb = "*"\n'
    write("pixi.toml", content)
    result = constrain()
    assert (result.status, text("pixi.toml")) == (1, content)
    assert "narrow your own entry to b<=2" in result.err


def test_a_requirements_project_gets_lines_in_constraints_txt():
    write("requirements.txt", "-c constraints.txt\na==1\n")
    write("constraints.txt", "c<5  # mine")
    for _ in range(2):
        assert constrain("--python-version=3.11").status == 0
        assert text("constraints.txt") == f"c<5  # mine\nb<=2{MARK}\n"


def test_no_file_is_made_for_no_bounds():
    write("requirements.txt", "a\n")
    assert (constrain().status, Path("constraints.txt").exists()) == (0, False)


def test_an_inline_table_loses_nothing():
    content = f"{NEEDS_A}[tool]\nuv = {{ package = false }}\n"
    write("pyproject.toml", content)
    result = constrain()
    assert result.status == 2 or uv_bounds() == ["b<=2"]
    assert tomli.loads(text())["tool"]["uv"]["package"] is False


def test_pins_that_cannot_work_change_nothing():
    content = f'{PROJECT}dependencies = ["a==1", "b==3"]\n'
    write("pyproject.toml", content)
    result = constrain()
    assert (result.status, text()) == (1, content)
    assert "no working set is possible" in result.err


def test_check_takes_poetrys_group_for_bounds():
    write("pyproject.toml", f'{POETRY}b = "*"\n')
    check = ("check", "--rules=rules", "--format=json")
    assert run(*check).ids == ["clash"]
    constrain()
    assert run(*check).ids == []


@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv on PATH")
def test_uv_itself_then_locks_a_set_that_passes(index):
    write("pyproject.toml", NEEDS_A.replace("<3.13", "<4").replace("3.11", "3.10"))
    uv_lock = ["uv", "lock", "--default-index", index.url, "--python", sys.executable]
    subprocess.run(uv_lock, check=True, capture_output=True)
    assert run("check", "uv.lock", "--rules=rules").status == 1
    constrain()
    subprocess.run(uv_lock, check=True, capture_output=True)
    assert run("check", "uv.lock", "--rules=rules").status == 0
