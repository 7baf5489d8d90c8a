"""A project's settings: resolve-env.toml, or `[tool.resolve-env]` in pyproject.toml."""

import os
from pathlib import Path
from typing import Any

from resolve_env.config.layers import Layer
from resolve_env.config.option import Place
from resolve_env.config.schema import options_in
from resolve_env.model.target import Target
from resolve_env.system.files import parse_toml, read_text, replace_file, shown
from resolve_env.system.table import Table

FORMAT = 1
_OWN_FILE = "resolve-env.toml"
_PYPROJECT = "pyproject.toml"


def find_settings(start: Path) -> Layer:
    """Return the nearest settings at or above a folder, within its repository."""
    found = _nearest(start)
    if found is None:
        return Layer("settings", Table({}, "the settings"))
    path, table = found
    table.check_format(FORMAT, "settings-format")
    keys = [declared.key for declared in options_in(Place.SETTINGS)]
    table.allow_only([*keys, "settings-format", "targets"])
    return Layer("settings", table, path.parent)


def tool_table(path: Path, tool: str) -> Table | None:
    """Return `[tool.NAME]` of a file, if it has one. A file without that name is not parsed."""
    if not path.is_file() or tool not in (text := read_text(path)):
        return None
    tools = Table(parse_toml(text, shown(path)), shown(path)).table("tool")
    return tools.table(tool) if tool in tools else None


def save_target(name: str, target: Target) -> Path:
    """Record a target as the project's default or in its fleet, and return the file."""
    import tomlkit

    if found := _nearest(Path()):
        path = found[0]
    else:
        path = Path(_PYPROJECT if Path(_PYPROJECT).is_file() else _OWN_FILE)
    text = read_text(path) if path.is_file() else ""
    parse_toml(text, shown(path))  # For our own error, if it is not valid.
    document = tomlkit.parse(text)
    settings: Any = document
    if path.name == _PYPROJECT:
        tools = document.setdefault("tool", tomlkit.table(is_super_table=True))
        settings = tools.setdefault("resolve-env", tomlkit.table())
    if not isinstance(settings.get("target"), list):
        settings["target"] = name
    elif name not in settings["target"]:
        settings["target"].append(name)
    settings.setdefault("targets", tomlkit.table(is_super_table=True))[name] = target.as_settings()
    written = tomlkit.dumps(document)
    if "\r\n" in text:
        written = written.replace("\r\n", "\n").replace("\n", "\r\n")
    replace_file(path, written.encode())
    return path


def _nearest(start: Path) -> tuple[Path, Table] | None:
    start = Path(os.path.abspath(start))
    for folder in (start, *start.parents):
        own = folder / _OWN_FILE
        if own.is_file():
            return own, Table(parse_toml(read_text(own), shown(own)), shown(own))
        table = tool_table(folder / _PYPROJECT, "resolve-env")
        if table is not None:
            return folder / _PYPROJECT, table
        if (folder / ".git").exists():
            break
    return None
