"""Having modules fetched and summarised before the interpreter comes to them.

All that decides what to do next happens in the interpreter's own thread. Other threads only wait
for the network or for a worker, since threads that compute would slow each other down.
"""

import queue
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from resolve_env.link.distributions.tree import Tree
from resolve_env.link.interpreter.values import Module
from resolve_env.link.summary import code
from resolve_env.link.summary.workers import Source, Workers
from resolve_env.link.world import World
from resolve_env.system.errors import ResolveEnvError
from resolve_env.system.threads import Background

# A process takes as long to start as this many modules take to summarise.
_WORTH_A_PROCESS = 40
_BATCH_BYTES = 400_000
# With one batch in hand and one waiting, a worker is never idle.
_BATCHES_FOR_A_WORKER = 2


class _File(NamedTuple):
    """Where a module lies."""

    tree: Tree
    module: str
    path: str


class ReadAhead:
    """Gives the interpreter its summaries, and guesses from each which it will want next."""

    def __init__(self, world: World, workers: Workers, background: Background) -> None:
        self._world = world
        self._workers = workers
        self._background = background
        self._expected: set[str] = set()
        self._looked_into: set[_File] = set()
        self._fetched: deque[_File] = deque()
        self._sent: set[_File] = set()
        self._replies: queue.SimpleQueue[tuple[list[_File], list[bytes]]] = queue.SimpleQueue()
        self._batches_out = 0
        self._files_wanted = 0

    def expect(self, modules: Iterable[str]) -> None:
        """Start on some modules, and on their parents, which are imported with them."""
        for name in modules:
            while name and name not in self._expected:
                self._expected.add(name)
                for tree, path in self._world.find(name)[:1]:
                    self._fetch(_File(tree, name, path))
                name = name.rpartition(".")[0]

    def summary(self, tree: Tree, module: str, path: str) -> code.Summary:
        """Return a module's summary. It is made here if no worker has been given it."""
        file = _File(tree, module, path)
        while file in self._sent or not self._replies.empty():
            if self._replies.empty() and self._fetched:
                self._lend_a_hand()
            else:
                self._take_reply()
            self._keep_workers_busy()
        summary = tree.summary(path)
        # While a tree's summaries come from the cache, there is nothing to fetch ahead.
        if tree.has_new_summaries:
            self._look_into(file)
        self._keep_workers_busy()
        return summary

    def _look_into(self, file: _File) -> None:
        if file not in self._looked_into:
            self._looked_into.add(file)
            importer = Module(file.module, path=file.path)
            self.expect(_likely_imports(file.tree.summary(file.path).body, importer))

    def _lend_a_hand(self) -> None:
        """Summarise a file here, which is better than waiting."""
        with suppress(ResolveEnvError):
            self._look_into(self._fetched.popleft())

    def _fetch(self, file: _File) -> None:
        if not file.path.endswith(".py") or file.tree.has_summary(file.path):
            return
        self._files_wanted += 1
        if file.tree.is_at_hand(file.path):
            self._fetched.append(file)
        else:
            self._background.submit(partial(self._download, file))

    def _download(self, file: _File) -> None:
        file.tree.fetch_around(file.path)
        self._fetched.append(file)

    def _keep_workers_busy(self) -> None:
        most_batches = self._workers.size * _BATCHES_FOR_A_WORKER
        if self._files_wanted <= _WORTH_A_PROCESS:
            return
        while self._batches_out < most_batches and (batch := self._next_batch()):
            self._sent.update(batch)
            self._batches_out += 1
            self._workers.submit(list(batch.values()), partial(self._reply, list(batch)))

    def _next_batch(self) -> dict[_File, Source]:
        batch, size = {}, 0
        while self._fetched and size < _BATCH_BYTES:
            file = self._fetched.popleft()
            # A file that cannot be read matters only if the interpreter does come to it.
            with suppress(ResolveEnvError):
                if not file.tree.has_summary(file.path):
                    batch[file] = file.tree.source(file.path)
                    size += len(batch[file].content)
        return batch

    def _reply(self, files: list[_File], summaries: list[bytes]) -> None:
        self._replies.put((files, summaries))

    def _take_reply(self) -> None:
        files, summaries = self._replies.get()
        self._batches_out -= 1
        self._sent.difference_update(files)
        for file, summary in zip(files, summaries, strict=False):
            file.tree.keep_summary(file.path, summary)
            self._look_into(file)


def _likely_imports(body: Iterable[code.Stmt], importer: Module) -> Iterator[str]:
    """Yield what a module will probably import, without following it."""
    for node in body:
        if isinstance(node, code.Import):
            yield node.module
        elif isinstance(node, code.From):
            source = importer.absolute(node.level, node.module)
            yield source
            yield from (f"{source}.{member}" for member, _ in node.names)
        elif isinstance(node, code.Try):
            yield from _likely_imports(node.body, importer)
