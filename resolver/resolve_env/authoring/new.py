"""Rules as new files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from resolve_env.model.bounds import Bounds
from resolve_env.model.demand import specifier_text
from resolve_env.model.rule import Rule
from resolve_env.rules.parse import FORMAT, ID
from resolve_env.system.errors import InputError
from resolve_env.system.files import replace_file, shown

_TEMPLATE = """\
format = {format}
id = "{id}"
summary = "What breaks, in one line"
severity = "error"  # error: the import or the main use; warning: a common use; note: a niche one
cause = ""  # Why it breaks
remedy = "Which package to move, and to what"
evidence = "reported"  # "source" once you have read the code; "reproduced" once it is probed
sources = []
symptoms = []  # The error's text, as in "cannot import name 'x' from 'y'"

[when]  # The package at fault comes first
packages = {{ {packages} }}

[probe]
code = "import {module}"
fails = [{pins}]
passes = [{pins}]
"""


def scaffold(rule_id: str, requirements: Sequence[str], folder: Path) -> Path:
    """It loads as it is, and `rules lint` lists what is left to fill in."""
    if not ID.fullmatch(rule_id):
        raise InputError(f"{rule_id!r} cannot be an id", "use lower-case letters, digits, - and .")
    ranges = dict(map(_range, requirements)) or {"package-at-fault": "<2", "other-package": ">=3"}
    text = _TEMPLATE.format(
        format=FORMAT,
        id=rule_id,
        packages=", ".join(f'{name} = "{bounds}"' for name, bounds in ranges.items()),
        module=re.sub("-", "_", next(iter(ranges))),
        pins=", ".join(f'"{name}==0"' for name in ranges),
    )
    return _create(folder / next(iter(ranges)) / f"{rule_id}.toml", text)


def write_rule(rule: Rule, folder: Path) -> Path:
    """For a rule with one shape, whose conditions are on packages."""
    assert rule.probe
    (when,), packages = rule.when, tomlkit.inline_table()
    packages.update({name: str(bounds) for name, bounds in when.packages.items()})
    keys = ("id", "summary", "severity", "cause", "remedy", "evidence", "sources", "symptoms")
    data: dict[str, Any] = {
        "format": FORMAT,
        **{key: getattr(rule, key) for key in (*keys, "context")},
    }
    data["when"] = {"packages": packages} | ({"absent": when.absent} if when.absent else {})
    data["probe"] = {key: getattr(rule.probe, key) for key in ("code", "python", "fails", "passes")}
    return _create(folder / rule.packages[0] / f"{rule.id}.toml", tomlkit.dumps(data))


def _range(text: str) -> tuple[str, str]:
    try:
        found = Requirement(text)
        return canonicalize_name(found.name), str(
            Bounds.parse(specifier_text(found.specifier) or "*")
        )
    except (InvalidRequirement, ValueError):
        raise InputError(f'{text!r} is not a package with a range, such as "numpy>=2"') from None


def _create(path: Path, text: str) -> Path:
    if path.exists():
        raise InputError(f"{shown(path)} already exists")
    replace_file(path, text.encode())
    return path
