"""Ending cleanly when asked to, and not while something is half undone."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Windows has no SIGHUP.
_ENDING = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP came. Like Ctrl-C, it runs every `finally` on its way out."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number


def raise_on_termination() -> None:
    """Make SIGTERM and SIGHUP raise Terminated. Only a program may do this, not a library."""
    for each in _ENDING:
        # Under nohup, SIGHUP is ignored and must stay so.
        if signal.getsignal(each) == signal.SIG_DFL:
            signal.signal(each, _terminate)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ignore Ctrl-C, SIGTERM and SIGHUP while a short block runs."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Only the main thread is ever interrupted.
        return
    handlers = {each: signal.signal(each, signal.SIG_IGN) for each in (signal.SIGINT, *_ENDING)}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)


def _terminate(number: int, frame: object) -> None:
    # A closing terminal may send several, and the second would cut the cleaning up short.
    for each in _ENDING:
        signal.signal(each, signal.SIG_IGN)
    raise Terminated(number)
