"""Taking functions out of source text, since parsing is most of the work.

Their bodies are four fifths of a library and do not run at import, so most are cut. What is left
of a function is set aside, to be parsed only if something calls it.
"""

import re
from functools import partial
from typing import NamedTuple

from resolve_env.link.summary.dynamic import reaches_namespace

CUT = "__cut__"
"""The name that stands in place of a body that was cut."""
STAND_IN = "__aside__"
"""With its number after it, the only parameter of what stands in for a function set aside."""
_COMMENT_OR_STRING = re.compile(
    r"#[^\n]*"
    # Strings in triple quotes.
    r'''|"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""'''
    r"""|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''"""
    # Strings in one pair of quotes.
    r'''|"(?!"")[^"\\\n]*(?:\\.[^"\\\n]*)*"'''
    r"""|'(?!'')[^'\\\n]*(?:\\.[^'\\\n]*)*'"""
    # A quote that is not closed.
    r"""|"|'""",
    re.S,
)
# Code with its strings of one line, and then what must be changed. So most strings cost no call.
_UP_TO_A_CHANGE = re.compile(
    r"""(?P<kept>[^#"']*(?:(?:"(?!"")[^"\\\n]*"|'(?!'')[^'\\\n]*')[^#"']*)*)"""
    rf"(?P<token>{_COMMENT_OR_STRING.pattern}|\Z)",
    re.S,
)
# It is not printable, so the summary takes it for an unknown value.
_UNKNOWN_STRING = '"\\0"'
_FUNCTION = re.compile(
    r"\n(?P<indent>[ \t]*)(?:async )?def (?P<name>\w+)\b[^\n]*"
    # The lines that are indented further, or that close the header's brackets.
    r"(?:\n+(?P=indent)[ \t)\]][^\n]*)*"
)
# In a stub, only dots follow it.
_COLON_AT_LINE_END = re.compile(r": *(?:\n|\.\.\. *$)")
# A guard is a function that decides whether an import is made, such as `is_torch_available`.
_GUARD_NAME = re.compile(
    r"availab|getattr|version|exist|^_*(is|has|check|compare|import|try|require)(_|$)"
)
_LONGEST_GUARD = 3000
_DEEPEST_GUARD_INDENT = 4
_ALTERS_MODULE = ("global", "sys.modules[", "sys.meta_path", "sys.path.", "__path__")
_PATCHES_ANOTHER_OBJECT = re.compile(r"setattr\((?!self|cls)")
# In a header: a call, a choice, or a default that is an attribute. These run with the `def`.
_RUNS_AT_ONCE = re.compile(r"[\w\])] *\(|=[^,)]*\.[^\W\d]|\b(?:lambda|if|and|or)\b")
_DOTTED_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\.[^\W\d]\w*){1,20}")


class SetAside(NamedTuple):
    """A function that is not parsed with its module."""

    text: str
    dotted_names: list[str]
    """Those in its annotations, which is all of it that a `def` statement could fail on."""


class Skeleton(NamedTuple):
    """What is left of a module's text, and the functions that it has stand-ins for."""

    text: str
    set_aside: list[SetAside]


def skeleton(source: str) -> Skeleton:
    """Return source without the bodies that can neither decide an import nor alter the module.

    Line numbers are lost. Raises SyntaxError at a quote that is not closed.
    """
    # With no comment and no string of several lines, indentation shows where a body ends.
    flattened = _UP_TO_A_CHANGE.sub(_flatten, source)
    set_aside: list[SetAside] = []
    # Few modules have any of these, and then no function need be searched for it.
    signs = [sign for sign in _ALTERS_MODULE if sign in flattened]
    shorten = partial(_shorten, set_aside, signs)
    return Skeleton(_FUNCTION.sub(shorten, "\n" + flattened), set_aside)


def _flatten(found: re.Match[str]) -> str:
    """Return some code without the comment after it, or with the string after it on one line."""
    kept, token = found.groups()
    if token in ("'", '"'):
        raise SyntaxError("a quote is not closed")
    if token.startswith("#"):
        return kept
    return kept + (_UNKNOWN_STRING if "\n" in token else token)


def _shorten(set_aside: list[SetAside], signs: list[str], function: re.Match[str]) -> str:
    """Return what replaces a function: a stand-in where possible, else with its body cut."""
    text, indent, name = function[0], function["indent"], function["name"]
    header = _header(text)
    if not header:
        return text
    if not _needs_body(text, indent, name, signs):
        text = f"{header}: {CUT}"
    elif reaches_namespace(text):
        return text
    parameters = header.partition("(")[2]
    if '"' in parameters or "'" in parameters:
        parameters = _COMMENT_OR_STRING.sub("0", parameters)
    if _RUNS_AT_ONCE.search(parameters):
        return text
    stand_in = f"\n{indent}def {name}({STAND_IN}{len(set_aside)}):pass"
    set_aside.append(SetAside(text, _DOTTED_NAME.findall(parameters) if "." in parameters else []))
    return stand_in


def _header(function: str) -> str:
    """Return the text up to the first colon that ends a line outside all brackets, if any does."""
    position = open_round = open_square = 0
    for colon in _COLON_AT_LINE_END.finditer(function):
        piece = function[position : colon.start()]
        position = colon.start()
        open_round += piece.count("(") - piece.count(")")
        open_square += piece.count("[") - piece.count("]")
        if not open_round and not open_square:
            return function[:position]
    return ""


def _needs_body(text: str, indent: str, name: str, signs: list[str]) -> bool:
    is_guard = (
        len(indent) <= _DEEPEST_GUARD_INDENT
        and len(text) < _LONGEST_GUARD
        and _GUARD_NAME.search(name) is not None
        and "(self" not in text
    )
    return (
        is_guard
        or name == "__getattr__"
        or any(map(text.__contains__, signs))
        or ("setattr(" in text and _PATCHES_ANOTHER_OBJECT.search(text) is not None)
    )
