"""Settings: resolve-env.toml or `[tool.resolve-env]`, and RESOLVE_ENV_* variables."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resolve_env.system.errors import InputError
from resolve_env.system.files import parse_toml, read_text, replace_file, shown
from resolve_env.system.table import Table

FORMAT = 1
_TEXTS = (
    "python-version",
    "platform",
    "driver",
    "target",
    "format",
    "fail-on",
    "exclude-newer",
    "torch-backend",
    "torch-index-url",
)
_LISTS = ("gpu", "uses", "ignore")
_PATH_LISTS = ("rules", "source")
_SWITCHES = ("link-check", "no-builtin-rules", "offline")
_FILE_ONLY = (
    *("settings-format", "targets", "inputs", "output-file", "constraint", "extra", "all-extras"),
    *("group", "pre", "only-binary", "no-binary", "generate-hashes", "strip-extras"),
    *("index-url", "extra-index-url", "find-links", "override", "allow-unsafe", "allow-build"),
    *("header", "annotate", "annotation-style", "emit-index-url", "trusted-host", "cert"),
)
_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


@dataclass(frozen=True)
class Settings:
    table: Table
    path: Path | None = None

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()

    @property
    def saved_targets(self) -> dict[str, Table]:
        targets = self.table.table("targets")
        return {name: targets.table(name) for name in targets}


def find_settings(start: Path) -> Settings:
    """The nearest settings at or above a folder, within its repository."""
    start = Path(os.path.abspath(start))
    for folder in (start, *start.parents):
        if (own := folder / "resolve-env.toml").is_file():
            return _checked(Table(parse_toml(read_text(own), shown(own)), shown(own)), own)
        project = folder / "pyproject.toml"
        if project.is_file() and "resolve-env" in (text := read_text(project)):
            tools = Table(parse_toml(text, shown(project)), shown(project)).table("tool")
            if "resolve-env" in tools:
                return _checked(tools.table("resolve-env"), project)
        if (folder / ".git").exists():
            break
    return Settings(Table({}, "the settings"))


def from_variables() -> Table:
    values: dict[str, Any] = {}
    for key in (*_TEXTS, *_LISTS, *_PATH_LISTS, *_SWITCHES):
        variable = variable_name(key)
        if not (text := os.environ.get(variable, "").strip()):
            continue
        if key in _SWITCHES and text.lower() not in _TRUTH:
            raise InputError(f"{variable} is {text!r}; use 1 or 0")
        if key in _SWITCHES:
            values[key] = _TRUTH[text.lower()]
        else:
            values[key] = text.split(os.pathsep) if key in _PATH_LISTS else text
    return _Variables(values, "")


def variable_name(key: str) -> str:
    return f"RESOLVE_ENV_{key.upper().replace('-', '_')}"


def save_target(name: str, target: Mapping[str, Any]) -> Path:
    """Record a target as the project's default, keeping the rest of the file as it is."""
    import tomlkit

    path = find_settings(Path()).path
    path = path or Path(
        "pyproject.toml" if Path("pyproject.toml").is_file() else "resolve-env.toml"
    )
    text = read_text(path) if path.is_file() else ""
    parse_toml(text, shown(path))
    document = tomlkit.parse(text)
    settings: Any = document
    if path.name == "pyproject.toml":
        tools = document.setdefault("tool", tomlkit.table(is_super_table=True))
        settings = tools.setdefault("resolve-env", tomlkit.table())
    settings["target"] = name
    settings.setdefault("targets", tomlkit.table(is_super_table=True))[name] = dict(target)
    written = tomlkit.dumps(document)
    if "\r\n" in text:
        written = written.replace("\r\n", "\n").replace("\n", "\r\n")
    replace_file(path, written.encode())
    return path


class _Variables(Table):
    def error(self, key: str, problem: str, hint: str = "") -> InputError:
        return InputError(f"{variable_name(key)}: {problem}", hint)


def _checked(table: Table, path: Path) -> Settings:
    table.check_format(FORMAT, "settings-format")
    table.allow_only((*_TEXTS, *_LISTS, *_PATH_LISTS, *_SWITCHES, *_FILE_ONLY))
    return Settings(table, path)
