"""`check --fix` edits the guilty pin, every copy of it, and nothing else."""

from pathlib import Path

import pytest

from support.project import run, write, write_rule

RULES = ("--rules", "rules", "--no-builtin-rules")
PROJECT = '[project]\nname = "x"\n'
OLD, NEW = "python_version < '3.11'", "python_version >= '3.11'"


@pytest.fixture(autouse=True)
def _clash(index):
    write_rule("clash", 'packages = { a = "<2", b = ">=2" }', more='move = ["b"]')
    index.releases("a", "1.0")
    index.releases("b", "0.5 1.0 2.0")


@pytest.mark.parametrize(
    "files",
    [
        {"r.txt": "a==1.0\nb==2.0\nB == 2.0  # again\n"},
        {"r.txt": "-r base.txt\nb==2.0\n", "base.txt": "a==1.0\nb==2.0\n"},
        {"r.txt": "-c bounds.txt\na==1.0\nb[x]==2.0\n", "bounds.txt": "b==2.0\n"},
        {"r.txt": f"a==1.0\nb==0.5; {OLD}\nb==2.0; {NEW}\n"},
        {"pyproject.toml": f'{PROJECT}dependencies = ["a==1.0", "b==0.5;{OLD}", "b==2.0;{NEW}"]\n'},
        {"pyproject.toml": f'{PROJECT}dependencies = ["a==1.0", "b==2.0", "b[x]==2.0"]\n'},
        {"environment.yml": "dependencies:\n  - pip:\n    - a==1.0\n    - b==2.0  # new\n"},
    ],
)
def test_every_copy_of_the_guilty_pin_moves(files):
    for name, text in files.items():
        write(name, text)
    assert run("check", next(iter(files)), "--fix", *RULES).status == 0
    for name, text in files.items():
        assert Path(name).read_text().replace(" ", "") == text.replace("2.0", "1.0").replace(
            " ", ""
        )


@pytest.mark.parametrize(
    "innocent",
    [
        'description = "b==2.0"\n',
        '# "b==2.0" is what we tried\n',
        '[tool.other]\nwants = ["b==2.0"]\n',
    ],
)
def test_the_same_text_elsewhere_stays(innocent):
    head = f'{PROJECT}dependencies = ["a==1.0", "b==2.0"]\n'
    write("pyproject.toml", head + innocent)
    assert run("check", "pyproject.toml", "--fix", *RULES).status == 0
    assert Path("pyproject.toml").read_text() == head.replace("2.0", "1.0") + innocent


def test_the_same_pin_in_an_extra_that_is_sound_stays():
    extras = '[project.optional-dependencies]\nsound = ["b==2.0"]\nbroken = ["a==1.0", "b=={}"]\n'
    write("pyproject.toml", PROJECT + extras.format("2.0"))
    assert run("check", "pyproject.toml", "--fix", *RULES).status == 0
    assert Path("pyproject.toml").read_text() == PROJECT + extras.format("1.0")


def test_offline_a_pin_stays_a_pin_of_the_same_build():
    write("r.txt", "torch==2.1.2+cu118\ntorchvision==0.17.0+cu118\n")
    assert run("check", "r.txt", "--fix", "--offline").status == 0
    assert Path("r.txt").read_text() == "torch==2.1.2+cu118\ntorchvision==0.16.2+cu118\n"


def test_one_command_mends_a_file_with_several_findings():
    write_rule("other", 'packages = { a = "<2", b = ">=1" }', more='move = ["b"]')
    write("r.txt", "a==1.0\nb==2.0\n")
    findings = run("check", "r.txt", "--format", "json", *RULES).json["findings"]
    assert len(findings) == 2
    (command,) = {finding["fix"] for finding in findings}
    assert run(*command.split()[1:]).status == 0
    assert Path("r.txt").read_text() == "a==1.0\nb==0.5\n"
