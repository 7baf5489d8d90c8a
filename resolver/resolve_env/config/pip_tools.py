"""pip-compile's settings, so that a project can change tools and keep them."""

from itertools import product
from pathlib import Path
from typing import Any

from resolve_env.config.layers import Layer
from resolve_env.config.option import Place
from resolve_env.config.schema import OPTIONS, options_in
from resolve_env.config.settings_file import tool_table
from resolve_env.system.table import Table

_FILES = (".pip-tools.toml", "pyproject.toml")
# These choose among pip-tools' ways of working, and do not change the lock.
_HARMLESS = {
    *("resolver", "verbose", "quiet", "reuse-hashes", "build-isolation", "max-rounds"),
    *("cache-dir", "color", "sync", "compile", "ask", "force", "user"),
}


def pip_tools_layer(near: Path) -> tuple[Layer, list[str]]:
    """Return those settings under our names, and a notice for each that has no effect."""
    for folder, name in product((near, Path()), _FILES):
        table = tool_table(folder / name, "pip-tools")
        if table is not None:
            values, notices = _translated(table)
            return Layer("pip-tools", Table(values, table.file, "tool.pip-tools."), folder), notices
    return Layer("pip-tools", Table({}, "the settings")), []


def _translated(table: Table) -> tuple[dict[str, Any], list[str]]:
    our_keys = {declared.key: declared.key for declared in options_in(Place.PIP_TOOLS)}
    for key, declared in OPTIONS.items():
        if declared.option.pip_tools_alias:
            our_keys[declared.option.pip_tools_alias] = key

    values: dict[str, Any] = {}
    notices = []
    for written, value in (*table.data.items(), *table.table("compile").data.items()):
        key = written.replace("_", "-").removeprefix("--").lower()
        if key.startswith("no-") and key not in our_keys and isinstance(value, bool):
            key, value = key.removeprefix("no-"), not value
        if key in our_keys:
            values[our_keys[key]] = value
        elif key not in _HARMLESS:
            notices.append(f"{table.file}: tool.pip-tools.{written} is not supported")
    return values, notices
