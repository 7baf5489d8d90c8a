"""A module's summary: a small language that keeps only what can decide a link.

It depends on nothing but the module's text, so it can be cached by content.
"""

from __future__ import annotations

import msgspec

# Part of every cache key. Raise it when summaries or the answers drawn from them change.
REVISION = 2


class Node(msgspec.Struct, array_like=True, omit_defaults=True, gc=False, tag=True):
    pass


class Const(Node):
    value: str | int | float | bool | None


class Name(Node):
    name: str


class Attr(Node):
    base: Expr
    name: str
    line: int


class Call(Node):
    function: Expr
    arguments: list[Expr]
    keywords: dict[str, Expr]
    spread: bool
    """Whether `*` or `**` passes more."""
    line: int


class Op(Node):
    """An operator by the name of its `ast` class. "?" only evaluates its parts."""

    sign: str
    parts: list[Expr]


class Comprehension(Node):
    target: Expr
    over: Expr
    element: Expr
    pairs: bool


class Import(Node):
    module: str
    alias: str
    line: int


class From(Node):
    level: int
    module: str
    names: list[tuple[str, str]]
    """Each with the name that it is bound to."""
    line: int


class FolderImport(Node):
    """A loop that imports each file of the module's own folder whose name ends in this."""

    ending: str


class Assign(Node):
    targets: list[Expr]
    value: Expr


class Signature(Node):
    positional: list[str]
    named: list[str]
    """Those that can be given as keywords."""
    defaults: dict[str, Expr]
    takes_any: bool


class Def(Node):
    name: str
    key: str
    """The same in the skeleton and in the full summary."""
    signature: Signature
    decorators: list[Expr]
    body: list[Stmt] | None
    """None where it was cut, or where a call does not run it."""


class ClassDef(Node):
    name: str
    bases: list[Expr]
    decorators: list[Expr]
    fields: list[str]
    has_metaclass: bool
    body: list[Stmt]


class If(Node):
    test: Expr
    body: list[Stmt]
    orelse: list[Stmt]
    for_typing: bool = False


class Handler(Node):
    catches: list[str]
    body: list[Stmt]


class Try(Node):
    body: list[Stmt]
    handlers: list[Handler]
    orelse: list[Stmt]


class For(Node):
    target: Expr
    over: Expr
    body: list[Stmt]


class Return(Node):
    value: Expr


class Raise(Node):
    error: Expr | None


Expr = Const | Name | Attr | Call | Op | Comprehension
Stmt = Import | From | FolderImport | Assign | Def | ClassDef | If | Try | For | Return | Raise
OPAQUE = Op("?", [])


class Summary(Node):
    body: list[Stmt]
    dynamic: bool = False
    """Whether it may make names that its text does not hold, or could not be parsed."""
    redirects: bool = False
    """Whether it changes where modules are found."""
    alters_path: bool = False
    volatile: list[str] = []
    """Names that its functions may bind again."""
    possible: list[str] = []
    """Names that its writes to `globals()` may bind."""
    patches: list[str] = []
    """What it passes to `setattr`."""
    words: list[str] = []
    """Its strings that could be names."""
    affixes: list[str] = []
    """How the names begin or end that a `__getattr__` here makes up."""


UNREADABLE = Summary([], dynamic=True, redirects=True)
