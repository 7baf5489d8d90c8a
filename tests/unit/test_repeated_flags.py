"""The order of the arguments never chooses in silence what is judged."""

import pytest

from resolve_env.cli.arguments import parse
from support.project import lock, run


@pytest.mark.parametrize("command", ["audit", "diagnose", "rules export"])
def test_two_targets_are_refused(command):
    result = run(*command.split(), "--target", "v100", "--target", "h100")
    assert result.status == 2
    assert f"error: {command} takes one --target, but got v100 and h100" in result.err


@pytest.mark.parametrize(
    ("words", "key", "first", "last"),
    [
        ("check --python-version 3.10 --python-version=3.12", "python-version", "3.10", "3.12"),
        ("rules export --platform linux --platform macos", "platform", "linux", "macos"),
        ("diagnose --driver 535 --driver 580", "driver", "535", "580"),
        ("--torch-backend cpu --torch-backend cu128", "torch-backend", "cpu", "cu128"),
        ("sync --venv a --venv b", "venv", "a", "b"),
        ("audit a --venv b", "venv", "a", "b"),
        ("audit --lock a.txt --lock b.txt", "lock", "a.txt", "b.txt"),
    ],
)
def test_a_later_value_wins_with_a_notice(words, key, first, last):
    invocation = parse(words.split())
    assert (invocation.flags, invocation.operands) == ({key: last}, {})
    assert invocation.notices == (f"--{key} {first} is passed over, since {last} comes after it",)


def test_a_wrapper_script_can_override_its_own_platform(index):
    index.add("app 1", tag="py3-none-win_amd64")
    result = lock("app", "--platform", "windows")
    assert result.status == 0
    assert result.err.startswith("note: --platform linux is passed over, since windows comes")
    assert lock("app", "--platform", "windows", "-q").err == ""


@pytest.mark.parametrize(
    ("words", "flags"),
    [
        ("check --format text --format json", {"format": "json"}),
        ("lock -o a.txt -o b.txt", {"output-file": "b.txt"}),
        ("lock --target t4 --target t4", {"target": "t4"}),
        ("lock --gpu T4 --gpu A100", {"gpu": ["T4", "A100"]}),
        ("audit --venv a", {"venv": "a"}),
    ],
)
def test_other_repeats_keep_their_meaning(words, flags):
    invocation = parse(words.split())
    assert (invocation.flags, invocation.notices) == (flags, ())
