"""Cutting function bodies out of source text.

They are four fifths of a library and do not run at import, and parsing is most of the work.
"""

import re

CUT = "__cut__"
"""The name that stands in place of a body that was cut."""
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
# It is not printable, so the summary takes it for an unknown value.
_UNKNOWN_STRING = '"\\0"'
_FUNCTION = re.compile(
    r"\n(?P<indent>[ \t]*)(?:async )?def (?P<name>\w+)\b[^\n]*"
    # The lines that are indented further, or that close the header's brackets.
    r"(?:\n+(?P=indent)[ \t)\]][^\n]*)+"
)
_COLON_AT_LINE_END = re.compile(r": *\n")
# A guard is a function that decides whether an import is made, such as `is_torch_available`.
_GUARD_NAME = re.compile(
    r"availab|getattr|version|exist|^_*(is|has|check|compare|import|try|require)(_|$)"
)
_LONGEST_GUARD = 3000
_DEEPEST_GUARD_INDENT = 4
_ALTERS_MODULE = ("global", "sys.modules[", "sys.meta_path", "sys.path.", "__path__")
_PATCHES_ANOTHER_OBJECT = re.compile(r"setattr\((?!self|cls)")


def skeleton(source: str) -> str:
    """Return source without the bodies that can neither decide an import nor alter the module.

    Line numbers are lost. Raises SyntaxError at a quote that is not closed.
    """
    # With no comment and no string of several lines, indentation shows where a body ends.
    flattened = _COMMENT_OR_STRING.sub(_flatten, source)
    return _FUNCTION.sub(_cut, "\n" + flattened)


def _flatten(token: re.Match[str]) -> str:
    """Return what replaces a comment or a string: nothing, or a string on one line."""
    text = token[0]
    if text in ("'", '"'):
        raise SyntaxError("a quote is not closed")
    if text[0] == "#":
        return ""
    return _UNKNOWN_STRING if "\n" in text else text


def _cut(function: re.Match[str]) -> str:
    """Return a function's text, with CUT for its body unless that is needed."""
    text = function[0]
    if _needs_body(text, function["indent"], function["name"]):
        return text
    # The header ends at the first colon that ends a line outside all brackets.
    position = open_round = open_square = 0
    for colon in _COLON_AT_LINE_END.finditer(text):
        piece = text[position : colon.start()]
        position = colon.start()
        open_round += piece.count("(") - piece.count(")")
        open_square += piece.count("[") - piece.count("]")
        if not open_round and not open_square:
            return f"{text[:position]}: {CUT}"
    return text


def _needs_body(text: str, indent: str, name: str) -> bool:
    is_guard = (
        len(indent) <= _DEEPEST_GUARD_INDENT
        and len(text) < _LONGEST_GUARD
        and _GUARD_NAME.search(name) is not None
        and "(self" not in text
    )
    return (
        is_guard
        or name == "__getattr__"
        or any(map(text.__contains__, _ALTERS_MODULE))
        or _PATCHES_ANOTHER_OBJECT.search(text) is not None
    )
