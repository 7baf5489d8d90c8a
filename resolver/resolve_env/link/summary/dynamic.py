"""The ways in which a module binds names, or imports modules, without writing them out.

Walking a syntax tree is slow, so a search of the text first rules out most modules.
"""

import ast
import re
import sys
from collections.abc import Iterable, Iterator

from resolve_env.link.summary.code import FolderImport, Stmt, Summary

# A string that could be a name, or a module's name after one dot.
_QUOTED_NAME = re.compile(r"""["']\.?([A-Za-z_]\w*)["']""")
_GLOBAL_STATEMENT = re.compile(r"global +([\w, ]+)")
# What follows a list's name when it is assigned, appended to, inserted into or extended.
_LIST_CHANGE = r" *(?:\+?=[^=]|\.(?:app|ins|ext))"
_REDIRECT_SIGNS = ("__path__", "meta_path", "declare_namespace")
_REDIRECT = re.compile(
    rf"(?<![.\w])__path__{_LIST_CHANGE}|meta_path{_LIST_CHANGE}|declare_namespace\(__name__"
)
# A `def __getattr__`, with the lines that are indented below it.
_GETATTR_FUNCTION = re.compile(r"\n([ \t]*)def __getattr__(?:.*\n+\1[ \t])+.*")
_TESTED_AFFIX = re.compile(r"""\.(?:starts|ends)with\(["']([A-Za-z]\w*)""")
_SETATTR_TARGET = re.compile(r"setattr\(\s*(\w+)")
# The `b` of `a.b = c`, and of `a.__dict__["b"] = c`.
_ATTRIBUTE_SET = re.compile(r"\.(?<!self\.)(\w+) *= ")
_KEY_SET = re.compile(r"""\.__dict__\[["'](\w+)["']\] *= """)
_INDENTED_NAME = re.compile(r"[ \t]+\w+")
# Text without any of these does not reach its module's namespace.
_NAMESPACE_SIGNS = ("globals()", "locals()", "vars()", "exec(", "modules[")
# The functions that return the module's namespace when they are called at its top level.
_NAMESPACE_GETTERS = ("globals", "locals", "vars")
_READING_METHODS = {"get", "keys", "items", "values", "copy", "pop"}
_READING_FUNCTIONS = {"list", "set", "sorted", "dir", "getattr", "hasattr", "eval", "__import__"}
_LONGEST_LINE = 200
_FOLDER_LISTERS = {"scandir", "listdir", "iter_modules"}


def summary_of(body: list[Stmt], tree: ast.Module, text: str, unparsed: list[str]) -> Summary:
    """Return a module's summary: its translated body, and what else its tree and text show.

    `unparsed` names the functions that are in the text and not in the tree.
    """
    words = set(_QUOTED_NAME.findall(text))
    writers = _namespace_writers(tree, text)
    return Summary(
        [*body, *_folder_imports(tree, text)],
        dynamic=_makes_unwritten_names(writers, tree),
        redirects=_redirects(tree, text),
        alters_path="sys.path" in text or "addsitedir" in text,
        volatile=sorted(_declared_global(text)),
        possible=sorted({*words, *unparsed, *_defined_names(tree)}) if writers else [],
        patches=sorted(set(_SETATTR_TARGET.findall(text))),
        words=sorted(words),
        affixes=_affixes(text),
    )


def attributes_set(text: str) -> list[str]:
    """Return the attributes that a module may give to other objects, in ways not followed."""
    names = set(_KEY_SET.findall(text) if ".__dict__[" in text else ())
    # A pattern that started at each line instead would take five times as long.
    for found in _ATTRIBUTE_SET.finditer(text):
        line_start = text.rfind("\n", max(found.start() - _LONGEST_LINE, 0), found.start()) + 1
        if line_start and _INDENTED_NAME.fullmatch(text, line_start, found.start()):
            names.add(found[1])
    return sorted(names)


def reaches_namespace(text: str) -> bool:
    """Whether some code may get at its module's names as a dict."""
    return any(map(text.__contains__, _NAMESPACE_SIGNS))


def _declared_global(text: str) -> set[str]:
    return {name.strip() for names in _GLOBAL_STATEMENT.findall(text) for name in names.split(",")}


def _affixes(text: str) -> list[str]:
    """Return what the `__getattr__` functions test the beginning or the end of a name for."""
    if "def __getattr__" not in text:
        return []
    hooks = _GETATTR_FUNCTION.finditer(text)
    return [affix for hook in hooks for affix in _TESTED_AFFIX.findall(hook[0])]


def _redirects(tree: ast.Module, text: str) -> bool:
    """Whether a module changes where modules are found, or touches some module's `__path__`."""
    if any(map(text.__contains__, _REDIRECT_SIGNS)) and _REDIRECT.search(text):
        return True
    if ".__path__" not in text:
        return False
    run_at_import = (
        node for node in tree.body if not isinstance(node, ast.FunctionDef | ast.ClassDef)
    )
    return any(
        isinstance(node, ast.Attribute) and node.attr == "__path__"
        for node in _walk_all(run_at_import)
    )


def _namespace_writers(tree: ast.Module, text: str) -> list[ast.stmt]:
    """Return the functions and statements that may bind names through `globals()` or the like."""
    if not reaches_namespace(text):
        return []
    aliases = {_namespace_alias(node, _NAMESPACE_GETTERS) for node in tree.body} - {""}
    signs = (*_NAMESPACE_SIGNS, *aliases)
    lines = text.split("\n")
    writers = []
    for statement in _outer_statements(tree.body):
        its_text = "".join(lines[statement.lineno - 1 : statement.end_lineno])
        if any(map(its_text.__contains__, signs)) and _writes_namespace(statement, aliases):
            writers.append(statement)
    return writers


def _outer_statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield a module's statements, with those of each `if` and class in its place."""
    for node in body:
        if isinstance(node, ast.If):
            yield from _outer_statements([*node.body, *node.orelse])
        elif isinstance(node, ast.ClassDef):
            yield from _outer_statements(node.body)
        else:
            yield node


def _writes_namespace(statement: ast.stmt, module_aliases: set[str]) -> bool:
    """Whether a statement uses the module's namespace for anything but a lookup."""
    in_function = isinstance(statement, ast.FunctionDef)
    getters = ("globals",) if in_function else _NAMESPACE_GETTERS
    nodes = list(ast.walk(statement))
    aliases = module_aliases | {_namespace_alias(node, getters) for node in nodes}
    for parent in nodes:
        if _called_name(parent) == "exec" and not in_function:
            return True
        for child in ast.iter_child_nodes(parent):
            is_alias = isinstance(child, ast.Name) and child.id in aliases
            is_namespace = is_alias or _gets_namespace(child, getters)
            if is_namespace and not _only_reads(parent) and not _namespace_alias(parent, getters):
                return True
    return False


def _namespace_alias(node: ast.AST, getters: tuple[str, ...]) -> str:
    """Return the `g` of `g = globals()`, or "" for any other node."""
    if isinstance(node, ast.Assign) and _called_name(node.value) in getters:
        return _bare_name(node.targets[0])
    return ""


def _gets_namespace(node: ast.AST, getters: tuple[str, ...]) -> bool:
    """Whether a node is `sys.modules[__name__]`, or a call of one of the getters."""
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
        return getattr(node.value, "attr", "") == "modules" and _bare_name(node.slice) == "__name__"
    return isinstance(node, ast.Call) and _called_name(node) in getters and not node.args


def _only_reads(parent: ast.AST) -> bool:
    """Whether a node that has the namespace as its child binds no name in it."""
    if isinstance(parent, ast.Subscript):
        return not isinstance(parent.ctx, ast.Store)
    if isinstance(parent, ast.Attribute):
        return parent.attr in _READING_METHODS
    if isinstance(parent, ast.Compare | ast.comprehension):
        return True
    return _called_name(parent) in _READING_FUNCTIONS


def _makes_unwritten_names(writers: list[ast.stmt], tree: ast.Module) -> bool:
    """Whether any of the namespace's writers may bind a name that the module's text lacks."""
    if not writers:
        return False
    foreign_names = set(_foreign_names(tree))
    return any(
        _may_take_names_from_outside(writer, foreign_names) and not _spells_out_names(writer, tree)
        for writer in writers
    )


def _may_take_names_from_outside(writer: ast.stmt, foreign_names: set[str]) -> bool:
    if not isinstance(writer, ast.FunctionDef):
        return True
    parameters = writer.args
    if len(parameters.args) > len(parameters.defaults) or parameters.vararg or parameters.kwarg:
        return writer.name != "__getattr__"
    return any(
        isinstance(node, ast.JoinedStr | ast.BinOp | ast.Import | ast.ImportFrom)
        or _bare_name(node) in foreign_names
        or _called_name(node) in ("exec", "import_module")
        for node in ast.walk(writer)
    )


def _spells_out_names(writer: ast.stmt, tree: ast.Module) -> bool:
    """Whether it is `for name in NAMES: globals()[name] = ...`, over a fixed list of strings."""
    match writer:
        case ast.For(ast.Name(key), over, [ast.Assign([ast.Subscript(_, ast.Name(index))])]):
            return key == index and _is_fixed_list(over, tree)
    return False


def _is_fixed_list(over: ast.expr, tree: ast.Module) -> bool:
    """Whether an expression is a list of literals, or names one that nothing changes."""
    name = _bare_name(over)
    if not name:
        return _is_list_of_literals(over)
    # Any method call or `+=` counts as a change.
    may_change = any(
        _bare_name(child) == name
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute | ast.AugAssign)
        for child in ast.iter_child_nodes(node)
    )
    values = [
        node.value
        for node in tree.body
        if isinstance(node, ast.Assign) and _bare_name(node.targets[0]) == name
    ]
    return bool(values) and not may_change and all(map(_is_list_of_literals, values))


def _is_list_of_literals(node: ast.expr) -> bool:
    if not isinstance(node, ast.List | ast.Tuple):
        return False
    return all(isinstance(item, ast.Constant) for item in node.elts)


def _foreign_names(tree: ast.Module) -> Iterator[str]:
    """Yield the names that a module imports from outside the standard library."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            is_relative = isinstance(node, ast.ImportFrom) and node.level > 0
            for alias in node.names:
                module = getattr(node, "module", None) or alias.name
                if is_relative or module.partition(".")[0] not in sys.stdlib_module_names:
                    yield alias.asname or alias.name.partition(".")[0]


def _defined_names(tree: ast.Module) -> Iterator[str]:
    """Yield the name of every function, variable and attribute that is bound, in any scope."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.id if isinstance(node, ast.Name) else node.attr


def _folder_imports(tree: ast.Module, text: str) -> list[FolderImport]:
    """Find the registry idiom: list the folder, keep the names with one ending, import them all."""
    if "import_module" not in text or not any(lister in text for lister in _FOLDER_LISTERS):
        return []
    plain = (node for node in tree.body if isinstance(node, ast.Assign | ast.Expr | ast.For))
    nodes = list(_walk_all(plain))
    called = set(map(_called_name, nodes))
    names_own_folder = any(_bare_name(node) in ("__file__", "__path__") for node in nodes)
    if not ("import_module" in called and called & _FOLDER_LISTERS and names_own_folder):
        return []
    # A `try` would excuse a failed import, and a joined path may lead to another folder.
    if any(isinstance(node, ast.Try) for node in nodes) or "join" in called:
        return []
    tests = [test for node in nodes if isinstance(node, ast.comprehension) for test in node.ifs]
    tests += [node.test for node in nodes if isinstance(node, ast.If | ast.IfExp)]
    match tests:
        case []:
            return [FolderImport(".py")]
        case [ast.Call(ast.Attribute(attr="endswith"), [ast.Constant(str(ending))])]:
            if ending.isprintable():
                return [FolderImport(ending)]
    return []


def _walk_all(statements: Iterable[ast.stmt]) -> Iterator[ast.AST]:
    return (node for statement in statements for node in ast.walk(statement))


def _called_name(node: ast.AST) -> str:
    """Return the `f` of `f()` or `a.f()`, or "" for any other node."""
    if not isinstance(node, ast.Call):
        return ""
    return _bare_name(node.func) or getattr(node.func, "attr", "")


def _bare_name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else ""
