"""pip-compile's settings, so that a project can change tools and keep them."""

from pathlib import Path
from typing import Any

from resolve_env.system.files import parse_toml, read_text, shown
from resolve_env.system.table import Table

_SAME = (
    *("output-file", "constraint", "extra", "all-extras", "generate-hashes", "strip-extras"),
    *("allow-unsafe", "header", "annotate", "annotation-style", "pre", "upgrade", "rebuild"),
    *("upgrade-package", "index-url", "extra-index-url", "find-links", "no-index", "trusted-host"),
    *("cert", "client-cert", "emit-index-url", "emit-trusted-host", "emit-find-links"),
    *("emit-options", "newline", "dry-run"),
)
_RENAMED = {"src-files": "inputs", "extras": "extra", "uploaded-prior-to": "exclude-newer"}
# These choose among ways of working, and do not change the lock.
_HARMLESS = (
    *("resolver", "verbose", "quiet", "reuse-hashes", "build-isolation", "max-rounds"),
    *("cache-dir", "color", "sync", "compile", "ask", "force", "user"),
)


def pip_tools_settings(start: Path) -> tuple[Table, Path, list[str]]:
    """The settings under our names, their folder, and a notice for each that has no effect."""
    for path in (
        x / name for x in (start, Path()) for name in (".pip-tools.toml", "pyproject.toml")
    ):
        if not (path.is_file() and "pip-tools" in (text := read_text(path))):
            continue
        tools = Table(parse_toml(text, shown(path)), shown(path)).table("tool")
        if "pip-tools" not in tools:
            continue
        table = tools.table("pip-tools")
        ours: dict[str, Any] = {}
        notices = []
        for written, value in (*table.data.items(), *table.table("compile").data.items()):
            key = written.replace("_", "-").removeprefix("--").lower()
            if key.startswith("no-") and key not in _SAME and isinstance(value, bool):
                key, value = key[3:], not value
            if key in _SAME or key in _RENAMED:
                ours[_RENAMED.get(key, key)] = value
            elif key not in _HARMLESS:
                notices.append(f"{shown(path)}: tool.pip-tools.{written} is not supported")
        return Table(ours, shown(path), "tool.pip-tools."), path.parent, notices
    return Table({}, "the settings"), Path(), []
