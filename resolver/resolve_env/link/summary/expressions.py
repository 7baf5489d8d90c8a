"""From `ast` expressions to those of a summary."""

import ast
from collections.abc import Iterable, Iterator

from resolve_env.link.summary.code import OPAQUE, Attr, Call, Comprehension, Const, Expr, Name, Op

_MOST_ITEMS = 400
_LONGEST_TEXT = 80
_SEQUENCES = (ast.Tuple, ast.List, ast.Set)


def expression(node: ast.expr | None) -> Expr:
    match node:
        case ast.Name(name):
            return Name(name)
        case ast.Attribute(base, name):
            return Attr(expression(base), name, node.end_lineno or node.lineno)
        case ast.Constant(value):
            return _constant(value)
        case None:
            return Const(None)
        case ast.Call(function, arguments, keywords):
            return _call(function, arguments, keywords, node.lineno)
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            # An empty container is there to be filled, perhaps by code that is not followed.
            known = 0 < len(items) <= _MOST_ITEMS and not any(map(_is_starred, items))
            return Op("Tuple", _each(items)) if known else opaque(items)
        case ast.Dict(keys, values) if 0 < len(keys) <= _MOST_ITEMS and all(keys):
            return Op("Dict", _each(x for pair in zip(keys, values, strict=True) for x in pair))
        case ast.Compare(left, [sign], [right]) | ast.BinOp(left, ast.Add() as sign, right):
            return Op(type(sign).__name__, _each((left, right)))
        case ast.Compare(left, [first, second], [middle, right]) if not _compares(middle):
            halves = (ast.Compare(left, [first], [middle]), ast.Compare(middle, [second], [right]))
            return Op("And", _each(halves))
        case ast.BoolOp(sign, values):
            return Op(type(sign).__name__, _each(values))
        case ast.UnaryOp(ast.Not(), operand):
            return Op("Not", [expression(operand)])
        case ast.IfExp(test, body, orelse):
            return Op("IfExp", _each((test, body, orelse)))
        case ast.Subscript(base, ast.Slice(lower, upper, None)):
            return Op("Slice", _each((base, lower, upper)))
        case ast.Subscript(base, index):
            return Op("Subscript", _each((base, index)))
        case ast.JoinedStr(parts):
            return Op("JoinedStr", _each(parts))
        case ast.FormattedValue(value, -1, None):
            return expression(value)
        case ast.NamedExpr(target, value):
            return Op("NamedExpr", _each((target, value)))
        case ast.ListComp(element, [loop]) | ast.GeneratorExp(element, [loop]) if not loop.ifs:
            return _comprehension(loop, expression(element), pairs=False)
        case ast.DictComp(key, value, [loop]) if not loop.ifs:
            return _comprehension(loop, Op("Tuple", _each((key, value))), pairs=True)
        case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
            return opaque([node.generators[0].iter])
        case ast.Lambda():
            return OPAQUE
    return opaque(x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr))


def target(node: ast.expr) -> Expr:
    if isinstance(node, _SEQUENCES):
        starred = any(map(_is_starred, node.elts))
        return Op("?" if starred else "Tuple", [target(item) for item in node.elts])
    return target(node.value) if isinstance(node, ast.Starred) else expression(node)


def opaque(nodes: Iterable[ast.expr | None]) -> Expr:
    """An unknown value, which keeps only the parts that could hold a link."""
    parts = [part for node in nodes for part in _links(expression(node))]
    return Op("?", parts) if parts else OPAQUE


def _links(found: Expr) -> Iterator[Expr]:
    if isinstance(found, Op) and found.sign not in ("And", "Or", "IfExp", "NamedExpr"):
        yield from (link for part in found.parts for link in _links(part))
    elif not isinstance(found, Const | Name):
        yield found


def _constant(value: object) -> Expr:
    if isinstance(value, str):
        return Const(value) if len(value) <= _LONGEST_TEXT and value.isprintable() else OPAQUE
    if isinstance(value, int | float):
        return Const(value) if abs(value) < 1 << 62 else OPAQUE
    return Const(None) if value is None else OPAQUE


def _call(
    function: ast.expr, arguments: list[ast.expr], keywords: list[ast.keyword], line: int
) -> Call:
    starred = any(map(_is_starred, arguments))
    named = {x.arg: expression(x.value) for x in keywords if x.arg}
    positional = [] if starred else _each(arguments)
    spread = starred or len(named) < len(keywords)
    return Call(expression(function), positional, named, spread, line)


def _comprehension(loop: ast.comprehension, element: Expr, *, pairs: bool) -> Comprehension:
    return Comprehension(target(loop.target), expression(loop.iter), element, pairs)


def _each(nodes: Iterable[ast.expr | None]) -> list[Expr]:
    return [expression(node) for node in nodes]


def _compares(node: ast.expr) -> bool:
    """The middle of a chain is translated twice, so chains within it would double each time."""
    return any(isinstance(x, ast.Compare) for x in ast.walk(node))


def _is_starred(node: ast.expr) -> bool:
    return isinstance(node, ast.Starred)
