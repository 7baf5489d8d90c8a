"""The link check's answers: cached, and worked out with the files fetched ahead of need.

`questions` is imported only where an answer has to be worked out, since it loads the interpreter.
"""

import gc
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from msgspec import Struct

from resolve_env.link.distributions.tree import Tree
from resolve_env.link.front_doors import main_modules, submodules
from resolve_env.link.miss import PROJECT, Miss
from resolve_env.link.overlaps import Overlap, overlaps_in
from resolve_env.link.summary.workers import Workers
from resolve_env.link.world import World
from resolve_env.system.cache import Cache
from resolve_env.system.threads import Background

_THREADS = 8
# Each module on a chain of imports takes about ten of our frames.
_RECURSION_LIMIT = 6000
# Python gives nothing this hash, so it differs from the stamp of any files that exist.
_STAMP_OF_MISSING_FILE = -1
# A caller's gc.freeze(), which we must not undo, freezes at least this many objects. Python 3.12
# counts a few hundred of its own as frozen.
_FROZEN_BY_A_CALLER = 1000


class Linked(Struct, frozen=True):
    """The result of checking the links in one world."""

    misses: tuple[Miss, ...]
    modules: int
    """How many were reached."""
    unreadable: tuple[str, ...] = ()
    """The project's files that could not be parsed."""
    watched: tuple[str, ...] = ()
    """The installed files that were read. People do mend a breakage by editing one."""
    stamp: int = 0
    """A hash of the times at which the watched files last changed."""


class Linker:
    """Answers questions about links, from the cache where it can. Close it when done."""

    def __init__(self) -> None:
        self._workers = Workers()
        self._background = Background(_THREADS)
        self._answers = Cache("links")
        self._trees_read: set[Tree] = set()

    def close(self) -> None:
        """Stop the threads and processes, and save the summaries that they made."""
        self._background.close()
        self._workers.close()
        for tree in self._trees_read:
            tree.save()

    def link(self, world: World, direct: Collection[str], *, widely: bool = False) -> Linked:
        """Check the project's code, and the import of each direct requirement.

        `widely` adds the submodules that people import.
        """
        key = f"{world.key} from {sorted(direct)} {widely}"
        linked = self._answers.get(key, Linked)
        if linked is None or linked.stamp != _stamp(linked.watched):
            with self._interpreting(world):
                linked = self._link(world, direct, widely)
            self._answers.put(key, linked)
        return linked

    def overlaps(self, world: World) -> list[Overlap]:
        """Return the pairs of wheels that would write over each other's files."""
        key = f"{world.key} overlaps"
        found = self._answers.get(key, list[Overlap])
        if found is None:
            with self._interpreting(world):
                found = list(overlaps_in(world))
            self._answers.put(key, found)
        return found

    def provides(self, world: World, miss: Miss) -> bool | None:
        """Whether what was missed is there in this world; None if that is not known."""
        return self._ask(world, miss, importing_module="")

    def makes_link(self, world: World, miss: Miss) -> bool:
        """Whether the importer's file makes the same broken link in this world."""
        tree = world.by_name[miss.importer]
        module = next((name for name, path in tree.modules.items() if path == miss.path), "")
        return bool(module and self._ask(world, miss, importing_module=module))

    def _ask(self, world: World, miss: Miss, *, importing_module: str) -> bool | None:
        """Return the answer to `makes` for a module, or with no module the answer to `provides`."""
        key = f"{world.key} {importing_module} {miss}"
        # The answer is kept in a list, to tell an answer of None from none in the cache.
        if cached := self._answers.get(key, list[bool | None]):
            return cached[0]
        with self._interpreting(world):
            from resolve_env.link.questions import makes, provides

            if importing_module:
                answer: bool | None = makes(world, miss, importing_module)
            else:
                answer = provides(world, miss)
        self._answers.put(key, [answer])
        return answer

    def _link(self, world: World, direct: Collection[str], widely: bool) -> Linked:
        from resolve_env.link.questions import follow
        from resolve_env.link.read_ahead import ReadAhead

        trees = (world.by_name[name] for name in direct if name in world.by_name)
        roots = sorted(module for tree in trees for module in main_modules(tree, world.knowledge))
        others = list(submodules(world, direct)) if widely else []
        ahead = ReadAhead(world, self._workers, self._background)
        own = world.by_name[PROJECT].modules if PROJECT in world.by_name else ()
        ahead.expect((*own, *roots, *(other.name for other in others)))
        followed = follow(world, roots, others, ahead.summary)
        places = (tree.on_disk(path) for tree, path in followed.reached)
        watched = tuple(filter(None, places))
        return Linked(
            followed.misses, len(followed.reached), followed.unreadable, watched, _stamp(watched)
        )

    @contextmanager
    def _interpreting(self, world: World) -> Iterator[None]:
        """Start fetching a world's file lists, and fit this process for the interpreter's work."""
        self._trees_read.update(world.trees)
        for tree in world.trees:
            self._background.submit(tree.warm)
        old_limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(old_limit, _RECURSION_LIMIT))
        was_collecting = gc.isenabled()
        # Millions of long-lived objects are made here, and each collection would visit them all.
        gc.disable()
        try:
            yield
        finally:
            sys.setrecursionlimit(old_limit)
            if was_collecting and gc.get_freeze_count() < _FROZEN_BY_A_CALLER:
                # This makes all of them old without a visit, or the next collection would be long.
                gc.freeze()
                gc.unfreeze()
            if was_collecting:
                gc.enable()


def _stamp(paths: Iterable[str]) -> int:
    try:
        return hash(tuple(os.stat(path).st_mtime_ns for path in paths))
    except OSError:
        return _STAMP_OF_MISSING_FILE
