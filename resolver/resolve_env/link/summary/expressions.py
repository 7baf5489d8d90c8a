"""From `ast` expressions to those of a summary."""

import ast
from collections.abc import Iterable, Iterator
from itertools import takewhile

from resolve_env.link.summary.code import (
    OPAQUE,
    UNKNOWN_SIGN,
    Attr,
    Call,
    Comprehension,
    Const,
    Expr,
    Name,
    Op,
)

_MOST_ITEMS = 400
_LONGEST_TEXT = 80
# msgpack has no integers beyond 64 bits.
_NUMBER_LIMIT = 1 << 62
_SEQUENCES = (ast.Tuple, ast.List, ast.Set)
# These skip some of their parts or bind a name, so their parts cannot be evaluated alone.
_INDIVISIBLE_SIGNS = ("And", "Or", "IfExp", "NamedExpr")


def expression(node: ast.expr | None) -> Expr:
    """Translate an expression. What the interpreter could not work out becomes opaque."""
    match node:
        case ast.Name(name):
            return Name(name)
        case ast.Attribute(base, name):
            return Attr(expression(base), name, node.end_lineno or node.lineno)
        case ast.Constant(value):
            return _constant(value)
        case None:
            return Const(None)
        case ast.Call():
            return _call(node)
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            # An empty container is there to be filled, perhaps by code that is not followed.
            is_known = 0 < len(items) <= _MOST_ITEMS and not any(map(_is_starred, items))
            return Op("Tuple", expressions(items)) if is_known else opaque(items)
        # A key is None where `**` spreads another dict.
        case ast.Dict(keys, values) if 0 < len(keys) <= _MOST_ITEMS and all(keys):
            pairs = zip(keys, values, strict=True)
            return Op("Dict", expressions(part for pair in pairs for part in pair))
        case ast.Compare(left, [sign], [right]) | ast.BinOp(left, ast.Add() as sign, right):
            return Op(type(sign).__name__, expressions((left, right)))
        # The middle of a chain is translated twice, so chains within it would double each time.
        case ast.Compare(left, [first, second], [middle, right]) if not _has_comparison(middle):
            halves = (ast.Compare(left, [first], [middle]), ast.Compare(middle, [second], [right]))
            return Op("And", expressions(halves))
        case ast.BoolOp(sign, values):
            return Op(type(sign).__name__, expressions(values))
        case ast.UnaryOp(ast.Not(), operand):
            return Op("Not", [expression(operand)])
        case ast.IfExp(test, body, orelse):
            return Op("IfExp", expressions((test, body, orelse)))
        case ast.Subscript(base, ast.Slice(lower, upper, step=None)):
            return Op("Slice", expressions((base, lower, upper)))
        case ast.Subscript(base, index):
            return Op("Subscript", expressions((base, index)))
        case ast.JoinedStr(parts):
            return Op("JoinedStr", expressions(parts))
        # A plain `{value}`: -1 is how `ast` says that there is no `!r` or the like.
        case ast.FormattedValue(value, conversion=-1, format_spec=None):
            return expression(value)
        case ast.NamedExpr(name_node, value):
            return Op("NamedExpr", expressions((name_node, value)))
        case ast.ListComp(element, [loop]) | ast.GeneratorExp(element, [loop]) if not loop.ifs:
            return _comprehension(loop, expression(element), pairs=False)
        case ast.DictComp(key, value, [loop]) if not loop.ifs:
            return _comprehension(loop, Op("Tuple", expressions((key, value))), pairs=True)
        case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
            return opaque([node.generators[0].iter])
        case ast.Lambda():
            return OPAQUE
    return opaque(child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))


def expressions(nodes: Iterable[ast.expr | None]) -> list[Expr]:
    """Translate each of several expressions."""
    return [expression(node) for node in nodes]


def dotted_expression(dotted_name: str) -> Expr:
    """Translate a name such as `torch.nn.Module`, whose line is not known."""
    first, *attributes = dotted_name.split(".")
    node: Expr = Name(first)
    for attribute in attributes:
        node = Attr(node, attribute, 0)
    return node


def target(node: ast.expr) -> Expr:
    """Translate what is assigned to. Where one part is starred, all get unknown values."""
    if isinstance(node, _SEQUENCES):
        sign = UNKNOWN_SIGN if any(map(_is_starred, node.elts)) else "Tuple"
        return Op(sign, [target(item) for item in node.elts])
    return target(node.value) if isinstance(node, ast.Starred) else expression(node)


def opaque(nodes: Iterable[ast.expr | None]) -> Expr:
    """Return an unknown value that keeps only those parts of the nodes that could hold a link."""
    parts = [part for node in nodes for part in _parts_with_links(expression(node))]
    return Op(UNKNOWN_SIGN, parts) if parts else OPAQUE


def _parts_with_links(node: Expr) -> Iterator[Expr]:
    if isinstance(node, Op) and node.sign not in _INDIVISIBLE_SIGNS:
        for part in node.parts:
            yield from _parts_with_links(part)
    elif not isinstance(node, Const | Name):
        yield node


def _constant(value: object) -> Expr:
    if isinstance(value, str):
        return Const(value) if len(value) <= _LONGEST_TEXT and value.isprintable() else OPAQUE
    if isinstance(value, int | float):
        return Const(value) if abs(value) < _NUMBER_LIMIT else OPAQUE
    return Const(None) if value is None else OPAQUE


def _call(node: ast.Call) -> Call:
    plain = list(takewhile(lambda argument: not _is_starred(argument), node.args))
    keywords = {keyword.arg: expression(keyword.value) for keyword in node.keywords if keyword.arg}
    spreads = [f"**{getattr(each.value, 'id', '')}" for each in node.keywords if not each.arg]
    match node.args[len(plain) :]:
        case [ast.Starred(ast.Name(name))]:
            spreads.append(f"*{name}")
        case [_, *_]:
            spreads.append("*")
    return Call(expression(node.func), expressions(plain), keywords, spreads, node.lineno)


def _comprehension(loop: ast.comprehension, element: Expr, *, pairs: bool) -> Comprehension:
    return Comprehension(target(loop.target), expression(loop.iter), element, pairs)


def _has_comparison(node: ast.expr) -> bool:
    return any(isinstance(inner, ast.Compare) for inner in ast.walk(node))


def _is_starred(node: ast.expr) -> bool:
    return isinstance(node, ast.Starred)
