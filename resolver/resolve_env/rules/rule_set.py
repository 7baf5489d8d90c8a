"""The rules in force for a project."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from resolve_env.model.finding import BUILT_IN_CHECKS, FOUND_PREFIXES
from resolve_env.model.rule import Rule, Severity
from resolve_env.rules import parse
from resolve_env.system.cache import Cache
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.files import KNOWLEDGE, read_toml, shown
from resolve_env.system.text import count

BUILTIN = KNOWLEDGE / "rules"


@dataclass(frozen=True)
class RuleSet:
    rules: tuple[Rule, ...]

    @staticmethod
    def load(folders: Sequence[Path] = (), *, builtin: bool = True) -> "RuleSet":
        found: dict[str, Rule] = {}
        distinct = {x.resolve(): x for x in (*([BUILTIN] if builtin else ()), *folders)}
        for rule in (rule for folder in distinct.values() for rule in _read_folder(folder)):
            if other := found.get(rule.id):
                raise InputError(
                    f"{rule.path}: id: {rule.id!r} is already the id of {other.path}",
                    "give each rule its own id",
                )
            found[rule.id] = rule
        return RuleSet(tuple(found.values()))

    def get(self, rule_id: str) -> Rule:
        for rule in self.rules:
            if rule.id == rule_id:
                return rule
        ids = (rule.id for rule in self.rules)
        hint = did_you_mean(rule_id, ids, "`resolve-env rules list` shows them all")
        raise InputError(f"there is no rule {rule_id!r}", hint)

    def check_id(self, rule_id: str) -> None:
        """An ignored id that names nothing is most likely misspelt."""
        if rule_id not in BUILT_IN_CHECKS and not rule_id.startswith(FOUND_PREFIXES):
            self.get(rule_id)

    def in_force(self, uses: Collection[str], ignored: Collection[str]) -> tuple[Rule, ...]:
        """The rules that are not ignored, each at its severity for these uses."""
        if uses:
            self._check_uses(uses)
        return tuple(for_uses(rule, uses) for rule in self.rules if rule.id not in ignored)

    def _check_uses(self, uses: Iterable[str]) -> None:
        # A misspelt use would silently turn the rules for the real one into notes.
        known = sorted({*builtin_uses(), *(use for rule in self.rules for use in rule.uses)})
        for use in uses:
            if use not in known:
                hint = did_you_mean(use, known, f"the uses are {', '.join(known)}")
                raise InputError(f"{use!r} is not a known use", hint)


def rule_count(rules: Iterable[Rule]) -> str:
    return count(sum(bool(rule.when) for rule in rules), "rule")


def knowledge_date() -> str:
    return str(_about()["date"])


def core_packages() -> dict[str, list[str]]:
    return dict(_about()["core"])


def usually_indirect() -> frozenset[str]:
    return frozenset(_about()["usually-indirect"])


@cache
def module_providers() -> dict[str, list[str]]:
    return dict(_modules()["provided-by"])


def is_filled_by_an_extension(module: str) -> bool:
    return module in _modules()["filled-by-extensions"]


@cache
def _modules() -> dict[str, Any]:
    return read_toml(KNOWLEDGE / "modules.toml")


def providers(module: str, inner: str = "") -> set[str]:
    """The distributions that a module could belong to. This guesses, so it never adds one."""
    table = module_providers()
    return set(table.get(f"{module}.{inner}") or table.get(module) or [canonicalize_name(module)])


@cache
def _about() -> dict[str, Any]:
    return read_toml(KNOWLEDGE / "about.toml")


def builtin_uses() -> list[str]:
    return list(read_toml(KNOWLEDGE / "uses.toml"))


def for_shown_uses(rule: Rule, uses: Collection[str], severity: Severity) -> Rule:
    """The source cannot show that a use is absent, so this only ever raises a severity."""
    if rule.severity == "error" or set(rule.uses).isdisjoint(uses):
        return rule
    return replace(rule, severity=severity)


def for_uses(rule: Rule, uses: Collection[str]) -> Rule:
    if not uses or not rule.uses:
        return rule
    return replace(rule, severity="error" if set(rule.uses) & set(uses) else "note")


def _read_folder(folder: Path) -> tuple[Rule, ...]:
    """Checking hundreds of files would be most of a hook's time, so the result is kept."""
    if not folder.is_dir():
        raise InputError(f"the rules folder {shown(folder)} does not exist")
    walked = (os.path.join(here, name) for here, _, names in os.walk(folder) for name in names)
    files = sorted(path for path in walked if path.endswith(".toml"))
    stats = map(os.stat, (parse.__file__, *files))
    return _read_files(
        tuple(files), tuple((x.st_ino, x.st_ctime_ns, x.st_mtime_ns, x.st_size) for x in stats)
    )


@cache
def _read_files(files: tuple[str, ...], stamps: tuple[object, ...]) -> tuple[Rule, ...]:
    cache, key = Cache("rules"), repr((files, stamps))
    if (rules := cache.get(key, tuple[Rule, ...])) is None:
        cache.put(key, rules := tuple(parse.read_rule(Path(file)) for file in files))
    return rules
