"""The command line: the commands and their operands. Their flags come from config/schema.py."""

import argparse
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, NoReturn, get_args, get_origin

from msgspec import Struct

from resolve_env.config.layers import Flags
from resolve_env.config.schema import OPTIONS, Declaration, options_of
from resolve_env.model.url import redact
from resolve_env.system.errors import InputError, did_you_mean

_ABOUT = "Writes the newest lock that runs, around the known breakages of the ML stack."
_EPILOG = """\
With no command, resolve-env locks the project in the current folder.
exit status: 0 clean; 1 findings, or no solution; 2 bad input; 3 could not finish"""
_SECTIONS = (
    "what to lock",
    "what to do",
    "the lock file",
    "target",
    "evidence",
    "indexes",
    "printing",
)
# A flag that is repeated overrides itself, as wrapper scripts rely on. These say what is judged, or
# for which machine, so a notice names the value that is passed over.
_NOTICED_WHEN_OVERRIDDEN = ("venv", "python-version", "platform", "driver", "torch-backend", "lock")


class Operand(NamedTuple):
    """An argument that has no flag before it. One that has an option's name sets that option."""

    name: str
    metavar: str
    help: str = ""
    nargs: Literal["?", "*"] | None = None
    choices: tuple[str, ...] | None = None


class Command(NamedTuple):
    """A command, as --help shows it."""

    help: str
    operands: tuple[Operand, ...] = ()


COMMANDS = {
    "lock": Command("write the newest lock that breaks no rule on the target"),
    "check": Command(
        "judge requirements files and locks, offline",
        (
            Operand(
                "files", "FILE", "requirements, a project file or a lock (default: all here)", "*"
            ),
        ),
    ),
    "audit": Command(
        "judge an installed environment, importing nothing from it",
        (Operand("venv", "VENV", "default: the environment in use", "?"),),
    ),
    "diagnose": Command(
        "find the cause of a traceback, and its fix",
        (Operand("log", "LOG", "default: stdin", "?"),),
    ),
    "verify": Command(
        "install a lock, or take an environment, and really run it",
        (Operand("path", "LOCK|VENV", "default: the project's lock", "?"),),
    ),
    "sync": Command(
        "make an environment match a lock",
        (Operand("path", "LOCK", "default: the project's", "?"),),
    ),
    "add": Command(
        "install into an environment, with the least change that breaks nothing",
        (Operand("requirements", "REQUIREMENT", "as pip takes them", "*"),),
    ),
    "constrain": Command("keep a uv, Poetry, pixi or requirements project within what runs"),
    "why": Command(
        "say who needs a package, and what keeps it from being newer",
        (Operand("package", "PACKAGE"),),
    ),
    "detect": Command("print this machine as a target"),
    "rules": Command("read, write and prove rules"),
    "cache": Command("show or empty the cache"),
    "completion": Command(
        "print a completion script for a shell",
        (Operand("shell", "", choices=("bash", "zsh", "fish")),),
    ),
}
_RULES_ACTIONS = {
    "list": Command(
        "one line for each rule",
        (Operand("packages", "PACKAGE", "only rules that name these", "*"),),
    ),
    "show": Command("one rule in full", (Operand("id", "ID"),)),
    "matrix": Command(
        "a grid of two packages' releases", (Operand("first", "A"), Operand("second", "B"))
    ),
    "export": Command("write constraints for pip-compile or uv"),
    "new": Command(
        "start a rule",
        (Operand("id", "ID"), Operand("ranges", "RANGE", 'as in "acme<2" "numpy>=2"', "*")),
    ),
    "lint": Command(
        "check that rules are complete, and match their pins",
        (Operand("folders", "DIR", "as --rules", "*"),),
    ),
    "probe": Command(
        "install and run both sides of rules",
        (Operand("ids", "ID", "default: every rule that has code", "*"),),
    ),
    "mine": Command(
        "write rules for what the link check finds",
        (Operand("packages", "PACKAGE", "default: the core packages", "*"),),
    ),
    "replay": Command(
        "run old releases beside later dependencies, and write rules for what fails",
        (Operand("packages", "PACKAGE", "default: all that have a workload", "*"),),
    ),
    "canary": Command(
        "run the newest releases, and propose new rules and ends for mended ones",
        (Operand("packages", "PACKAGE", "default: all that have a workload", "*"),),
    ),
    "modules": Command(
        "print the table of which package provides which module",
        (Operand("packages", "PACKAGE", "besides those that it has", "*"),),
    ),
    "hardware": Command(
        "print the table of which GPUs wheels were built for",
        (Operand("packages", "PACKAGE", "the ones to read again (default: all)", "*"),),
    ),
}


_CACHE_ACTIONS = {
    "info": Command("say where the cache is, and how large"),
    "clean": Command("remove every entry, and no other file"),
}
_ACTIONS = {"rules": _RULES_ACTIONS, "cache": _CACHE_ACTIONS}


class Invocation(Struct, frozen=True):
    """One parsed command line."""

    command: str
    """Such as "lock" or "rules list"; "version" for --version."""
    flags: Flags
    operands: dict[str, Any]
    """Only those that were given."""
    notices: tuple[str, ...] = ()
    """What the user should know about how the line was read."""


class _Parser(argparse.ArgumentParser):
    """Raises InputError instead of exiting, and stores only the arguments that are given."""

    def __init__(self, **options: Any) -> None:
        super().__init__(
            **options,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(redact(message), f"see `{self.prog} --help`")


class _Targets(argparse.Action):
    """Stores one target as its name, which is how a lock records it, and several as a list."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        earlier = getattr(namespace, self.dest, [])
        names = list(dict.fromkeys([*([earlier] if isinstance(earlier, str) else earlier), values]))
        setattr(namespace, self.dest, names if len(names) > 1 else values)


class _LastValue(argparse.Action):
    """Stores a value, and leaves a notice about a different one that it replaces."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        earlier = getattr(namespace, self.dest, values)
        if earlier != values:
            notice = f"--{self.dest} {earlier} is passed over, since {values} comes after it"
            vars(namespace).setdefault("notices", []).append(redact(notice))
        setattr(namespace, self.dest, values)


def parse(words: Sequence[str]) -> Invocation:
    """Parse a command line, in which `lock` may be left out. Raises InputError."""
    if not words or words[0] not in (*COMMANDS, "-h", "--help", "--version"):
        words = ["lock", *words]
    parser = build_parser(only=words[0])
    namespace, left_over = parser.parse_known_args(words)
    given = vars(namespace)
    command = " ".join(given.pop(key) for key in ("command", "action") if given.get(key))
    if unknown := [word.partition("=")[0] for word in left_over if word.startswith("-")]:
        hint = did_you_mean(
            unknown[0], _flag_names(command), f"see `resolve-env {words[0]} --help`"
        )
        raise InputError(f"{words[0]} has no option {unknown[0]}", hint)
    if given.pop("version", False):
        return Invocation("version", {}, {})
    if left_over:
        # argparse stops taking files at the first flag, and users put more of them after it.
        key = {"check": "files", "add": "requirements"}.get(command, "inputs")
        if command not in ("check", "add", *OPTIONS["inputs"].option.commands):
            parser.error(f"unexpected argument {left_over[0]}")
        given[key] = [*given.get(key, ()), *left_over]
    if isinstance(given.get("target"), list) and command not in ("lock", "check", "constrain"):
        problem = f"{command} takes one --target, but got {' and '.join(given['target'])}"
        raise InputError(redact(problem), "run the command once for each")
    notices = tuple(given.pop("notices", ()))
    flags = {key: value for key, value in given.items() if key in OPTIONS}
    operands = {key: value for key, value in given.items() if key not in OPTIONS}
    return Invocation(command, flags, operands, notices)


def build_parser(only: str = "") -> argparse.ArgumentParser:
    """Return the parser. With `only`, other commands are left out or bare, which saves time."""
    parser = _Parser(prog="resolve-env", description=_ABOUT, epilog=_EPILOG)
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name in [only] if only in COMMANDS else COMMANDS:
        command = COMMANDS[name]
        description = f"{command.help[0].upper()}{command.help[1:]}."
        inner = commands.add_parser(name, help=command.help, description=description)
        if name == "lock":
            inner.usage = "resolve-env [lock] [options] [FILE ...]"
        if only not in ("", name):
            continue
        _add_arguments(inner, name, command)
        if name in _ACTIONS:
            actions = inner.add_subparsers(dest="action", metavar="ACTION", required=True)
            for word, action in _ACTIONS[name].items():
                _add_arguments(actions.add_parser(word, help=action.help), f"{name} {word}", action)
    return parser


def add_flags(parser: argparse.ArgumentParser, command: str) -> None:
    """Give a parser the flags of a command, under their headings."""
    groups = {title: parser.add_argument_group(title) for title in _SECTIONS}
    for declared in options_of(command):
        if not declared.option.positional:
            groups[declared.option.section].add_argument(
                *_spellings(declared), dest=declared.key, **_flag_keywords(declared, command)
            )


def _add_arguments(parser: argparse.ArgumentParser, name: str, command: Command) -> None:
    operands = list(command.operands)
    for declared in options_of(name):
        if declared.option.positional:
            help_text = declared.option.help_in.get(name, declared.option.help)
            operands.append(Operand(declared.key, declared.option.metavar, help_text, "*"))
    for operand in operands:
        keywords: dict[str, Any] = {
            "help": operand.help,
            "nargs": operand.nargs,
            "choices": operand.choices,
        }
        if operand.name in _NOTICED_WHEN_OVERRIDDEN:
            keywords["action"] = _LastValue
        parser.add_argument(operand.name, metavar=operand.metavar or None, **keywords)
    add_flags(parser, name)


def _spellings(declared: Declaration) -> list[str]:
    """Return a flag's names, the short one first."""
    names = [f"--{declared.key}", *declared.option.aliases]
    return sorted(names, key=lambda name: name.startswith("--"))


def _flag_keywords(declared: Declaration, command: str) -> dict[str, Any]:
    """Return what argparse must know of a flag. Nearly all of it follows from the option's type."""
    option = declared.option
    keywords: dict[str, Any] = {
        "help": option.help_in.get(command, option.help) or argparse.SUPPRESS
    }
    if declared.kind is bool:
        can_be_negated = declared.default is True or option.negatable
        return keywords | {
            "action": argparse.BooleanOptionalAction if can_be_negated else "store_true"
        }
    keywords["metavar"] = option.metavar
    choices = option.choices_in.get(command, option.choices)
    if not choices and get_origin(declared.kind) is Literal:
        choices = get_args(declared.kind)
    if choices:
        keywords |= {"choices": choices, "metavar": "|".join(choices)}
    if declared.key == "target":
        keywords["action"] = _Targets
    elif get_origin(declared.kind) in (tuple, dict):
        keywords["action"] = "append"
    elif declared.key in _NOTICED_WHEN_OVERRIDDEN:
        keywords["action"] = _LastValue
    if option.bare_value:
        keywords |= {"nargs": "?", "const": option.bare_value}
    return keywords


def _flag_names(command: str) -> list[str]:
    parser = _Parser()
    add_flags(parser, command)
    return [name for action in parser._actions for name in action.option_strings]
