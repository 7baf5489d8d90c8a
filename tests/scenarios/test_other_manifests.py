"""The manifests of Poetry, Pipenv and pixi, and `.python-version`."""

import pytest

from support.project import TARGET, pins, run, write, write_rule

POETRY = '[tool.poetry]\nname = "app"\n[tool.poetry.dependencies]\npython = "^3.10"\n'
VERSIONS = "0.0.3 0.0.4 0.2.3 0.2.9 0.3.0 1.2.3 1.2.9 1.5.0 1.9.0 2.0.0 3.0.0"


@pytest.fixture(autouse=True)
def _packages(index):
    index.releases("a", VERSIONS)
    index.releases("b", "1 2")
    index.add("c 1", "b; extra == 'more'", extras=["more"])


def locked(name, content, *flags):
    write(name, content)
    result = run("lock", *TARGET, "--gpu=none", *flags)
    assert result.status == 0, result.err
    return pins()


@pytest.mark.parametrize(
    ("constraint", "version"),
    [
        ("^1.2.3", "1.9.0"),
        ("^0.2.3", "0.2.9"),
        ("^0.0.3", "0.0.3"),
        ("^0", "0.3.0"),
        ("~1.2", "1.2.9"),
        ("~1", "1.9.0"),
        ("~=1.2", "1.9.0"),
        ("1.2.3", "1.2.3"),
        ("1.2.*", "1.2.9"),
        ("*", "3.0.0"),
        (">= 1.2, < 1.5", "1.2.9"),
        (">=1.2 <1.5", "1.2.9"),
        ("!=3.0.0", "2.0.0"),
        ("^1.2,!=1.9.0", "1.5.0"),
        ("^1.2 || ^2", "2.0.0"),
    ],
)
def test_poetrys_constraints(constraint, version):
    assert locked("pyproject.toml", f'{POETRY}a = "{constraint}"\n') == {"a": version}


@pytest.mark.parametrize(
    ("constraint", "message"), [("^0.2 || ^2", "ranges that lie apart"), ("one", "version")]
)
def test_a_constraint_that_cannot_be_locked_is_named(constraint, message):
    write("pyproject.toml", f'{POETRY}a = "{constraint}"\n')
    result = run("lock", *TARGET)
    assert result.status == 2
    assert "tool.poetry.dependencies.a" in result.err and message in result.err


def test_poetrys_conditions_extras_and_groups():
    content = POETRY + (
        'a = [{ version = "^1", python = "<3.11" }, { version = "^2", python = ">=3.11" }]\n'
        'b = { version = "1", optional = true }\n'
        'w = { version = "1", platform = "win32" }\n'
        '[tool.poetry.extras]\nfull = ["B"]\n'
        '[tool.poetry.group.test.dependencies]\nc = { version = "*", extras = ["more"] }\n'
    )
    assert locked("pyproject.toml", content) == {"a": "2.0.0"}
    assert locked("pyproject.toml", content, "--extra=full") == {"a": "2.0.0", "b": "1"}
    assert locked("pyproject.toml", content, "--group=test", "-U")["b"] == "2"


def test_beside_a_standard_list_poetrys_adds_no_package():
    standard = '[project]\nname = "app"\ndependencies = ["b"]\n'
    assert locked("pyproject.toml", f'{standard}{POETRY}a = "1.2.3"\n') == {"b": "2"}


def test_a_pipfile():
    content = """
        [packages]
        a = "<2"
        "c[more]" = "*"
        w = { version = "*", sys_platform = "== 'win32'" }
        [dev-packages]
        b = { version = "==1", markers = "python_version > '3'" }
    """
    assert locked("Pipfile", content) == {"a": "1.9.0", "b": "2", "c": "1"}
    assert locked("Pipfile", content, "--group=dev")["b"] == "1"


def test_a_pixi_target_replaces_an_entry_and_an_environment_adds_its_features():
    content = """
        [workspace]
        platforms = ["linux-64", "win-64"]
        [pypi-dependencies]
        a = "==1.2.3"
        [target.unix.pypi-dependencies]
        a = { version = "<1" }
        [feature.test.pypi-dependencies]
        b = "*"
        [environments]
        test = ["test"]
        alone = { features = ["test"], no-default-feature = true }
    """
    assert locked("pixi.toml", content) == {"a": "0.3.0"}
    assert locked("pixi.toml", content, "--group=test") == {"a": "0.3.0", "b": "2"}
    assert locked("pixi.toml", content, "--group=alone") == {"b": "2"}


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("pyproject.toml", f'{POETRY}a = "^1"\n[tool.poetry.dev-dependencies]\nb = "2"\n', [5, 7]),
        ("Pipfile", '[packages]\na = "==1"\n[docs]\nb = { version = "==2" }\n', [2, 4]),
        ("pixi.toml", '[dependencies]\na = "1.*"\n[pypi-dependencies]\nb = "==2"\n', [2, 4]),
        (
            "pyproject.toml",
            '[project]\nname = "x"\ndependencies = ["a==1"]\n'
            '[tool.pixi.workspace]\nplatforms = ["linux-64"]\n'
            '[tool.pixi.dependencies]\nb = "2.*"\n',
            [3, 7],
        ),
    ],
)
def test_check_points_at_the_entries(name, content, lines):
    write_rule("clash", 'packages = { a = "<2", b = ">=2" }')
    write(name, content)
    (finding,) = run("check", "--rules=rules", "--format=json").json["findings"]
    assert (finding["severity"], [x["line"] for x in finding["locations"]]) == ("error", lines)


def test_dependencies_that_only_a_build_knows_are_not_called_clean():
    extras = '[project.optional-dependencies]\nx = ["a"]\n'
    write("pyproject.toml", f'[project]\nname = "x"\ndynamic = ["dependencies"]\n{extras}')
    result = run("check")
    assert "No known problems" not in result.out and "only a build knows" in result.out


@pytest.mark.parametrize(
    "request_", ["3.9", "3.9.18\r\n3.12", "# old\ncpython@3.9", "3.9.1/envs/x"]
)
def test_python_version_sets_the_python(request_):
    write("requirements.in", "b\n")
    write(".python-version", request_)
    answer = run("lock", "--gpu=none", "--platform=linux", "--format=json").json
    assert answer["target"]["python-version"] == "3.9"
    assert "Python 3.9 is from .python-version" in answer["notices"]
    assert run("lock", *TARGET, "--format=json").json["target"]["python-version"] == "3.11"


def test_pixis_tables_are_judged_in_a_project_that_has_only_groups():
    write_rule("clash", 'packages = { a = "<2", b = ">=2" }')
    pixi = '[tool.pixi.workspace]\nname = "x"\n[tool.pixi.dependencies]\na = "1.*"\nb = "2.*"\n'
    write("pyproject.toml", f'[dependency-groups]\ndev = ["c"]\n{pixi}')
    assert run("check", "--rules=rules", "--format=json").ids == ["clash"]
