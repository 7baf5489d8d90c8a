"""A secret is planted for every command, and sought in all that it prints, writes and starts."""

import os
import shutil
import subprocess

import pytest

from support.git import commit_all
from support.index import FolderIndex
from support.project import Venv, run, write
from support.server import basic

SECRET = "pl4nt3d-s3cr3t"
BACKEND = """
import zipfile
def build_wheel(folder, *rest, **more):
    with zipfile.ZipFile(f"{folder}/tool-1-py3-none-any.whl", "w") as wheel:
        metadata = "Metadata-Version: 2.1\\nName: tool\\nVersion: 1"
        wheel.writestr("tool-1.dist-info/METADATA", metadata)
        wheel.writestr("tool-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("tool-1.dist-info/RECORD", "")
    return "tool-1-py3-none-any.whl"
"""


@pytest.fixture
def children(monkeypatch):
    """The arguments of every process that is started."""
    started, start = [], subprocess.Popen.__init__

    def noting(self, arguments, *rest, **options):
        started.append(arguments)
        start(self, arguments, *rest, **options)

    monkeypatch.setattr(subprocess.Popen, "__init__", noting)
    return started


def leaks(tmp_path, *seen):
    """The places that hold the secret, apart from the input in which the user wrote it."""
    files = [x for name in ("project", "cache") for x in (tmp_path / name).rglob("*")]
    kept = [x for x in files if x.is_file() and not x.is_symlink() and x.suffix != ".in"]
    in_files = [path for path in kept if SECRET.encode() in path.read_bytes()]
    return in_files + [each for each in seen if SECRET in repr(each)]


COMMANDS = (
    "lock --gpu none -v",
    "lock --gpu none --verify",
    "lock --refresh --check",
    "why a",
    "check requirements.in --link-check -v",
    "check requirements.txt",
    "check requirements.in --format sarif",
    "rules export",
    "verify",
    "sync --dry-run",
    "sync",
    "audit --lock requirements.txt --format json",
    "detect",
    "cache info",
)


@pytest.mark.parametrize("typed", [SECRET, "${TOKEN}"])
def test_no_command_gives_away_an_indexs_password(
    index, serve, tmp_path, monkeypatch, children, installer, typed
):
    private = serve(FolderIndex(tmp_path / "private"))
    private.index.add("a 1", files={"a.py": ""})
    private.authorization = basic("me", SECRET)
    monkeypatch.setenv("TOKEN", SECRET)
    venv = Venv(".venv")
    write("requirements.in", f"-i {private.url_as(f'me:{typed}')}\na\n")
    results = [run(*command.split()) for command in COMMANDS]
    assert [each for each in results if each.status] == []
    assert venv.installed == ["a-1"]

    private.fault = lambda handler: handler.path.endswith(".whl") and handler.answer(403)
    shutil.rmtree(venv.site / "a-1.dist-info")
    shutil.rmtree(tmp_path / "uv", ignore_errors=True)
    monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
    failures = [run("sync"), run("verify")]
    assert [each.status for each in failures] == [3, 3]
    assert leaks(tmp_path, *results, *failures, *children) == []


@pytest.mark.parametrize(
    "address",
    [
        "me:SECRET@127.0.0.1:1/simple",
        "https//me:SECRET@127.0.0.1:1/simple",
        "https:/me:SECRET@127.0.0.1:1/simple",
        "htps://me:SECRET@127.0.0.1:1/simple",
        "SECRET@127.0.0.1:1/simple",
        "http://me:SECRET@[127.0.0.1/simple",
    ],
)
@pytest.mark.parametrize("place", ["-i", "--extra-index-url", "-f", "line", "requirement"])
def test_a_mistyped_address_is_not_repeated(index, tmp_path, address, place):
    index.add("a 1")
    address = address.replace("SECRET", SECRET)
    lines = {"line": f"-i {address}\na", "requirement": f"a @ {address}/a-1-py3-none-any.whl"}
    write("requirements.in", lines.get(place, "a"))
    result = run("lock", "--gpu", "none", *([] if place in lines else [place, address]))
    assert result.status in (2, 3)
    assert leaks(tmp_path, result, run("check", "requirements.in")) == []


def test_diagnose_does_not_repeat_an_address_from_the_log(tmp_path):
    error = "ImportError: cannot import name 'cached_download' from 'huggingface_hub'"
    log = write(tmp_path / "log", f"Looking in http://me:{SECRET}@127.0.0.1/simple\n{error}")
    assert leaks(tmp_path, run("diagnose", log, "--offline", "--format", "json")) == []


def test_verify_does_not_repeat_an_address_from_an_error(tmp_path):
    source = f"raise OSError('cannot reach http://me:{SECRET}@127.0.0.1/x')"
    Venv(tmp_path / "venv").put("app 1", files={"app.py": source})
    result = run("verify", tmp_path / "venv", "--offline")
    assert (result.status, leaks(tmp_path, result)) == (1, [])


@pytest.fixture
def repository(index, serve, tmp_path):
    """A project in git, behind a password. `git upload-pack` answers for it."""
    build = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    write(tmp_path / "tool/pyproject.toml", f'{build}[project]\nname = "tool"\nversion = "1"\n')
    write(tmp_path / "tool/backend.py", BACKEND)
    commit_all(tmp_path / "tool")
    server = serve(index)

    def upload_pack(handler):
        body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        if handler.headers.get("Authorization") != basic("me", SECRET):
            return handler.answer(401, WWW_Authenticate="Basic")
        is_greeting = handler.command == "GET"
        command = ["git", "upload-pack", "--stateless-rpc", *["--advertise-refs"] * is_greeting]
        reply = subprocess.check_output([*command, tmp_path / "tool"], input=body)
        reply = b"001e# service=git-upload-pack\n0000" * is_greeting + reply
        kind = "advertisement" if is_greeting else "result"
        return handler.answer(200, reply, Content_Type=f"application/x-git-upload-pack-{kind}")

    server.fault = upload_pack
    return server


@pytest.mark.skipif(os.name != "posix", reason="needs a script on PATH")
def test_git_signs_in_with_no_token_among_its_arguments(
    repository, tmp_path, monkeypatch, installer
):
    log = tmp_path / "git.log"
    script = f'#!/bin/sh\necho "$@" >> {log}\nexec {shutil.which("git")} "$@"\n'
    write(tmp_path / "bin/git", script).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TOKEN", SECRET)
    venv = Venv(".venv")
    write("requirements.in", f"tool @ git+http://me:${{TOKEN}}@{repository.host}/tool.git")
    results = [run("lock", "--gpu", "none"), run("sync")]
    assert ([each.status for each in results], venv.installed) == ([0, 0], ["tool-1"])
    assert "fetch" in log.read_text()
    assert leaks(tmp_path, *results, log.read_text()) == []
