"""What a name can hold, and the frames that hold names.

Text, numbers, tuples, dicts and versions stand for themselves. Lists and sets are tuples.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from msgspec import Struct
from packaging.version import Version

from resolve_env.link.distributions.tree import Tree
from resolve_env.link.interpreter.run import Run
from resolve_env.link.miss import PROJECT, Miss
from resolve_env.link.summary.code import UNREADABLE, ClassDef, Def, Stmt, Summary
from resolve_env.model.copies import replace


class Mark(Enum):
    """What stands in for a value that is not known in full."""

    UNKNOWN = "may be anything, or not exist"
    ABSENT = "certainly does not exist"
    SOMETHING = "is true, and nothing more is known"


UNKNOWN, ABSENT, SOMETHING = Mark


@dataclass(eq=False)
class Module:
    """An imported module. The defaults describe one of which nothing is known."""

    name: str
    tree: Tree | None = None
    path: str = ""
    summary: Summary = field(default_factory=lambda: UNREADABLE)
    names: dict[str, object] = field(default_factory=dict)
    stars: list[str] = field(default_factory=list)
    """The modules from which it imports `*`."""
    volatile: frozenset[str] = frozenset()
    """Names that its functions may bind again."""
    possible: frozenset[str] = frozenset()
    """Names that its writes to `globals()` may bind."""
    open: bool = True
    """Whether it may have names beyond all those."""
    redirects: bool = True
    """Whether it may have submodules that no file shows."""
    running: bool = False
    """Whether its import has begun and not ended."""
    misses: tuple[Miss, ...] = ()
    """Why importing it fails."""
    raises: frozenset[str] = frozenset()
    """The kinds of the error that its own code ended with, if it did."""
    for_typing: list[Stmt] = field(default_factory=list)
    """Its statements under `if TYPE_CHECKING`."""
    exports: Module | None = None
    """What `for_typing` or a stub declares, once that has been asked for."""
    stand_in: object = ABSENT
    """What it put in its own place in `sys.modules`."""
    is_stub: bool = False
    """Whether it only describes a compiled module."""

    @property
    def owner(self) -> str:
        """The distribution that it belongs to; empty for a namespace package."""
        return self.tree.name if self.tree else ""

    @property
    def is_own(self) -> bool:
        """Whether it is part of the project's own code."""
        return self.owner == PROJECT

    @property
    def is_package(self) -> bool:
        """Whether it is a folder, with or without an `__init__` file."""
        return not self.path or self.path.rpartition("/")[2].startswith("__init__.")

    def absolute(self, level: int, name: str) -> str:
        """Return the full name of what this module imports as `name` after `level` dots."""
        if not level:
            return name
        parts = self.name.split(".")
        steps_up = level - 1 if self.is_package else level
        base = parts[: max(len(parts) - steps_up, 1)]
        return ".".join(filter(None, (*base, name)))


@dataclass(eq=False)
class Function:
    """A function, with the frame in which it was defined."""

    node: Def
    scope: Frame
    decorators: list[str]
    """Apart from those known to change neither its arguments nor its result."""
    owner: Class | None = None
    whole: Def | None = None
    """The statement with the body that the skeleton left out, once that has been needed."""
    kind: str = ""
    """Whether it is a staticmethod, a classmethod or a property, by that word."""
    overloads: list[Function] = field(default_factory=list)
    """In a stub, the earlier signatures of the same function."""

    @cached_property
    def parsed(self) -> Def:
        """The statement with its signature, and with as much of its body as the skeleton kept."""
        if self.node.unparsed is None:
            return self.node
        from resolve_env.link.summary.summarise import parse_function

        return parse_function(self.node, self.node.unparsed)

    @property
    def module(self) -> Module:
        """The module that defines it."""
        return self.scope.module

    @property
    def name(self) -> str:
        """Its name within that module, such as "Model.forward"."""
        return f"{self.owner.node.name}.{self.node.name}" if self.owner else self.node.name


@dataclass(eq=False)
class Class:
    """A class, with the names that its body binds."""

    node: ClassDef
    module: Module
    bases: list[object]
    decorators: list[str]
    names: dict[str, object] = field(default_factory=dict)
    has_metaclass: bool = False
    """Whether it has one that may change what it does."""
    subclasses: list[Class] = field(default_factory=list)
    """Those that have been defined so far."""

    @property
    def name(self) -> str:
        """The name in its `class` statement."""
        return self.node.name


@dataclass(eq=False)
class Instance:
    """An instance of a class that was read."""

    of: Class
    parts: dict[str, Instance] = field(default_factory=dict)
    """Its attributes that hold instances. No others are tracked."""
    is_exact: bool = True
    """False if it may be of a subclass, as when only an annotation tells its class."""


class Compiled(Struct, frozen=True):
    """A name in a compiled module that has a stub, which is read only if the name is used."""

    module: Module
    name: str


class Site(Struct, frozen=True):
    """Where a call is written, and what it calls."""

    frame: Frame
    line: int
    callee: object
    positional: int
    keywords: tuple[str, ...]


class Arguments(Struct, frozen=True):
    """What a call passes. A function's `*args` and `**kwargs` hold the rest of it in this form."""

    positional: tuple[object, ...] = ()
    keywords: dict[str, object] = {}
    more_positional: bool = False
    more_keywords: bool = False
    """These two say that a `*` or a `**` may pass others."""
    site: Site | None = None
    """The call that these arguments were first written in."""

    def after(self, first: object) -> Arguments:
        """Return them with a `self` or a `cls` in front."""
        return replace(self, positional=(first, *self.positional))


ANY_ARGUMENTS = Arguments(more_positional=True, more_keywords=True)


class Bound(Struct, frozen=True):
    """A method of an instance or of a constant, or the result of `super()`."""

    value: object
    member: object
    """A Function, the name of a constant's method, or the Class in which `super()` was called."""


class Standard(Struct, frozen=True):
    """Something in the standard library, by its dotted name."""

    name: str


@dataclass(eq=False)
class Deferred:
    """A value that is worked out when it is used, given the frame that uses it."""

    force: Callable[[Frame], object]


@dataclass(eq=False, slots=True)
class Frame:
    """A scope that is being executed: the body of a module, a class or a function."""

    module: Module
    names: dict[str, object]
    run: Run
    outer: Frame | None = None
    lazy: bool = False
    """Whether imports and values wait until they are used."""
    super: Bound | None = None
    """What `super()` gives here."""
    in_class: bool = False

    @staticmethod
    def outside() -> Frame:
        """Return a frame in no module, from which to start an import."""
        return Frame(Module(""), {}, Run())

    def used_from(self, user: Frame) -> Frame:
        """Return the frame for a step that was deferred here.

        Such a step sees the names where it was written, and fails where it is used.
        """
        return self if self.run is user.run else replace(self, run=user.run)


def is_constant(value: object) -> bool:
    """Whether a value is known in full and cannot change."""
    if isinstance(value, tuple):
        return all(map(is_constant, value))
    return value is None or isinstance(value, str | int | float | Version)


def is_object(value: object) -> bool:
    """Whether a value is no constant, but certainly exists and is true."""
    return value is SOMETHING or isinstance(value, Module | Function | Class)


def truth(value: object) -> bool | None:
    """Return what `bool(value)` would be, or None if that is not known."""
    if value is None or isinstance(value, str | int | float | tuple | dict | Version):
        return bool(value)
    return True if is_object(value) else None
