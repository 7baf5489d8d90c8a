"""Loading folders of rules, and choosing those that are in force for a project."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from msgspec import Struct

from resolve_env.knowledge import Knowledge
from resolve_env.model.finding import BUILT_IN_CHECKS, is_learned
from resolve_env.model.rule import Rule, Severity
from resolve_env.system.cache import Cache
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.files import shown
from resolve_env.system.text import count

_PARSER = os.path.join(os.path.dirname(__file__), "parse.py")


class RuleSet(Struct, frozen=True):
    """Every rule that was loaded, whether or not a project ignores it."""

    rules: tuple[Rule, ...]

    @staticmethod
    def load(folders: Sequence[Path]) -> "RuleSet":
        """Read every rule file below these folders. Raises InputError for a bad one."""
        by_id: dict[str, Rule] = {}
        distinct = {folder.resolve(): folder for folder in folders}
        for folder in distinct.values():
            for rule in _read_folder(folder):
                for rule_id in rule.ids:
                    if other := by_id.get(rule_id):
                        problem = f"{rule.path}: id: {rule_id!r} is already the id of {other.path}"
                        raise InputError(problem, "give each rule its own id")
                    by_id[rule_id] = rule
        return RuleSet(tuple(dict.fromkeys(by_id.values())))

    def find(self, rule_id: str) -> Rule | None:
        """Return the rule with this id or alias, if there is one."""
        return next((rule for rule in self.rules if rule_id in rule.ids), None)

    def get(self, rule_id: str) -> Rule:
        """Return the rule with an id that a user gave. Raises InputError if there is none."""
        if rule := self.find(rule_id):
            return rule
        ids = [rule.id for rule in self.rules]
        hint = did_you_mean(rule_id, ids, "`resolve-env rules list` shows them all")
        raise InputError(f"there is no rule {rule_id!r}", hint)

    def why_needless_to_ignore(self, rule_id: str) -> str:
        """Say why an ignored id stands for nothing; "" if it does stand for something."""
        if rule_id in BUILT_IN_CHECKS or is_learned(rule_id):
            return ""
        if rule := self.find(rule_id):
            return "the rule has been withdrawn" if rule.withdrawn else ""
        hint = did_you_mean(rule_id, [rule.id for rule in self.rules])
        return f"there is no such rule; {hint}" if hint else "there is no such rule"

    def check_uses(self, uses: Iterable[str], knowledge: Knowledge) -> None:
        """Refuse a misspelt use, which would silently make notes of the rules for the real one."""
        known = sorted({*knowledge.uses, *(use for rule in self.rules for use in rule.uses)})
        for use in uses:
            if use not in known:
                hint = did_you_mean(use, known, f"the uses are {', '.join(known)}")
                raise InputError(f"{use!r} is not a known use", hint)

    def in_force(self, uses: Collection[str], ignored: Collection[str]) -> tuple[Rule, ...]:
        """Return the rules that are not ignored or withdrawn, at their severities for the uses."""
        left_out = set(map(self.find, ignored))
        standing = (rule for rule in self.rules if not rule.withdrawn and rule not in left_out)
        return tuple(_for_declared_uses(rule, uses) for rule in standing)


def rule_count(rules: Iterable[Rule]) -> str:
    """Return words such as "12 rules". Advice is not counted, since it judges nothing."""
    return count(len([rule for rule in rules if rule.when]), "rule")


def packages_of(rules: Iterable[Rule]) -> set[str]:
    """Return every package that the rules name as present."""
    return {name for rule in rules for name in rule.packages}


def as_errors(rules: Iterable[Rule], ids: Collection[str]) -> tuple[Rule, ...]:
    """Return the rules, with those of these ids made errors so that a solution must clear them."""
    return tuple(replace(rule, severity="error") if rule.id in ids else rule for rule in rules)


def for_shown_uses(rule: Rule, uses: Collection[str], severity: Severity) -> Rule:
    """Raise a rule's severity if the project's source shows a use that it breaks.

    The source cannot show that a use is absent, so a severity is never lowered.
    """
    if rule.severity == "error" or set(rule.uses).isdisjoint(uses):
        return rule
    return replace(rule, severity=severity)


def _for_declared_uses(rule: Rule, uses: Collection[str]) -> Rule:
    if not uses or not rule.uses:
        return rule
    return replace(rule, severity="note" if set(rule.uses).isdisjoint(uses) else "error")


def _read_folder(folder: Path) -> tuple[Rule, ...]:
    if not folder.is_dir():
        raise InputError(f"the rules folder {shown(folder)} does not exist")
    paths = (os.path.join(here, name) for here, _, names in os.walk(folder) for name in names)
    files = tuple(sorted(path for path in paths if path.endswith(".toml")))
    return _read_files(files, tuple(map(_stamp, (_PARSER, *files))))


def _stamp(path: str) -> tuple[int, ...]:
    """Return numbers that change whenever the file does."""
    status = os.stat(path)
    return status.st_ino, status.st_ctime_ns, status.st_mtime_ns, status.st_size


@cache
def _read_files(files: tuple[str, ...], stamps: tuple[object, ...]) -> tuple[Rule, ...]:
    """Parse rule files, or take them from the cache: parsing would be most of a hook's time."""
    cache = Cache("rules")
    key = repr((files, stamps))
    rules = cache.get(key, tuple[Rule, ...])
    if rules is None:
        from resolve_env.rules.parse import read_rule

        rules = tuple(read_rule(Path(file)) for file in files)
        cache.put(key, rules)
    return rules
