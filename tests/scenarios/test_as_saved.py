"""A file as people save it gives the clean file's result, or names the line and the way out."""

from pathlib import Path

import pytest

from support.project import TARGET, run, write, write_rule

CLEAN = {
    "requirements.in": "# Café\napp[gpu]>=1,<2  # why\nlib-one==1.5 ; os_name == 'posix'\n",
    "pyproject.toml": (
        '# Café\n[project]\nname = "demo"\ndependencies = [\n'
        '    "app[gpu]>=1,<2",\n    "lib-one==1.5",\n]\n'
    ),
    "environment.yml": (
        "# Café\ndependencies:\n  - python=3.11\n  - pip:\n"
        "      - app[gpu]>=1,<2\n      - lib-one==1.5\n"
    ),
}
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "code page": lambda text: text.encode("cp1252"),
    "other script": lambda text: text.replace("Café", "依赖 👩").encode(),
    "mixed line ends": lambda text: text.replace("\n", " \r\n", 3).rstrip().encode(),
    "case": lambda text: text.replace("lib-one", "Lib_ONE").replace("gpu", "GPU").encode(),
    "spacing": lambda text: text.replace("==1", " == 1").replace(",<", " , < ").encode(),
}
FLAGS = (*TARGET, "--gpu", "none", "--no-builtin-rules", "--rules", "rules")


@pytest.fixture(autouse=True)
def _stack(index):
    index.releases("app", "1 2", "kernel; extra == 'gpu'", extras=["gpu"])
    index.releases("lib-one", "1.5 2")
    index.add("kernel 1")
    write_rule("old-lib", 'packages = { lib-one = "==1.5" }', "warning")


def locked(name):
    return run("lock", name, "-o", "-", "--no-header", "--no-annotate", *FLAGS)


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("name", CLEAN)
def test_the_way_of_saving_changes_nothing(name, how):
    Path(name).write_bytes(SAVED[how](CLEAN[name]))
    line = CLEAN[name].partition("lib-one")[0].count("\n") + 1
    assert f"{name}:{line}: warning" in run("check", name, *FLAGS).out
    assert locked(name).out == "app[gpu]==1\nkernel==1\nlib-one==1.5\n"


@pytest.mark.parametrize("name", ["requirements.in", "environment.yml", "environment.YML"])
def test_lines_that_end_in_a_carriage_return_keep_their_numbers(name):
    clean = CLEAN[name.lower()]
    Path(name).write_bytes(clean.replace("\n", "\r").encode())
    assert f"{name}:{len(clean.splitlines())}: warning" in run("check", name, *FLAGS).out


@pytest.mark.parametrize(
    ("name", "old", "new", "line", "hint"),
    [
        ("requirements.in", "# Café", "```text", 1, "delete the lines of the code fence"),
        ("requirements.in", "lib-one", "lib\u2013one", 3, "U+2013 (en dash)"),
        ("requirements.in", "'posix'", "\u2018posix\u2019", 3, "left single quotation mark"),
        ("requirements.in", "app", "a\0p\0p\0", 2, "the file mixes encodings"),
        ("requirements.in", "app", "- app", 2, "with no dash before it"),
        ("requirements.in", "# Café", "\u2013r more.in", 1, "U+2013 (en dash)"),
        ("requirements.in", "# Café", "-r sub\\gone.in", 1, "write / between folders"),
        ("requirements.in", "# Café", "Package    Version", 1, "pip list --format=freeze"),
        ("requirements.in", "# Café", "blas     1.0     mkl", 1, "the table of `conda list`"),
        ("requirements.in", "# Café", "@EXPLICIT", 1, "pip list --format=freeze"),
        ("requirements.in", "# Café", "WARNING: Ignoring ~ip", 1, "a message from pip"),
        ("requirements.in", "# Café", "a==1, b==2", 1, "one package on each line"),
        ("requirements.in", "== 'posix'", "~= 'posix'", 3, "cannot be true or false"),
        ("pyproject.toml", "dependencies", "dependancies", 4, "did you mean dependencies?"),
        ("pyproject.toml", "[project]", "[Project]", 2, "did you mean project?"),
        ("pyproject.toml", "name =", "requires_python =", 3, "did you mean requires-python?"),
        ("pyproject.toml", "dependencies", "[project.urls]\ndependencies", 5, "move it"),
        ("pyproject.toml", "lib-one==", "lib-one=", 6, "use == for an exact version"),
        ("environment.yml", "dependencies", "dependancies", 2, "did you mean dependencies?"),
        ("environment.yml", "python=3.11", "scikit\u2013learn=1.5", 3, "U+2013 (en dash)"),
        ("environment.yml", "python=3.11", "numpy pandas", 3, "on each line"),
        ("environment.yml", "      - ", "  - ", 5, "indented under `- pip:`"),
        ("environment.yml", "  - pip:", "pip:", 4, "among the dependencies"),
        ("environment.yml", "  - pip:", "dependencies:\n  - pip:", 4, "join the two"),
        ("environment.yml", "  - python", "\t- python", 3, "indent with spaces"),
        ("environment.yml", "python=3.11", "python=3.11\x1a", 3, "U+001A"),
    ],
)
def test_a_slip_is_named_with_its_line_and_a_way_out(name, old, new, line, hint):
    Path(name).write_bytes(CLEAN[name].replace(old, new).encode())
    for result in (run("check", name, *FLAGS), locked(name)):
        assert result.status == 2
        assert result.err.startswith(f"error: {name}:{line}")
        assert hint in result.err.partition("hint: ")[2]


@pytest.mark.parametrize(
    ("old", "new", "line", "hint"),
    [
        ("\n", "\r", 1, "save the file with LF or CRLF"),
        ("# Café", "```toml", 1, "delete the lines of the code fence"),
        ("name = ", "name\xa0= ", 3, "it holds U+00A0"),
        ('"lib-one==1.5"', "\u201clib-one==1.5\u201d", 6, "it holds U+201C"),
    ],
)
def test_pasted_toml_is_refused_with_its_line_and_a_way_out(old, new, line, hint):
    text = CLEAN["pyproject.toml"].replace(old, new).replace("\n", "\r\n")
    Path("pyproject.toml").write_bytes(text.encode())
    for result in (run("check", "pyproject.toml", *FLAGS), locked("pyproject.toml")):
        assert f"(at line {line}, " in result.err
        assert f"hint: {hint}" in result.err


def test_a_conda_export_is_checked_and_its_pip_packages_are_locked():
    write("env.txt", "# platform: win-64\n_mutex=0.1=main\nlib-one=1.5=pypi_0\nopenssl=1.1.1w=h0\n")
    assert "env.txt:3: warning" in run("check", "env.txt", *FLAGS).out
    result = locked("env.txt")
    assert result.out == "lib-one==1.5\n"
    assert "openssl (env.txt:4)" in result.err


@pytest.mark.parametrize("place", ["/croot/app_1700/work", "/C:/b/abs_1/croot/app_1700/work"])
def test_a_freeze_from_conda_is_checked_and_told_how_to_get_versions(place):
    write("freeze.txt", f"app @ file://{place}\nlib-one==1.5\n")
    checked = run("check", "freeze.txt", *FLAGS).out
    assert "freeze.txt:2: warning" in checked
    assert "freeze.txt:1: the version of app" in checked
    error = locked("freeze.txt").err
    assert "freeze.txt:1: " in error
    assert "pip list --format=freeze" in error


def test_a_freeze_from_windows_locks_for_windows_and_names_the_line_elsewhere(index):
    index.add("pywin32 306", tag="py3-none-win_amd64")
    Path("freeze.txt").write_bytes("app==1\r\npywin32==306\r\n".encode("utf-16"))
    assert "pywin32==306" in run("freeze.txt", "-o", "-", *FLAGS, "--platform", "windows").out
    error = locked("freeze.txt").err
    assert "freeze.txt:2 asks for pywin32==306" in error
    assert "has no wheel for Python 3.11 on linux" in error
    assert 'add `; sys_platform == "win32"` to its line' in error


@pytest.mark.parametrize(
    ("line", "flags", "setting", "meant"),
    [
        ("lib-oen", "--no-builtin-rules", "", "lib-one"),
        ("app", "--no-builtin-rules --gpu h1000", "", "h100"),
        ("app", "--ignore old-lip", "", "old-lib"),
        ("app  # resolve-env: ignore oldlib", "", "", "old-lib"),
        ("app", "", 'python_version = "3.11"', "python-version"),
    ],
)
def test_a_misspelt_name_gets_a_suggestion(line, flags, setting, meant):
    write("requirements.in", line)
    write("resolve-env.toml", setting)
    error = run("lock", *TARGET, "--rules", "rules", *flags.split()).err
    assert f"did you mean {meant}?" in error.lower()
