"""What a name can hold. Text, numbers, tuples, dicts and versions stand for themselves."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING

from packaging.version import Version

from resolve_env.link.distributions.tree import Tree
from resolve_env.link.miss import PROJECT, Miss
from resolve_env.link.summary.code import UNREADABLE, ClassDef, Def, Stmt, Summary

if TYPE_CHECKING:
    from resolve_env.link.interpreter.run import Frame


class Mark(Enum):
    UNKNOWN = "may be anything, or not exist"
    ABSENT = "certainly does not exist"
    SOMETHING = "is true, and nothing more is known"


UNKNOWN, ABSENT, SOMETHING = Mark


@dataclass(eq=False)
class Module:
    name: str
    tree: Tree | None = None
    path: str = ""
    summary: Summary = field(default_factory=lambda: UNREADABLE)
    names: dict[str, object] = field(default_factory=dict)
    stars: list[str] = field(default_factory=list)
    volatile: frozenset[str] = frozenset()
    possible: frozenset[str] = frozenset()
    open: bool = True
    """Whether it may have names beyond all those."""
    redirects: bool = True
    """Whether it may have submodules that no file shows."""
    running: bool = False
    misses: tuple[Miss, ...] = ()
    """Why importing it fails."""
    raises: frozenset[str] = frozenset()
    for_typing: list[Stmt] = field(default_factory=list)
    exports: Module | None = None
    """What `for_typing` or a stub declares, once that has been asked for."""
    stand_in: object = ABSENT
    """What it put in its own place in `sys.modules`."""

    @property
    def owner(self) -> str:
        return self.tree.name if self.tree else ""

    @property
    def is_own(self) -> bool:
        return self.owner == PROJECT

    @property
    def is_package(self) -> bool:
        return not self.path or self.path.rpartition("/")[2].startswith("__init__.")

    def absolute(self, level: int, name: str) -> str:
        if not level:
            return name
        parts = self.name.split(".")
        return ".".join(
            filter(None, (*parts[: max(len(parts) - level + self.is_package, 1)], name))
        )


@dataclass(eq=False)
class Function:
    node: Def
    scope: Frame
    decorators: list[str]
    """Apart from those known to change neither its arguments nor its result."""
    owner: Class | None = None
    whole: list[Stmt] | None = None
    """The body that the skeleton left out, once it has been needed."""


@dataclass(eq=False)
class Class:
    node: ClassDef
    module: Module
    bases: list[object]
    decorators: list[str]
    names: dict[str, object] = field(default_factory=dict)


@dataclass(eq=False)
class Instance:
    of: Class
    parts: dict[str, Instance] = field(default_factory=dict)


@dataclass(frozen=True)
class Bound:
    """A method of an instance or of a constant, or the result of `super()`."""

    value: object
    member: object


@dataclass(frozen=True)
class Standard:
    """Something in the standard library, by its dotted name."""

    name: str


@dataclass(eq=False)
class Deferred:
    """Worked out when it is first used, in the frame that uses it."""

    force: Callable[[Frame], object]


def is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(is_constant, value))
    return value is None or isinstance(value, str | int | float | Version)


def is_object(value: object) -> bool:
    return value is SOMETHING or isinstance(value, Module | Function | Class)


def truth(value: object) -> bool | None:
    if value is None or isinstance(value, str | int | float | tuple | dict | Version):
        return bool(value)
    return True if is_object(value) else None
