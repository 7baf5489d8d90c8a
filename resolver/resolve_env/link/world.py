"""A set of distributions on a target: where each module would be found."""

import hashlib
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.version import Version

from resolve_env.knowledge import Knowledge
from resolve_env.link.distributions.tree import Tree
from resolve_env.link.summary.code import REVISION
from resolve_env.model.target import Target

# The first Python without each, and with each: from the "What's New" pages.
_REMOVED = {
    (3, 9): "dummy_threading",
    (3, 10): "formatter parser symbol",
    (3, 11): "binhex",
    (3, 12): "asynchat asyncore distutils imp smtpd",
    (3, 13): "aifc audioop cgi cgitb chunk crypt imghdr lib2to3 mailcap msilib nis nntplib "
    "ossaudiodev pipes sndhdr spwd sunau telnetlib uu xdrlib",
}
_ADDED = {(3, 9): "graphlib zoneinfo", (3, 11): "tomllib", (3, 14): "annotationlib compression"}
_CHANGES = {
    name: (version, table is _ADDED)
    for table in (_REMOVED, _ADDED)
    for version, names in table.items()
    for name in names.split()
}
# Whether these exist depends on the system, on how Python was built, or on who made the venv.
_SOMETIMES = {"curses", "dbm", "fcntl", "grp", "msvcrt", "nt", "pip", "posix", "pty", "pwd", "tty"}
_SOMETIMES |= {"readline", "resource", "sitecustomize", "syslog", "termios", "test", "tkinter"}
_SOMETIMES |= {"winreg", "winsound", "__main__"}


@dataclass(frozen=True)
class World:
    trees: Sequence[Tree]
    target: Target
    knowledge: Knowledge
    complete: bool = True
    """Whether these are all the distributions that there are."""

    @cached_property
    def key(self) -> str:
        target = self.target
        facts = [REVISION, sys.version_info[:2], target.as_settings(patch=True), self.complete]
        text = repr([*facts, self.knowledge.digest, *(tree.key for tree in self.trees)])
        return hashlib.sha256(text.encode()).hexdigest()

    @cached_property
    def by_name(self) -> dict[str, Tree]:
        return {tree.name: tree for tree in reversed(self.trees)}

    @cached_property
    def by_top(self) -> dict[str, list[Tree]]:
        found: dict[str, list[Tree]] = {}
        for tree in self.trees:
            for top in tree.top_level:
                found.setdefault(top, []).append(tree)
        return found

    @cached_property
    def python(self) -> tuple[int, ...]:
        release = (self.target.python or Version("3")).release
        # A target with no patch number stands for an up-to-date one.
        return (*release, 99, 99)[:3]

    def with_tree(self, tree: Tree) -> "World":
        return replace(self, trees=[tree, *(x for x in self.trees if x.name != tree.name)])

    def find(self, module: str) -> list[tuple[Tree, str]]:
        """Each tree that has the module, with its file; those of a namespace package have none."""
        trees = self.by_top.get(module.partition(".")[0], ())
        found = [(tree, tree.modules[module]) for tree in trees if module in tree.modules]
        return [pair for pair in found if pair[1]] or found

    def in_standard_library(self, top: str) -> bool | None:
        if top in _SOMETIMES:
            return None
        if top in _CHANGES:
            version, added = _CHANGES[top]
            return added == (self.python >= version)
        return (
            None if top.startswith("_") and top != "__future__" else top in sys.stdlib_module_names
        )

    def usual_provider(self, module: str) -> Tree | None:
        """The distribution here that other releases of have had this top-level module."""
        names = self.knowledge.module_providers.get(module, ())
        return next((self.by_name[name] for name in names if name in self.by_name), None)

    def could_appear(self, module: str, path_makers: Iterable[Tree]) -> bool:
        """Whether a module that no file list shows could be importable all the same."""
        owners = (self.usual_provider(module), self.by_name.get(module.replace("_", "-").lower()))
        if not self.complete or any(tree and not tree.complete for tree in owners):
            return True
        path = module.replace(".", "/")
        forms = (f"/{path}/", f"/_{path}/", f"/{path}.")
        trees = (*path_makers, *self._with_pth)
        return any(form in tree.listing for tree in trees for form in forms)

    @cached_property
    def _with_pth(self) -> list[Tree]:
        whole = (tree for tree in self.trees if tree.complete)
        return [x for x in whole if any(y.endswith(".pth") and "/" not in y for y in x.files())]
