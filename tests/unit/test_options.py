"""Each option is declared once, and reaches every place that its declaration names."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import resolve_env
from resolve_env.cli.arguments import parse
from resolve_env.config.load import load_config
from resolve_env.config.option import Place
from resolve_env.config.schema import OPTIONS, options_in, options_of
from support.project import TARGET, lock, run, write

DECLARATION = """\
    colour: Annotated[str, _lock_file("a colour", EVERYWHERE | PIP_TOOLS, metavar="NAME")] = "grey"
# fmt: on
"""
USE = "    print('colour is', request.settings.colour)\n    only_looks ="


@pytest.fixture
def python_with_new_option(tmp_path, index):
    """Runs a copy of the tool that has one more declaration, and one line that uses it."""
    copy = tmp_path / "copy/resolve_env"
    shutil.copytree(Path(resolve_env.__file__).parent, copy)
    for file, old, new in (
        ("config/schema.py", "# fmt: on\n", DECLARATION),
        ("commands/lock.py", "    only_looks =", USE),
    ):
        write(copy / file, (copy / file).read_text().replace(old, new))
    index.add("app 1")
    write("requirements.in", "app")

    def python(*words, **variables):
        variables["PYTHONPATH"] = str(copy.parent)
        done = subprocess.run(
            [sys.executable, *words], env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return python


def test_a_new_option_takes_one_declaration_and_its_use(python_with_new_option):
    python = python_with_new_option
    command = ("-m", "resolve_env", "lock", "--gpu", "none", *TARGET)
    assert python(*command) == "colour is grey"
    assert "--colour NAME" in python(*command, "--help")

    write("pyproject.toml", '[tool.pip-tools]\ncolour = "pink"')
    assert python(*command) == "colour is pink"
    write("resolve-env.toml", 'colour = "green"')
    assert python(*command) == "colour is green"
    assert python(*command, RESOLVE_ENV_COLOUR="blue") == "colour is blue"
    assert python(*command, "--colour", "red", RESOLVE_ENV_COLOUR="blue") == "colour is red"

    assert "--colour=red" in Path("requirements.txt").read_text()
    assert python("-m", "resolve_env", "lock", "--refresh") == "colour is red"
    assert python("-c", "import resolve_env; resolve_env.lock(colour='gold')") == "colour is gold"


@pytest.mark.parametrize(
    "declared", [each for each in options_of("lock") if each.kind is bool], ids=lambda x: x.key
)
def test_each_switch_of_lock_can_be_turned_from_its_default(declared):
    flag = f"--no-{declared.key}" if declared.default else f"--{declared.key}"
    settings = load_config("lock", parse(["lock", flag]).flags).settings
    assert getattr(settings, declared.name) is not declared.default


def test_the_api_takes_every_flag_of_lock_that_is_not_about_printing():
    refused = []
    for declared in options_of("lock"):
        try:
            resolve_env.lock("missing.in", **{declared.name: None})
        except TypeError:
            refused.append(declared.key)
        except resolve_env.InputError:
            pass
    assert refused == ["inputs", "format", "verbose", "quiet"]


def test_rules_and_ignores_add_up_while_other_options_replace(monkeypatch):
    write("resolve-env.toml", 'rules = "a"\nuses = "lora"\nignore = { one = "our reason" }')
    monkeypatch.setenv("RESOLVE_ENV_RULES", "b")
    flags = {"rules": ["c"], "uses": ["FSDP, 8bit"], "ignore": ["one,two"]}
    settings = load_config("check", flags).settings
    assert settings.rules == (Path("a"), Path("b"), Path("c"))
    assert settings.ignore == {"one": "our reason", "two": ""}
    assert settings.uses == ("fsdp", "8bit")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('generate-hashes = "yes"', "generate-hashes: expected true or false"),
        ("exclude-newer = 2024-11-26", "exclude-newer: expected text in quotes"),
        ('exclude-newer = "last week"', "exclude-newer: 'last week' is not a date"),
        ('annotation-style = "lines"', "annotation-style: 'lines' is not one of split, line"),
        ("constraint = [1]", "constraint: expected a list of texts in quotes"),
    ],
)
def test_a_bad_setting_stops_the_command_that_has_it_and_not_the_hook(line, message):
    write("resolve-env.toml", line)
    result = lock("app")
    assert (result.status, f"resolve-env.toml: {message}" in result.err) == (2, True)
    assert run("check", "requirements.in").status == 0


def test_a_header_gives_only_the_options_that_locks_record(index):
    index.add("app 1")
    lock("app")
    path = Path("requirements.txt")
    edited = path.read_text().replace("options = {", "options = {dry-run = true, ")
    path.write_text(edited)
    assert run("lock", "--refresh").status == 0
    assert "dry-run" not in path.read_text()


def test_the_manual_lists_each_setting_and_variable():
    manual = (Path(__file__).parents[2] / "docs/commands.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| (Also a variable|Only in a file) \| (.*) \|$", manual, re.M))
    listed = {title: set(re.findall(r"`([\w-]+)`", row)) for title, row in rows.items()}
    variables = {declared.key for declared in options_in(Place.VARIABLE)}
    settings = {declared.key for declared in options_in(Place.SETTINGS)}
    assert listed == {"Also a variable": variables, "Only in a file": settings - variables}


def test_the_hook_loads_no_solver_no_network_and_no_completion():
    write("requirements.txt", "torch==2.2.2\nnumpy==2.0.0")
    code = (
        "import json, sys; from resolve_env.cli.main import main; main(['check']);"
        "print(json.dumps(list(sys.modules)), file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    loaded = set(json.loads(done.stderr))
    unwanted = {"shtab", "rich", "urllib3", "tomlkit", "packaging.pylock", "packaging.metadata"}
    unwanted |= {f"resolve_env.{name}" for name in ("solver", "link", "index", "planner")}
    assert "torch-numpy2-abi" in done.stdout
    assert loaded & unwanted == set()


def test_every_option_belongs_to_a_command_that_exists():
    words = {"why": ["x"], "rules show": ["x"], "rules new": ["x"], "rules matrix": ["x", "y"]}
    for command in {name for declared in OPTIONS.values() for name in declared.option.commands}:
        assert parse([*command.split(), *words.get(command, ())]).command == command
