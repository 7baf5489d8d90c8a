"""The state that all parts of the interpreter share."""

from collections.abc import Callable, Collection
from types import MethodType
from typing import Any

from resolve_env.link.distributions.tree import Tree
from resolve_env.link.interpreter.values import Frame, Function, Module
from resolve_env.link.miss import Miss
from resolve_env.link.summary.code import Expr, Stmt, Summary
from resolve_env.link.world import World

LoadSummary = Callable[[Tree, str, str], Summary]
"""Gives the summary of a module from its tree, its name and its path."""


class Program:
    """One imagined Python process: what it has imported, and what has been learned on the way."""

    def __init__(
        self,
        world: World,
        load_summary: LoadSummary,
        read_in_full: Collection[str] | None,
        execute: Callable[["Program", list[Stmt], Frame], None],
        evaluate: Callable[["Program", Expr, Frame], object],
    ) -> None:
        """Use `statements.new_program`, which supplies `execute` and `evaluate`."""
        self.world = world
        self.load_summary = load_summary
        self.execute: Callable[[list[Stmt], Frame], None] = MethodType(execute, self)
        """Follows a block. An import or a call needs this, and is itself part of a block."""
        self.evaluate: Callable[[Expr, Frame], object] = MethodType(evaluate, self)
        self.modules: dict[str, Module] = {}
        """As `sys.modules`."""
        self.executed: set[str] = set()
        """Those of them whose code has been read."""
        self.failing: set[str] = set()
        """The top-level modules below which some import fails."""
        self.doubtful: dict[Miss, None] = {}
        """Broken links in the project's code that may never run."""
        self.caught: dict[Miss, None] = {}
        """Broken links that the project's code has a handler for."""
        self.scripts: Collection[str] = ()
        """The modules whose `__name__` is "__main__"."""
        self.set_variables: set[str] = set()
        """Environment variables are taken to be unset, unless code that was read names them."""
        self.path_makers: set[Tree] = set()
        """The distributions whose imported code may have added to `sys.path`."""
        self.assigned: set[str] = set()
        """The attributes that code has set on an instance, or on a part of the standard library."""
        self.decorated: Function | None = None
        """The function whose decorators are being tried, while they are."""
        self.comparisons = 0
        """How many versions have been compared so far."""
        self.last_compared: list[Any] = []
        """The two sides of the last such comparison."""
        self._read_in_full = read_in_full

    def reads_lazily(self, module: str) -> bool:
        """Whether a module is read no further than a question needs."""
        return self._read_in_full is not None and module not in self._read_in_full
