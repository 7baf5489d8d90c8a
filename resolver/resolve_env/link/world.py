"""A set of distributions on a target: where each module would be found."""

import hashlib
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec import Struct
from packaging.version import Version

from resolve_env.knowledge import Knowledge
from resolve_env.link.distributions.tree import Tree
from resolve_env.link.summary.code import REVISION
from resolve_env.model.bounds import Bounds
from resolve_env.model.copies import replace
from resolve_env.model.target import Target


def _by_module(table: dict[tuple[int, int], str]) -> dict[str, tuple[int, int]]:
    return {module: python for python, modules in table.items() for module in modules.split()}


# The first Python without each standard module, and with each: from the "What's New" pages.
_REMOVED_IN = _by_module(
    {
        (3, 9): "dummy_threading",
        (3, 10): "formatter parser symbol",
        (3, 11): "binhex",
        (3, 12): "asynchat asyncore distutils imp smtpd",
        (3, 13): "aifc audioop cgi cgitb chunk crypt imghdr lib2to3 mailcap msilib nis nntplib "
        "ossaudiodev pipes sndhdr spwd sunau telnetlib uu xdrlib",
    }
)
_ADDED_IN = _by_module(
    {(3, 9): "graphlib zoneinfo", (3, 11): "tomllib", (3, 14): "annotationlib compression"}
)
# Whether these exist depends on the system, on how Python was built, or on who made the venv.
_SOMETIMES = {"curses", "dbm", "fcntl", "grp", "msvcrt", "nt", "pip", "posix", "pty", "pwd", "tty"}
_SOMETIMES |= {"readline", "resource", "sitecustomize", "syslog", "termios", "test", "tkinter"}
_SOMETIMES |= {"winreg", "winsound", "__main__"}
# A target with no patch number stands for an up-to-date one.
_LATEST = 99


class World(Struct, frozen=True, dict=True):
    """Everything that code could import, if these distributions were installed on a target."""

    trees: Sequence[Tree]
    target: Target
    knowledge: Knowledge
    complete: bool = True
    """Whether these are all the distributions that there are."""

    @cached_property
    def key(self) -> str:
        """A hash of all that an answer about this world depends on."""
        facts = [
            REVISION,
            sys.version_info[:2],
            # Of the GPUs, all that matters is whether there are none. So a fleet shares answers.
            replace(self.target, gpus=None, driver=None).as_settings(patch=True),
            self.target.gpus == (),
            self.complete,
            self.knowledge.digest,
            *(tree.key for tree in self.trees),
        ]
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    @cached_property
    def by_name(self) -> dict[str, Tree]:
        """The first tree of each distribution."""
        return {tree.name: tree for tree in reversed(self.trees)}

    @cached_property
    def by_top(self) -> dict[str, list[Tree]]:
        """The trees that have each top-level module."""
        trees: dict[str, list[Tree]] = {}
        for tree in self.trees:
            for top in tree.top_level:
                trees.setdefault(top, []).append(tree)
        return trees

    @cached_property
    def python(self) -> tuple[int, ...]:
        """The target's major, minor and patch version of Python."""
        release = (self.target.python or Version("3")).release
        return (*release, _LATEST, _LATEST)[:3]

    def with_tree(self, tree: Tree) -> "World":
        """Return this world with a tree in place of any others of its distribution."""
        others = (other for other in self.trees if other.name != tree.name)
        return replace(self, trees=[tree, *others])

    def find(self, module: str) -> list[tuple[Tree, str]]:
        """Return each tree that has a module, with the path of its file.

        The path is empty for a namespace package, which counts only if no tree has a file.
        """
        trees = self.by_top.get(module.partition(".")[0], ())
        locations = [(tree, tree.modules[module]) for tree in trees if module in tree.modules]
        with_file = [(tree, path) for tree, path in locations if path]
        return with_file or locations

    def in_standard_library(self, top: str) -> bool | None:
        """Whether the target's Python comes with a top-level module; None if it may or may not."""
        if top in _SOMETIMES:
            return None
        if top in _REMOVED_IN:
            return self.python < _REMOVED_IN[top]
        if top in _ADDED_IN:
            return self.python >= _ADDED_IN[top]
        if top.startswith("_") and top != "__future__":
            return None
        return top in sys.stdlib_module_names

    def python_lacks(self, module: str, name: str) -> bool:
        """Whether a name is in a standard module of other Pythons, and not of the target's."""
        pythons = self.knowledge.standard_names.get(module, {}).get(name)
        python = self.target.python
        return bool(
            pythons and python and Version(f"{python.major}.{python.minor}") not in Bounds(pythons)
        )

    def makes_name(self, tree: Tree | None, module: str, name: str) -> bool | None:
        """Whether a release makes a name while it runs; None if the knowledge base does not say."""
        releases = self.knowledge.made_names.get(module, {}).get(name)
        if not (releases and tree and tree.version and tree.name == module.partition(".")[0]):
            return None
        return Version(tree.version) in Bounds(releases)

    def comes_with_a_host(self, module: str) -> bool:
        """Whether no package here has a module, because a hosted notebook brings it."""
        is_hosts = f"{module}.".startswith(self.knowledge.host_module_prefixes)
        return is_hosts and not self.find(module)

    def usual_provider(self, module: str) -> Tree | None:
        """Return the distribution here that has had a top-level module in other releases."""
        names = self.knowledge.module_providers.get(module, ())
        return next((self.by_name[name] for name in names if name in self.by_name), None)

    def could_appear(self, module: str, path_makers: Iterable[Tree]) -> bool:
        """Whether a module that no file list shows could be importable all the same.

        A build may make it. Or it lies deeper in a distribution that adds to `sys.path`: one of the
        `path_makers`, or one with a .pth file.
        """
        namesake = self.by_name.get(module.replace("_", "-").lower())
        owners = (self.usual_provider(module), namesake)
        if not self.complete or any(tree and not tree.complete for tree in owners):
            return True
        path = module.replace(".", "/")
        forms = (f"/{path}/", f"/_{path}/", f"/{path}.")
        trees = (*path_makers, *self._trees_with_pth)
        return any(form in tree.listing for tree in trees for form in forms)

    @cached_property
    def _trees_with_pth(self) -> list[Tree]:
        return [tree for tree in self.trees if tree.complete and _has_pth(tree)]


def _has_pth(tree: Tree) -> bool:
    return any(path.endswith(".pth") and "/" not in path for path in tree.files())


def is_standard_in_other_pythons(top: str) -> bool:
    """Whether a top-level module has been added to the standard library, or taken from it."""
    return top in _REMOVED_IN or top in _ADDED_IN
