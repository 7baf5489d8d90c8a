"""The two streams: results go to stdout, and messages and progress to stderr."""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import Any, TextIO

from resolve_env.report.style import Pen
from resolve_env.system.progress import Progress, no_progress
from resolve_env.system.text import one_line

_WIDEST = 110


def stdout_pen() -> Pen:
    """Return the pen for results."""
    return _pen_for(sys.stdout)


def stderr_pen() -> Pen:
    """Return the pen for messages."""
    return _pen_for(sys.stderr)


def print_result(lines: Iterable[str]) -> None:
    """Print lines to stdout."""
    _write(lines, sys.stdout)


def print_json(data: object) -> None:
    """Print a result to stdout as JSON."""
    print(json.dumps(data, indent=2))


def print_messages(lines: Iterable[str]) -> None:
    """Print lines to stderr."""
    _write(lines, sys.stderr)


def notice(text: str) -> None:
    """Print one line that begins with "note:"."""
    print_messages([stderr_pen().line("note: ", text, "note")])


@contextmanager
def progress(shown: bool = True) -> Iterator[Progress]:
    """Show a status line while the block runs, if stderr is a terminal."""
    line = _StatusLine()
    try:
        yield line.update if shown and sys.stderr.isatty() else no_progress
    finally:
        line.close()


class _StatusLine:
    """A spinner with a count. It starts with the first fetch, so warm runs never load rich."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._stack = ExitStack()
        self._spinner: Any = None
        self._count = 0
        self._is_closed = False

    def update(self, what: str) -> None:
        from rich.console import Console
        from rich.text import Text

        with self._lock:
            # A fetch in the background may still report after the work is done.
            if self._is_closed:
                return
            self._count += 1
            if self._spinner is None:
                self._spinner = self._stack.enter_context(Console(stderr=True).status(""))
            self._spinner.update(Text(f"Reading {self._count}: {one_line(what)[:60]}"))

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        self._stack.close()


def _pen_for(stream: TextIO) -> Pen:
    if not stream.isatty():
        return Pen()
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Pen(colour, min(shutil.get_terminal_size().columns, _WIDEST))


def _write(lines: Iterable[str], stream: TextIO) -> None:
    stream.write("".join(f"{line}\n" for line in lines))
    stream.flush()
