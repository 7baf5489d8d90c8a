"""The two streams: results go to stdout, and messages and progress to stderr."""

import json
import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Event, Lock, Thread
from typing import Any, TextIO

from resolve_env.report.style import Pen
from resolve_env.system.progress import Progress, no_progress
from resolve_env.system.text import one_line

SECONDS_BETWEEN_SIGNS = 5.0
_LONGEST_SILENCE_SECONDS = 60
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
    """Show that the block is still running: on a status line, or when piped, by a line at times."""
    if not shown:
        yield no_progress
        return
    status = _Status()
    Thread(target=status.give_signs_of_life, daemon=True).start()
    try:
        yield status.update
    finally:
        status.close()


class _Status:
    """The state of slow work. A quick run that fetches nothing shows none, and loads no rich."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._closed = Event()
        self._stack = ExitStack()
        self._spinner: Any = None
        self._count = 0
        self._latest = ""

    def update(self, what: str) -> None:
        with self._lock:
            self._count += 1
            self._latest = one_line(what)[:60]
            # A fetch in the background may still report after the work is done.
            if sys.stderr.isatty() and not self._closed.is_set():
                self._spin(f"Item {self._count}: {self._latest}")

    def give_signs_of_life(self) -> None:
        """Until the end, say at growing intervals how long the work has taken."""
        start = time.monotonic()
        pause = SECONDS_BETWEEN_SIGNS
        while not self._closed.wait(pause):
            seconds = time.monotonic() - start
            pause = max(SECONDS_BETWEEN_SIGNS, min(seconds / 2, _LONGEST_SILENCE_SECONDS))
            with self._lock:
                text = f"Still working after {seconds:.0f} s"
                if self._count:
                    text += f"; item {self._count}: {self._latest}"
                if self._closed.is_set():
                    return
                if sys.stderr.isatty():
                    self._spin(text)
                else:
                    print_messages([text])

    def close(self) -> None:
        with self._lock:
            self._closed.set()
        self._stack.close()

    def _spin(self, text: str) -> None:
        from rich.console import Console
        from rich.text import Text

        if self._spinner is None:
            self._spinner = self._stack.enter_context(Console(stderr=True).status(""))
        self._spinner.update(Text(text))


def _pen_for(stream: TextIO) -> Pen:
    if not stream.isatty():
        return Pen()
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Pen(colour, min(shutil.get_terminal_size().columns, _WIDEST))


def _write(lines: Iterable[str], stream: TextIO) -> None:
    stream.write("".join(f"{line}\n" for line in lines))
    stream.flush()
