"""The dotted names that one source file imports or uses, such as `transformers.Trainer`."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator

_DOTTED_TEXT = re.compile(r"[A-Za-z_]\w*(?:[.:]\w+)+")
# Stands for the unknown end of an f-string, and for all that a star imports.
_ANYTHING = "*"


def parse(code: bytes) -> ast.Module | None:
    """Return a file's syntax tree, or None if it is not valid Python."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def certain_imports(tree: ast.Module) -> Iterator[str]:
    """Yield what is imported whenever the file runs. A relative name keeps its leading dots."""
    for statement in tree.body:
        yield from (name for name, _ in _imports(statement))


def possible_imports(tree: ast.Module) -> set[str]:
    """Return what any statement imports, in a function or under a condition too."""
    return {name for node in ast.walk(tree) for name, _ in _imports(node)}


def used_names(tree: ast.Module) -> set[str]:
    """Return each name that the file uses, in full. It may go on to use anything below one.

    Scopes are not told apart, so this errs on the side of too many.
    """
    nodes = list(ast.walk(tree))
    meanings: dict[str, set[str]] = defaultdict(set)
    for node in nodes:
        for name, bound_as in _imports(node):
            meanings[bound_as].add(name)
    used = meanings.pop(_ANYTHING, set())
    inner_parts = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        if isinstance(node, ast.Name | ast.Attribute) and node not in inner_parts:
            first, *rest = _parts(node)
            used.update(".".join([start, *rest]) for start in meanings.get(first, [first]))
        else:
            used.update(_named_in_text(node))
    return used


def _imports(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Yield each full name that a statement imports, with what the file then calls it."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, alias.asname or alias.name) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        start = "." * node.level + (f"{node.module}." if node.module else "")
        for alias in node.names:
            full = start.rstrip(".") if alias.name == _ANYTHING else start + alias.name
            yield full or start, alias.asname or alias.name


def _parts(node: ast.expr) -> list[str]:
    """Return the names in `a.b.c`. What is no name, such as a call, gives an empty first one."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    parts.append(node.id if isinstance(node, ast.Name) else "")
    return parts[::-1]


def _named_in_text(node: ast.AST) -> Iterator[str]:
    """Yield what a string may name: `"pkg.Class"`, `f"pkg.{name}"` or `import_module("pkg")`."""
    match node:
        case ast.Constant(value=str(text)) if _DOTTED_TEXT.fullmatch(text):
            yield text.replace(":", ".")
        case ast.JoinedStr(values=[ast.Constant(value=str(start)), *_]) if start.endswith("."):
            yield start.rstrip(".")
        case ast.Call(func=function, args=[ast.Constant(value=str(text)), *_]):
            if "import" in _parts(function)[-1].lower():
                yield text
