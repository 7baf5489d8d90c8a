"""The order of the arguments never chooses what is judged."""

import pytest

from resolve_env.cli.arguments import parse
from support.project import run


@pytest.mark.parametrize(
    ("words", "flag"),
    [
        ("lock --target v100 --target h100", "--target"),
        ("check --python-version 3.10 --python-version=3.12", "--python-version"),
        ("rules export --platform linux --platform macos", "--platform"),
        ("diagnose --driver 535 --driver 580", "--driver"),
        ("--torch-backend cpu --torch-backend cu128", "--torch-backend"),
        ("sync --venv a --venv b", "--venv"),
        ("audit a --venv b", "--venv"),
        ("audit --venv b a", "--venv"),
        ("audit --lock a.txt --lock b.txt", "--lock"),
    ],
)
def test_two_values_are_refused_by_name(words, flag):
    result = run(*words.split())
    assert result.status == 2
    assert f"error: {flag} takes one value, but got both" in result.err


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
    assert parse(words.split()).flags == flags
