"""The questions that the link check answers about a set of distributions."""

import gc
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from resolve_env.index.workers import Background
from resolve_env.link.entries import run_project
from resolve_env.link.miss import PROJECT, Miss
from resolve_env.link.reading import code
from resolve_env.link.reading.tree import Tree
from resolve_env.link.reading.workers import Workers
from resolve_env.link.running.classes import keywords_of, member
from resolve_env.link.running.interpreter import Interpreter
from resolve_env.link.running.state import Frame, Run
from resolve_env.link.running.values import ABSENT, UNKNOWN, Class, Function, Module
from resolve_env.link.source import SourceTree
from resolve_env.link.world import World
from resolve_env.model.cache import Cache
from resolve_env.rules.base import module_providers

_THREADS = 8
# Each module on a chain of imports takes about ten of our frames.
_RECURSION = 6000
_STRAY = re.compile(r"_|(tests?|testing|docs?|examples?|benchmarks?|scripts|tools|setup|src)$")


@dataclass(frozen=True)
class Linked:
    misses: tuple[Miss, ...]
    modules: int
    """How many were reached."""
    unreadable: tuple[str, ...] = ()
    """The project's files that could not be parsed."""
    watched: tuple[str, ...] = ()
    """The installed files that were read. People do mend a breakage by editing one."""
    stamp: int = 0


class Linker:
    def __init__(self) -> None:
        self.workers = Workers()
        self._background = Background(_THREADS)
        self._answers = Cache("links")
        self._trees: set[Tree] = set()
        self._guessed: set[tuple[Tree, str]] = set()

    def close(self) -> None:
        self._background.close()
        self.workers.close()
        for tree in self._trees:
            tree.save()

    def link(self, world: World, direct: Collection[str]) -> Linked:
        """From importing each direct requirement, and from the project's code if it is there."""
        key = f"{world.key} {sorted(direct)}"
        kept = self._answers.get(key, Linked)
        if kept is None or kept.stamp != _stamp(kept.watched):
            with self._reading(world):
                kept = self._link(world, direct)
            self._answers.put(key, kept)
        return kept

    def provides(self, world: World, miss: Miss) -> bool | None:
        """Whether what was missed is there in this world; None if that is not known."""
        return self._probe(world, miss, "provides", ())

    def makes(self, world: World, miss: Miss) -> bool:
        """Whether the importer's file makes the same broken link in this world."""
        tree = world.by_name[miss.importer]
        only = [name for name, path in tree.modules.items() if path == miss.path]
        return bool(only and self._probe(world, miss, "makes", only))

    def _probe(self, world: World, miss: Miss, what: str, only: Collection[str]) -> bool | None:
        key = f"{world.key} {what} {miss}"
        if (kept := self._answers.get(key, list[bool | None])) is None:
            with self._reading(world):
                interpreter = Interpreter(world, lambda tree, _, path: tree.summary(path), only)
                kept = [_makes(interpreter, miss, *only) if only else _provides(interpreter, miss)]
            self._answers.put(key, kept)
        return kept[0]

    def _link(self, world: World, direct: Collection[str]) -> Linked:
        interpreter = Interpreter(world, partial(self._load, world))
        source = world.by_name.get(PROJECT)
        misses: list[Miss] = []
        unreadable: tuple[str, ...] = ()
        roots = [
            x for name in direct if name in world.by_name for x in main_modules(world.by_name[name])
        ]
        for root in roots:
            self._guess(world, root)
        # The project comes first, since it may patch a package before that is imported.
        if isinstance(source, SourceTree):
            misses, unreadable = run_project(interpreter, source)
        for root in roots:
            interpreter.import_module(root, frame := Frame(Module(""), {}, Run()))
            misses += (miss for miss in frame.run.misses if miss.importer)
        misses += (replace(miss, certain=False) for miss in interpreter.doubtful)
        first: dict[object, Miss] = {}
        for miss in sorted(misses, key=lambda miss: not miss.certain):
            first.setdefault(miss.link, miss)
        reached = interpreter.modules.values()
        watched = tuple(filter(None, (x.tree.on_disk(x.path) for x in reached if x.tree)))
        return Linked(tuple(first.values()), len(reached), unreadable, watched, _stamp(watched))

    @contextmanager
    def _reading(self, world: World) -> Iterator[None]:
        self._trees.update(world.trees)
        for tree in world.trees:
            self._background.submit(tree.warm)
        limit, collecting = sys.getrecursionlimit(), gc.isenabled()
        sys.setrecursionlimit(max(limit, _RECURSION))
        # Millions of long-lived objects are made here, and each collection would visit them all.
        gc.disable()
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)
            if collecting:
                gc.enable()

    def _load(self, world: World, tree: Tree, name: str, path: str) -> code.Summary:
        summary = tree.summary(path)
        if tree.has_new_summaries:
            self._guess(world, name)
        return summary

    def _guess(self, world: World, name: str) -> None:
        """Start on the modules that this one will probably import."""
        for tree, path in world.find(name)[:1]:
            if path.endswith(".py") and (tree, path) not in self._guessed:
                self._guessed.add((tree, path))
                self._background.submit(partial(self._follow, world, Module(name, tree, path)))

    def _follow(self, world: World, module: Module) -> None:
        assert module.tree
        body = module.tree.summary(module.path).body
        for name in _likely_imports(body, module) if module.tree.has_new_summaries else ():
            while name:
                self._guess(world, name)
                name = name.rpartition(".")[0]


def main_modules(tree: Tree) -> list[str]:
    """What someone who asks for a distribution will import."""
    tabled = [x for x, names in module_providers().items() if tree.name in names]
    forms = {tree.name.replace("-", joint) for joint in ("_", ".", "")}
    named = [x for x in (*forms, *tabled, *tree.top_level) if tree.modules.get(x)]
    if exact := [x for x in named if x.lower() in forms] or [x for x in named if x in tabled]:
        return sorted(set(exact))
    public = [x for x in tree.top_level if tree.modules.get(x) and not _STRAY.match(x)]
    return public if len(public) == 1 else []


def _stamp(paths: Iterable[str]) -> int:
    try:
        return hash(tuple(os.stat(path).st_mtime_ns for path in paths))
    except OSError:
        return -1


def _likely_imports(body: Iterable[code.Stmt], module: Module) -> Iterator[str]:
    for node in body:
        if isinstance(node, code.Import):
            yield node.module
        elif isinstance(node, code.From):
            yield (source := module.absolute(node.level, node.module))
            yield from (f"{source}.{name}" for name, _ in node.names)
        elif isinstance(node, code.Try):
            yield from _likely_imports(node.body, module)


def _provides(interpreter: Interpreter, miss: Miss) -> bool | None:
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


def _makes(interpreter: Interpreter, miss: Miss, module: str) -> bool:
    with suppress(RecursionError):
        interpreter.import_module(module, Frame(Module(""), {}, Run()))
    return any(found.link == miss.link for found in interpreter.modules[module].misses)
