"""A package comes from where a project's tables for uv, Poetry or PDM say."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.git import commit_all
from support.index import FolderIndex
from support.project import TARGET, Venv, pins, run, write
from support.server import basic


@pytest.fixture
def acme(index, tmp_path, serve):
    """A private index. The default one has a stranger's packages under the same names."""
    index.releases("lib", "1 2 9", files={"lib.py": "stranger"})
    index.add("core 9")
    index.add("app 1", "lib<2")
    index.add("other 1")
    own = FolderIndex(tmp_path / "acme")
    own.add("lib 2", files={"lib.py": "ours"})
    own.add("other 5")
    return serve(own)


def project(needs, tables="", path="pyproject.toml", name="top"):
    head = f'[project]\nname = "{name}"\nversion = "0.1"\ndependencies = {needs.split()}\n'
    write(path, head + tables)


def named_index(server, more="explicit = true"):
    return f'[[tool.uv.index]]\nname = "acme"\nurl = "{server.url}"\n{more}\n'


def lock(*flags):
    return run("lock", *TARGET, "--gpu", "none", "--no-link-check", *flags)


FROM_ACME = '[tool.uv.sources]\nlib = { index = "acme" }\n'
EXPLICIT = '[[tool.uv.index]]\nname = "acme"\nurl = "URL"\nexplicit = true\n'
GENERAL = '[[tool.uv.index]]\nurl = "URL"\n'
CASES = {
    "an explicit index": ("lib other", FROM_ACME + EXPLICIT, {"lib": "2", "other": "1"}),
    "an explicit index that nothing names": ("lib", EXPLICIT, {"lib": "9"}),
    "a general index": ("lib core", GENERAL, {"lib": "2", "core": "9"}),
    "a default index": ("lib other", GENERAL + "default = true", {"lib": "2", "other": "5"}),
    "the older key": ("lib", '[tool.uv]\nextra-index-url = ["URL"]', {"lib": "2"}),
    "every index": (
        "lib",
        '[tool.uv]\nindex-strategy = "unsafe-best-match"\n' + GENERAL,
        {"lib": "9"},
    ),
    "a source for another system": (
        "lib",
        "[tool.uv.sources]\nlib = { index = 'acme', marker = 'os_name == \"nt\"' }\n" + EXPLICIT,
        {"lib": "9"},
    ),
    "no sources": ("lib", "[tool.uv]\nno-sources = true\n" + FROM_ACME + EXPLICIT, {"lib": "9"}),
    "a constraint": ("lib", '[tool.uv]\nconstraint-dependencies = ["lib<9", "core"]', {"lib": "2"}),
    "an override": (
        "app",
        '[tool.uv]\noverride-dependencies = ["lib==2"]',
        {"app": "1", "lib": "2"},
    ),
    "an override for no machine": (
        "app",
        "[tool.uv]\noverride-dependencies = ['lib; sys_platform == \"never\"']",
        {"app": "1"},
    ),
    "an exclusion": ("app", '[tool.uv]\nexclude-dependencies = ["lib"]', {"app": "1"}),
    "stated metadata": (
        "app",
        '[[tool.uv.dependency-metadata]]\nname = "app"\nversion = "1"\nrequires-dist = ["core"]',
        {"app": "1", "core": "9"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_uvs_tables_decide_the_lock(acme, case):
    needs, tables, expected = CASES[case]
    project(needs, tables.replace("URL", acme.url))
    assert (lock().status, pins()) == (0, expected)
    assert lock("--check").status == 0


@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv on PATH")
@pytest.mark.parametrize("case", CASES)
def test_uv_itself_agrees(acme, index, case, monkeypatch):
    needs, tables, expected = CASES[case]
    if "default = true" not in tables:
        monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    project(needs, tables.replace("URL", acme.url))
    command = "uv pip compile pyproject.toml -o theirs.txt --python-platform linux"
    subprocess.run(command.split(), check=True, capture_output=True)
    assert pins("theirs.txt") == expected


@pytest.mark.parametrize("flags", [(), ("--generate-hashes",), ("-o", "pylock.toml")])
def test_sync_installs_the_private_file_and_not_its_namesake(acme, installer, flags, monkeypatch):
    acme.authorization = basic("me", "s3cr3t-word")
    monkeypatch.setenv("UV_INDEX_ACME_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_ACME_PASSWORD", "s3cr3t-word")
    venv = Venv(".venv")
    project("lib other", FROM_ACME + named_index(acme))
    assert run("lock", "--gpu", "none", "--no-link-check", *flags).status == 0
    assert (run("sync").status, venv.installed) == (0, ["lib-2", "other-1"])
    assert (venv.site / "lib.py").read_text() == "ours"
    assert "no change" in run("sync").err


def test_plain_pip_installs_the_private_file_too(acme):
    project("lib other", FROM_ACME + named_index(acme))
    lock()
    venv = Venv()
    venv.pip_install("-r", "requirements.txt")
    assert ((venv.site / "lib.py").read_text(), venv.installed) == ("ours", ["lib-2", "other-1"])


def test_a_pinned_package_never_falls_through_to_another_index(acme):
    project("core", FROM_ACME.replace("lib", "core") + named_index(acme))
    assert (lock().status, Path("requirements.txt").exists()) == (1, False)


def test_a_changed_source_makes_the_lock_stale(acme):
    project("lib==2", named_index(acme))
    lock()
    project("lib==2", FROM_ACME + named_index(acme))
    assert lock("--check").status == 1


def requirement_lines():
    return re.findall(r"^[^#\s].*", Path("requirements.txt").read_text(), re.M)


def test_a_path_brings_its_own_sources(acme):
    project("lib", FROM_ACME + named_index(acme), "core/pyproject.toml", name="core")
    project("core", '[tool.uv.sources]\ncore = { path = "core", editable = true }')
    assert (lock().status, pins()) == (0, {"lib": "2"})
    assert "-e ./core" in requirement_lines()


def test_a_repository_is_locked_to_its_commit(acme, tmp_path):
    project("", path=tmp_path / "repo/pyproject.toml", name="core")
    commit, url = commit_all(tmp_path / "repo"), (tmp_path / "repo").as_uri()
    project("core>=5", f'[tool.uv.sources]\ncore = {{ git = "{url}" }}')
    assert (lock().status, requirement_lines()) == (0, [f"core @ git+{url}@{commit}"])


def test_a_member_takes_its_siblings_and_the_bounds_of_its_workspace(acme, monkeypatch):
    workspace = '[tool.uv.workspace]\nmembers = ["packages/*"]\n'
    write("pyproject.toml", f'[tool.uv]\nconstraint-dependencies = ["lib<2"]\n{workspace}')
    project("lib", path="packages/core/pyproject.toml", name="core")
    sibling = "[tool.uv.sources]\ncore = { workspace = true }"
    project("core", sibling, "packages/web/pyproject.toml", name="web")
    monkeypatch.chdir("packages/web")
    assert (lock().status, requirement_lines()) == (0, ["-e ../core", "lib==1"])


def test_a_scripts_own_tables_count(acme):
    block = f'dependencies = ["lib"]\n{FROM_ACME}{named_index(acme)}'
    write("run.py", "# /// script\n" + re.sub(r"(?m)^(?=.)", "# ", block) + "# ///\n")
    assert (lock("run.py").status, pins("run.lock")) == (0, {"lib": "2"})


def test_uv_toml_takes_the_place_of_the_table(acme):
    project("lib")
    write("uv.toml", f'[[index]]\nurl = "{acme.url}"')
    assert (lock().status, pins()) == (0, {"lib": "2"})


@pytest.mark.parametrize(
    "tables",
    [
        '[tool.poetry.dependencies]\nlib = { source = "acme" }\n'
        '[[tool.poetry.source]]\nname = "acme"\nurl = "URL"\npriority = "explicit"',
        '[[tool.poetry.source]]\nname = "acme"\nurl = "URL"',
        '[[tool.pdm.source]]\nname = "acme"\nurl = "URL"',
    ],
)
def test_the_indexes_of_other_tools_count(acme, tables):
    project("lib", tables.replace("URL", acme.url))
    assert (lock().status, pins()) == (0, {"lib": "2"})


@pytest.mark.parametrize(
    ("tables", "named"),
    [
        ('[tool.uv]\nresolution = "lowest"', "tool.uv.resolution"),
        ('[tool.uv]\nconstraint-dependency = ["lib<2"]', "constraint-dependency"),
        ('[tool.uv.sources]\nlib = { index = "nowhere" }', "declares no index of this name"),
        ("[tool.uv.sources]\nlib = { workspace = true }", "not a member of the workspace"),
        ('[tool.uv.sources]\nlib = { git = "file:///x", lfs = true }', "Git LFS"),
        ('[tool.uv.sources]\nlib = { svn = "x" }', "a source needs one of"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name_and_check_goes_on(acme, tables, named):
    project("lib torch==2.2.2 numpy==2.0.1", tables)
    result = lock()
    assert (result.status, named in result.err) == (2, True)
    assert "torch-numpy2-abi" in run("check", "pyproject.toml", "--format", "json").ids


@pytest.mark.parametrize(
    "page",
    [
        b'<html><body>Sign in with <a href="/sso">your account</a></body></html>',
        b'<html><script src="/app.js"></script><div id="root"></div></html>',
        b'<meta http-equiv="refresh" content="0; url=/start">',
        b"<html><body>Access to this site is blocked.</body></html>",
    ],
)
def test_any_page_that_is_no_listing_is_a_failure(acme, page):
    acme.fault = lambda handler: handler.answer(200, page, Content_Type="text/html")
    project("lib", named_index(acme, ""))
    assert (lock().status, Path("requirements.txt").exists()) == (3, False)


@pytest.mark.parametrize("page", [b"<html><body><h1>Links for core</h1></body></html>", b"<html/>"])
def test_an_empty_listing_hands_its_name_on(acme, page):
    acme.fault = lambda handler: handler.answer(200, page, Content_Type="text/html")
    project("core", named_index(acme, ""))
    assert (lock().status, pins()) == (0, {"core": "9"})
