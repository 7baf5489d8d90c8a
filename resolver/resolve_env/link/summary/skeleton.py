"""Cutting function bodies out of source text.

They are four fifths of a library and do not run at import, and parsing is most of the work.
"""

import re

CUT = "__cut__"
_TOKEN = re.compile(
    r'''#[^\n]*|"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""'''
    r"""|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''"""
    r"""|"(?!"")[^"\\\n]*(?:\\.[^"\\\n]*)*"|'(?!'')[^'\\\n]*(?:\\.[^'\\\n]*)*'|"|'""",
    re.S,
)
_FUNCTION = re.compile(r"\n([ \t]*)(?:async )?def (\w+)\b[^\n]*(?:\n+\1[ \t)\]][^\n]*)+")
_HEADER_END = re.compile(r": *\n")
_GUARD = re.compile(
    r"availab|getattr|version|exist|^_*(is|has|check|compare|import|try|require)(_|$)"
)
_ALTERS_MODULE = ("global", "sys.modules[", "sys.meta_path", "sys.path.", "__path__")
_PATCHES = re.compile(r"setattr\((?!self|cls)")
_LONGEST_GUARD = 3000


def skeleton(source: str) -> str:
    """Line numbers are lost. Bodies that can decide an import or alter the module stay.

    Raises SyntaxError at a quote that is not closed.
    """
    return _FUNCTION.sub(_cut, "\n" + _TOKEN.sub(_flattened, source))


def _flattened(found: re.Match[str]) -> str:
    """With no comment and no string of several lines, indentation shows where a body ends."""
    text = found[0]
    if text in ("'", '"'):
        raise SyntaxError("a quote is not closed")
    return "" if text[0] == "#" else '"\\0"' if "\n" in text else text


def _cut(found: re.Match[str]) -> str:
    block, indent, name = found[0], found[1], found[2]
    guard = len(indent) <= 4 and len(block) < _LONGEST_GUARD and _GUARD.search(name)
    if (guard and "(self" not in block) or name == "__getattr__":
        return block
    if any(map(block.__contains__, _ALTERS_MODULE)) or _PATCHES.search(block):
        return block
    start = round_open = square_open = 0
    for end in _HEADER_END.finditer(block):
        piece, start = block[start : end.start()], end.start()
        round_open += piece.count("(") - piece.count(")")
        square_open += piece.count("[") - piece.count("]")
        if not round_open and not square_open:
            return f"{block[:start]}: {CUT}"
    return block
