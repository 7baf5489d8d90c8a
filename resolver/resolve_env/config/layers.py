"""The options that one place gives, and how their values are read."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from resolve_env.config.option import Place
from resolve_env.config.schema import OPTIONS, Declaration, Paths, Reasons, options_in
from resolve_env.inputs.demands import parse_url
from resolve_env.model.lock import Record
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown
from resolve_env.system.table import Table, Texts

Flags = Mapping[str, Any]
"""Options from the command line or the API, by key, with values as TOML would give them."""

_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class Layer(Struct, frozen=True):
    """The options from one place, as they were written there."""

    kind: Literal["pip-tools", "settings", "record", "variables", "flags"]
    table: Table
    folder: Path = Path()
    """Where its paths start from."""

    @property
    def is_explicit(self) -> bool:
        """Whether it speaks for this run or this lock, and not for the whole project."""
        return self.kind in ("record", "variables", "flags")

    @property
    def is_a_file(self) -> bool:
        """Whether it comes from a file, and so perhaps from somebody else."""
        return self.kind not in ("variables", "flags")

    def read(self, declared: Declaration) -> Any:
        """Return an option's value, as its declared type. Raises InputError for a bad one."""
        key, kind, parse = declared.key, declared.kind, declared.option.parse
        if declared.option.is_url:
            for text in self.table.texts(key):
                self.table.convert(key, parse_url, text)
        if kind == Paths:
            return self.paths(key)
        if kind == Path | None:
            return next(iter(self.paths(key)), None)
        if kind == Reasons:
            return self._reasons(key)
        if kind == Texts:
            texts = self._words(key) if declared.option.splits else self.table.texts(key)
            return tuple(self.table.convert(key, parse or str, text) for text in texts)
        if parse and kind in (float, int | None):
            return self.table.convert(key, parse, str(self.table.data[key]))
        return self.table.parsed(key, parse) if parse else self.table.value(key, kind)

    def paths(self, key: str) -> Paths:
        """Return an option's paths, as a user in the current folder would type them."""
        joined = (self.folder / os.path.expanduser(text) for text in self.table.texts(key))
        return tuple(Path(shown(Path(os.path.normpath(path)))) for path in joined)

    def _words(self, key: str) -> list[str]:
        return [word for text in self.table.texts(key) for word in re.findall(r"[^\s,]+", text)]

    def _reasons(self, key: str) -> Reasons:
        if not isinstance(self.table.data[key], dict):
            return dict.fromkeys(self._words(key), "")
        reasons = self.table.table(key)
        return {rule_id: reasons.text(rule_id) for rule_id in reasons}


class _FlagTable(Table):
    """Its errors name the flag."""

    def error(self, key: str, problem: str, hint: str = "") -> InputError:
        return InputError(f"--{key}: {problem}", hint)


class _VariableTable(Table):
    """Its errors name the variable."""

    def error(self, key: str, problem: str, hint: str = "") -> InputError:
        return InputError(f"{OPTIONS[key].variable}: {problem}", hint)


def flag_layer(flags: Flags) -> Layer:
    """Return the options of the command line, or of a call to the API."""
    return Layer("flags", _FlagTable(flags, ""))


def variable_layer() -> Layer:
    """Return the options that RESOLVE_ENV_ variables give. An empty variable gives none."""
    values: dict[str, Any] = {}
    for declared in options_in(Place.VARIABLE):
        text = os.environ.get(declared.variable, "").strip()
        if not text:
            continue
        if declared.kind is bool:
            if text.lower() not in _TRUTH:
                raise InputError(f"{declared.variable} is {text!r}; use 1 or 0")
            values[declared.key] = _TRUTH[text.lower()]
        else:
            values[declared.key] = text.split(os.pathsep) if declared.kind == Paths else text
    return Layer("variables", _VariableTable(values, ""))


def record_layer(lock_path: Path, record: Record) -> Layer:
    """Return the options that a lock was written with. Any that no lock records are left out."""
    keys = [declared.key for declared in options_in(Place.RECORD)]
    values = {key: record.options[key] for key in keys if key in record.options}
    return Layer("record", Table(values, shown(lock_path), "options."), lock_path.parent)
