"""Where the interpreter is, and what would catch an error there."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from resolve_env.link.interpreter.values import Bound, Module
from resolve_env.link.miss import Miss

_PARENTS = {"ModuleNotFoundError": "ImportError", "PackageNotFoundError": "ModuleNotFoundError"}


def kinds_of(*names: str) -> frozenset[str]:
    """The names under which an error of these classes is caught."""
    parents = [_PARENTS[name] for name in names if name in _PARENTS]
    return frozenset((*names, *(kinds_of(*parents) if parents else ("Exception", "BaseException"))))


class RaisedError(Exception):
    """An error of the program under study, on its way to a handler there."""

    def __init__(
        self, kinds: frozenset[str], misses: tuple[Miss, ...], site: object = None
    ) -> None:
        self.kinds = kinds
        self.misses = misses
        self.site = site


class UndecidedError(Exception):
    """Whether the rest of this function or module runs is not known."""

    def __init__(self, raises: frozenset[str] = frozenset()) -> None:
        self.raises = raises


class ReturnedError(Exception):
    def __init__(self, value: object) -> None:
        self.value = value


@dataclass(frozen=True)
class Guard:
    catches: frozenset[str]
    doubts: int


@dataclass
class Run:
    """One module's import, through every call that it makes."""

    deep: bool = False
    """Whether calls are followed into any function, or only into those that guard imports."""
    misses: dict[Miss, None] = field(default_factory=dict)
    guards: list[Guard] = field(default_factory=list)
    doubts: int = 0
    """How many steps so far could have raised an error."""
    handling: RaisedError | None = None
    calls: list[object] = field(default_factory=list)
    calls_left: int = 2000

    def catches(self, kinds: frozenset[str]) -> bool:
        return any(guard.catches & kinds for guard in self.guards)

    def fail(self, misses: Iterable[Miss], kinds: frozenset[str] | None = None) -> None:
        """With no handler the run goes on, so that one pass finds every broken link."""
        if not (misses := tuple(misses)):
            return
        if self.catches(kinds := kinds or kinds_of(misses[0].error)):
            raise RaisedError(kinds, misses)
        # After a step that could have raised, the rest of a `try` may be skipped.
        if all(guard.doubts == self.doubts for guard in self.guards):
            self.misses.update(dict.fromkeys(misses))

    def throw(self, kinds: frozenset[str], site: object = None) -> None:
        raise RaisedError(kinds, (), site) if self.catches(kinds) else UndecidedError(kinds)


@dataclass(eq=False, slots=True)
class Frame:
    module: Module
    names: dict[str, object]
    run: Run
    outer: Frame | None = None
    lazy: bool = False
    """Whether imports and values wait until they are used."""
    super: Bound | None = None
    in_class: bool = False
