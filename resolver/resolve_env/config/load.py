"""Merging the options of every place into the settings of one command."""

from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct

from resolve_env.config.layers import Flags, Layer, flag_layer, record_layer, variable_layer
from resolve_env.config.schema import LOCKING, OPTIONS, Reasons, Settings, options_of
from resolve_env.config.settings_file import find_settings
from resolve_env.knowledge import Knowledge, built_in_knowledge
from resolve_env.machine.targets import read_target
from resolve_env.model.copies import replace
from resolve_env.model.finding import Unchecked
from resolve_env.model.lock import Record
from resolve_env.model.rule import Rule
from resolve_env.model.target import Target
from resolve_env.rules.rule_set import RuleSet
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown
from resolve_env.system.table import Table


class Config(Struct, frozen=True, dict=True):
    """What one command was told and what it knows. It is made once, and passed down."""

    settings: Settings
    knowledge: Knowledge
    layers: tuple[Layer, ...]
    """Where the settings came from, weakest first."""
    saved_targets: Table
    recorded_target: Target
    """That of the lock whose record was read; otherwise nothing is known of it."""
    notices: tuple[str, ...] = ()

    def with_settings(self, **changes: Any) -> "Config":
        """Return it with other values. A lock still records the options as they were given."""
        return replace(self, settings=replace(self.settings, **changes))

    def also_ignoring(self, reasons: Reasons) -> "Config":
        """Return it with more rules ignored. A reason from the settings outranks one of these."""
        if not reasons:
            return self
        return self.with_settings(ignore=_joined_reasons(reasons, self.settings.ignore))

    def passes_over(self, key: str) -> bool:
        """Whether the project's settings turn on a switch that this command leaves off."""
        is_on = getattr(self.settings, OPTIONS[key].name)
        giving = self.layers_with(key)
        if is_on or not giving or not giving[-1].is_a_file:
            return False
        return any(layer.kind == "settings" and layer.table.data[key] is True for layer in giving)

    def layers_with(self, key: str) -> list[Layer]:
        """Return the places that set an option, weakest first."""
        return [layer for layer in self.layers if key in layer.table]

    @cached_property
    def rule_set(self) -> RuleSet:
        """The built-in rules and the project's own."""
        built_in = None if self.settings.no_builtin_rules else self.knowledge.rules_folder
        return RuleSet.load(self.settings.rules, built_in)

    def rules_in_force(self, about: set[str] | None = None) -> tuple[Rule, ...]:
        """Return the rules that are not ignored, at their severities for the declared uses.

        With `about`, return only those that name one of these packages.
        """
        settings = self.settings
        if settings.uses:
            self.rule_set.check_uses(settings.uses, self.knowledge)
        return self.rule_set.in_force(settings.uses, settings.ignore, about)

    def ignored_gaps(self, ignored: Reasons | None = None) -> tuple[Unchecked, ...]:
        """List ignored rules as not checked; by default, those of the settings.

        An id that names nothing is no error, since a later release may withdraw any rule.
        """
        gaps = []
        for rule_id, reason in (self.settings.ignore if ignored is None else ignored).items():
            why = f"it is ignored: {reason}" if reason else "it is ignored"
            # With the built-in rules left out, an id that is not found may still be one of theirs.
            needless = self.rule_set.why_needless_to_ignore(rule_id)
            if needless and not self.settings.no_builtin_rules:
                why = f"it is ignored, but {needless}"
            gaps.append(Unchecked(f"Rule {rule_id}", why))
        return tuple(gaps)


def load_config(
    command: str, flags: Flags, near: Path = Path(), record: tuple[Path, Record] | None = None
) -> Config:
    """Return a command's configuration.

    Settings files are looked for from the folder `near`. `record` is a lock and its record, whose
    options then outrank the project's settings.
    """
    knowledge = built_in_knowledge()
    project = find_settings(near)
    layers = [project]
    recorded_target = Target()
    notices: list[str] = []
    asked = [variable_layer(), flag_layer(flags)]
    if command in LOCKING or (command == "check" and _asks_for_an_index(asked)):
        from resolve_env.config.pip_tools import pip_tools_layer

        pip_tools, notices = pip_tools_layer(near)
        layers.insert(0, pip_tools)
    if record:
        path, recorded = record
        recorded_target = read_target(Table(recorded.target, shown(path), "target."), knowledge)
        layers.append(record_layer(path, recorded))
    layers += asked
    settings = _merged(command, layers)
    if settings.allow_build and "allow-build" not in flags:
        notices.append(f"allow-build in {project.table.file} lets packages run their build code")
    saved_targets = project.table.table("targets")
    return Config(
        settings, knowledge, tuple(layers), saved_targets, recorded_target, tuple(notices)
    )


def _asks_for_an_index(layers: list[Layer]) -> bool:
    return any(layer.table.data.get(key) for layer in layers for key in ("link-check", "fix"))


def _merged(command: str, layers: list[Layer]) -> Settings:
    values: dict[str, Any] = {}
    for declared in options_of(command):
        if command in declared.option.default_in:
            values[declared.name] = declared.option.default_in[command]
    for declared in OPTIONS.values():
        giving = [layer for layer in layers if declared.key in layer.table]
        if command in declared.option.needs_asking_in:
            giving = [layer for layer in giving if not layer.is_a_file]
        if not giving:
            continue
        try:
            if not declared.option.accumulates:
                values[declared.name] = giving[-1].read(declared)
            elif declared.kind == Reasons:
                values[declared.name] = _joined_reasons(*(layer.read(declared) for layer in giving))
            else:
                values[declared.name] = sum((layer.read(declared) for layer in giving), ())
        except InputError:
            # A slip in a setting of `lock` must not stop the hook, which has no use for it.
            if command in declared.option.commands:
                raise
    return Settings(**values)


def _joined_reasons(*each: Reasons) -> Reasons:
    """Join lists of ignored ids. The last reason that is given for an id wins."""
    joined: Reasons = {}
    for reasons in each:
        has_reasons = any(reasons.values())
        joined = joined | reasons if has_reasons else reasons | joined
    return joined
