"""The ways by which a project can come to a module that a rule breaks: see routes.toml."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

import msgspec

from resolve_env.knowledge import Knowledge
from resolve_env.system.table import Texts


class Routes(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """What is known to lead to one module, besides its own name."""

    exported_as: Texts = ()
    """Names whose import certainly imports the module."""
    also_through: Texts = ()
    """Other names of the same package that may use it."""
    used_by: Texts = ()
    """Packages that may use it, whatever is done with them."""
    partly_used_by: dict[str, Texts] = {}
    """Packages that import it, and use it only through these names."""
    not_used_by: Texts = ()
    """Packages that need its distribution, and never import it."""

    @property
    def names(self) -> Texts:
        """Every name that may lead to the module."""
        through_others = (name for names in self.partly_used_by.values() for name in names)
        return (*self.exported_as, *self.also_through, *through_others)


def routes_to(module: str, knowledge: Knowledge) -> Routes:
    """Return what the knowledge base says of a module, which for most is nothing."""
    return msgspec.convert(knowledge.routes.get(module, {}), Routes)


def top_level(name: str) -> str:
    """Return the first part of a dotted name."""
    return name.partition(".")[0]


def is_within(name: str, patterns: Iterable[str]) -> bool:
    """Whether a dotted name is one of these, or lies below one."""
    depth = name.count(".")
    return overlaps(name, (pattern for pattern in patterns if pattern.count(".") <= depth))


def overlaps(name: str, patterns: Iterable[str]) -> bool:
    """Whether a dotted name is one of these, or lies below or above one."""
    parts = name.split(".")
    return any(all(map(fnmatchcase, parts, pattern.split("."))) for pattern in patterns)
