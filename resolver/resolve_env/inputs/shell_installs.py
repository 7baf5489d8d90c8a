"""Finding the `pip install` commands in a piece of shell script. Nothing is run."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import PurePosixPath

from msgspec import Struct

_OPERATORS = "();<>|&\n"
_PIP = re.compile(r"pip[\d.]*")
_PYTHON = re.compile(r"python[\d.]*|py")
_ACTIONS = ("install", "uninstall")
_OPENS_A_BLOCK = ("if", "case", "for", "while", "until")
_CLOSES_A_BLOCK = ("fi", "esac", "done")
_CONDA_RUN = ("-n", "--name")
_SHELLS = ("sh", "bash")
_VARIABLE = re.compile(r"\$(?:(?P<bare>\w+)|\{(?P<braced>\w+)(?::?-(?P<default>[^{}]*))?\})")
# A quoted part is matched so that a # inside it is passed over.
_COMMENT = re.compile(r"""(?P<quoted>"(?:[^"\\]|\\.)*"|'[^']*'|\\.)|(?<!\S)#[^\n]*""", re.S)
_SUBSTITUTION = re.compile(r"\$\([^()]*\)|`[^`]*`")
MENTIONS_PIP = re.compile(r"pip[\d.]*\s[^\n]*install\b")


class PipCommand(Struct, frozen=True):
    """One run of pip, or of `uv pip`."""

    action: str
    """`install` or `uninstall`."""
    words: Sequence[str]
    environment: str
    """Tells apart the environments that one script fills; "" for the usual one."""
    is_conditional: bool
    """Whether the script may skip it."""


def pip_commands(script: str, variables: Mapping[str, str]) -> Iterator[PipCommand]:
    """Yield each command that installs or removes. Raises ValueError for an unclosed quote."""
    depth, activated = 0, ""
    for words, follows_failure in _simple_commands(expand(script, variables)):
        first = next((word for word in words if word not in ("then", "else", "do", "{")), "")
        depth += (first in _OPENS_A_BLOCK) - (first in _CLOSES_A_BLOCK)
        if any(PurePosixPath(word).name == "activate" for word in words[:2]):
            activated = str(PurePosixPath(words[-1]).parent) if "/" in words[-1] else words[-1]
        if PurePosixPath(first).name in _SHELLS and "-c" in words[:-1]:
            yield from pip_commands(words[words.index("-c") + 1], {})
        elif first not in ("echo", "printf") and (found := _as_pip(words)):
            program, action, rest = found
            folder = str(PurePosixPath(program).parent) if program.count("/") else activated
            named = next((name for flag, name in pairwise(words) if flag in _CONDA_RUN), "")
            yield PipCommand(action, rest, named or folder, depth > 0 or follows_failure)


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Fill in the variables whose values are known, and leave the others as they are."""

    def value(found: re.Match[str]) -> str:
        name = found["bare"] or found["braced"]
        if name not in variables:
            return found[0]
        return variables[name] or found["default"] or ""

    return _VARIABLE.sub(value, text)


def _simple_commands(script: str) -> Iterator[tuple[list[str], bool]]:
    """Yield the words of each command, less its redirections, and whether `||` leads to it."""
    script = _COMMENT.sub(lambda found: found["quoted"] or "", script).replace("\\\n", "")
    lexer = shlex.shlex(_SUBSTITUTION.sub("$OUTPUT", script), None, True, _OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    follows_failure = False
    for token in lexer:
        if not token or token.strip(_OPERATORS):
            words.append(token)
        elif "<" in token or ">" in token:
            # So an unquoted `torch>=2` asks for any torch, as it does in a shell.
            next(lexer, None)
            words = words[:-1] if words[-1:] in (["1"], ["2"]) else words
        else:
            yield words, follows_failure
            words, follows_failure = [], "||" in token
    yield words, follows_failure


def _as_pip(words: Sequence[str]) -> tuple[str, str, Sequence[str]] | None:
    """Return the program that was called, pip's action and the words after it."""
    for place, word in enumerate(words):
        if not _PIP.fullmatch(PurePosixPath(word).name):
            continue
        rest = words[place + 1 :]
        action = next((each for each in rest if not each.startswith("-")), "")
        if action in _ACTIONS:
            pythons = [
                each for each in words[:place] if _PYTHON.fullmatch(PurePosixPath(each).name)
            ]
            return (*pythons, word)[0], action, rest[rest.index(action) + 1 :]
    return None
