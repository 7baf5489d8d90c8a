"""Finding, in the project's own code, the calls whose meaning a release has changed."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence

from msgspec import Struct

from resolve_env.knowledge import Knowledge
from resolve_env.link.distributions.source import SourceTree
from resolve_env.model.changed_call import ChangedCall
from resolve_env.system.cache import Cache

_Scope = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef
_LONGEST_CALLEE = 400


class Sighting(Struct, frozen=True):
    """A place in a file that has one of the changed calls."""

    change: str
    """Its id."""
    path: str
    line: int


def sightings_in(source: SourceTree, knowledge: Knowledge) -> list[Sighting]:
    """Return where the project makes changed calls, apart from tests and unused code."""
    cache, key = Cache("changed-calls"), f"{source.key} {knowledge.digest}"
    found = cache.get(key, list[Sighting])
    if found is None:
        paths = (path for path in source.files_on_disk if not source.is_aside(path))
        changes = knowledge.changed_calls
        found = [each for path in paths for each in _in_file(source.read(path), path, changes)]
        found = [each for each in found if not source.is_never_called(each.path, each.line)]
        cache.put(key, found)
    return found


def _in_file(text: bytes, path: str, changes: Sequence[ChangedCall]) -> Iterator[Sighting]:
    # Parsing is slow, and a file that makes the call has the last word of its pattern.
    possible = [each for each in changes if any(word in text for word in _words(each))]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module = ast.parse(text if possible else "")
        for call, scope in _calls(module, module):
            for change in possible:
                if _is_affected(call, scope, change):
                    yield Sighting(change.id, path, call.lineno)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return


def _words(change: ChangedCall) -> list[bytes]:
    """Return words, of which a file that makes the call has at least one."""
    words = change.passes or re.findall(r"(?<!\\)[A-Za-z_]{4,}", change.call)
    return [word.encode() for word in words]


def _calls(node: ast.AST, scope: _Scope) -> Iterator[tuple[ast.Call, _Scope]]:
    """Yield each call with its function. One in a `try` may be meant to fail, so it is left out."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Call):
            yield child, scope
        if not (isinstance(child, ast.Try) and any(map(_is_a_fallback, child.handlers))):
            yield from _calls(child, child if isinstance(child, _Scope) else scope)


def _is_a_fallback(handler: ast.ExceptHandler) -> bool:
    return bool(handler.type) and bool(re.search("Attribute|TypeE", ast.dump(handler)[:200]))


def _is_affected(call: ast.Call, scope: _Scope, change: ChangedCall) -> bool:
    keywords = {keyword.arg for keyword in call.keywords}
    if change.values:
        if not any(re.fullmatch(change.values, text) for text in _literals(call, change.passes)):
            return False
    elif change.passes and keywords.isdisjoint(change.passes):
        return False
    # None stands for `**options`, which may hold the keyword.
    if change.lacks and not keywords.isdisjoint((change.lacks, None)):
        return False
    if not re.fullmatch(change.call, ast.unparse(call.func)[-_LONGEST_CALLEE:], re.S):
        return False
    if change.unpacks:
        targets = (node.targets[0] for node in _assignments(scope) if node.value is call)
        return any(len(getattr(target, "elts", ())) == change.unpacks for target in targets)
    return not change.then or not _attributes_of_result(call, scope).isdisjoint(change.then)


def _literals(call: ast.Call, keywords: Sequence[str]) -> list[str]:
    """Return the literals that a call passes for these keywords, or with none, as its first."""
    passed = [each.value for each in call.keywords if each.arg in keywords]
    nodes = passed if keywords else call.args[:1]
    return [str(node.value) for node in nodes if isinstance(node, ast.Constant)]


def _assignments(scope: _Scope) -> list[ast.Assign]:
    found = (node for node in ast.walk(scope) if isinstance(node, ast.Assign))
    return sorted(found, key=lambda node: node.lineno)


def _attributes_of_result(call: ast.Call, scope: _Scope) -> set[str]:
    """Return the attributes and "[keys]" that are taken from a call's result and from its parts."""
    holders: set[str] = set()

    def comes_from_the_call(node: ast.expr) -> bool:
        while node is not call and ast.unparse(node) not in holders:
            if not isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
                return False
            node = node.func if isinstance(node, ast.Call) else node.value
        return True

    for node in _assignments(scope):
        if (node.end_lineno or 0) >= call.lineno:
            target = ast.unparse(node.targets[0])
            if comes_from_the_call(node.value):
                holders.add(target)
            else:
                holders.discard(target)
    taken = set()
    for later in (node for node in ast.walk(scope) if getattr(node, "lineno", 0) >= call.lineno):
        match later:
            case ast.Attribute(base, name) if comes_from_the_call(base):
                taken.add(name)
            case ast.Subscript(base, ast.Constant(str(key))) if comes_from_the_call(base):
                taken.add(f"[{key}]")
    return taken
