"""Whether a function passes its `*args` and `**kwargs` on as it got them."""

import ast

from resolve_env.link.summary.code import Expr, Forwarding
from resolve_env.link.summary.expressions import expression

_READING_METHODS = {"get", "items", "keys", "values", "copy"}
_METHODS_ON_ONE_KEY = {"pop", "setdefault"}
_READING_FUNCTIONS = {"len", "bool", "list", "tuple", "set", "dict", "sorted", "enumerate", "zip"}


def forwarding_of(function: ast.FunctionDef | ast.AsyncFunctionDef) -> Forwarding | None:
    """Return what a function forwards; None if it has neither, or may change both."""
    starred = [each.arg for each in (function.args.vararg, function.args.kwarg) if each]
    if not starred:
        return None
    intact = set(starred)
    taken: list[Expr] = []
    for parent in (node for statement in function.body for node in ast.walk(statement)):
        if isinstance(parent, ast.arg):
            intact.discard(parent.arg)  # An inner function has one of the same name.
        for child in ast.iter_child_nodes(parent):
            if isinstance(child, ast.Name) and child.id in intact and not _reads(parent, child):
                intact.discard(child.id)
        if function.args.kwarg and (key := _key_changed(parent, function.args.kwarg.arg)):
            taken.append(expression(key))
    positional, keywords = (
        each.arg if each and each.arg in intact else ""
        for each in (function.args.vararg, function.args.kwarg)
    )
    return Forwarding(positional, keywords, taken) if intact else None


def _reads(parent: ast.AST, name: ast.Name) -> bool:
    """Whether a use of a name leaves what it holds as it is, apart from single keys."""
    match parent:
        case ast.Attribute(_, method):
            return method in _READING_METHODS | _METHODS_ON_ONE_KEY
        case ast.Call(ast.Name(function)):
            return function in _READING_FUNCTIONS
        case ast.keyword(None) | ast.Starred() | ast.Subscript() | ast.Compare() | ast.UnaryOp():
            return isinstance(name.ctx, ast.Load)
        case ast.If() | ast.FormattedValue():
            return True
        case ast.For(_, over) | ast.comprehension(_, over):
            return over is name
    return False


def _key_changed(node: ast.AST, keywords: str) -> ast.expr | None:
    """Return the key that a node pops, sets or deletes in the dict of this name, if it does."""
    match node:
        case ast.Call(ast.Attribute(ast.Name(name), method), [key, *_]) if name == keywords:
            return key if method in _METHODS_ON_ONE_KEY else None
        case ast.Subscript(ast.Name(name), key, ast.Store() | ast.Del()) if name == keywords:
            return key
    return None
