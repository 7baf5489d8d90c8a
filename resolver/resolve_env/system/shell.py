"""Writing commands that the user can paste into their own shell."""

import os
import re
import shlex
import sys
from collections.abc import Sequence

# A word that neither cmd nor PowerShell would split or interpret.
_PLAIN_ON_WINDOWS = re.compile(r"[\w.:/\\=+-]+")
# PowerShell takes each of these for a single quote.
_SINGLE_QUOTE = re.compile("['\u2018-\u201b]")
# What PowerShell interprets even between double quotes.
_SPECIAL_IN_DOUBLE_QUOTES = re.compile('[$`"\u201c-\u201e]')


def shell_text(*commands: Sequence[str]) -> str:
    """Return one line that runs these commands in turn, and stops at the first that fails."""
    # Git Bash and MSYS2 set MSYSTEM.
    if sys.platform != "win32" or "MSYSTEM" in os.environ:
        return " && ".join(map(shlex.join, commands))
    # Only cmd sets PROMPT.
    if "PROMPT" in os.environ:
        return " && ".join(map(_for_cmd, commands))
    # The PowerShell that comes with Windows has no `&&`.
    first, *others = map(_for_powershell, commands)
    return first + "".join(f"; if ($?) {{ {command} }}" for command in others)


def _for_cmd(command: Sequence[str]) -> str:
    return " ".join(map(_double_quoted, _with_windows_program(command)))


def _for_powershell(command: Sequence[str]) -> str:
    line = " ".join(map(_powershell_word, _with_windows_program(command)))
    # A quoted program would be taken for a string to print.
    return f"& {line}" if line.startswith(("'", '"')) else line


def _with_windows_program(command: Sequence[str]) -> list[str]:
    """cmd takes a forward slash in the program's path for the start of a switch."""
    return [command[0].replace("/", "\\"), *command[1:]]


def _powershell_word(word: str) -> str:
    if _SPECIAL_IN_DOUBLE_QUOTES.search(word):
        return "'" + _SINGLE_QUOTE.sub(r"\g<0>\g<0>", word) + "'"
    return _double_quoted(word)


def _double_quoted(word: str) -> str:
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    # A backslash counts as an escape only before a quote, the closing one included.
    escaped = re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""')
    return f'"{escaped}"'
