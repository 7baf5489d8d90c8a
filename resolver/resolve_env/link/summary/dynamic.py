"""The ways in which a module binds names, or imports modules, without writing them out."""

import ast
import re
import sys
from collections.abc import Iterator

from resolve_env.link.summary.code import FolderImport, Stmt, Summary

_WORD = re.compile(r"""["']\.?([A-Za-z_]\w*)["']""")
_GLOBAL = re.compile(r"global +([\w, ]+)")
_NAMESPACE = ("globals()", "locals()", "vars()", "exec(", "modules[")
_REDIRECT = re.compile(
    r"(?<![.\w])__path__ *(?:\+?=[^=]|\.(?:app|ins|ext))|meta_path *(?:\+?=[^=]|\.(?:app|ins|ext))"
    r"|declare_namespace\(__name__"
)
_GETATTR = re.compile(r"\n([ \t]*)def __getattr__(?:.*\n+\1[ \t])+.*")
_AFFIX = re.compile(r"""\.(?:starts|ends)with\(["']([A-Za-z]\w*)""")
_PATCHED = re.compile(r"setattr\(\s*(\w+)")
_MODULE_SCOPE = ("globals", "locals", "vars")
_LISTING = {"scandir", "listdir", "iter_modules"}
_READS = {"get", "keys", "items", "values", "copy", "pop"}


def summary_of(body: list[Stmt], tree: ast.Module, text: str) -> Summary:
    volatile = {name.strip() for names in _GLOBAL.findall(text) for name in names.split(",")}
    words, writers = set(_WORD.findall(text)), []
    if any(map(text.__contains__, _NAMESPACE)):
        aliases = {_alias(node, _MODULE_SCOPE) for node in tree.body} - {""}
        lines, signs = text.split("\n"), (*_NAMESPACE, *aliases)
        for scope in _scopes(tree.body):
            written = "".join(lines[scope.lineno - 1 : scope.end_lineno])
            if any(map(written.__contains__, signs)) and _writes_namespace(scope, aliases):
                writers.append(scope)
    foreign = set(_imported(tree)) if writers else set()
    if "import_module" in text and any(word in text for word in _LISTING):
        body = [*body, *_folder_import(tree)]
    hooks = _GETATTR.finditer(text) if "def __getattr__" in text else ()
    return Summary(
        body,
        dynamic=any(_draws_on(x, foreign) and not _spells_out(x, tree) for x in writers),
        redirects=_redirects(tree, text),
        alters_path="sys.path" in text or "addsitedir" in text,
        volatile=sorted(volatile),
        possible=sorted({*words, *_defined(tree)}) if writers else [],
        patches=sorted(set(_PATCHED.findall(text))),
        words=sorted(words),
        affixes=[x for found in hooks for x in _AFFIX.findall(found[0])],
    )


def _redirects(tree: ast.Module, text: str) -> bool:
    if ("_path" in text or "declare_" in text) and _REDIRECT.search(text):
        return True
    if ".__path__" not in text:
        return False
    plain = (x for x in tree.body if not isinstance(x, ast.FunctionDef | ast.ClassDef))
    nodes = (x for statement in plain for x in ast.walk(statement))
    return any(isinstance(x, ast.Attribute) and x.attr == "__path__" for x in nodes)


def _scopes(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        if isinstance(node, ast.If):
            yield from _scopes([*node.body, *node.orelse])
        else:
            yield from _scopes(node.body) if isinstance(node, ast.ClassDef) else (node,)


def _writes_namespace(scope: ast.stmt, aliases: set[str]) -> bool:
    """Whether the module's namespace is used for anything but a lookup."""
    in_function = isinstance(scope, ast.FunctionDef)
    names = ("globals",) if in_function else _MODULE_SCOPE
    nodes = list(ast.walk(scope))
    aliases = aliases | {_alias(node, names) for node in nodes}
    for parent in nodes:
        if _called(parent) == "exec" and not in_function:
            return True
        for child in ast.iter_child_nodes(parent):
            aliased = isinstance(child, ast.Name) and child.id in aliases
            is_namespace = aliased or _is_namespace(child, names)
            if is_namespace and not _only_reads(parent) and not _alias(parent, names):
                return True
    return False


def _alias(node: ast.AST, names: tuple[str, ...]) -> str:
    """The `g` of `g = globals()`."""
    aliases = isinstance(node, ast.Assign) and _called(node.value) in names
    return _id(node.targets[0]) if aliases and isinstance(node, ast.Assign) else ""


def _is_namespace(node: ast.AST, names: tuple[str, ...]) -> bool:
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
        return getattr(node.value, "attr", "") == "modules" and _id(node.slice) == "__name__"
    return isinstance(node, ast.Call) and _called(node) in names and not node.args


def _only_reads(parent: ast.AST) -> bool:
    if isinstance(parent, ast.Subscript):
        return not isinstance(parent.ctx, ast.Store)
    if isinstance(parent, ast.Attribute):
        return parent.attr in _READS
    harmless = ("list", "set", "sorted", "dir", "getattr", "hasattr", "eval", "__import__")
    return isinstance(parent, ast.Compare | ast.comprehension) or _called(parent) in harmless


def _draws_on(scope: ast.stmt, foreign: set[str]) -> bool:
    """Whether the names that it writes could come from outside the module's own text."""
    if not isinstance(scope, ast.FunctionDef):
        return True
    if len(scope.args.args) > len(scope.args.defaults) or scope.args.vararg or scope.args.kwarg:
        return scope.name != "__getattr__"
    builds = (ast.JoinedStr, ast.BinOp, ast.Import, ast.ImportFrom)
    return any(
        isinstance(x, builds) or _id(x) in foreign or _called(x) in ("exec", "import_module")
        for x in ast.walk(scope)
    )


def _spells_out(scope: ast.stmt, tree: ast.Module) -> bool:
    """As in `for name in NAMES: globals()[name] = ...`, where NAMES is a list of strings."""
    match scope:
        case ast.For(ast.Name(key), over, [ast.Assign([ast.Subscript(_, ast.Name(index))])]):
            uses = [x for x in ast.walk(tree) if _id(x) and _id(x) == _id(over)]
            assigned = (x for x in tree.body if isinstance(x, ast.Assign) and x.targets[0] in uses)
            lists = [x.value for x in assigned] or [over]
            changed = any(
                isinstance(x, ast.Attribute | ast.AugAssign)
                and not {*ast.iter_child_nodes(x)}.isdisjoint(uses)
                for x in ast.walk(tree)
            )
            return key == index and not changed and all(map(_is_written_out, lists))
    return False


def _is_written_out(node: ast.expr) -> bool:
    is_list = isinstance(node, ast.List | ast.Tuple)
    return is_list and all(
        isinstance(x, ast.Constant | ast.Load) for x in ast.iter_child_nodes(node)
    )


def _imported(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                top = (getattr(node, "module", None) or alias.name).partition(".")[0]
                if getattr(node, "level", 0) or top not in sys.stdlib_module_names:
                    yield alias.asname or alias.name.partition(".")[0]


def _defined(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.id if isinstance(node, ast.Name) else node.attr


def _folder_import(tree: ast.Module) -> Iterator[FolderImport]:
    """The registry idiom: list the folder, keep the names with one ending, import them all."""
    plain = (x for x in tree.body if isinstance(x, ast.Assign | ast.Expr | ast.For))
    nodes = [node for statement in plain for node in ast.walk(statement)]
    called = set(map(_called, nodes))
    tests = [test for x in nodes if isinstance(x, ast.comprehension) for test in x.ifs]
    tests += [x.test for x in nodes if isinstance(x, ast.If | ast.IfExp)]
    own_folder = any(_id(x) in ("__file__", "__path__") for x in nodes)
    if not ("import_module" in called and called & _LISTING and own_folder):
        return
    if any(isinstance(x, ast.Try) for x in nodes) or "join" in called:
        return
    match tests:
        case []:
            yield FolderImport(".py")
        case [ast.Call(ast.Attribute(attr="endswith"), [ast.Constant(str(ending))])]:
            yield from [FolderImport(ending)] if ending.isprintable() else ()


def _called(node: ast.AST) -> str:
    if not isinstance(node, ast.Call):
        return ""
    return _id(node.func) or getattr(node.func, "attr", "")


def _id(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else ""
