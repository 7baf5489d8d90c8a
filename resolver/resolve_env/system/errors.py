"""The errors that reach users. Each class has its own exit status."""

from collections.abc import Iterable


class ResolveEnvError(Exception):
    """Base of every expected error. The hint says what to try."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class InputError(ResolveEnvError):
    """A file, flag or setting is wrong."""


class IncompleteError(ResolveEnvError):
    """The work could not be finished: the network, the disk or a limit stopped it."""


def did_you_mean(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """Return a hint that names the choice nearest to a word, or `otherwise` if none is near."""
    from difflib import get_close_matches

    by_lower = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), by_lower, n=1, cutoff=0.7)
    return f"did you mean {by_lower[close[0]]}?" if close else otherwise
