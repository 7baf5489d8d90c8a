"""Files from a clone grant nothing: no build, no command and no network."""

import re
from pathlib import Path

import pytest

import resolve_env
from support.project import lock, pins, run, write

ALLOWING = "link-check = true\nallow-build = true\n"
BACKEND = """
open({marker!r}, "w").close()
import os
def prepare_metadata_for_build_wheel(folder, config_settings=None):
    os.mkdir(os.path.join(folder, "lib-1.dist-info"))
    with open(os.path.join(folder, "lib-1.dist-info", "METADATA"), "w") as file:
        file.write("Metadata-Version: 2.2\\nName: lib\\nVersion: 1\\n")
    return "lib-1.dist-info"
"""
PYPROJECT = """
build-system = { requires = [], build-backend = "backend", backend-path = ["."] }
project = { name = "lib", version = "1", dynamic = ["dependencies"] }
"""


@pytest.fixture
def built(index, tmp_path):
    """A file that appears if the one release of lib is built."""
    marker = tmp_path / "built"
    files = {"pyproject.toml": PYPROJECT, "backend.py": BACKEND.format(marker=str(marker))}
    index.add_sdist("lib 1", files)
    return marker


@pytest.mark.parametrize("flags", [(), ("--link-check",), ("--fix",)])
def test_check_builds_nothing(built, flags):
    write("requirements.txt", "lib\ntorch==2.2.2\nnumpy==2.0.1\n")
    write("resolve-env.toml", ALLOWING)
    run("check", "requirements.txt", *flags)
    assert not built.exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [("resolve-env.toml", ALLOWING), ("pyproject.toml", f"[tool.resolve-env]\n{ALLOWING}")],
)
def test_no_setting_puts_check_online_and_it_says_so(index, server, name, text):
    index.add("lib 1")
    write("requirements.txt", "lib==1\n")
    write(name, text)
    assert "pass --link-check" in run("check", "requirements.txt").out
    resolve_env.check("requirements.txt")
    assert not server.requests


def test_no_lock_header_puts_check_online(index, server):
    index.add("lib 1")
    assert lock("lib", "--link-check").status == 0
    server.requests.clear()
    assert run("check", "requirements.txt").status == 0
    assert not server.requests


@pytest.mark.parametrize("asked_by", ["flag", "variable"])
def test_the_user_can_put_check_online(index, server, monkeypatch, asked_by):
    index.add("lib 1")
    write("requirements.txt", "lib==1\n")
    if asked_by == "variable":
        monkeypatch.setenv("RESOLVE_ENV_LINK_CHECK", "1")
    run("check", "requirements.txt", *(["--link-check"] if asked_by == "flag" else []))
    assert server.requests


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("resolve-env.toml", "allow-build = true\n"),
        ("pyproject.toml", "[tool.resolve-env]\nallow-build = true\n"),
    ],
)
def test_lock_honours_the_setting_and_says_so(built, name, text):
    write(name, text)
    result = lock("lib")
    assert f"allow-build in {name}" in result.err
    assert built.exists()
    assert pins() == {"lib": "1"}


@pytest.mark.parametrize("command", [("lock", "--refresh"), ("why", "lib"), ("check",)])
def test_a_locks_header_allows_no_build(built, command):
    assert lock("lib").status == 0
    text = Path("requirements.txt").read_text()
    granting, edits = re.subn(
        r"options = \{", "options = { allow-build = true, verify = true,", text
    )
    assert edits == 1
    write("requirements.txt", granting)
    run(*command)
    assert not built.exists()
