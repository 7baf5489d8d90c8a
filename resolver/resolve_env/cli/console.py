"""The two streams: data on stdout, and everything else on stderr."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import Any, TextIO

from resolve_env.report.style import Pen
from resolve_env.system.text import one_line


def pen_for(stream: TextIO) -> Pen:
    if not stream.isatty():
        return Pen()
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Pen(colour, min(shutil.get_terminal_size().columns, 110))


def out(render: Callable[[Pen], Iterable[str]]) -> None:
    _write(render, sys.stdout)


def err(render: Callable[[Pen], Iterable[str]]) -> None:
    _write(render, sys.stderr)


def notice(text: str) -> None:
    err(lambda pen: [pen.line("note: ", text, "note")])


def out_json(data: object) -> None:
    print(json.dumps(data, indent=2))


@contextmanager
def progress(shown: bool = True) -> Iterator[Callable[[str], None]]:
    """A status line on a terminal. It starts with the first fetch, so warm runs do not load it."""
    with ExitStack() as stack:
        status: Any = None
        fetched, guard = 0, Lock()

        def report(what: str) -> None:
            nonlocal status, fetched
            from rich.console import Console
            from rich.text import Text

            with guard:
                if fetched >= 0:
                    fetched += 1
                    status = status or stack.enter_context(Console(stderr=True).status(""))
                    status.update(Text(f"Reading {fetched}: {one_line(what)[:60]}"))

        try:
            yield report if shown and sys.stderr.isatty() else lambda what: None
        finally:
            with guard:
                fetched = -1  # A background fetch may still report.


def _write(render: Callable[[Pen], Iterable[str]], stream: TextIO) -> None:
    stream.write("".join(f"{line}\n" for line in render(pen_for(stream))))
    stream.flush()
