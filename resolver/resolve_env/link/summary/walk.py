"""Going through the statements of a summary without executing them."""

from collections.abc import Iterator

from resolve_env.link.summary import code
from resolve_env.link.summary.code import Expr, Name, Op, Stmt


def blocks(node: Stmt) -> list[list[Stmt]]:
    """Return the blocks that lie one level inside a statement."""
    if isinstance(node, code.Try):
        return [node.body, *(handler.body for handler in node.handlers), node.orelse]
    if isinstance(node, code.If):
        return [node.body, node.orelse]
    if isinstance(node, code.For | code.Def | code.ClassDef):
        return [node.body or []]
    return []


def all_statements(body: list[Stmt]) -> Iterator[Stmt]:
    """Yield every statement at any depth, inside functions and classes too."""
    for node in body:
        yield node
        for block in blocks(node):
            yield from all_statements(block)


def statements_in_scope(body: list[Stmt]) -> Iterator[Stmt]:
    """Yield the statements of one scope, out of their branches and loops."""
    for node in body:
        yield node
        if isinstance(node, code.If | code.Try | code.For):
            for block in blocks(node):
                yield from statements_in_scope(block)


def targets_of(node: Stmt) -> Iterator[Expr]:
    """Yield the names, attributes and items that a statement itself binds."""
    match node:
        case code.Assign(targets):
            for target in targets:
                yield from _unpacked(target)
        case code.For(target):
            yield from _unpacked(target)
        case code.Def(name) | code.ClassDef(name):
            yield Name(name)
        case code.Import():
            yield Name(node.bound_name)
        case code.From() if not node.is_star:
            yield from (Name(alias) for _, alias in node.names)


def names_bound_in(body: list[Stmt]) -> set[str]:
    """Return every bare name that some statement of a block binds, at any depth."""
    targets = (target for node in all_statements(body) for target in targets_of(node))
    return {target.name for target in targets if isinstance(target, Name)}


def decorator_name(decorator: Expr) -> str:
    """Return "cache" for `@functools.cache`, with or without arguments."""
    callee = without_call(decorator)
    return callee.name if isinstance(callee, Name | code.Attr) else "?"


def without_call(node: Expr) -> Expr:
    """Return what is called, if an expression is a call, and else the expression."""
    return node.function if isinstance(node, code.Call) else node


def _unpacked(target: Expr) -> list[Expr]:
    if isinstance(target, Op) and target.sign in ("Tuple", code.UNKNOWN_SIGN):
        return [single for part in target.parts for single in _unpacked(part)]
    return [target]
