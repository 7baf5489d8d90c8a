"""Changing an environment's files in a way that can be undone.

Every change is a move between the environment and a work folder inside it, so nothing is deleted
until all has succeeded. Each move is first noted in a journal, from which a later run can undo the
work of one that was killed.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TextIO

from resolve_env.machine.interpreter import Environment
from resolve_env.system.errors import IncompleteError
from resolve_env.system.files import shown
from resolve_env.system.signals import uninterrupted

_WORK_FOLDER = ".resolve-env-change"
_JOURNAL = "journal"

_Move = tuple[str, str]
"""Where something was, and where it went."""


class Transaction:
    """The changes to one environment. Get one from `changing`."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self._folder = environment.purelib / _WORK_FOLDER
        self._numbers = count()
        self._moves: list[_Move] = []
        self._journal: TextIO | None = None

    def new_path(self) -> Path:
        """Return an unused path in the work folder, which is on the environment's disk."""
        return self._folder / str(next(self._numbers))

    @contextmanager
    def moving(self) -> Iterator[None]:
        """Wrap the moves that lead from one whole environment to the next."""
        path = self._folder / _JOURNAL
        with path.open("w", encoding="utf-8", buffering=1) as self._journal:
            yield
        path.unlink()

    def remove(self, path: Path) -> None:
        """Take a file or a folder out of the environment."""
        self._move(path, self.new_path())

    def put(self, source: Path, destination: Path) -> None:
        """Move a file into the environment, or merge a folder into it."""
        if source.is_dir() and destination.is_dir():
            for name in sorted(os.listdir(source)):
                self.put(source / name, destination / name)
            return
        if destination.is_dir():
            raise IncompleteError(f"the folder {shown(destination)} is in the way of a file")
        if os.path.lexists(destination):
            self.remove(destination)
        elif not destination.parent.is_dir():
            empty = self.new_path()
            empty.mkdir()
            self.put(empty, destination.parent)
        self._move(source, destination)

    def undo(self) -> None:
        """Put everything back as it was."""
        with uninterrupted():
            _undo(self._moves, self._folder)
            self._moves.clear()

    def _move(self, source: Path, destination: Path) -> None:
        assert self._journal and not self._journal.closed, "only within `moving`"
        move = str(source), str(destination)
        self._moves.append(move)
        self._journal.write(json.dumps(move) + "\n")
        _rename(*move)


@contextmanager
def changing(environment: Environment) -> Iterator[Transaction]:
    """Give a transaction. If the block raises anything, or is interrupted, all is undone."""
    folder = environment.purelib / _WORK_FOLDER
    transaction = Transaction(environment)
    with _alone_in(environment):
        _recover(folder)
        try:
            _make_work_folder(folder, environment)
            yield transaction
        except BaseException:
            with uninterrupted():
                # If this fails too, the old files stay in the work folder.
                transaction.undo()
                shutil.rmtree(folder, ignore_errors=True)
            raise
        with uninterrupted():
            shutil.rmtree(folder, ignore_errors=True)


def unfinished_change(environment: Environment) -> Path | None:
    """Return the journal of a change that stopped halfway, if there is one."""
    path = environment.purelib / _WORK_FOLDER / _JOURNAL
    return path if os.path.isfile(path) else None


def _make_work_folder(folder: Path, environment: Environment) -> None:
    try:
        folder.mkdir()
    except OSError as error:
        raise IncompleteError(f"cannot write to {environment}: {error.strerror}") from error


def _recover(folder: Path) -> None:
    """Undo whatever a run that was killed left half done."""
    with uninterrupted():
        if (folder / _JOURNAL).is_file():
            # The last line is empty, or was cut short before its move began.
            lines = (folder / _JOURNAL).read_text(encoding="utf-8").split("\n")[:-1]
            _undo([tuple(json.loads(line)) for line in lines], folder)
        shutil.rmtree(folder, ignore_errors=True)


def _undo(moves: list[_Move], folder: Path) -> None:
    """Reverse those of the moves that took place. It is safe to do this twice."""
    for source, destination in reversed(moves):
        if os.path.lexists(destination) and not os.path.lexists(source):
            try:
                _rename(destination, source)
            except OSError as error:
                problem = f"cannot put {source} back: {error.strerror}"
                raise IncompleteError(problem, f"the old files are in {shown(folder)}") from error
    (folder / _JOURNAL).unlink(missing_ok=True)


def _rename(source: str, destination: str) -> None:
    """Move something, by copying it where the two places are on different mounts."""
    try:
        shutil.move(source, destination)
    except BaseException:
        if os.path.isfile(source):
            with suppress(OSError):
                os.unlink(destination)  # Half of a copy.
        raise


@contextmanager
def _alone_in(environment: Environment) -> Iterator[None]:
    """Keep other runs out, until the block ends or this process dies."""
    busy = IncompleteError(f"another resolve-env is changing {environment}", "wait for it to end")
    environment.purelib.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        if sys.platform == "win32":
            # Windows deletes this file when it is closed, and lets nobody else create it till then.
            flags = os.O_CREAT | os.O_EXCL | os.O_TEMPORARY
            try:
                stack.callback(os.close, os.open(environment.purelib / ".resolve-env-lock", flags))
            except FileExistsError:
                raise busy from None
        else:
            import fcntl

            descriptor = os.open(environment.purelib, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise busy from None
            except OSError:
                pass  # Some network file systems have no locks.
        yield
