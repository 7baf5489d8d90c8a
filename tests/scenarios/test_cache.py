"""The cache can be seen and emptied, stays within its limit, and touches nothing else."""

import os
from pathlib import Path

import pytest

from resolve_env.system import cache
from resolve_env.system.cache import Cache, cache_folder
from support.project import lock, run, write

LIMIT = 1_000_000
VALUE = bytes(30_000)


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", LIMIT)


def size_on_disk():
    return sum(path.stat().st_size for path in cache_folder().rglob("*") if path.is_file())


def test_info_shows_what_a_lock_stored_and_clean_removes_it(index, server):
    index.add("app 1")
    lock("app")
    info = run("cache", "info", "--format", "json").json
    assert (info["folder"], info["limit"]) == (str(cache_folder()), 10**9)
    assert info["bytes"] == sum(info["kinds"].values()) > info["kinds"]["listings"] > 0
    assert f"Folder: {cache_folder()}\nLimit: 1.0 GB\nSize: " in run("cache", "info").out
    assert lock("app", "--offline").status == 0

    assert run("cache", "clean").err.startswith("Removed ")
    assert "Size: 0 bytes in 0 files" in run("cache", "info").out
    assert lock("app", "--offline").status == 3
    assert lock("app").status == 0


@pytest.mark.parametrize("action", ["info", "clean"])
def test_a_cache_that_does_not_exist_is_empty_and_is_not_made(action):
    result = run("cache", action)
    assert (result.status, "0 files" in result.out + result.err) == (0, True)
    assert not cache_folder().exists()


def test_the_cache_never_passes_its_limit_and_keeps_what_was_used_last(small_limit):
    store = Cache("things")
    for number in range(100):
        store.put(str(number), VALUE)
        os.utime(store._path(str(number)), (number, number))
        os.utime(store._path("0"), (1000, 0))
        assert size_on_disk() <= LIMIT
    kept = [number for number in range(100) if store.get(str(number), bytes)]
    assert len(kept) > 20
    assert kept == [0, *range(101 - len(kept), 100)]


def test_a_cache_from_before_the_limit_is_trimmed_at_the_first_write(monkeypatch):
    for number in range(60):
        Cache("things").put(str(number), VALUE)
    (cache_folder() / "v1" / cache._TALLY).unlink()
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", LIMIT)
    Cache("things").put("one more", 1)
    assert size_on_disk() <= LIMIT


def test_the_hook_does_not_measure_the_cache(monkeypatch):
    Cache("things").put("first", 1)
    monkeypatch.setattr(cache, "entries", lambda: pytest.fail("the cache was measured"))
    write("requirements.txt", "torch==2.2.2\nnumpy==2.0.0")
    assert run("check").status == 1


def test_the_users_files_in_the_cache_folder_are_never_removed(small_limit, monkeypatch, tmp_path):
    monkeypatch.setenv("RESOLVE_ENV_CACHE_DIR", ".")
    names = ["notes.txt", "v1/model.bin", "v1/things/notes.txt", f"v1/things/{'a' * 40}"]
    theirs = [write(name, "mine") for name in names] + [
        write(tmp_path / "far" / ("b" * 40), "mine")
    ]
    for path in theirs:
        os.utime(path, (0, 0))
    Path("v1/linked").symlink_to(tmp_path / "far")
    Path("v1", cache._TALLY).symlink_to(theirs[0].absolute())
    half_written = write(f"v1/things/.{'c' * 40}.{'d' * 12}.tmp", "ours")

    for number in range(60):
        Cache("things").put(str(number), VALUE)
    assert run("cache", "clean").status == 0
    assert {path.read_text() for path in theirs} == {"mine"}
    assert not half_written.exists()
    assert Cache("things").get("59", bytes) is None
