"""A module's summary: a small language that keeps only what can decide a link.

It depends on nothing but the module's text, so it can be cached by content.
"""

from __future__ import annotations

from typing import Final

import msgspec

# Part of every cache key. Raise it when summaries or the answers drawn from them change.
REVISION = 9

# The signs of the operators that `ast` has no class for.
UNKNOWN_SIGN: Final = "?"
"""Only evaluates its parts. The result is unknown."""
GROW: Final = "grow"
"""Adds the items of its second part to the container that its first part names."""
ASSERT: Final = "assert"
"""Fails if its part is false."""
ANNOTATION: Final = "annotation"
"""Evaluates its parts on the Pythons that evaluate annotations."""


class Node(msgspec.Struct, array_like=True, omit_defaults=True, gc=False, tag=True):
    """Any part of a summary. It is cached as its class's name and then its fields, in order."""


class Const(Node):
    """A literal."""

    value: str | int | float | bool | None


class Name(Node):
    """A bare name."""

    name: str


class Attr(Node):
    """An attribute, `base.name`."""

    base: Expr
    name: str
    line: int


class Call(Node):
    """A call. Of its positional arguments, only those before any `*` are kept."""

    function: Expr
    arguments: list[Expr]
    keywords: dict[str, Expr]
    spreads: list[str]
    """What passes more: "*args" or "**options" for a bare name, and else "*" or "**"."""
    line: int


class Op(Node):
    """An operator and its operands."""

    sign: str
    """The name of its `ast` class, or one of the signs above."""
    parts: list[Expr]


class Comprehension(Node):
    """A comprehension with one loop and no condition."""

    target: Expr
    over: Expr
    element: Expr
    pairs: bool
    """Whether it makes a dict, with each element a key and its value."""


class Import(Node):
    """An `import` of one module."""

    module: str
    alias: str
    line: int

    @property
    def bound_name(self) -> str:
        """The name that the statement binds."""
        return self.alias or self.module.partition(".")[0]


class From(Node):
    """A `from module import ...` statement."""

    level: int
    """How many dots come before the module."""
    module: str
    names: list[tuple[str, str]]
    """Each with the name that it is bound to."""
    line: int

    @property
    def is_star(self) -> bool:
        """Whether it imports `*`."""
        return self.names[0][0] == "*"


class FolderImport(Node):
    """A loop that imports each file of the module's own folder whose name has one ending."""

    ending: str


class Assign(Node):
    """An assignment. With no targets, it is an expression that is evaluated for its effects."""

    targets: list[Expr]
    value: Expr


class Signature(Node):
    """The parameters of a function."""

    positional: list[str]
    named: list[str]
    """Those that can be given as keywords."""
    defaults: dict[str, Expr]
    takes_any: bool
    """Whether it has `**kwargs`."""
    takes_more: bool = False
    """Whether it has `*args`."""


class Forwarding(Node):
    """Those of a function's `*args` and `**kwargs` that it passes on as it got them."""

    positional: str = ""
    keywords: str = ""
    taken: list[Expr] = []
    """The keywords that it takes out or sets first."""


class Unparsed(Node):
    """The text of a function that has not been needed yet."""

    text: str
    evaluates_annotations: bool


class Def(Node):
    """A `def` statement."""

    name: str
    key: str
    """Tells it from the module's other functions, alike in the skeleton and the full summary."""
    signature: Signature
    decorators: list[Expr]
    body: list[Stmt] | None
    """None where it was cut, or where a call does not run it."""
    returns: str = ""
    """Its return annotation, if that is one dotted name."""
    forwarding: Forwarding | None = None
    unparsed: Unparsed | None = None
    """If there is this, only the name, the key and the decorators are filled in."""


class ClassDef(Node):
    """A `class` statement."""

    name: str
    bases: list[Expr]
    decorators: list[Expr]
    fields: list[str]
    """The names that its body annotates, which a dataclass takes as keywords."""
    options: list[Expr]
    """Its keywords, such as its metaclass."""
    body: list[Stmt]


class If(Node):
    """An `if` statement. With an OPAQUE test, it stands for any code that may not run."""

    test: Expr
    body: list[Stmt]
    orelse: list[Stmt]
    for_typing: bool = False
    """Whether the test is TYPE_CHECKING, alone or in an `or`."""


class Handler(Node):
    """An `except` block, with the names of the classes that it catches."""

    catches: list[str]
    body: list[Stmt]


class Try(Node):
    """A `try` statement. What was in its `finally` block comes after it."""

    body: list[Stmt]
    handlers: list[Handler]
    orelse: list[Stmt]


class For(Node):
    """A `for` loop with no `break`, `continue` or `else`."""

    target: Expr
    over: Expr
    body: list[Stmt]


class Return(Node):
    """A `return` statement."""

    value: Expr


class Raise(Node):
    """A `raise` statement."""

    error: Expr | None


Expr = Const | Name | Attr | Call | Op | Comprehension
Stmt = Import | From | FolderImport | Assign | Def | ClassDef | If | Try | For | Return | Raise
OPAQUE = Op(UNKNOWN_SIGN, [])
"""An expression of which nothing is known."""


class Summary(Node):
    """A module's statements, and what a search of its text shows beyond them."""

    body: list[Stmt]
    dynamic: bool = False
    """Whether it may make names that its text does not hold, or could not be parsed."""
    redirects: bool = False
    """Whether it changes where modules are found."""
    alters_path: bool = False
    """Whether it may add to `sys.path`."""
    volatile: list[str] = []
    """Names that its functions may bind again."""
    possible: list[str] = []
    """Names that its writes to `globals()` may bind."""
    patches: list[str] = []
    """What it passes to `setattr`."""
    attributes_set: list[str] = []
    """The attributes that it may give to other objects, in ways that are not followed."""
    words: list[str] = []
    """Its strings that could be names."""
    affixes: list[str] = []
    """How the names begin or end that a `__getattr__` here makes up."""
    stored: list[str] = []
    """The attributes that it assigns to, on any object. Only a whole summary has these."""
    stores_any: bool = True
    """Whether it may also assign to attributes that its text does not name."""


UNREADABLE = Summary([], dynamic=True, redirects=True)
"""The summary of a file that could not be parsed."""
