"""What the interpreter is asked about a set of distributions."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from resolve_env.link.distributions.source import SourceTree
from resolve_env.link.distributions.tree import Tree
from resolve_env.link.entries import run_project
from resolve_env.link.interpreter.classes import keywords_of, member
from resolve_env.link.interpreter.run import Frame, Run
from resolve_env.link.interpreter.statements import Interpreter
from resolve_env.link.interpreter.values import ABSENT, UNKNOWN, Class, Function, Module
from resolve_env.link.miss import PROJECT, Miss
from resolve_env.link.summary import code
from resolve_env.link.world import World


def follow(
    world: World, roots: Iterable[str], load: Callable[[Tree, str, str], code.Summary]
) -> tuple[tuple[Miss, ...], list[tuple[Tree, str]], tuple[str, ...]]:
    """The broken links, the files that were reached, and the project's that could not be parsed."""
    interpreter, source = Interpreter(world, load), world.by_name.get(PROJECT)
    # The project comes first, since it may patch a package before that is imported.
    misses, unreadable = (
        run_project(interpreter, source) if isinstance(source, SourceTree) else ([], ())
    )
    for root in roots:
        interpreter.import_module(root, frame := Frame(Module(""), {}, Run()))
        misses += (miss for miss in frame.run.misses if miss.importer)
    misses += (replace(miss, certain=False) for miss in interpreter.doubtful)
    first: dict[object, Miss] = {}
    for miss in sorted(misses, key=lambda miss: not miss.certain):
        first.setdefault(miss.link, miss)
    reached = [(module.tree, module.path) for module in interpreter.modules.values() if module.tree]
    return tuple(first.values()), reached, unreadable


def provides(world: World, miss: Miss) -> bool | None:
    interpreter = Interpreter(world, _summary, only=())
    frame = Frame(Module(""), {}, Run())
    found = interpreter.import_module(miss.module, frame)
    if not isinstance(found, Module):
        lacks = any(miss.module.startswith(x.module) for x in frame.run.misses)
        return False if lacks and not miss.keyword else None
    if not miss.name or interpreter.world.find(f"{miss.module}.{miss.name}"):
        return True
    name, _, method = miss.name.partition(".")
    value = interpreter.attribute(found, name, frame)
    if miss.keyword:
        callee = member(value, method) if method and isinstance(value, Class) else value
        taken = keywords_of(callee)
        if taken is not None:
            return miss.keyword in taken
        start = member(callee, "__init__") if isinstance(callee, Class) else callee
        return (isinstance(start, Function) and miss.keyword in start.node.signature.named) or None
    if value is UNKNOWN:
        return interpreter.is_written(found, name) or None
    return value is not ABSENT


def makes(world: World, miss: Miss, module: str) -> bool:
    interpreter = Interpreter(world, _summary, only=[module])
    with suppress(RecursionError):
        interpreter.import_module(module, Frame(Module(""), {}, Run()))
    return any(found.link == miss.link for found in interpreter.modules[module].misses)


def likely_imports(body: Iterable[code.Stmt], name: str, path: str) -> Iterator[str]:
    module = Module(name, path=path)
    for node in body:
        if isinstance(node, code.Import):
            yield node.module
        elif isinstance(node, code.From):
            yield (source := module.absolute(node.level, node.module))
            yield from (f"{source}.{member}" for member, _ in node.names)
        elif isinstance(node, code.Try):
            yield from likely_imports(node.body, name, path)


def _summary(tree: Tree, name: str, path: str) -> code.Summary:
    return tree.summary(path)
