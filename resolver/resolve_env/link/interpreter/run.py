"""One line of execution: what has gone wrong on it, and what would catch an error now."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from resolve_env.link.miss import Miss

_BASE_CLASSES = {
    "ModuleNotFoundError": "ImportError",
    "PackageNotFoundError": "ModuleNotFoundError",
}
_MOST_DEEP_CALLS = 2000


def kinds_of(*class_names: str) -> frozenset[str]:
    """Return the names under which an error of these classes is caught."""
    bases = [_BASE_CLASSES[name] for name in class_names if name in _BASE_CLASSES]
    inherited = kinds_of(*bases) if bases else ("Exception", "BaseException")
    return frozenset((*class_names, *inherited))


class RaisedError(Exception):
    """An error of the program under study, on its way to a handler there."""

    def __init__(
        self, kinds: frozenset[str], misses: tuple[Miss, ...], site: object = None
    ) -> None:
        """It comes either from broken links, or from the `raise` statement that is its `site`."""
        self.kinds = kinds
        self.misses = misses
        self.site = site


class UndecidedError(Exception):
    """Leaves a function or module when it is not known whether the rest of it runs."""

    def __init__(self, raises: frozenset[str] = frozenset()) -> None:
        """`raises` has the kinds of the error that ended it, if one did."""
        self.raises = raises


class ReturnedError(Exception):
    """Carries the value of a `return` statement out to the call."""

    def __init__(self, value: object) -> None:
        self.value = value


@dataclass(frozen=True)
class Guard:
    """A `try` block that has been entered and not yet left."""

    catches: frozenset[str]
    doubts: int
    """The run's count when the block was entered."""


@dataclass
class Run:
    """One module's import, through every call that it makes."""

    deep: bool = False
    """Whether calls are followed into any function, or only into those that guard imports."""
    misses: dict[Miss, None] = field(default_factory=dict)
    """The broken links that nothing caught, as an ordered set."""
    guards: list[Guard] = field(default_factory=list)
    doubts: int = 0
    """How many steps so far could have raised an error."""
    handling: RaisedError | None = None
    """The error whose `except` block is running."""
    calls: list[object] = field(default_factory=list)
    """The functions that have been entered and not yet left."""
    calls_left: int = _MOST_DEEP_CALLS
    versions_read: list[str] = field(default_factory=list)
    """The distributions whose versions have been asked for, in order."""

    def catches(self, kinds: frozenset[str]) -> bool:
        """Whether a `try` around the current step would catch an error of these kinds."""
        return any(guard.catches & kinds for guard in self.guards)

    def fail(self, misses: Iterable[Miss], kinds: frozenset[str] | None = None) -> None:
        """Raise broken links to the program's handler, or else record them.

        With no handler the run goes on, so that one pass finds every broken link.
        """
        misses = tuple(misses)
        if not misses:
            return
        kinds = kinds or kinds_of(misses[0].error)
        if self.catches(kinds):
            raise RaisedError(kinds, misses)
        # After a step that could have raised, the rest of a `try` may be skipped.
        if all(guard.doubts == self.doubts for guard in self.guards):
            self.misses.update(dict.fromkeys(misses))

    def throw(self, kinds: frozenset[str], site: object = None) -> None:
        """Raise an error that is no broken link. With no handler, what follows is undecided."""
        if self.catches(kinds):
            raise RaisedError(kinds, (), site)
        raise UndecidedError(kinds)
