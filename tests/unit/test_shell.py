"""Suggested commands, as each shell needs them. No shell of Windows is run here."""

import pytest

from resolve_env.model.repair import PackageRange, Repair
from resolve_env.system.shell import shell_text

REPAIR = Repair(
    ("my env/python", "-m", "pip", "install"),
    PackageRange("numpy", ">=1,<2"),
    remove=("cv",),
    remove_command=("uv", "pip", "uninstall"),
)
POSIX = "uv pip uninstall cv && 'my env/python' -m pip install 'numpy>=1,<2'"
INSTALL = '"my env\\python" -m pip install "numpy>=1,<2"'


def use_shell(monkeypatch, system, variable=""):
    monkeypatch.setattr("sys.platform", system)
    for name in ("PROMPT", "MSYSTEM"):
        monkeypatch.delenv(name, raising=False)
    if variable:
        monkeypatch.setenv(variable, "set")


@pytest.mark.parametrize(
    ("system", "variable", "expected"),
    [
        ("linux", "PROMPT", POSIX),
        ("win32", "MSYSTEM", POSIX),
        ("win32", "PROMPT", f"uv pip uninstall cv && {INSTALL}"),
        ("win32", "", f"uv pip uninstall cv; if ($?) {{ & {INSTALL} }}"),
    ],
)
def test_a_repair_is_written_for_the_shell_in_use(monkeypatch, system, variable, expected):
    use_shell(monkeypatch, system, variable)
    assert REPAIR.as_shell_text() == expected


def test_powershell_expands_nothing_in_a_word(monkeypatch):
    use_shell(monkeypatch, "win32")
    assert shell_text(["pip", "it's $(rm x)"]) == "pip 'it''s $(rm x)'"


def test_no_word_escapes_its_quotes_in_cmd(monkeypatch):
    use_shell(monkeypatch, "win32", "PROMPT")
    assert shell_text(["pip", 'a" & b', "C:\\my dir\\"]) == 'pip "a"" & b" "C:\\my dir\\\\"'
