"""From a module's text to its summary."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib.util import decode_source

from resolve_env.link.summary import code
from resolve_env.link.summary.code import OPAQUE, Assign, Expr, Op, Stmt, Summary
from resolve_env.link.summary.dynamic import summary_of
from resolve_env.link.summary.expressions import expression, opaque, target
from resolve_env.link.summary.skeleton import CUT, skeleton

_MUTATORS = {"update", "add", "insert", "remove", "pop", "clear", "setdefault", "discard", "sort"}
_MESSAGE = re.compile(r"(?i)_?(print|log|logger|logging|warn|warnings)")
# Python's parser takes time and memory by the square of the parts in an imported name.
_ENDLESS_NAME = re.compile(r"\.(?:[\s\\]*[^\W\d]\w*[\s\\]*\.){300}")
# A LookupError is from a declared encoding that does not give text.
_UNPARSABLE = (SyntaxError, ValueError, LookupError, RecursionError, MemoryError)
# The warnings are about other people's code. A filter, unlike a context, is safe in threads.
warnings.filterwarnings("ignore", module="<link>")


def summarise(source: bytes, *, whole: bool) -> Summary:
    """With `whole`, function bodies and line numbers are kept."""
    try:
        text = decode_source(source)
        try:
            return _summarise(text if whole else skeleton(text))
        except SyntaxError:
            # Cutting goes by indentation, which a line inside brackets need not keep to.
            return _summarise(text)
    except _UNPARSABLE:
        return code.UNREADABLE


def _summarise(text: str) -> Summary:
    if _ENDLESS_NAME.search(text):
        return code.UNREADABLE
    tree = ast.parse(text, "<link>")
    future = (x for x in tree.body if isinstance(x, ast.ImportFrom) and x.module == "__future__")
    quoted = any(alias.name == "annotations" for node in future for alias in node.names)
    return summary_of(_Translator(annotations=not quoted).block(tree.body), tree, text)


class _Translator:
    def __init__(self, *, annotations: bool) -> None:
        self._annotations = annotations
        self._path: list[str] = []
        self._in_function = False
        self._seen: Counter[str] = Counter()
        self._yields = False

    def block(self, nodes: Iterable[ast.stmt]) -> list[Stmt]:
        return [found for node in nodes for found in self._statement(node)]

    def _statement(self, node: ast.stmt) -> Iterator[Stmt]:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield from self._function(node)
            case ast.Expr(ast.Constant()) | ast.Pass() | ast.Global() | ast.Nonlocal():
                pass
            case ast.ImportFrom(module, names, level):
                pairs = [(x.name, x.asname or x.name) for x in names]
                yield code.From(level, module or "", pairs, node.lineno)
            case ast.Import(names):
                yield from (code.Import(x.name, x.asname or "", node.lineno) for x in names)
            case ast.Assign(targets, value):
                self._yields |= isinstance(value, ast.Yield | ast.YieldFrom)
                yield Assign([target(x) for x in targets], expression(value))
            case ast.Expr(value):
                self._yields |= isinstance(value, ast.Yield | ast.YieldFrom)
                yield from _effect(value)
            case ast.AnnAssign(name, annotation, value):
                yield from () if self._in_function else self._annotated([annotation])
                yield from [Assign([target(name)], expression(value))] if value else ()
            case ast.AugAssign(name, sign, value):
                yield Assign([target(name)], expression(ast.BinOp(name, sign, value)))
            case ast.ClassDef():
                yield self._class(node)
            case ast.If(test, body, orelse):
                condition = expression(test)
                yield code.If(
                    condition, self.block(body), self.block(orelse), _is_typing(condition)
                )
            case ast.Return(value):
                yield code.Return(expression(value))
            case ast.Raise(error):
                yield code.Raise(expression(error) if error else None)
            case ast.Try(body, handlers, orelse, final):
                caught = [code.Handler(_caught(x.type), self._handler(x)) for x in handlers]
                yield code.Try(self.block(body), caught, self.block(orelse))
                yield from self.block(final)
            case ast.With():
                yield from self._with(node)
            case ast.For(name, over, body, []) if not _jumps(body):
                yield code.For(target(name), expression(over), self.block(body))
            case ast.Assert(test):
                yield Assign([], opaque([test]))
            case ast.Delete():
                pass
            case _:
                yield code.If(OPAQUE, list(self._inside(node)), [])

    def _inside(self, node: ast.AST) -> Iterator[Stmt]:
        """What a statement with no translation of its own may bind or run."""
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.stmt):
                yield from self._statement(child)
            elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
                yield Assign([code.Name(child.id)], OPAQUE)
            else:
                yield from self._inside(child)

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> Iterator[Stmt]:
        given = node.args
        positional = [*given.posonlyargs, *given.args]
        pairs = [*zip(reversed(positional), reversed(given.defaults), strict=False)]
        pairs += zip(given.kwonlyargs, given.kw_defaults, strict=True)  # type: ignore[arg-type]
        defaults = {name.arg: expression(value) for name, value in pairs if value}
        named = [x.arg for x in (*given.args, *given.kwonlyargs)]
        signature = code.Signature([x.arg for x in positional], named, defaults, bool(given.kwarg))
        notes = [node.returns, *(x.annotation for x in (*positional, *given.kwonlyargs))]
        yield from self._annotated(notes)
        self._seen[place := ".".join((*self._path, node.name))] += 1
        decorators = [expression(x) for x in node.decorator_list]
        key = f"{place} {self._seen[place]}"
        yield code.Def(node.name, key, signature, decorators, self._body(node))

    def _body(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> list[Stmt] | None:
        if getattr(getattr(node.body[0], "value", None), "id", "") == CUT:
            return None
        outer = self._in_function, self._yields
        self._in_function, self._yields = True, isinstance(node, ast.AsyncFunctionDef)
        self._path.append(node.name)
        rest = (x for x in (node.args.vararg, node.args.kwarg) if x)
        body = [*(Assign([code.Name(x.arg)], OPAQUE) for x in rest), *self.block(node.body)]
        if self._yields:
            body = [code.If(OPAQUE, body, []), code.Return(OPAQUE)]
        self._path.pop()
        self._in_function, self._yields = outer
        return body

    def _class(self, node: ast.ClassDef) -> Stmt:
        self._path.append(node.name)
        body = self.block(node.body)
        self._path.pop()
        annotated = (x.target for x in node.body if isinstance(x, ast.AnnAssign))
        return code.ClassDef(
            node.name,
            [expression(x) for x in node.bases],
            [expression(x) for x in node.decorator_list],
            [x.id for x in annotated if isinstance(x, ast.Name)],
            bool(node.keywords),
            body,
        )

    def _annotated(self, notes: list[ast.expr | None]) -> Iterator[Stmt]:
        compound = [x for x in notes if x and not isinstance(x, ast.Name | ast.Constant)]
        if self._annotations and compound and (links := opaque(compound)) is not OPAQUE:
            yield Assign([], Op("annotation", [links]))

    def _handler(self, node: ast.ExceptHandler) -> list[Stmt]:
        named = [Assign([code.Name(node.name)], OPAQUE)] if node.name else []
        return [*named, *self.block(node.body)]

    def _with(self, node: ast.With) -> Iterator[Stmt]:
        for item in node.items:
            names = [target(item.optional_vars)] if item.optional_vars else []
            yield Assign(names, opaque([item.context_expr]))
        text = " ".join(ast.unparse(item.context_expr) for item in node.items).lower()
        imports = any(isinstance(x, ast.Import | ast.ImportFrom) for x in node.body)
        # A context around imports is usually there to excuse them or to put them off.
        if "suppress" in text or "raises" in text or (imports and "warnings" not in text):
            yield code.Try(self.block(node.body), [code.Handler(["BaseException"], [])], [])
        else:
            yield from self.block(node.body)


def _effect(value: ast.expr) -> Iterator[Stmt]:
    match value:
        # A message cannot fail, so it must not cast doubt on the `try` around it.
        case ast.Call(ast.Attribute(ast.Name(name)) | ast.Name(name)) if _MESSAGE.fullmatch(name):
            pass
        case ast.Call(ast.Attribute(ast.Name(name), "append" | "extend" as how), [item]):
            more = expression(item) if how == "extend" else Op("Tuple", [expression(item)])
            yield Assign([], Op("grow", [code.Name(name), more]))
        case ast.Call(ast.Attribute(ast.Name(name), how)) if how in _MUTATORS:
            yield Assign([], expression(value))
            yield Assign([], Op("grow", [code.Name(name), OPAQUE]))
        case _:
            yield Assign([], expression(value))


def _is_typing(test: Expr) -> bool:
    if isinstance(test, Op):
        return test.sign == "Or" and any(map(_is_typing, test.parts))
    return isinstance(test, code.Name | code.Attr) and test.name.endswith("TYPE_CHECKING")


def _caught(kind: ast.expr | None) -> list[str]:
    if isinstance(kind, ast.Tuple):
        return [name for item in kind.elts for name in _caught(item)]
    name: str = getattr(kind, "id", "") or getattr(kind, "attr", "")
    # Anything but a class's name may be a variable that holds any classes.
    return [name if name[:1].isupper() and not name.isupper() else "BaseException"]


def _jumps(body: list[ast.stmt]) -> bool:
    nodes = (x for statement in body for x in ast.walk(statement))
    return any(isinstance(x, ast.Break | ast.Continue) for x in nodes)
