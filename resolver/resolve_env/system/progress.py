"""How slow work tells the user that it is going on."""

from collections.abc import Callable

Progress = Callable[[str], None]
"""Is given the name of each thing that is fetched, installed or run. Any thread may call it."""


def no_progress(what: str) -> None:
    """Show nothing."""
