"""From one TOML file to a Rule, strictly."""

import re
from datetime import date
from pathlib import Path
from typing import cast

from packaging.utils import canonicalize_name

from resolve_env.model.bounds import Bounds
from resolve_env.model.rule import (
    BUILD_FAULTS,
    EVIDENCE,
    SEVERITIES,
    Conditions,
    Probe,
    Rule,
    Severity,
)
from resolve_env.model.target import MACHINES, SYSTEMS
from resolve_env.system.files import read_toml
from resolve_env.system.table import Table

FORMAT = 1
_RULE_KEYS = (
    *("format", "id", "summary", "remedy", "severity", "uses", "cause", "evidence", "sources"),
    *("symptoms", "context", "about", "when", "probe"),
)
_WHEN_KEYS = (
    *("packages", "absent", "python", "platform", "capability", "driver", "cuda", "build"),
    *("checkout", "enforced"),
)
_MOST_GAPS = 20
_PROBE_TEXTS = ("code", "script", "python", "platform", "gpu", "driver")
ID = re.compile(r"[a-z0-9][a-z0-9.-]*")


def read_rule(path: Path) -> Rule:
    table = Table(read_toml(path), str(path))
    table.check_format(FORMAT)
    table.allow_only(_RULE_KEYS)
    table.require("id", "summary", "remedy", "severity" if "when" in table else "symptoms")
    if not ID.fullmatch(table.text("id")):
        raise table.error("id", "use lower-case letters, digits, dots and hyphens")
    return Rule(
        id=table.text("id"),
        summary=" ".join(table.text("summary").split()),
        remedy=" ".join(table.text("remedy").split()),
        severity=cast(Severity, table.choice("severity", SEVERITIES, "error")),
        when=tuple(map(_conditions, table.tables("when"))),
        uses=tuple(use.lower() for use in table.texts("uses")),
        cause=" ".join(table.text("cause").split()),
        evidence=table.choice("evidence", EVIDENCE, "reported"),
        sources=table.texts("sources"),
        symptoms=table.each("symptoms", _pattern),
        context=table.each("context", _pattern),
        about=table.each("about", _name),
        probe=_probe(table.table("probe")) if "probe" in table else None,
        file=str(path),
    )


def _conditions(table: Table) -> Conditions:
    table.allow_only(_WHEN_KEYS)
    table.require("packages")
    named = table.table("packages")
    packages: dict[str, Bounds] = {}
    for key in named:
        name = named.convert(key, _name, key)
        if name in packages:
            raise named.error(key, "this package is named twice")
        packages[name] = _bounds(named, key)
    ranges = {
        key: _bounds(table, key)
        for key in ("python", "capability", "driver", "cuda")
        if key in table
    }
    when = Conditions(
        packages,
        absent=table.each("absent", _name),
        python=ranges.get("python"),
        platform=table.each("platform", _platform),
        capability=ranges.get("capability"),
        driver=ranges.get("driver"),
        cuda=ranges.get("cuda"),
        build=table.choice("build", BUILD_FAULTS),
        checkout=table.each("checkout", _name),
        enforced=table.flag("enforced"),
    )
    if both := packages.keys() & when.absent:
        raise table.error("absent", f"{min(both)} is also in packages, so this can never hold")
    if strangers := set(when.checkout) - packages.keys():
        raise table.error("checkout", f"{min(strangers)} must also be in packages")
    if (when.cuda or when.build) and "torch" not in packages:
        problem = "this describes the torch build"
        raise table.error("cuda" if when.cuda else "build", problem, 'add torch = "*" to packages')
    return when


def _bounds(table: Table, key: str) -> Bounds:
    if isinstance(table.data[key], dict):
        raise table.error(key, "expected a range", "put a name that has a dot in quotes")
    alternatives = table.texts(key)
    return table.convert(key, lambda _: Bounds.parse(*alternatives), "")


def _probe(table: Table) -> Probe:
    table.allow_only(("fails", "passes", "date", *_PROBE_TEXTS))
    table.require("fails", "passes")
    if "code" in table and "script" in table:
        raise table.error("script", "give code or script, not both")
    day = table.convert("date", _day, str(table.data["date"])) if "date" in table else ""
    texts = {key: table.text(key) for key in _PROBE_TEXTS if key in table}
    return Probe(table.texts("fails"), table.texts("passes"), date=day, **texts)


def _pattern(text: str) -> str:
    """Each gap costs a pass over the log."""
    if text.count("...") > _MOST_GAPS:
        raise ValueError(f"a text may have at most {_MOST_GAPS} gaps (`...`)")
    return text


def _day(text: str) -> str:
    return date.fromisoformat(text).isoformat()


def _name(text: str) -> str:
    return canonicalize_name(text, validate=True)


def _platform(text: str) -> str:
    system, _, machine = text.partition("-")
    if system not in SYSTEMS or machine not in ("", *MACHINES):
        raise ValueError(f"{text!r} is not linux, windows or macos, or a form like linux-aarch64")
    return text
