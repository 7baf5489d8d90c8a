"""Work that could go on for ever ends with a result, or with a message that names its limit."""

import itertools
import time
from pathlib import Path

import pytest

from resolve_env.cli import console
from resolve_env.inputs import source_files
from support.project import lock, pins, run, write


def test_a_search_past_its_limit_is_not_called_a_conflict(index):
    for pigeon, hole in itertools.product(range(1, 6), range(1, 5)):
        index.add(f"p{pigeon} {hole}", f"h{hole}=={pigeon}")
        index.add(f"h{hole} {pigeon}")
    result = lock("p1 p2 p3 p4 p5", "--search-limit", "20")
    assert result.status == 3
    assert "error: the search gave up after 20 steps" in result.err
    assert "or raise --search-limit" in result.err
    assert lock("p1 p2 p3 p4 p5").status == 1


@pytest.fixture
def long_walk(index):
    """Only the first release of `app` fits `lib 2`."""
    index.add("app 1", "lib")
    index.releases("app", " ".join(map(str, range(2, 40))), "lib<2")
    index.add("lib 2")


def test_a_long_walk_names_its_package_and_ends_once_the_limit_is_raised(long_walk):
    write("resolve-env.toml", "search-limit = 500")
    assert "hint: add lower bounds to app," in lock("app").err
    assert (lock("app", "--search-limit", "50,000").status, pins()["app"]) == (0, "1")


def test_a_proven_conflict_is_reported_when_the_advice_takes_too_long(long_walk):
    result = lock("app==39", "--search-limit", "1000")
    assert result.status == 1
    assert "the smallest change that solves stopped at its limit" in result.err


def test_first_choices_take_no_steps(index):
    for number in range(30):
        index.releases(f"p{number}", "1 2")
    assert lock(" ".join(f"p{n}" for n in range(30)), "--search-limit", "1").status == 0


@pytest.mark.parametrize("limit", ["0", "many", "1.5"])
def test_a_limit_that_is_no_count_is_refused(limit):
    assert "is not a number of steps" in lock("a", "--search-limit", limit).err


def test_a_huge_source_file_is_named_and_lowers_no_rule(index):
    index.add("a 1")
    Path("data.py").write_text("x = 1\n" * (source_files.MOST_SOURCE_BYTES // 5))
    assert "data.py: it could not be parsed, or has over 1 MiB of code" in lock("a").err
    write("pins.txt", "torch==2.5.1\ntransformers==4.46.3\n")
    write("serve.py", "from transformers import AutoModel")
    with open("data.py", "a") as file:
        file.write("from transformers import Trainer\n")
    assert run("check", "pins.txt").status == 1


@pytest.mark.parametrize(("flags", "is_shown"), [((), True), (("-q",), False)])
def test_slow_work_shows_progress_when_piped(index, server, monkeypatch, flags, is_shown):
    monkeypatch.setattr(console, "SECONDS_BETWEEN_SIGNS", 0.01)
    index.add("a 1")
    server.fault = lambda handler: time.sleep(0.2)
    result = lock("a", "--no-link-check", "-o", "-", *flags)
    assert ("Still working after 0 s; item 1: a\n" in result.err) == is_shown
    assert "Still working" not in result.out
