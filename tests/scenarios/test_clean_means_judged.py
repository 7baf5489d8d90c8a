"""`check` says "no problems" only of what it has understood and judged."""

from itertools import permutations

import pytest

from support.project import run, write, write_rule

CONTRADICTION = "contradictory-pins"
CLEAN = "No known problems"
PROJECT = '[project]\nname = "x"\n'


def check(*words):
    return run("check", *words, "--format", "json")


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "lib==1\nlib==2\n"},
        {"requirements.txt": "My_Lib<1\nmy-lib[x]>=2\n"},
        {"requirements.txt": "lib>2,<1\n"},
        {"requirements.txt": "lib>=1\nlib<=1\nlib!=1\n"},
        {"requirements.txt": "lib==1\nlib==2; sys_platform == 'win32'\n"},
        {"requirements.txt": "-r base.txt\nlib==2\n", "base.txt": "lib==1\n"},
        {"requirements.txt": "-c bounds.txt\nlib==2\n", "bounds.txt": "lib<2\n"},
        {"pyproject.toml": f'{PROJECT}dependencies = ["lib==1", "lib==2"]\n'},
        {"pyproject.toml": f'{PROJECT}dependencies = ["a<2"]\noptional-dependencies.x = ["a>2"]\n'},
        {"environment.yml": "dependencies:\n  - pip:\n    - lib==1\n    - lib==2\n"},
    ],
)
def test_lines_that_no_version_meets_are_an_error(files):
    for name, text in files.items():
        write(name, text)
    result = check(next(iter(files)))
    assert (result.status, result.ids) == (1, [CONTRADICTION])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.txt", "lib==1\nlib==1.0\nlib>=1\n"),
        ("requirements.txt", "lib==1\nlib==1+cpu\n"),
        ("requirements.txt", "lib==1; python_version < '3.11'\nlib==2; python_version >= '3.11'\n"),
        ("pyproject.toml", f'{PROJECT}optional-dependencies = {{ a = ["x==1"], b = ["x==2"] }}\n'),
        ("environment.yml", "dependencies:\n  - scipy=1.11\n  - pip:\n    - scipy==1.13.0\n"),
    ],
)
def test_lines_that_agree_or_never_meet_are_not(name, text):
    write(name, text)
    result = check(name)
    assert result.status == 0
    assert CONTRADICTION not in result.ids


def test_a_contradiction_hides_no_other_finding():
    write("requirements.txt", "six==1\nsix==2\ntorch==2.2.2\nnumpy==2.0.1\n")
    assert {CONTRADICTION, "torch-numpy2-abi"} <= set(check("requirements.txt").ids)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("deps.toml", '[mytool.packages]\nlib = "1"\n'),
        ("pyproject.toml", "[tool.ruff]\nline-length = 100\n"),
        ("deploy.yaml", "replicas: 3\n"),
        ("requirements.txt", "# nothing yet\n"),
        ("packages.json", '{"lib": "1"}\n'),
        ("Cargo.lock", '[[package]]\nname = "serde"\nversion = "1.0.0"\n'),
        ("pylock.toml", 'lock-version = "2.0"\ncreated-by = "x"\n'),
        ("uv.lock", 'version = 1\n[[distribution]]\nname = "lib"\nversion = "1"\n'),
    ],
)
def test_a_file_with_nothing_judged_is_never_called_clean(name, text):
    write(name, text)
    result = run("check", name)
    assert CLEAN not in result.out + result.err
    assert name in result.out + result.err


def test_a_bad_file_hides_no_other_and_still_fails():
    write("bad.txt", "lib=!=1\n")
    write("broken.txt", "torch==2.2.2\nnumpy==2.0.1\n")
    write("fine.txt", "six==1.16.0\n")
    result = check("bad.txt", "broken.txt")
    assert result.status == 2
    assert "torch-numpy2-abi" in result.ids
    assert "bad.txt" in result.err
    assert CLEAN not in run("check", "fine.txt", "bad.txt").out


def test_each_file_is_judged_by_its_own_settings_in_any_order():
    write_rule("meh", 'packages = { lib = "*" }', "warning")
    for folder in ("lenient", "ignoring", "strict"):
        write(f"{folder}/requirements.txt", "lib==1\n")
    write("lenient/resolve-env.toml", 'fail-on = "error"\n')
    write("ignoring/resolve-env.toml", 'ignore = ["meh"]\n')
    for folders, status in ((("lenient", "ignoring"), 0), (("lenient", "ignoring", "strict"), 1)):
        for order in permutations(folders):
            files = (f"{folder}/requirements.txt" for folder in order)
            assert check(*files, "--rules", "rules").status == status


@pytest.mark.parametrize("place", ["flag", "setting", "comment"])
def test_an_ignored_id_that_is_gone_is_reported_and_is_no_error(place):
    comment = "  # resolve-env: ignore long-gone we know" if place == "comment" else ""
    write("requirements.txt", f"six==1.16.0{comment}\n")
    write("resolve-env.toml", 'ignore = ["long-gone"]\n' if place == "setting" else "")
    result = check("requirements.txt", *(("--ignore", "long-gone") if place == "flag" else ()))
    assert result.status == 0
    gaps = {gap["what"]: gap["why"] for gap in result.json["unchecked"]}
    assert "no such rule" in gaps["Rule long-gone"]
