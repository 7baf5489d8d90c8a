"""The link check's answers: cached, and worked out with the files fetched ahead of need."""

import gc
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from resolve_env.knowledge import Knowledge
from resolve_env.link.distributions.tree import Tree
from resolve_env.link.miss import Miss
from resolve_env.link.summary import code
from resolve_env.link.summary.workers import Workers
from resolve_env.link.world import World
from resolve_env.model.side_code import SIDE_FOLDERS
from resolve_env.system.cache import Cache
from resolve_env.system.threads import Background

_THREADS = 8
# Each module on a chain of imports takes about ten of our frames.
_RECURSION = 6000
_STRAY = re.compile(rf"_|({SIDE_FOLDERS}|testing|scripts|tools|setup|src)$")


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

    def link(self, world: World, direct: Collection[str], modules: Sequence[str] = ()) -> Linked:
        """From importing each direct requirement and `modules`, and from the project's code."""
        key = f"{world.key} from {sorted(direct)} {list(modules)}"
        kept = self._answers.get(key, Linked)
        if kept is None or kept.stamp != _stamp(kept.watched):
            with self._reading(world):
                kept = self._link(world, direct, modules)
            self._answers.put(key, kept)
        return kept

    def provides(self, world: World, miss: Miss) -> bool | None:
        """Whether what was missed is there in this world; None if that is not known."""
        return self._probe(world, miss, "")

    def makes(self, world: World, miss: Miss) -> bool:
        """Whether the importer's file makes the same broken link in this world."""
        tree = world.by_name[miss.importer]
        module = next((name for name, path in tree.modules.items() if path == miss.path), "")
        return bool(module and self._probe(world, miss, module))

    def _probe(self, world: World, miss: Miss, module: str) -> bool | None:
        key = f"{world.key} {module} {miss}"
        if (kept := self._answers.get(key, list[bool | None])) is None:
            with self._reading(world):
                from resolve_env.link.questions import makes, provides

                kept = [makes(world, miss, module) if module else provides(world, miss)]
            self._answers.put(key, kept)
        return kept[0]

    def _link(self, world: World, direct: Collection[str], modules: Sequence[str]) -> Linked:
        from resolve_env.link.questions import follow

        trees = filter(None, map(world.by_name.get, direct))
        roots = [
            *sorted(module for tree in trees for module in main_modules(tree, world.knowledge)),
            *modules,
        ]
        for root in roots:
            self._guess(world, root)
        followed = follow(world, roots, partial(self._load, world))
        misses, reached, unreadable = followed.misses, followed.reached, followed.unreadable
        watched = tuple(filter(None, (tree.on_disk(path) for tree, path in reached)))
        return Linked(misses, len(reached), unreadable, watched, _stamp(watched))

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
                self._background.submit(partial(self._follow, world, tree, name, path))

    def _follow(self, world: World, tree: Tree, module: str, path: str) -> None:
        from resolve_env.link.questions import likely_imports

        body = tree.summary(path).body
        for name in likely_imports(body, module, path) if tree.has_new_summaries else ():
            while name:
                self._guess(world, name)
                name = name.rpartition(".")[0]


def main_modules(tree: Tree, knowledge: Knowledge) -> list[str]:
    """What someone who asks for a distribution will import."""
    tabled = [x for x, names in knowledge.module_providers.items() if tree.name in names]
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
