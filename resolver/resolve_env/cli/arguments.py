"""The command line. Each flag is stored under its long name, which is also its setting's name."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from resolve_env.model.url import redact
from resolve_env.system.errors import InputError, did_you_mean

_EPILOG = """\
With no command, resolve-env locks the project in the current folder.
exit status: 0 clean; 1 findings, or no solution; 2 bad input; 3 could not finish"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(
            **options,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
            formatter_class=formatter,
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(redact(message), f"see `{self.prog} --help`")


class _Flags:
    def __init__(self, parser: argparse.ArgumentParser, title: str) -> None:
        self._group = parser.add_argument_group(title)

    def value(self, names: str, metavar: str, text: str, **more: Any) -> None:
        self._add(names, text, metavar=metavar, **more)

    def values(self, names: str, metavar: str, text: str) -> None:
        self._add(names, text, metavar=metavar, action="append")

    def choice(self, names: str, choices: Sequence[str], text: str) -> None:
        self._add(names, text, metavar="|".join(choices), choices=choices)

    def switch(self, names: str, text: str) -> None:
        self._add(names, text, action="store_true")

    def toggle(self, names: str, text: str) -> None:
        self._add(names, text, action=argparse.BooleanOptionalAction)

    def _add(self, names: str, text: str, **more: Any) -> None:
        long = next(name for name in names.split() if name.startswith("--"))
        self._group.add_argument(*names.split(), dest=long[2:], help=text, **more)


def parse(words: Sequence[str]) -> dict[str, Any]:
    if not words or words[0] not in (*COMMANDS, "-h", "--help", "--version"):
        words = ["lock", *words]
    parser = build_parser(only=words[0])
    found, unknown = parser.parse_known_args(words)
    if flags := [word.partition("=")[0] for word in unknown if word.startswith("-")]:
        hint = did_you_mean(flags[0], flag_names(words[0]), f"see `resolve-env {words[0]} --help`")
        raise InputError(f"{words[0]} has no option {flags[0]}", hint)
    given = vars(found)
    if unknown and not isinstance(given.get("inputs"), list):
        parser.error(f"unexpected argument {unknown[0]}")
    given.get("inputs", []).extend(unknown)
    return given


def build_parser(only: str = "") -> argparse.ArgumentParser:
    about = "Writes the newest lock that runs, around the known breakages of the ML stack."
    parser = _Parser(prog="resolve-env", description=about, epilog=_EPILOG)
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (text, add_arguments) in COMMANDS.items():
        command = commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
        if name == "lock":
            command.usage = "resolve-env [lock] [options] [FILE ...]"
        if only in ("", name):
            add_arguments(command)
    return parser


def flag_names(command: str) -> list[str]:
    parser = _Parser()
    COMMANDS[command][1](parser)
    return [name for action in parser._actions for name in action.option_strings]


def _target(parser: argparse.ArgumentParser, *, venv: bool = True) -> None:
    flags = _Flags(parser, "target")
    if venv:
        flags.value("--venv", "PATH", "the environment, or its Python (default: the one in use)")
    flags.value("--target", "NAME", "a saved or built-in target, such as colab-t4")
    flags.value("--python-version", "X.Y", "the version of Python")
    flags.value(
        "--platform", "NAME", "linux, linux-aarch64, linux-x86_64-glibc2.31, windows, macos"
    )
    flags.values("--gpu", "GPU", "a name such as T4, a capability such as 7.5, or none; repeatable")
    flags.value("--driver", "VERSION", "the NVIDIA driver, such as 550.54.14")


def _rule_sources(flags: _Flags) -> None:
    flags.values("--rules", "DIR", "add the rules in this folder")
    flags.switch("--no-builtin-rules", "use only the rules from --rules")


def _evidence(parser: argparse.ArgumentParser) -> None:
    flags = _Flags(parser, "evidence")
    flags.values("--uses", "USE", "what the project does, such as fsdp; rules for it become errors")
    flags.values("--ignore", "ID", "leave out this rule")
    _rule_sources(flags)
    flags.toggle("--link-check", "check that imported names exist (default: on, except in check)")
    flags.values("--source", "PATH", "the project's code (default: the input's folder); repeatable")


def _network(parser: argparse.ArgumentParser) -> None:
    flags = _Flags(parser, "indexes")
    flags.value("-i --index-url", "URL", "the main index (default: pip's)")
    flags.values("--extra-index-url", "URL", "an index that is asked before the main one")
    flags.values("-f --find-links", "URL", "a folder or page of wheels and sdists")
    flags.switch("--no-index", "use only --find-links")
    flags.values("--trusted-host", "HOST", "do not check this host's certificate")
    flags.value("--cert", "FILE", "a CA bundle")
    flags.value("--client-cert", "FILE", "a client certificate with its key")
    flags.switch("--offline", "use only the cache")
    flags.switch("-r --rebuild", "fetch listings again, however fresh the cache is")


def _format(flags: _Flags, *choices: str) -> None:
    flags.choice("--format", choices, "how to print the result")


def _inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="*",
        default=[],
        metavar="FILE",
        help="requirements, pyproject.toml, setup.py, environment.yml, a script, or - for stdin",
    )
    flags = _Flags(parser, "what to lock")
    flags.values("-c --constraint", "FILE", "bounds that install nothing")
    flags.values("--override", "FILE", "requirements that replace all others on the same names")
    flags.switch("--from-env", "lock what is installed")
    flags.values("--extra", "NAME", "include an extra of pyproject.toml")
    flags.switch("--all-extras", "include every extra")
    flags.values("--group", "NAME", "include a dependency group")
    flags.switch("-U --upgrade", "take the newest, whatever is locked or installed")
    flags.values("-P --upgrade-package", "NAME", "the same, for one package")
    flags.switch("-p --pre", "allow pre-releases")
    flags.value(
        "--exclude-newer --uploaded-prior-to",
        "DATE",
        "ignore later uploads; git: the date of the input's last commit",
    )
    flags.values("--only-binary", "NAME", "use no sdist of this package; :all: for every one")
    flags.values("--no-binary", "NAME", "use no wheel of this package; :all: for every one")
    flags.switch("--allow-build", "run build code where only that tells the dependencies")
    flags.value("--torch-backend", "BUILD", "auto, cpu, or a build such as cu128 or rocm6.4")
    flags.value("--torch-index-url", "URL", "a mirror of PyTorch's index, without the build")


def _lock(parser: argparse.ArgumentParser) -> None:
    _inputs(parser)
    flags = _Flags(parser, "output")
    flags.switch("--relax", "if the pins are the problem, lock with the smallest change to them")
    flags.switch("--verify", "install and run the lock first, and solve again if it fails")
    _timeout(flags)
    flags.value("-o --output-file", "FILE", "pylock.toml gives that format; - is stdout")
    flags.switch("--generate-hashes", "add the hash of every file")
    flags.toggle("--strip-extras", "leave extras out of the pins")
    flags.toggle("--header", "record the command and the target (default)")
    flags.toggle("--annotate", "say what needs each pin, and why (default)")
    flags.choice("--annotation-style", ("split", "line"), "where `via` goes (default: split)")
    flags.toggle("--allow-unsafe", "pin pip and setuptools too (default)")
    for what in ("options", "index-url", "find-links", "trusted-host"):
        flags.toggle(f"--emit-{what}", f"repeat the project's {what} in the lock (default)")
    flags.choice("--newline", ("LF", "CRLF", "native", "preserve"), "default: preserve")
    flags.choice("--resolver", ("backtracking",), argparse.SUPPRESS)
    flags.switch("--reuse-hashes --build-isolation", argparse.SUPPRESS)
    flags.switch("-n --dry-run", "print the lock instead of writing it")
    flags.switch("--check", "write nothing; exit 1 if the lock is out of date")
    flags.switch("--refresh", "FILEs are locks (default: all): write each as its record says")
    flags.switch("-v --verbose", "name each thing that is fetched")
    flags.switch("-q --quiet", "print only errors and warnings")
    _format(flags, "text", "json")
    _target(parser)
    _evidence(parser)
    _network(parser)


def _reporting(parser: argparse.ArgumentParser) -> _Flags:
    flags = _Flags(parser, "output")
    _format(flags, "text", "json", "sarif", "github")
    return flags


def _fail_on(flags: _Flags) -> None:
    flags.choice("--fail-on", ("warning", "error"), "the least severity that exits 1")


def _check(parser: argparse.ArgumentParser) -> None:
    text = (
        "requirements, constraints, pyproject.toml, environment.yml, or a lock (default: all here)"
    )
    parser.add_argument("inputs", nargs="*", default=[], metavar="FILE", help=text)
    flags = _reporting(parser)
    _fail_on(flags)
    flags.switch("--fix", "edit the pins at fault, to versions that the index confirms if it can")
    flags.switch("--offline", "never use the network, even for --fix or --link-check")
    _target(parser, venv=False)
    _evidence(parser)


def _audit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("venv", nargs="?", metavar="VENV", help="default: the environment in use")
    flags = _reporting(parser)
    _fail_on(flags)
    flags.value("--lock", "FILE", "also report drift from this lock")
    flags.switch("--fix", "solve the smallest change, show it, and install it")
    flags.switch("-y --yes", "do not ask before installing")
    _target(parser)
    _evidence(parser)
    _network(parser)


def _diagnose(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", nargs="?", metavar="LOG", help="default: stdin")
    _reporting(parser).switch("--offline", "never use the network")
    _target(parser)
    _evidence(parser)


def _why(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("package", metavar="PACKAGE")
    flags = _Flags(parser, "lock")
    flags.value("--output-file --lock -o", "FILE", "the lock (default: the project's)")
    _format(flags, "text", "json")
    _network(parser)


def _sync(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lock", nargs="?", metavar="LOCK", help="default: the project's")
    flags = _Flags(parser, "installing")
    flags.value("--venv", "PATH", "the environment (default: the one in use)")
    flags.switch("-n --dry-run", "print the installer's command instead of running it")
    flags.switch("--offline", "use only the installer's cache")


def _detect(parser: argparse.ArgumentParser) -> None:
    flags = _Flags(parser, "output")
    text = "record it as the project's target"
    flags.value("--save", "NAME", text, nargs="?", const="default")
    _format(flags, "text", "json")
    _target(parser)


def _timeout(flags: _Flags) -> None:
    flags.value("--timeout", "SECONDS", "the limit for each probe (default: 300)")


def _verify(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", nargs="?", metavar="LOCK|VENV", help="default: the project's lock")
    flags = _reporting(parser)
    _timeout(flags)
    flags.switch("--offline", "install only from the installer's cache")
    _target(parser, venv=False)
    _evidence(parser)


def _completion(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def _rules(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    listing = actions.add_parser("list", help="one line for each rule")
    listing.add_argument(
        "packages", nargs="*", metavar="PACKAGE", help="only rules that name these"
    )
    show = actions.add_parser("show", help="one rule in full")
    show.add_argument("id", metavar="ID")
    matrix = actions.add_parser("matrix", help="a grid of two packages' releases")
    matrix.add_argument("first", metavar="A")
    matrix.add_argument("second", metavar="B")
    export = actions.add_parser("export", help="write constraints for pip-compile or uv")
    _inputs(export)
    _Flags(export, "output").value("-o --output-file", "FILE", "default: stdout")
    new = actions.add_parser("new", help="start a rule")
    new.add_argument("id", metavar="ID")
    new.add_argument("packages", nargs="*", metavar="RANGE", help='as in "acme<2" "numpy>=2"')
    lint = actions.add_parser("lint", help="check that rules are complete, and match their pins")
    lint.add_argument("rules", nargs="*", action="extend", metavar="DIR", help="as --rules")
    probe = actions.add_parser("probe", help="install and run both sides of rules")
    probe.add_argument("ids", nargs="*", metavar="ID", help="default: every rule that has code")
    flags = _Flags(probe, "running")
    flags.switch("--again", "run even where the ledger has a current proof")
    flags.value("--scratch", "DIR", "keep the environments here, for the next run")
    _timeout(flags)
    mine = actions.add_parser("mine", help="write rules for what the link check finds")
    mine.add_argument("packages", nargs="*", metavar="PACKAGE", help="default: the core packages")
    for action in (new, mine):
        _Flags(action, "output").value("--into", "DIR", "default: your rules folder, or ./rules")
    for action in (listing, show, lint, probe, mine):
        _rule_sources(flags := _Flags(action, "rules"))
        if action in (listing, show):
            _format(flags, "text", "json")
    for action in (matrix, export, mine):
        _target(action, venv=action is not matrix)
    for action in (matrix, export):
        _evidence(action)
    for action in (matrix, export, probe, mine):
        _network(action)


COMMANDS: dict[str, tuple[str, Callable[[argparse.ArgumentParser], None]]] = {
    "lock": ("write the newest lock that breaks no rule on the target", _lock),
    "check": ("judge requirements files and locks, offline", _check),
    "audit": ("judge an installed environment, importing nothing from it", _audit),
    "diagnose": ("find the cause of a traceback, and its fix", _diagnose),
    "verify": ("install a lock, or take an environment, and really run it", _verify),
    "sync": ("make an environment match a lock", _sync),
    "why": ("say who needs a package, and what keeps it from being newer", _why),
    "detect": ("print this machine as a target", _detect),
    "rules": ("read, write and prove rules", _rules),
    "completion": ("print a completion script for a shell", _completion),
}
