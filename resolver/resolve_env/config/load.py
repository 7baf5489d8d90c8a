"""Options from every place that gives them: settings, a lock's record, variables and flags."""

import os
import re
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from resolve_env.config.pip_tools import pip_tools_settings
from resolve_env.config.settings_file import Settings, find_settings, from_variables
from resolve_env.machine.targets import TARGET_KEYS, named_target, overlay, read_target
from resolve_env.model.demand import Origin
from resolve_env.model.lock import Record
from resolve_env.model.rule import Rule
from resolve_env.model.target import Target
from resolve_env.rules.rule_set import RuleSet
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown
from resolve_env.system.table import Table

_USUAL_SECONDS = 300
Given = Mapping[str, Any]
"""Flags by their long names, with values as TOML would give them."""


@dataclass(frozen=True)
class _Layer:
    table: Table
    folder: Path
    """What its paths are relative to."""


class _Flags(Table):
    def error(self, key: str, problem: str, hint: str = "") -> InputError:
        return InputError(f"--{key}: {problem}", hint)


class Options:
    def __init__(
        self,
        given: Given,
        near: Path = Path(),
        recorded: tuple[Path, Record] | None = None,
        *,
        like_pip_compile: bool = False,
    ) -> None:
        """`near` is where to look for settings; `recorded` is a lock whose options are reused."""
        self.settings: Settings = find_settings(near)
        self._explicit = [_Layer(from_variables(), Path()), _Layer(_Flags(given, ""), Path())]
        self._recorded: _Layer | None = None
        self.ignored_inline: dict[str, str] = {}
        """From comments in the inputs, once those have been read."""
        self.recorded_target = Target()
        if recorded:
            path, record = recorded
            self.recorded_target = read_target(Table(record.target, shown(path), "target."))
            self._recorded = _Layer(Table(record.options, shown(path), "options."), path.parent)
            self._explicit.insert(0, self._recorded)
        self._layers = [_Layer(self.settings.table, self.settings.folder), *self._explicit]
        self.notices: list[str] = []
        if like_pip_compile:
            table, folder, self.notices = pip_tools_settings(near)
            self._layers.insert(0, _Layer(table, folder))

    def table(self, key: str) -> Table:
        """The table whose value for this key counts."""
        return self._layer(key).table

    def is_explicit(self, key: str) -> bool:
        return any(key in layer.table for layer in self._explicit)

    def is_set(self, key: str) -> bool:
        """Whether a settings file gives it."""
        return any(key in layer.table for layer in self._layers if layer not in self._explicit)

    def settle(self, key: str, value: str) -> None:
        """Use this value, while a lock still records the option as it was given."""
        self._layers.append(_Layer(Table({key: value}, key), Path()))

    def as_given(self, key: str) -> Any:
        return next(x.table.data[key] for x in reversed(self._explicit) if key in x.table)

    def text(self, key: str) -> str:
        return self.table(key).text(key)

    def texts(self, key: str) -> tuple[str, ...]:
        return self.table(key).texts(key)

    def words(self, key: str) -> tuple[str, ...]:
        return _words(self.table(key), key)

    def flag(self, key: str, default: bool = False) -> bool:
        return bool(self.table(key).value(key, bool)) if key in self.table(key) else default

    def seconds(self) -> float:
        """The time limit of one probe."""
        return self.table("timeout").parsed("timeout", _seconds) or _USUAL_SECONDS

    def paths(self, key: str) -> list[Path]:
        return _paths(self._layer(key), key)

    def described_target(self, *, settings: bool = True, as_locked: bool = False) -> Target:
        """What is said of the target. With `as_locked`, a lock's target replaces the project's."""
        target = Target()
        for layer in self._layers if settings else self._explicit:
            if layer is self._recorded and as_locked:
                target = overlay(target, self.recorded_target)
                continue
            if name := layer.table.text("target"):
                target = overlay(target, named_target(name, self.settings.saved_targets))
            target = overlay(target, read_target(layer.table))
        return target

    def for_target(self, target: Target) -> "Options":
        """The same options, with the target settled."""
        settled = copy(self)
        layer = _Layer(Table(target.as_settings(), "the target"), Path())
        settled._layers = [*self._layers, layer]
        return settled

    def knowledge(self) -> RuleSet:
        return self._knowledge

    @cached_property
    def _knowledge(self) -> RuleSet:
        folders = [path for layer in self._layers for path in _paths(layer, "rules")]
        return RuleSet.load(folders, builtin=not self.flag("no-builtin-rules"))

    def uses(self) -> tuple[str, ...]:
        return tuple(use.lower() for use in self.words("uses"))

    def ignored(self) -> dict[str, str]:
        """Rule ids, each with its reason if one is given."""
        found = dict(self.ignored_inline)
        for table in (layer.table for layer in self._layers):
            if isinstance(table.data.get("ignore"), dict):
                reasons = table.table("ignore")
                found |= {rule: reasons.text(rule) for rule in reasons}
            else:
                found = dict.fromkeys(_words(table, "ignore"), "") | found
        return found

    def check_ids(self, ignores: Mapping[Origin, Mapping[str, str]]) -> None:
        for origin, ids in ignores.items() if not self.flag("no-builtin-rules") else ():
            try:
                for rule_id in ids:
                    self.knowledge().check_id(rule_id)
            except InputError as error:
                raise InputError(f"{origin}: {error.message}", error.hint) from error

    def target_flags(self) -> list[str]:
        """The flags of this run that another command needs to reach the same verdict."""
        table = self._explicit[-1].table
        keys = ("target", *TARGET_KEYS, "uses", "rules")
        return [f"--{key}={text}" for key in keys for text in table.texts(key)]

    def rules_in_force(self) -> tuple[Rule, ...]:
        knowledge, ignored = self.knowledge(), self.ignored()
        if not self.flag("no-builtin-rules"):
            for rule_id in ignored:
                knowledge.check_id(rule_id)
        return knowledge.in_force(self.uses(), ignored)

    def _layer(self, key: str) -> _Layer:
        return next((x for x in reversed(self._layers) if key in x.table), self._layers[-1])


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", text) or not float(text):
        raise ValueError(f"{text!r} is not a number of seconds")
    return float(text)


def _words(table: Table, key: str) -> tuple[str, ...]:
    return tuple(word for text in table.texts(key) for word in re.findall(r"[^\s,]+", text))


def _paths(layer: _Layer, key: str) -> list[Path]:
    joined = (layer.folder / os.path.expanduser(text) for text in layer.table.texts(key))
    return [Path(shown(Path(os.path.normpath(path)))) for path in joined]
