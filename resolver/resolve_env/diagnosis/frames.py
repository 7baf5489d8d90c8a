"""The frames of a traceback, and where the names in their code come from."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_FRAME = re.compile(r'File\s+"([^"]+)"(?:,\s+line\s+\d+,\s+in\s+(\S+)\r?\n(?!\s*File\s)(.*))?')
_INSTALLED = re.compile(r".*(?:site|dist)-packages/+")
_MOST_CHARACTERS = 2_000_000


class Frame(NamedTuple):
    """One step of a traceback."""

    path: str
    function: str
    code: str
    """The line that was running."""

    @property
    def installed_path(self) -> str:
        """The path within site-packages; "" for a file elsewhere."""
        folder = _INSTALLED.match(self.path)
        return self.path[folder.end() :] if folder else ""

    @property
    def module(self) -> str:
        """The name of the installed module; "" for a file elsewhere."""
        return self.installed_path.partition(".")[0].removesuffix("/__init__").replace("/", ".")

    def source_here(self) -> str:
        """Return the file's text, if it is Python and this machine has it."""
        path = Path(self.path)
        with suppress(OSError, ValueError):
            if path.suffix == ".py" and path.is_file():
                with path.open(encoding="utf-8", errors="replace") as file:
                    return file.read(_MOST_CHARACTERS)
        return ""


def frames_in(text: str) -> list[Frame]:
    """Return the frames in a text, in its order."""
    found = _FRAME.findall(text)
    return [Frame(re.sub(r"\\+", "/", path), function, code) for path, function, code in found]


def module_with(name: str, source: str) -> str:
    """Return the module from which some code takes a name; "" if it shows none."""
    word = re.escape(name)
    in_brackets, on_one_line = rf"\([^)]*\b{word}\b", rf"[\w, ]*\b{word}\b"
    if taken := re.search(rf"from (\w[\w.]*) import (?:{in_brackets}|{on_one_line})", source):
        return taken[1]
    aliases = {alias: module for module, alias in re.findall(r"import ([\w.]+) as (\w+)", source)}
    imported = set(re.findall(r"^\s*import (\w+)", source, re.M))
    for first, rest in re.findall(rf"(?<![\w.])(\w+)((?:\.\w+)*?)\.{word}\b", source):
        if first in aliases or first in imported:
            return str(aliases.get(first, first) + rest)
    return ""
