"""Merging the options of every place into the settings of one command."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import structs

from resolve_env.config.layers import Flags, Layer, flag_layer, record_layer, variable_layer
from resolve_env.config.schema import LOCKING, OPTIONS, Reasons, Settings, options_of
from resolve_env.config.settings_file import find_settings
from resolve_env.knowledge import Knowledge, built_in_knowledge
from resolve_env.machine.targets import read_target
from resolve_env.model.demand import Origin
from resolve_env.model.lock import Record
from resolve_env.model.rule import Rule
from resolve_env.model.target import Target
from resolve_env.rules.rule_set import RuleSet
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown
from resolve_env.system.table import Table


@dataclass(frozen=True)
class Config:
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
        return replace(self, settings=structs.replace(self.settings, **changes))

    def also_ignoring(self, reasons: Reasons) -> "Config":
        """Return it with more rules ignored. A reason from the settings outranks one of these."""
        if not reasons:
            return self
        return self.with_settings(ignore=_joined_reasons(reasons, self.settings.ignore))

    def layers_with(self, key: str) -> list[Layer]:
        """Return the places that set an option, weakest first."""
        return [layer for layer in self.layers if key in layer.table]

    @cached_property
    def rule_set(self) -> RuleSet:
        """The built-in rules and the project's own."""
        built_in = () if self.settings.no_builtin_rules else (self.knowledge.rules_folder,)
        return RuleSet.load((*built_in, *self.settings.rules))

    def rules_in_force(self) -> tuple[Rule, ...]:
        """Return the rules that are not ignored, at their severities for the declared uses."""
        settings = self.settings
        for rule_id in settings.ignore:
            self._check_ignorable(rule_id)
        if settings.uses:
            self.rule_set.check_uses(settings.uses, self.knowledge)
        return self.rule_set.in_force(settings.uses, settings.ignore)

    def check_ignore_comments(self, ignores: Mapping[Origin, Reasons]) -> None:
        """Refuse a comment that ignores a rule which does not exist, naming its line."""
        for origin, reasons in ignores.items():
            try:
                for rule_id in reasons:
                    self._check_ignorable(rule_id)
            except InputError as error:
                raise InputError(f"{origin}: {error.message}", error.hint) from error

    def _check_ignorable(self, rule_id: str) -> None:
        # With the built-in rules left out, an id that is not found may still be one of theirs.
        if not self.settings.no_builtin_rules:
            self.rule_set.check_ignorable(rule_id)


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
    if command in LOCKING:
        from resolve_env.config.pip_tools import pip_tools_layer

        pip_tools, notices = pip_tools_layer(near)
        layers.insert(0, pip_tools)
    if record:
        path, recorded = record
        recorded_target = read_target(Table(recorded.target, shown(path), "target."), knowledge)
        layers.append(record_layer(path, recorded))
    layers += [variable_layer(), flag_layer(flags)]
    settings = _merged(command, layers)
    saved_targets = project.table.table("targets")
    return Config(
        settings, knowledge, tuple(layers), saved_targets, recorded_target, tuple(notices)
    )


def _merged(command: str, layers: list[Layer]) -> Settings:
    values: dict[str, Any] = {}
    for declared in options_of(command):
        if command in declared.option.default_in:
            values[declared.name] = declared.option.default_in[command]
    for declared in OPTIONS.values():
        giving = [layer for layer in layers if declared.key in layer.table]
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
