import os
from pathlib import Path

import pytest

from support.index import metadata_text
from support.project import lock, pins

OLD_INFO = metadata_text("a", "1", spec="1.1")


@pytest.mark.parametrize("form", ["json", "html", "metadata", "no ranges"])
def test_every_way_of_serving_gives_the_same_lock(index, server, form):
    index.add("a 1", "b<2", files={"a/big.bin": os.urandom(300_000)})
    index.releases("b", "1+local 2")
    server.json, server.ranges = form != "html", form != "no ranges"
    server.advertise_metadata = form == "metadata"
    lock("a", "--no-link-check")
    assert pins() == {"a": "1", "b": "1+local"}
    wheels = [headers for path, headers in server.requests if path.endswith(".whl")]
    assert [x["Range"] for x in wheels] == ["bytes=-65536"] * (0 if form == "metadata" else 2)


def test_a_second_run_and_an_offline_one_use_only_the_cache(index, server):
    index.add("a 1")
    lock("a")
    server.requests.clear()
    assert lock("a", "-U").status == lock("a", "--offline").status == 0
    assert server.requests == []
    result = lock("a b", "--offline")
    assert result.status == 3
    assert f"{server.url}/b/ is needed, and is not in the cache" in result.err


@pytest.mark.parametrize("failing", ["/b/", "b-2-py3-none-any.whl"])
def test_a_failed_fetch_is_never_a_different_lock(index, server, failing):
    index.add("a 1")
    index.add("a 2", "b")
    index.releases("b", "1 2")
    server.fault = lambda handler: handler.path.endswith(failing) and handler.answer(503)
    result = lock("a")
    assert (result.status, Path("requirements.txt").exists()) == (3, False)
    assert "HTTP 503, 4 times" in result.err


def test_yanked_releases_are_taken_only_when_pinned(index):
    index.add("a 1")
    index.add("a 2", yanked=True)
    lock("a")
    assert pins() == {"a": "1"}
    assert "a 2 has been yanked" in lock("a==2").err


@pytest.mark.parametrize(
    ("wanted", "flags", "version"),
    [("a", [], "1"), ("a", ["--pre"], "2rc1"), ("a>=1a1", [], "2rc1"), ("a b", [], "2rc1")],
)
def test_prereleases_need_to_be_asked_for_by_someone(index, wanted, flags, version):
    index.releases("a", "1 2rc1")
    index.add("b 1", "a>=2rc1")
    lock(wanted, *flags)
    assert pins()["a"] == version


def test_requires_python_tags_and_dates_rule_releases_out(index):
    index.add("a 1", date="2024-11-26")
    index.add("a 2", date="2024-11-27")
    index.add("a 3", python=">=3.12", date="2020-01-01")
    index.add("a 4", tag="cp311-cp311-win_amd64", date="2020-01-01")
    lock("a", "--exclude-newer", "2024-11-26")
    assert pins() == {"a": "1"}
    result = lock("a>=3")
    assert "a 3 needs Python >=3.12" in result.err
    assert "a 4 has no wheel for Python 3.11 on linux-x86_64-glibc2.28, and no sdist" in result.err


def test_the_targets_own_wheel_and_markers_decide_the_dependencies(index):
    index.add("a 1", "b", tag="py3-none-manylinux1_x86_64")
    index.add("a 1", "c; os_name == 'nt'", "d; extra == 'x'", tag="py3-none-win_amd64", extras="x")
    for name in "bcd":
        index.add(f"{name} 1")
    lock("a")
    assert list(pins()) == ["a", "b"]
    assert "a 1 has no extra 'y'" in lock("a[x,y]", "--platform", "windows").err
    assert list(pins()) == ["a", "c", "d"]
    assert "a[x]==1" in Path("requirements.txt").read_text()


@pytest.mark.parametrize(
    ("files", "remark"),
    [
        ({"PKG-INFO": metadata_text("a", "1", ["b"])}, ""),
        ({"PKG-INFO": OLD_INFO, "pyproject.toml": "project.dependencies = ['b']"}, ""),
        (
            {
                "PKG-INFO": OLD_INFO,
                "src/a.egg-info/PKG-INFO": OLD_INFO,
                "src/a.egg-info/requires.txt": "[:os_name=='posix']\nb\n[test]\nc\n",
            },
            "uploader's build",
        ),
    ],
)
def test_sdists_are_read_and_never_built(index, files, remark):
    index.add_sdist("a 1", files | {"setup.py": "raise SystemExit('built')"})
    index.add("b 1")
    lock("a")
    assert list(pins()) == ["a", "b"]
    assert ("# note" in (text := Path("requirements.txt").read_text())) == bool(remark)
    assert remark in text


def test_an_sdist_that_hides_its_dependencies_is_reported(index):
    index.add_sdist("a 1", {"PKG-INFO": OLD_INFO, "setup.py": "setup(install_requires=x())"})
    assert "a: dependencies are not known" in lock("a").err


def test_only_binary_and_no_binary(index):
    index.add("a 1")
    index.add_sdist("a 2", {"PKG-INFO": metadata_text("a", "2")})
    index.add("a 3", python=">=3")
    lock("a<3", "--only-binary", ":all:")
    assert pins() == {"a": "1"}
    lock("a", "--no-binary", "a", "--only-binary", ":all:")
    assert pins() == {"a": "2"}
    assert "--only-binary :all:\n--no-binary a\n" in Path("requirements.txt").read_text()


def test_old_invalid_metadata_is_understood_and_flagged(index):
    index.add("a 1", "b (>=1.9.*)")
    index.releases("b", "1.8 2")
    assert "pip 24.1 and newer refuse it" in lock("a").err
    assert pins() == {"a": "1", "b": "2"}


def test_pips_extra_sources_are_not_used(index, monkeypatch):
    index.add("a 1")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "http://127.0.0.1:1/simple")
    assert "pip's own extra-index-url settings are not used" in lock("a").err
