"""`audit --fix` mends what it can, and never trades one failure for another."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

from support.elf import shared_object
from support.index import FolderIndex
from support.project import Venv, run, write_rule
from support.server import basic

FOR_NUMPY1 = shared_object(
    imports=["PyImport_ImportModule"],
    strings=["_ARRAY_API", "_ARRAY_API is not PyCapsule object", "numpy.core._multiarray_umath"],
)


@pytest.fixture
def venv():
    write_rule("old-app", 'packages = { app = "==1" }')
    return Venv()


def fix(*flags):
    return run("audit", "venv", "--fix", "--yes", "--gpu", "none", "--rules", "rules", *flags)


def test_a_release_that_fails_another_way_is_passed_over(venv, index):
    venv.put("app 1", files={"app.py": ""})
    index.add("app 2", files={"app.py": "import nobody_has_this"})
    index.add("app 3", files={"app.py": ""})
    assert (fix().status, venv.installed) == (0, ["app-3"])


def test_nothing_is_installed_if_every_release_fails_another_way(venv, index):
    venv.put("app 1", files={"app.py": ""})
    index.add("app 2", files={"app.py": "import nobody_has_this"})
    before = venv.snapshot()
    result = fix()
    assert (result.status, venv.snapshot()) == (1, before)
    assert "would fail another way:\n  - app 2 imports nobody_has_this" in result.err


def test_a_change_is_undone_if_only_its_binaries_show_a_new_error(venv, index):
    venv.put("app 1", "numpy", files={"app.py": ""})
    venv.put("numpy 2.1.0")
    index.add("app 2", "numpy", files={"app.py": "", "fast.so": FOR_NUMPY1})
    before = venv.snapshot()
    result = fix()
    assert (result.status, venv.snapshot()) == (1, before)
    assert "The change was undone" in result.err


def test_an_extension_for_numpy1_has_a_repair_where_numpy1_exists(venv, index):
    venv.put("old 1", "numpy", files={"fast.so": FOR_NUMPY1})
    venv.put("numpy 2.1.0")
    index.releases("numpy", "1.25.0 1.26.4 2.1.0")
    (finding,) = run("audit", "venv", "--format", "json").json["findings"]
    has_numpy1 = sys.version_info < (3, 13)
    assert finding["fix"].endswith("'numpy<2'") == has_numpy1
    assert (fix().status == 0) == ("numpy-1.26.4" in venv.installed) == has_numpy1


def test_a_package_that_lost_its_files_is_installed_again(venv, index):
    index.add("lib 1", files={"lib/__init__.py": "whole"})
    venv.put("lib 1", files={"lib/__init__.py": "whole"})
    shutil.rmtree(venv.site / "lib")
    assert (fix().status, (venv.site / "lib/__init__.py").read_text()) == (0, "whole")


def test_a_private_index_gets_its_credentials_and_the_undo_file_only_its_address(
    venv, index, serve, tmp_path, installer
):
    private = serve(FolderIndex(tmp_path / "private"))
    private.index.releases("app", "1 2")
    private.authorization = basic("me", "s3cr3t-word")
    venv.put("app 1")
    result = fix("-i", private.url_as("me:s3cr3t-word"))
    assert (result.status, venv.installed) == (0, ["app-2"])
    command = result.err.partition("to undo this, run: ")[2].splitlines()[0]
    saved = Path(shlex.split(command)[-1]).read_text()
    assert saved.endswith(f"--index-url {private.url}\napp==1\n")
