"""Writing rule files: a template for `rules new`, and whole rules that a search has found."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.model.bounds import Bounds
from resolve_env.model.demand import specifier_text
from resolve_env.model.rule import Rule
from resolve_env.rules.parse import FORMAT, ID
from resolve_env.system.errors import InputError
from resolve_env.system.files import read_text, replace_file, shown

_PLACEHOLDERS = {"package-at-fault": "<2", "other-package": ">=3"}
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
move = []  # The packages that a fix should move, if not all of them are as good
missing = []  # The name, module or keyword that is missing, if that is the breakage
breaks-import = []  # The modules whose import fails, as in "acme.train"
breaks = []  # The modules or names that import, and then fail when they are used

[when]  # The package at fault comes first
packages = {{ {packages} }}

[probe]
code = "import {module}"
fails = [{pins}]
passes = [{pins}]
"""


def rule_path(folder: Path, package_at_fault: str, rule_id: str) -> Path:
    """Return where a rule belongs in a folder of rules."""
    return folder / package_at_fault / f"{rule_id}.toml"


def write_template(rule_id: str, requirements: Sequence[str], folder: Path) -> Path:
    """Start a rule. It loads as it is, and `rules lint` lists what is left to fill in."""
    if not ID.fullmatch(rule_id):
        raise InputError(f"{rule_id!r} cannot be an id", "use lower-case letters, digits, - and .")
    ranges = dict(map(_name_and_range, requirements)) or _PLACEHOLDERS
    at_fault = next(iter(ranges))
    text = _TEMPLATE.format(
        format=FORMAT,
        id=rule_id,
        packages=", ".join(f'{name} = "{bounds}"' for name, bounds in ranges.items()),
        module=at_fault.replace("-", "_"),
        pins=", ".join(f'"{name}==0"' for name in ranges),
    )
    return _create(rule_path(folder, at_fault, rule_id), text)


def write_mined_rule(rule: Rule, folder: Path) -> Path:
    """Write a rule that was found by machine. Raises InputError if its file exists."""
    return _create(rule_path(folder, rule.packages[0], rule.id), rule_text(rule))


def write_ended_rule(rule: Rule, ends: Mapping[str, Version], folder: Path) -> Path:
    """Write a copy of a rule whose ranges stop before these releases.

    Its ending keeps it from being loaded beside the rule that it is meant to replace.
    """
    document: Any = tomlkit.parse(read_text(Path(rule.file)))
    when = document["when"][0] if isinstance(document["when"], list) else document["when"]
    for name, written in list(when["packages"].items()):
        if end := ends.get(canonicalize_name(name)):
            *earlier, last = [written] if isinstance(written, str) else written
            ended = ",".join((*_lower_bounds(last), f"<{end}"))
            when["packages"][name] = [*earlier, ended] if earlier else ended
    still_open = [each for each in rule.when[0].open_ended if each not in ends]
    when.pop("open-ended", None)
    if still_open:
        when["open-ended"] = still_open
    path = rule_path(folder, rule.packages[0], rule.id).with_suffix(".ended")
    replace_file(path, tomlkit.dumps(document).encode())
    return path


def _lower_bounds(written: str) -> list[str]:
    """Return the parts of a range, less those that give it an end."""
    parts = (part.strip().replace("==", ">=").removesuffix(".*") for part in written.split(","))
    return [part for part in parts if part != "*" and not part.startswith("<")]


def rule_text(rule: Rule) -> str:
    """Return the file of a rule that has a probe, and one set of conditions, all on packages."""
    assert rule.probe
    (when,) = rule.when
    packages = tomlkit.inline_table()
    packages.update({name: str(bounds) for name, bounds in when.packages.items()})
    keys = ("id", "summary", "severity", "cause", "remedy", "evidence", "sources", "symptoms")
    document: dict[str, Any] = {
        "format": FORMAT,
        **{key: getattr(rule, key) for key in (*keys, "context", "move", "missing")},
        "breaks-import": rule.breaks_import,
        "when": {"packages": packages},
        "probe": {key: getattr(rule.probe, key) for key in ("code", "python", "fails", "passes")},
    }
    if "\n" in rule.probe.code:
        document["probe"]["code"] = tomlkit.string(rule.probe.code, multiline=True)
    if when.absent:
        document["when"]["absent"] = when.absent
    if rule.probe.date:
        document["probe"]["date"] = rule.probe.date
    return tomlkit.dumps(document)


def _name_and_range(text: str) -> tuple[str, str]:
    try:
        requirement = Requirement(text)
        bounds = Bounds.parse(specifier_text(requirement.specifier) or "*")
    except ValueError:
        raise InputError(f'{text!r} is not a package with a range, such as "numpy>=2"') from None
    return canonicalize_name(requirement.name), str(bounds)


def _create(path: Path, text: str) -> Path:
    if path.exists():
        raise InputError(f"{shown(path)} already exists")
    replace_file(path, text.encode())
    return path
