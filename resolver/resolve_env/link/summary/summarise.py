"""From a module's text to its summary."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import decode_source

from resolve_env.link.summary import code
from resolve_env.link.summary.code import OPAQUE, Assign, Expr, Op, Stmt, Summary
from resolve_env.link.summary.dynamic import attributes_set, summary_of
from resolve_env.link.summary.expressions import (
    dotted_expression,
    expression,
    expressions,
    opaque,
    target,
)
from resolve_env.link.summary.forwarding import forwarding_of
from resolve_env.link.summary.skeleton import CUT, STAND_IN, SetAside, skeleton
from resolve_env.link.summary.walk import all_statements

_FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
_Groups = Sequence[list[SetAside]]
# Methods that change a container in a way that is not followed.
_MUTATORS = {"update", "add", "insert", "remove", "pop", "clear", "setdefault", "discard", "sort"}
# The names of functions and objects that only write a message.
_MESSENGER = re.compile(r"(?i)_?(print|log|logger|logging|warn|warnings)")
# Python's parser takes time and memory by the square of the parts in an imported name.
_ENDLESS_NAME = re.compile(r"\.(?:[\s\\]*[^\W\d]\w*[\s\\]*\.){300}")
# As in `self.a = 1`, `self.a: int = 1`, `self.a, b = pair` and `with f() as self.a:`.
_STORED_ATTRIBUTE = re.compile(r"\.(\w+)(?= *(?:=(?!=)|:|[,)][\w., *()]{0,200}=(?!=)| in ))")
_STORES_BY_NAME = re.compile(
    r"setattr(__)?\(|__dict__|vars\(|exec\(|update_wrapper|__class__ *=[^=]"
)
_DOTTED_NAME = re.compile(r"[\w.]+")
# A LookupError is from a declared encoding that does not give text.
_UNPARSABLE = (SyntaxError, ValueError, LookupError, RecursionError, MemoryError)
_FILE_NAME = "<link>"
_TAKES_ANYTHING = code.Signature([], [], {}, takes_any=True, takes_more=True)
# The warnings are about other people's code. A filter, unlike a context, is safe in threads.
warnings.filterwarnings("ignore", module=_FILE_NAME)


def summarise(source: bytes, *, whole: bool) -> Summary:
    """Return the summary of a module's source, or UNREADABLE if it cannot be parsed.

    Only with `whole` are all function bodies and the line numbers kept.
    """
    try:
        text = decode_source(source)
        try:
            summary = _with_stores(_summarise(text), text) if whole else _summarise(*skeleton(text))
        except SyntaxError:
            # Cutting goes by indentation, which a line inside brackets need not keep to.
            summary = _summarise(text)
    except _UNPARSABLE:
        return code.UNREADABLE
    # The bodies that were cut may set attributes too.
    summary.attributes_set = attributes_set(text)
    return summary


def parse_function(node: code.Def, unparsed: code.Unparsed) -> code.Def:
    """Return the whole statement of a function that was set aside, or the stand-in if it is bad."""
    # A method is indented, and so needs a block to stand in.
    block = "if True:" if unparsed.text.startswith(("\n ", "\n\t")) else ""
    translator = _Translator(evaluates_annotations=unparsed.evaluates_annotations)
    try:
        statements = all_statements(translator.block(_parse(block + unparsed.text).body))
        return next(each for each in statements if isinstance(each, code.Def))
    except _UNPARSABLE:
        return node


def _summarise(text: str, set_aside: _Groups = ()) -> Summary:
    tree = _parse(text)
    translator = _Translator(set_aside, evaluates_annotations=not _postpones_annotations(tree))
    functions = [function for group in set_aside for function in group]
    all_text = "".join([text, *(function.text for function in functions)])
    unparsed = [function.name for function in functions]
    return summary_of(translator.block(tree.body), tree, all_text, unparsed)


def _parse(text: str) -> ast.Module:
    if _ENDLESS_NAME.search(text):
        raise ValueError("a name has too many parts")
    return ast.parse(text, _FILE_NAME)


def _with_stores(summary: Summary, text: str) -> Summary:
    """Add which attributes a module assigns to. The search errs towards too many."""
    summary.stored = sorted(set(_STORED_ATTRIBUTE.findall(text)))
    summary.stores_any = _STORES_BY_NAME.search(text) is not None
    return summary


def _postpones_annotations(tree: ast.Module) -> bool:
    return any(
        alias.name == "annotations"
        for node in tree.body
        if isinstance(node, ast.ImportFrom) and node.module == "__future__"
        for alias in node.names
    )


class _Translator:
    """Turns the `ast` statements of one module into those of a summary."""

    def __init__(self, set_aside: _Groups = (), *, evaluates_annotations: bool) -> None:
        self._set_aside = set_aside
        self._evaluates_annotations = evaluates_annotations
        self._enclosing_names: list[str] = []
        self._times_defined: dict[str, int] = {}
        self._in_function = False
        self._runs_later = False
        """Whether the current function is a generator or a coroutine, so a call does not run it."""

    def block(self, nodes: Iterable[ast.stmt]) -> list[Stmt]:
        """Translate a block. A statement may become none, one or several."""
        return [statement for node in nodes for statement in self._statement(node)]

    def _statement(self, node: ast.stmt) -> Iterator[Stmt]:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield from self._function(node)
            case ast.Expr(ast.Name(name)) if group := self._stood_in_for(name):
                for function in group:
                    decorators = list(map(dotted_expression, function.decorators))
                    yield from self._unparsed_function(function, decorators)
            case ast.Expr(ast.Constant()) | ast.Pass() | ast.Global() | ast.Nonlocal():
                pass
            case ast.ImportFrom(module, aliases, level):
                names = [(alias.name, alias.asname or alias.name) for alias in aliases]
                yield code.From(level, module or "", names, node.lineno)
            case ast.Import(aliases):
                for alias in aliases:
                    yield code.Import(alias.name, alias.asname or "", node.lineno)
            case ast.Assign(targets, value):
                self._runs_later |= isinstance(value, ast.Yield | ast.YieldFrom)
                yield Assign(list(map(target, targets)), expression(value))
            case ast.Expr(value):
                self._runs_later |= isinstance(value, ast.Yield | ast.YieldFrom)
                yield from _expression_statement(value)
            case ast.AnnAssign(name, annotation, value):
                if not self._in_function:
                    yield from self._annotations([annotation])
                if value:
                    yield Assign([target(name)], expression(value))
            case ast.AugAssign(name, sign, value):
                yield Assign([target(name)], expression(ast.BinOp(name, sign, value)))
            case ast.ClassDef():
                yield self._class(node)
            case ast.If(test, body, orelse):
                condition = expression(test)
                for_typing = _is_type_checking(condition)
                yield code.If(condition, self.block(body), self.block(orelse), for_typing)
            case ast.Return(value):
                yield code.Return(expression(value))
            case ast.Raise(error):
                yield code.Raise(expression(error) if error else None)
            case ast.Try(body, excepts, orelse, final):
                handlers = [self._handler(clause) for clause in excepts]
                yield code.Try(self.block(body), handlers, self.block(orelse))
                yield from self.block(final)
            case ast.With():
                yield from self._with(node)
            case ast.For(name, over, body, orelse=[]) if not _breaks_or_continues(body):
                yield code.For(target(name), expression(over), self.block(body))
            case ast.Assert(test):
                yield Assign([], Op(code.ASSERT, [expression(test)]))
            case ast.Delete():
                pass
            case _:
                yield code.If(OPAQUE, list(self._inside(node)), [])

    def _inside(self, node: ast.AST) -> Iterator[Stmt]:
        """Yield what a statement with no translation of its own may bind or run."""
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.stmt):
                yield from self._statement(child)
            elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
                yield _bind_unknown(child.id)
            else:
                yield from self._inside(child)

    def _function(self, node: _FunctionNode) -> Iterator[Stmt]:
        decorators = expressions(node.decorator_list)
        if group := self._stood_in_for(node.name):
            yield from self._unparsed_function(group[0], decorators)
            return
        key = self._new_key(node.name)
        parameters = (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)
        yield from self._annotations([node.returns, *(each.annotation for each in parameters)])
        definition = code.Def(node.name, key, _signature(node.args), decorators, body=None)
        definition.returns = _dotted_name(node.returns)
        if not _was_cut(node):
            definition.forwarding = forwarding_of(node)
            definition.body = self._body(node, definition.forwarding or code.Forwarding())
        yield definition

    def _unparsed_function(self, function: SetAside, decorators: list[Expr]) -> Iterator[Stmt]:
        if self._evaluates_annotations and function.dotted_names:
            links = list(map(dotted_expression, dict.fromkeys(function.dotted_names)))
            yield Assign([], Op(code.ANNOTATION, links))
        text = code.Unparsed(function.text, self._evaluates_annotations)
        key = self._new_key(function.name)
        yield code.Def(function.name, key, _TAKES_ANYTHING, decorators, body=None, unparsed=text)

    def _new_key(self, function: str) -> str:
        dotted_name = ".".join((*self._enclosing_names, function))
        times = self._times_defined[dotted_name] = self._times_defined.get(dotted_name, 0) + 1
        return f"{dotted_name} {times}"

    def _stood_in_for(self, name: str) -> list[SetAside]:
        number = name.removeprefix(STAND_IN)
        is_stand_in = number.isdecimal() and int(number) < len(self._set_aside)
        return self._set_aside[int(number)] if is_stand_in else []

    def _body(self, node: _FunctionNode, forwarding: code.Forwarding) -> list[Stmt]:
        outer_state = self._in_function, self._runs_later
        self._in_function = True
        self._runs_later = isinstance(node, ast.AsyncFunctionDef)
        self._enclosing_names.append(node.name)
        starred = [each.arg for each in (node.args.vararg, node.args.kwarg) if each]
        forwarded = (forwarding.positional, forwarding.keywords)
        body = [_bind_unknown(name) for name in starred if name not in forwarded]
        body += self.block(node.body)
        if self._runs_later:
            body = [code.If(OPAQUE, body, []), code.Return(OPAQUE)]
        self._enclosing_names.pop()
        self._in_function, self._runs_later = outer_state
        return body

    def _class(self, node: ast.ClassDef) -> Stmt:
        self._enclosing_names.append(node.name)
        body = self.block(node.body)
        self._enclosing_names.pop()
        annotated = (inner.target for inner in node.body if isinstance(inner, ast.AnnAssign))
        return code.ClassDef(
            name=node.name,
            bases=expressions(node.bases),
            decorators=expressions(node.decorator_list),
            fields=[name.id for name in annotated if isinstance(name, ast.Name)],
            options=expressions(keyword.value for keyword in node.keywords),
            body=body,
        )

    def _annotations(self, nodes: list[ast.expr | None]) -> Iterator[Stmt]:
        """Yield a statement that evaluates those annotations that could hold a link."""
        if not self._evaluates_annotations:
            return
        compound = [
            node for node in nodes if node and not isinstance(node, ast.Name | ast.Constant)
        ]
        links = opaque(compound) if compound else OPAQUE
        if links is not OPAQUE:
            yield Assign([], Op(code.ANNOTATION, [links]))

    def _handler(self, node: ast.ExceptHandler) -> code.Handler:
        body = [_bind_unknown(node.name)] if node.name else []
        return code.Handler(_caught_classes(node.type), body + self.block(node.body))

    def _with(self, node: ast.With) -> Iterator[Stmt]:
        for item in node.items:
            targets = [target(item.optional_vars)] if item.optional_vars else []
            yield Assign(targets, opaque([item.context_expr]))
        if _may_swallow_errors(node):
            yield code.Try(self.block(node.body), [code.Handler(["BaseException"], [])], [])
        else:
            yield from self.block(node.body)


def _bind_unknown(name: str) -> Stmt:
    return Assign([code.Name(name)], OPAQUE)


def _signature(parameters: ast.arguments) -> code.Signature:
    positional = [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args)]
    named = [parameter.arg for parameter in (*parameters.args, *parameters.kwonlyargs)]
    # The defaults belong to the last of the positional parameters.
    with_default = zip(reversed(positional), reversed(parameters.defaults), strict=False)
    defaults = {name: expression(default) for name, default in with_default}
    for parameter, default in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True):
        if default:
            defaults[parameter.arg] = expression(default)
    takes_any, takes_more = bool(parameters.kwarg), bool(parameters.vararg)
    return code.Signature(positional, named, defaults, takes_any, takes_more)


def _dotted_name(annotation: ast.expr | None) -> str:
    """Return the one class that an annotation names, quoted or not; "" for anything else."""
    match annotation:
        case ast.Name(name):
            return name
        case ast.Attribute(base, name) if before := _dotted_name(base):
            return f"{before}.{name}"
        case ast.Constant(str(text)) if _DOTTED_NAME.fullmatch(text):
            return text
    return ""


def _was_cut(node: _FunctionNode) -> bool:
    first_value = getattr(node.body[0], "value", None)
    return isinstance(first_value, ast.Name) and first_value.id == CUT


def _expression_statement(value: ast.expr) -> Iterator[Stmt]:
    """Translate an expression that is there for its effect, such as `names.append("a")`."""
    match value:
        # A message cannot fail, so it must not cast doubt on the `try` around it.
        case ast.Call(ast.Attribute(ast.Name(name)) | ast.Name(name)) if _MESSENGER.fullmatch(name):
            pass
        case ast.Call(ast.Attribute(ast.Name(name), "append"), [item]):
            yield _grow(name, Op("Tuple", [expression(item)]))
        case ast.Call(ast.Attribute(ast.Name(name), "extend"), [items]):
            yield _grow(name, expression(items))
        case ast.Call(ast.Attribute(ast.Name(name), method)) if method in _MUTATORS:
            yield Assign([], expression(value))
            yield _grow(name, OPAQUE)
        case _:
            yield Assign([], expression(value))


def _grow(container: str, items: Expr) -> Stmt:
    return Assign([], Op(code.GROW, [code.Name(container), items]))


def _is_type_checking(test: Expr) -> bool:
    if isinstance(test, Op):
        return test.sign == "Or" and any(map(_is_type_checking, test.parts))
    return isinstance(test, code.Name | code.Attr) and test.name.endswith("TYPE_CHECKING")


def _caught_classes(kind: ast.expr | None) -> list[str]:
    if isinstance(kind, ast.Tuple):
        return [name for item in kind.elts for name in _caught_classes(item)]
    name: str = getattr(kind, "id", "") or getattr(kind, "attr", "")
    is_class_name = name[:1].isupper() and not name.isupper()
    # Anything but a class's name may be a variable that holds any classes.
    return [name if is_class_name else "BaseException"]


def _may_swallow_errors(node: ast.With) -> bool:
    contexts = " ".join(ast.unparse(item.context_expr) for item in node.items).lower()
    if "suppress" in contexts or "raises" in contexts:
        return True
    # A context around imports is usually there to excuse them or to put them off.
    has_imports = any(isinstance(inner, ast.Import | ast.ImportFrom) for inner in node.body)
    return has_imports and "warnings" not in contexts


def _breaks_or_continues(body: list[ast.stmt]) -> bool:
    nodes = (node for statement in body for node in ast.walk(statement))
    return any(isinstance(node, ast.Break | ast.Continue) for node in nodes)
