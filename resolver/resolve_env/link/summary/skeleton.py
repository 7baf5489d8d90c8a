"""Taking functions out of source text, since parsing is most of the work.

Their bodies are four fifths of a library and do not run at import, so most are cut. What is left
of a function is set aside, to be parsed only if something calls it.
"""

import re
from typing import NamedTuple

from resolve_env.link.summary.dynamic import reaches_namespace

CUT = "__cut__"
"""The name that stands in place of a body that was cut."""
STAND_IN = "__aside__"
"""With a number after it, the name that stands in for some functions that were set aside."""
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
# In a header, a call, a choice, a lambda and a default that is an attribute all run with the `def`.
_CALL = re.compile(r"[\w\])] *\(")
_CHOICE = re.compile(r" (?:if|and|or)\b")
_LAMBDA = re.compile(r"lambda(?<!\wlambda)\b")
_ATTRIBUTE_AS_DEFAULT = re.compile(r"=[^,)]*\.[^\W\d]")
# Lines that each have a decorator which is only a dotted name.
_PLAIN_DECORATORS = re.compile(r"(?:@[\w.]+\s*)+")
# A variable's annotation, where that has brackets or a union, and no attribute or call.
_IDLE_ANNOTATION = re.compile(
    r"(\n[ \t]*(?!else:|try:|except:|finally:)\w+:) \w+(?:\[[\w\[\], |]*\]| \| )[\w\[\] |]*"
    r"(?=\n|= )"
)
_DOTTED_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\.[^\W\d]\w*){1,20}")


class SetAside(NamedTuple):
    """A function that is not parsed with its module."""

    name: str
    text: str
    decorators: list[str]
    """Their dotted names. If any is more than that, all stay in the skeleton instead."""
    dotted_names: list[str]
    """Those in its annotations, which is all of it that a `def` statement could fail on."""


class Skeleton(NamedTuple):
    """What is left of a module's text, and the functions that it has stand-ins for."""

    text: str
    set_aside: list[list[SetAside]]
    """For each stand-in, the functions that followed each other in its place."""


def skeleton(source: str) -> Skeleton:
    """Return source without the bodies that can neither decide an import nor alter the module.

    Line numbers are lost. Raises SyntaxError at a quote that is not closed.
    """
    # With no comment and no string of several lines, indentation shows where a body ends.
    text = "\n" + _UP_TO_A_CHANGE.sub(_flatten, source)
    # Few modules have any of these, and then no function need be searched for it.
    signs = [sign for sign in (*_ALTERS_MODULE, "setattr(") if sign in text]
    cutter = _Cutter()
    position = 0
    for function in _FUNCTION.finditer(text):
        cutter.add(text[position : function.start()], function, signs)
        position = function.end()
    return cutter.finish(text[position:])


class _Cutter:
    """Builds a skeleton from a module's functions, and from what lies between them."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._set_aside: list[list[SetAside]] = []
        self._open_indent: str | None = None
        """The indent of the last piece, if that is a stand-in which can take more functions."""

    def add(self, before: str, function: re.Match[str], signs: list[str]) -> None:
        """Add a function, and the text since the last one."""
        whole, indent, name = function.group(0, "indent", "name")
        text, dotted_names = _shortened(whole, indent, name, signs)
        if dotted_names is None:
            self._append(before + text)
            return
        code, at, decorators = before.partition("@")
        stand_in = f"{STAND_IN}{len(self._set_aside)}"
        if at and not _are_plain_decorators(code, at + decorators):
            self._append(f"{before}\n{indent}def {stand_in}():pass")
            self._set_aside.append([SetAside(name, text, [], dotted_names)])
            return
        if code.strip() or indent != self._open_indent:
            self._append(f"{code}\n{indent}{stand_in}")
            self._set_aside.append([])
            self._open_indent = indent
        names = decorators.replace("@", " ").split()
        self._set_aside[-1].append(SetAside(name, text, names, dotted_names))

    def finish(self, rest: str) -> Skeleton:
        """Add the text after the last function, and return the result."""
        text = "".join([*self._pieces, rest])
        return Skeleton(_IDLE_ANNOTATION.sub(_without_annotation, text), self._set_aside)

    def _append(self, piece: str) -> None:
        self._pieces.append(piece)
        self._open_indent = None


def _are_plain_decorators(before: str, text: str) -> bool:
    starts_a_line = before.rstrip(" \t").endswith("\n")
    return starts_a_line and _PLAIN_DECORATORS.fullmatch(text) is not None


def _without_annotation(found: re.Match[str]) -> str:
    return found[1] + _UNKNOWN_STRING


def _flatten(found: re.Match[str]) -> str:
    """Return some code without the comment after it, or with the string after it on one line."""
    kept, token = found.groups()
    if token in ("'", '"'):
        raise SyntaxError("a quote is not closed")
    if token.startswith("#"):
        return kept
    return kept + (_UNKNOWN_STRING if "\n" in token else token)


def _shortened(text: str, indent: str, name: str, signs: list[str]) -> tuple[str, list[str] | None]:
    """Return what is kept of a function, and if it can be set aside, its annotations' names."""
    header = _header(text)
    if not header:
        return text, None
    if not _needs_body(text, indent, name, signs):
        text = f"{header}: {CUT}"
    elif reaches_namespace(text):
        return text, None
    parameters = header.partition("(")[2]
    if '"' in parameters or "'" in parameters:
        parameters = _COMMENT_OR_STRING.sub("0", parameters)
    if _runs_at_once(parameters):
        return text, None
    return text, _DOTTED_NAME.findall(parameters) if "." in parameters else []


def _runs_at_once(parameters: str) -> bool:
    if "(" in parameters and _CALL.search(parameters):
        return True
    if "." in parameters and _ATTRIBUTE_AS_DEFAULT.search(parameters):
        return True
    return bool(_LAMBDA.search(parameters) or _CHOICE.search(parameters))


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
    for sign in signs:
        if sign in text and (sign != "setattr(" or _PATCHES_ANOTHER_OBJECT.search(text)):
            return True
    return name == "__getattr__" or (
        len(indent) <= _DEEPEST_GUARD_INDENT
        and len(text) < _LONGEST_GUARD
        and "(self" not in text
        and _GUARD_NAME.search(name) is not None
    )
