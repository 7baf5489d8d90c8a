"""Loading folders of rules, and choosing those that are in force for a project."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from resolve_env.knowledge import Knowledge
from resolve_env.model.copies import replace
from resolve_env.model.finding import BUILT_IN_CHECKS, is_learned
from resolve_env.model.rule import Rule, Severity
from resolve_env.rules.folder import StoredRule, read_folder, read_shipped_folder
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.text import count


class RuleSet:
    """Every rule that was loaded, whether or not a project ignores it."""

    def __init__(self, stored: Iterable[StoredRule]) -> None:
        """Raises InputError if two rules have one id."""
        self._stored = tuple(stored)
        self._by_id: dict[str, StoredRule] = {}
        for each in self._stored:
            for rule_id in each.ids:
                if other := self._by_id.get(rule_id):
                    problem = f"id: {rule_id!r} is already the id of {other.rule.path}"
                    raise InputError(f"{each.rule.path}: {problem}", "give each rule its own id")
                self._by_id[rule_id] = each

    @staticmethod
    def load(folders: Sequence[Path], shipped: Path | None = None) -> "RuleSet":
        """Read the built-in folder, and then these. Raises InputError for a bad rule file."""
        distinct = {folder.resolve(): folder for folder in folders}
        stored: list[StoredRule] = []
        if shipped:
            distinct.pop(shipped.resolve(), None)
            stored += read_shipped_folder(shipped)
        for folder in distinct.values():
            stored += read_folder(folder)
        return RuleSet(stored)

    @property
    def rules(self) -> tuple[Rule, ...]:
        """All of them, in the order of their files."""
        return tuple(each.rule for each in self._stored)

    def find(self, rule_id: str) -> Rule | None:
        """Return the rule with this id or alias, if there is one."""
        return self._by_id[rule_id].rule if rule_id in self._by_id else None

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
        known = sorted({*knowledge.uses, *(use for each in self._stored for use in each.uses)})
        for use in uses:
            if use not in known:
                hint = did_you_mean(use, known, f"the uses are {', '.join(known)}")
                raise InputError(f"{use!r} is not a known use", hint)

    def in_force(
        self, uses: Collection[str], ignored: Collection[str], about: set[str] | None = None
    ) -> tuple[Rule, ...]:
        """Return the rules that are not ignored or withdrawn, at their severities for the uses.

        With `about`, return only those that name one of these packages.
        """
        return tuple(
            _for_declared_uses(each.rule, uses)
            for each in self._standing(ignored)
            if about is None or not about.isdisjoint(each.packages)
        )

    def count_in_force(self, ignored: Collection[str]) -> str:
        """Return `rule_count` of all the rules in force, without decoding them."""
        return count(sum(not each.is_advice for each in self._standing(ignored)), "rule")

    def _standing(self, ignored: Collection[str]) -> Iterator[StoredRule]:
        left_out = set(ignored)
        for each in self._stored:
            if not each.is_withdrawn and left_out.isdisjoint((*each.ids, each.repeats)):
                yield each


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
