"""A lock must install: wheels are preferred, and a failed build is explained or mended."""

from pathlib import Path

import pytest

from support.index import metadata_text, wheel_bytes
from support.project import Venv, lock, pins, run, write

BACKEND = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "b"\nbackend-path = ["."]\n'


def compiled(index, pin, pythons, date="2025-01-01"):
    """Publish a release with an sdist, and with wheels for some Pythons."""
    for python in pythons.split():
        index.add(pin, tag=f"cp{python}-cp{python}-manylinux2014_x86_64", date=date)
    index.add_sdist(pin, {"PKG-INFO": metadata_text(*pin.split())}, date=date)


def test_a_recent_release_with_a_wheel_is_preferred(index):
    compiled(index, "fast 1", "311")
    compiled(index, "fast 2", "312", "2025-03-01")
    result = lock("fast")
    assert pins() == {"fast": "1"}
    assert "fast 2 has no wheel for Python 3.11 here" in result.err
    assert "fast==2" in lock("fast", "-U", "-n", "--no-binary", "fast").out
    assert "fast==2" in lock("fast", "-U", "-n", "--ignore", "build-fast").out


def test_a_wheel_is_not_worth_a_long_walk_back(index):
    compiled(index, "fast 1", "311", "2020-01-01")
    compiled(index, "fast 2", "312")
    result = lock("fast")
    assert (pins(), "wheel for Python 3.12" in result.err) == ({"fast": "2"}, True)


def test_a_package_that_never_has_compiled_wheels_draws_no_word(index):
    index.add("plain 1")
    index.add_sdist("plain 2", {"PKG-INFO": metadata_text("plain", "2")})
    assert (lock("plain", "--format", "json").ids, pins()) == ([], {"plain": "2"})


def test_a_parent_moves_so_that_its_dependency_has_a_wheel(index):
    compiled(index, "av 9.0", "311")
    compiled(index, "av 10.0.0", "310")
    index.add("player 1", "av==9.*", date="2025-01-01")
    index.add("player 2", "av==10.*", date="2025-02-01")
    assert (lock("player").status, pins()) == (0, {"player": "1", "av": "9.0"})


def test_where_a_pin_forbids_a_wheel_the_python_that_has_one_is_named(index):
    compiled(index, "av 10.0.0", "39 310")
    index.add("player 2", "av==10.*")
    (finding,) = lock("player==2", "--format", "json").json["findings"]
    assert (finding["id"], finding["severity"]) == ("build-av", "warning")
    assert "--python-version 3.10" in finding["remedy"]


def test_a_pinned_sdist_that_cannot_build_names_its_build_constraints(index):
    index.add_sdist("gym 0.21.0", {"PKG-INFO": metadata_text("gym", "0.21.0")})
    assert "setuptools<66" in lock("gym==0.21.0", "--no-builtin-rules").err


@pytest.mark.usefixtures("installer")
def test_sync_builds_again_with_the_constraints_that_a_known_fault_needs(index):
    index.add("setuptools 80", files={"pkg_resources.py": ""})
    index.add("setuptools 90")
    index.add("other 1")
    wheel = wheel_bytes("old", "1", metadata_text("old", "1"), {"old.py": ""})
    backend = f"""def get_requires_for_build_wheel(config_settings=None):
    import pkg_resources
    return []
def build_wheel(folder, config_settings=None, metadata_directory=None):
    open(folder + '/old-1-py3-none-any.whl', 'wb').write({wheel!r})
    return 'old-1-py3-none-any.whl'
"""
    files = {"pyproject.toml": BACKEND, "b.py": backend, "PKG-INFO": metadata_text("old", "1")}
    index.add_sdist("old 1", files)
    venv = Venv(".venv")
    write("requirements.in", "old\nother")
    run("lock", "--gpu", "none", "--no-link-check")
    result = run("sync")
    assert (result.status, venv.installed) == (0, ["old-1", "other-1"])
    assert "Building old again, with setuptools<81" in result.err


@pytest.mark.parametrize(
    ("log", "package", "words"),
    [
        (
            "error: Failed to build `openai-whisper==20231117`\n"
            "    ModuleNotFoundError: No module named 'pkg_resources'",
            {"openai-whisper": "20231117"},
            "setuptools<81",
        ),
        (
            "Collecting numpy\nCollecting gym==0.21.0\n  error: subprocess-exited-with-error\n"
            "  error in gym setup command: 'extras_require' must be a dictionary whose values are "
            "strings or lists",
            {"gym": "0.21.0"},
            "pip below 24.1",
        ),
        (
            "  Downloading PyAudio-0.2.14.tar.gz\n  a.c:9:10: fatal error: portaudio.h: "
            "No such file or directory\n  ERROR: Failed building wheel for PyAudio",
            {"pyaudio": "0.2.14"},
            "development package",
        ),
        ("ERROR: Failed to build 'odd' when getting requirements", {"odd": None}, "has a wheel"),
    ],
)
def test_diagnose_reads_the_log_of_a_build(log, package, words):
    Path("log").write_text(log)
    (finding,) = run("diagnose", "log", "--offline", "--format", "json").json["findings"]
    assert (finding["packages"], words in finding["remedy"]) == (package, True)


def test_an_error_after_a_failed_build_comes_first():
    later = "Traceback (most recent call last):\nModuleNotFoundError: No module named 'yaml'"
    Path("log").write_text(f"Failed to build odd\n{later}")
    findings = run("diagnose", "log", "--offline", "--format", "json").json["findings"]
    assert [list(finding["packages"]) for finding in findings] == [["pyyaml"], ["odd"]]
