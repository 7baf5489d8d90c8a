"""Reading one rule file, strictly. The structs here are the format that docs/rules.md describes."""

import re
from datetime import date
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, structs
from packaging.utils import canonicalize_name

from resolve_env.model.bounds import Bounds
from resolve_env.model.copies import replace
from resolve_env.model.rule import DEFAULT_PROBE_PYTHON, Conditions, Probe, Rule, Severity
from resolve_env.model.target import MACHINES, SYSTEMS
from resolve_env.model.torch_build import TORCH
from resolve_env.system.files import read_toml
from resolve_env.system.table import RawTable, RawTables, Table, Texts

FORMAT = 2
ID = re.compile(r"[a-z0-9][a-z0-9.-]*")
_MOST_GAPS = 20
_DOTTED_NAME = re.compile(r"\w+(\.[\w*]+)*")


class _RuleKeys(Struct, kw_only=True, rename="kebab"):
    """The top level of a rule file."""

    format: int = 1
    id: str
    aliases: Texts = ()
    repeats: str = ""
    summary: str
    remedy: str
    severity: Severity = "error"
    uses: Texts = ()
    cause: str = ""
    evidence: Literal["reproduced", "source", "reported"] = "reported"
    sources: Texts = ()
    symptoms: Texts = ()
    context: Texts = ()
    about: Texts = ()
    move: Texts = ()
    missing: Texts = ()
    breaks: Texts = ()
    breaks_import: Texts = ()
    wheels_only: bool = False
    withdrawn: str = ""
    when: RawTables = ()
    probe: RawTable = {}


class _WhenKeys(Struct, rename="kebab"):
    """A `[when]` table."""

    packages: RawTable
    open_ended: Texts = ()
    absent: Texts = ()
    unless: RawTable = {}
    python: Texts = ()
    platform: Texts = ()
    capability: Texts = ()
    driver: Texts = ()
    cuda: Texts = ()
    build: Literal["", "no-kernels", "driver-too-old", "cpu-only"] = ""
    checkout: Texts = ()
    enforced: bool = False


class _ProbeKeys(Struct):
    """The `[probe]` table."""

    fails: Texts
    passes: Texts
    date: Any = ""
    """A TOML date, or the same as text."""
    code: str = ""
    script: str = ""
    python: str = DEFAULT_PROBE_PYTHON
    platform: str = ""
    gpu: str = ""
    driver: str = ""


def read_rule(path: Path) -> Rule:
    """Return the rule in a file of any format so far. Raises InputError, naming the key."""
    table = Table(read_toml(path), str(path))
    format_version = table.check_format(FORMAT)
    keys = table.read(_RuleKeys)
    table.require("severity" if "when" in table else "symptoms")
    rule = Rule(
        id=table.convert("id", _rule_id, keys.id),
        aliases=table.each("aliases", _rule_id),
        repeats=table.parsed("repeats", _rule_id) or "",
        summary=_unwrapped(keys.summary),
        remedy=_unwrapped(keys.remedy),
        severity=keys.severity,
        when=tuple(_read_conditions(when, keys.wheels_only) for when in table.tables("when")),
        uses=tuple(use.lower() for use in keys.uses),
        cause=_unwrapped(keys.cause),
        evidence=keys.evidence,
        sources=keys.sources,
        symptoms=table.each("symptoms", _log_pattern),
        context=table.each("context", _log_pattern),
        about=table.each("about", _package_name),
        move=table.each("move", _package_name),
        missing=keys.missing,
        breaks=table.each("breaks", _dotted_name),
        breaks_import=table.each("breaks-import", _dotted_name),
        withdrawn=_unwrapped(keys.withdrawn),
        probe=_read_probe(table.table("probe")) if "probe" in table else None,
        file=str(path),
    )
    if strangers := set(rule.move).difference(rule.packages):
        raise table.error("move", f"{min(strangers)} is not among the rule's packages")
    return _from_format_1(rule) if format_version == 1 else rule


def _from_format_1(rule: Rule) -> Rule:
    """Fill in `move` and `missing`, which format 1 left to be understood from the prose.

    There, the remedy's first sentence named the packages to move, and the first symptom held the
    missing name.
    """
    first_sentence = canonicalize_name(rule.remedy.partition(". ")[0])
    advised = re.findall(r"\w+(?:-\w+)*", first_sentence)
    symptom = rule.symptoms[0] if rule.symptoms else ""
    names = (*re.findall(r"\w+(?:\.\w+)+", symptom), *re.findall(r"\w+", symptom))
    return replace(
        rule,
        move=rule.move or tuple(name for name in rule.packages if name in advised),
        missing=rule.missing or names,
    )


def _read_conditions(table: Table, wheels_only: bool) -> Conditions:
    keys = table.read(_WhenKeys)
    when = Conditions(
        packages=_read_packages(table.table("packages")),
        absent=table.each("absent", _package_name),
        python=_optional_bounds(table, "python"),
        platform=table.each("platform", _platform),
        capability=_optional_bounds(table, "capability"),
        driver=_optional_bounds(table, "driver"),
        cuda=_optional_bounds(table, "cuda"),
        build=keys.build,
        checkout=table.each("checkout", _package_name),
        enforced=keys.enforced,
        unless=_read_packages(table.table("unless")),
        wheels_only=wheels_only,
        open_ended=table.each("open-ended", _package_name),
    )
    if strangers := set(when.open_ended).difference(when.packages):
        raise table.error("open-ended", f"{min(strangers)} must also be in packages")
    if both := when.packages.keys() & when.unless.keys():
        raise table.error("unless", f"{min(both)} is also in packages", "narrow its range there")
    if both := when.packages.keys() & when.absent:
        raise table.error("absent", f"{min(both)} is also in packages, so this can never hold")
    if strangers := set(when.checkout).difference(when.packages):
        raise table.error("checkout", f"{min(strangers)} must also be in packages")
    if (when.cuda or when.build == "cpu-only") and TORCH not in when.packages:
        key = "cuda" if when.cuda else "build"
        raise table.error(key, "this describes the torch build", 'add torch = "*" to packages')
    return when


def _read_packages(table: Table) -> dict[str, Bounds]:
    packages: dict[str, Bounds] = {}
    for key in table:
        name = table.convert(key, _package_name, key)
        if name in packages:
            raise table.error(key, "this package is named twice")
        if isinstance(table.data[key], dict):
            raise table.error(key, "expected a range", "put a name that has a dot in quotes")
        packages[name] = _bounds(table, key)
    return packages


def _bounds(table: Table, key: str) -> Bounds:
    try:
        return Bounds.parse(*table.texts(key))
    except ValueError as error:
        raise table.error(key, str(error)) from error


def _optional_bounds(table: Table, key: str) -> Bounds | None:
    return _bounds(table, key) if key in table else None


def _read_probe(table: Table) -> Probe:
    keys = table.read(_ProbeKeys)
    if "code" in table and "script" in table:
        raise table.error("script", "give code or script, not both")
    if "date" in table:
        keys.date = table.convert("date", date.fromisoformat, str(keys.date)).isoformat()
    return Probe(**structs.asdict(keys))


def _rule_id(text: str) -> str:
    if not ID.fullmatch(text):
        raise ValueError("use lower-case letters, digits, dots and hyphens")
    return text


def _unwrapped(text: str) -> str:
    return " ".join(text.split())


def _log_pattern(text: str) -> str:
    """Refuse a pattern with very many gaps, since each costs a pass over the log."""
    if text.count("...") > _MOST_GAPS:
        raise ValueError(f"a text may have at most {_MOST_GAPS} gaps (`...`)")
    return text


def _dotted_name(text: str) -> str:
    if not _DOTTED_NAME.fullmatch(text):
        raise ValueError(f"{text!r} is not a module or a name, such as acme.train or acme.*Trainer")
    return text


def _package_name(text: str) -> str:
    return canonicalize_name(text, validate=True)


def _platform(text: str) -> str:
    system, _, machine = text.partition("-")
    if system not in SYSTEMS or machine not in ("", *MACHINES):
        raise ValueError(f"{text!r} is not linux, windows or macos, or a form like linux-aarch64")
    return text
