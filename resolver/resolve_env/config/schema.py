"""Every option, declared once.

A field's name gives the flag, the setting, the variable and the API's keyword: `link_check` is
--link-check, `link-check` and RESOLVE_ENV_LINK_CHECK. Its type says what it takes: a bool is a
switch, and a tuple may be repeated. To add an option, add a field and read it where it is needed.

A lock's header lists options in the order of these fields, so add new ones below those recorded.
"""

import inspect
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from resolve_env.config import values
from resolve_env.config.option import Option, Place
from resolve_env.model.rule import SEVERITIES
from resolve_env.system.table import Texts

Paths = tuple[Path, ...]
"""Each starts from the folder of the file that gives it."""
Reasons = dict[str, str]
"""Ids with a reason for each. A plain list of ids is accepted too."""

PIP_TOOLS, SETTINGS, RECORD, VARIABLE = (
    Place.PIP_TOOLS,
    Place.SETTINGS,
    Place.RECORD,
    Place.VARIABLE,
)
EVERYWHERE = SETTINGS | RECORD | VARIABLE
SHAPES_THE_LOCK = PIP_TOOLS | SETTINGS | RECORD

LOCKING = ("lock", "rules export")
REPORTING = ("check", "audit", "diagnose", "verify")
JUDGING = (*LOCKING, *REPORTING, "add", "constrain", "rules matrix")
PROBING = ("rules probe", "rules replay", "rules canary")
READING_RULES = (*JUDGING, *PROBING, "rules list", "rules show", "rules lint", "rules mine")
WRITING_TABLES = ("rules modules", "rules hardware")
REFETCHING = (
    *(*LOCKING, *PROBING, *WRITING_TABLES),
    *("audit", "constrain", "why", "rules matrix", "rules mine"),
)
FETCHING = (*REFETCHING, "add")
WITH_PLAIN_JSON = ("lock", "why", "detect", "rules list", "rules show", "cache info")

_target = partial(Option, section="target", commands=(*JUDGING, "detect", "rules mine"))
_evidence = partial(Option, section="evidence", commands=JUDGING)
_input = partial(Option, section="what to lock", commands=LOCKING)
_index = partial(Option, section="indexes", commands=FETCHING)
_lock_file = partial(Option, section="the lock file", commands=("lock",))
_action = partial(Option, section="what to do", commands=("lock",))
_printing = partial(Option, section="printing", commands=("lock",), in_api=False)


# One declaration after another reads as a table, which the formatter would spread over pages.
# fmt: off
class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """The value of every option for one command, after all places have been merged."""

    inputs: Annotated[Paths, _input(
        "requirements, pyproject.toml, setup.py, environment.yml, a script, or - for stdin",
        SETTINGS | RECORD, metavar="FILE", positional=True, pip_tools_alias="src-files",
        commands=(*LOCKING, "constrain"),
        help_in={"constrain": "the manifest, or requirements files (default: the one here)"},
    )] = ()

    # Parts of a target from several places are combined in config/target.py.
    venv: Annotated[Path | None, _target(
        "the environment, or its Python (default: the one in use)", metavar="PATH",
        commands=(*LOCKING, "add", "audit", "diagnose", "detect", "sync", "rules mine"),
    )] = None
    target: Annotated[Texts, _target(
        "a saved or built-in target, such as colab-t4", EVERYWHERE, metavar="NAME",
        help_in={
            "lock": "a saved or built-in target, such as colab-t4; repeat it for one lock each",
            "check": "a saved or built-in target, such as colab-t4; repeatable",
        },
    )] = ()
    python_version: Annotated[str, _target(
        "the version of Python", EVERYWHERE, metavar="X.Y",
    )] = ""
    platform: Annotated[str, _target(
        "linux, linux-aarch64, linux-x86_64-glibc2.31, windows, macos", EVERYWHERE, metavar="NAME",
    )] = ""
    gpu: Annotated[Texts, _target(
        "a name such as T4, a capability such as 7.5, or none; repeatable", EVERYWHERE,
        metavar="GPU",
    )] = ()
    driver: Annotated[str, _target(
        "the NVIDIA driver, such as 550.54.14", EVERYWHERE, metavar="VERSION",
    )] = ""

    uses: Annotated[Texts, _evidence(
        "what the project does, such as fsdp; rules for it become errors", EVERYWHERE,
        metavar="USE", splits=True, parse=str.lower,
    )] = ()
    ignore: Annotated[Reasons, _evidence(
        "leave out this rule", EVERYWHERE, metavar="ID", accumulates=True,
    )] = {}
    rules: Annotated[Paths, _evidence(
        "add the rules in this folder", EVERYWHERE,
        metavar="DIR", accumulates=True, commands=READING_RULES,
    )] = ()
    no_builtin_rules: Annotated[bool, _evidence(
        "use only the rules from --rules", EVERYWHERE, commands=READING_RULES,
    )] = False
    link_check: Annotated[bool, _evidence(
        "check that imported names exist (default: on, except in check)", EVERYWHERE,
        default_in={"check": False}, needs_asking_in=("check",),
    )] = True
    source: Annotated[Paths, _evidence(
        "the project's code (default: the input's folder); repeatable", EVERYWHERE, metavar="PATH",
    )] = ()

    constraint: Annotated[Paths, _input(
        "bounds that install nothing", SHAPES_THE_LOCK, metavar="FILE", aliases=("-c",),
        commands=(*LOCKING, "add"),
    )] = ()
    extra: Annotated[Texts, _input(
        "include an extra of pyproject.toml", SHAPES_THE_LOCK,
        metavar="NAME", splits=True, pip_tools_alias="extras",
    )] = ()
    all_extras: Annotated[bool, _input("include every extra", SHAPES_THE_LOCK)] = False
    group: Annotated[Texts, _input(
        "include a dependency group", SETTINGS | RECORD, metavar="NAME", splits=True,
    )] = ()
    exclude_newer: Annotated[str, _input(
        "ignore later uploads; git: the date of the input's last commit", EVERYWHERE,
        metavar="DATE", parse=values.upload_limit,
        aliases=("--uploaded-prior-to",), pip_tools_alias="uploaded-prior-to",
    )] = ""
    pre: Annotated[bool, _input("allow pre-releases", SHAPES_THE_LOCK, aliases=("-p",))] = False
    only_binary: Annotated[Texts, _input(
        "use no sdist of this package; :all: for every one", SETTINGS | RECORD,
        metavar="NAME", splits=True,
    )] = ()
    no_binary: Annotated[Texts, _input(
        "use no wheel of this package; :all: for every one", SETTINGS | RECORD,
        metavar="NAME", splits=True,
    )] = ()

    index_url: Annotated[str, _index(
        "the main index (default: pip's)", SHAPES_THE_LOCK,
        metavar="URL", aliases=("-i",), is_url=True,
    )] = ""
    extra_index_url: Annotated[Texts, _index(
        "an index that is asked before the main one", SHAPES_THE_LOCK, metavar="URL", is_url=True,
    )] = ()
    find_links: Annotated[Texts, _index(
        "a folder or page of wheels and sdists", SHAPES_THE_LOCK,
        metavar="URL", aliases=("-f",), is_url=True,
    )] = ()
    no_index: Annotated[bool, _index("use only --find-links", PIP_TOOLS | RECORD)] = False
    trusted_host: Annotated[Texts, _index(
        "do not check this host's certificate", SHAPES_THE_LOCK, metavar="HOST",
    )] = ()

    relax: Annotated[bool, _action(
        "if your pins are the problem, lock with the smallest change to them", RECORD,
    )] = False

    generate_hashes: Annotated[bool, _lock_file(
        "add the hash of every file", SHAPES_THE_LOCK,
    )] = False
    strip_extras: Annotated[bool, _lock_file(
        "leave extras out of the pins", SHAPES_THE_LOCK, negatable=True,
    )] = False
    annotate: Annotated[bool, _lock_file(
        "say what needs each pin, and why (default)", SHAPES_THE_LOCK,
    )] = True
    annotation_style: Annotated[Literal["split", "line"], _lock_file(
        "where `via` goes (default: split)", SHAPES_THE_LOCK,
    )] = "split"
    emit_index_url: Annotated[bool, _lock_file(
        "repeat the project's index-url in the lock (default)", SHAPES_THE_LOCK,
    )] = True

    override: Annotated[Paths, _input(
        "requirements that replace all others on the same names", SETTINGS | RECORD, metavar="FILE",
    )] = ()
    from_env: Annotated[bool, _input("lock what is installed", RECORD)] = False
    torch_backend: Annotated[str, _input(
        "auto, cpu, or a build such as cu128 or rocm6.4", EVERYWHERE,
        metavar="BUILD", parse=values.torch_backend,
    )] = ""
    torch_index_url: Annotated[str, _input(
        "a mirror of PyTorch's index, without the build", EVERYWHERE, metavar="URL", is_url=True,
        commands=(*LOCKING, "add"),
    )] = ""

    allow_unsafe: Annotated[bool, _lock_file(
        "pin pip and setuptools too (default)", SHAPES_THE_LOCK,
    )] = True
    emit_options: Annotated[bool, _lock_file(
        "repeat the project's options in the lock (default)", PIP_TOOLS | RECORD,
    )] = True
    emit_find_links: Annotated[bool, _lock_file(
        "repeat the project's find-links in the lock (default)", PIP_TOOLS | RECORD,
    )] = True
    emit_trusted_host: Annotated[bool, _lock_file(
        "repeat the project's trusted-host in the lock (default)", PIP_TOOLS | RECORD,
    )] = True
    newline: Annotated[str, _lock_file(
        "how lines end (default: preserve)", PIP_TOOLS | RECORD,
        choices=("LF", "CRLF", "native", "preserve"),
    )] = "preserve"

    # From here on, nothing is recorded in a lock.
    output_file: Annotated[Path | None, _lock_file(
        "pylock.toml gives that format; - is stdout; {target} is the target's name",
        PIP_TOOLS | SETTINGS, metavar="FILE", aliases=("-o",), commands=(*LOCKING, "why"),
        help_in={"why": "the same as --lock", "rules export": "default: stdout"},
    )] = None
    header: Annotated[bool, _lock_file(
        "record the command and the target (default)", PIP_TOOLS | SETTINGS,
    )] = True
    lock: Annotated[Path | None, _lock_file(
        "also report drift from this lock", metavar="FILE",
        commands=("audit", "diagnose", "why"),
        help_in={
            "diagnose": "take the versions from this lock",
            "why": "the lock to explain (default: the project's)",
        },
    )] = None
    resolver: Annotated[Literal["backtracking"], _lock_file("")] = "backtracking"
    reuse_hashes: Annotated[bool, _lock_file("", aliases=("--build-isolation",))] = False

    upgrade: Annotated[bool, _input(
        "take the newest, whatever is locked or installed", PIP_TOOLS, aliases=("-U",),
    )] = False
    upgrade_package: Annotated[Texts, _input(
        "the same, for one package", PIP_TOOLS, metavar="NAME", aliases=("-P",),
    )] = ()
    search_limit: Annotated[int | None, _input(
        "the steps after which a search gives up (default: 100000)", SETTINGS | VARIABLE,
        metavar="STEPS", parse=values.steps, commands=(*LOCKING, "why", "audit", "add"),
    )] = None
    requirement: Annotated[Paths, _input(
        "add what this file lists; repeatable", metavar="FILE", aliases=("-r",),
        commands=("add",), in_api=False,
    )] = ()
    allow_build: Annotated[bool, _input(
        "run build code where only that tells the dependencies", SETTINGS,
        needs_asking_in=(*REPORTING, *PROBING, "add", "rules matrix", "rules mine"),
    )] = False

    cert: Annotated[str, _index("a CA bundle", PIP_TOOLS | SETTINGS, metavar="FILE")] = ""
    client_cert: Annotated[str, _index(
        "a client certificate with its key", PIP_TOOLS, metavar="FILE",
    )] = ""
    offline: Annotated[bool, _index(
        "use only the cache", SETTINGS | VARIABLE,
        commands=(*FETCHING, "check", "diagnose", "sync", "verify"),
        help_in={
            "check": "never use the network, even for --fix or --link-check",
            "diagnose": "never use the network",
            "sync": "install only from the installer's cache",
            "verify": "install only from the installer's cache",
        },
    )] = False
    rebuild: Annotated[bool, _index(
        "fetch listings again, however fresh the cache is", PIP_TOOLS, aliases=("-r",),
        commands=REFETCHING,
    )] = False

    verify: Annotated[bool, _action(
        "install and run the lock first, and solve again if it fails",
    )] = False
    run: Annotated[Texts, _action(
        "find the newest lock with which this command passes; repeatable", metavar="COMMAND",
    )] = ()
    run_timeout: Annotated[float, _action(
        "the limit for each run of that command (default: 3600)",
        metavar="SECONDS", parse=values.seconds,
    )] = 3600
    max_runs: Annotated[int | None, _action(
        "the runs after which that search stops (default: 100)", metavar="N", parse=values.runs,
    )] = None
    timeout: Annotated[float, _action(
        "the limit for each probe (default: 300)",
        metavar="SECONDS", parse=values.seconds, commands=("lock", "verify", *PROBING),
    )] = 300
    dry_run: Annotated[bool, _action(
        "print the lock instead of writing it", PIP_TOOLS,
        aliases=("-n",), commands=("lock", "sync", "add"),
        help_in={
            "sync": "print the installer's command instead of running it",
            "add": "show the change, and do not make it",
        },
    )] = False
    check: Annotated[bool, _action(
        "write nothing; exit 1 if the lock is out of date", commands=("lock", "constrain"),
        help_in={"constrain": "write nothing; exit 1 if the bounds are out of date"},
    )] = False
    refresh: Annotated[bool, _action(
        "FILEs are locks (default: all): write each as its record says",
    )] = False
    fix: Annotated[bool, _action(
        "solve the smallest change, show it, and install it",
        commands=("check", "audit"), in_api=False,
        help_in={"check": "edit the pins at fault, to versions that the index confirms if it can"},
    )] = False
    yes: Annotated[bool, _action(
        "do not ask before installing", aliases=("-y",), commands=("audit", "add"), in_api=False,
    )] = False
    save: Annotated[str, _action(
        "record it as the project's target",
        metavar="NAME", bare_value="default", commands=("detect",),
    )] = ""
    again: Annotated[bool, _action(
        "run even where the ledger has a current proof", commands=("rules probe",),
    )] = False
    scratch: Annotated[Path | None, _action(
        "keep the environments here, for the next run", metavar="DIR", commands=("rules probe",),
    )] = None
    into: Annotated[Path | None, _action(
        "where to write (default: your rules folder, or ./rules)",
        metavar="DIR", commands=("lock", "rules new", "rules mine", "rules replay", "rules canary"),
        help_in={"lock": "where to write what --run finds, as rules (default: the cache)"},
    )] = None

    format: Annotated[Literal["text", "json", "sarif", "github", "markdown"], _printing(
        "how to print the result", SETTINGS | VARIABLE, commands=(*REPORTING, *WITH_PLAIN_JSON),
        choices_in=dict.fromkeys(WITH_PLAIN_JSON, ("text", "json"))
        | {"lock": ("text", "json", "markdown")},
    )] = "text"
    fail_on: Annotated[Literal["note", "warning", "error"], _printing(
        "the least severity that exits 1", SETTINGS | VARIABLE, commands=("check", "audit"),
    )] = "warning"
    verbose: Annotated[bool, _printing(
        "print notes in full", aliases=("-v",), commands=("lock", "check", "audit"),
        help_in={"lock": "name each thing that is fetched, and print notes in full"},
    )] = False
    quiet: Annotated[bool, _printing("print only errors and warnings", aliases=("-q",))] = False

    @property
    def installs(self) -> bool:
        """Whether `lock` installs and runs what it solves."""
        return self.verify or bool(self.run)

    @property
    def failing(self) -> tuple[str, ...]:
        """The severities that give exit status 1."""
        return SEVERITIES[: SEVERITIES.index(self.fail_on) + 1]
# fmt: on


class Declaration(NamedTuple):
    """One field of Settings, taken apart."""

    name: str
    """The field, which is also the API's keyword."""
    kind: Any
    default: object
    option: Option

    @property
    def key(self) -> str:
        """Its name as a flag, without the dashes, and in TOML."""
        return self.name.replace("_", "-")

    @property
    def variable(self) -> str:
        return f"RESOLVE_ENV_{self.name.upper()}"


def _declarations() -> dict[str, Declaration]:
    defaults = Settings()
    found = (
        Declaration(name, annotated.__origin__, getattr(defaults, name), annotated.__metadata__[0])
        for name, annotated in inspect.get_annotations(Settings).items()
    )
    return {declaration.key: declaration for declaration in found}


OPTIONS = _declarations()
"""Every option, by its key."""


def options_of(command: str) -> list[Declaration]:
    """Return the options that a command has flags for."""
    return [each for each in OPTIONS.values() if command in each.option.commands]


def options_in(place: Place) -> list[Declaration]:
    """Return the options that may be set in a place."""
    return [each for each in OPTIONS.values() if place in each.option.places]
