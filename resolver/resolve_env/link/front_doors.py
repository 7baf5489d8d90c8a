"""The modules of a distribution that people import: its main ones, and its public submodules."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from packaging.utils import canonicalize_name

from resolve_env.knowledge import Knowledge
from resolve_env.link.distributions.tree import Tree
from resolve_env.link.world import World
from resolve_env.model.side_code import SIDE_FOLDERS

# A module that is private, or that was packaged by mistake.
_STRAY_MODULE = re.compile(rf"_|({SIDE_FOLDERS}|testing|scripts|tools|setup|src|conftest)$")


class Submodule(NamedTuple):
    """A module that people may import, and that an import of its package need not reach."""

    name: str
    is_popular: bool
    """Whether the knowledge base lists it as one that most of the package's users import."""


def main_modules(tree: Tree, knowledge: Knowledge) -> list[str]:
    """Return the modules that someone who asks for a distribution will import.

    Those are the ones named after it, or else those known to be its own, or else its only one.
    """
    spellings = {tree.name.replace("-", joint) for joint in ("_", ".", "")}
    known = [module for module, names in knowledge.module_providers.items() if tree.name in names]
    present = {name for name in (*spellings, *known, *tree.top_level) if tree.modules.get(name)}
    namesakes = [module for module in present if module.lower() in spellings]
    if chosen := namesakes or present.intersection(known):
        return sorted(chosen)
    public = [top for top in tree.top_level if top in present and not _STRAY_MODULE.match(top)]
    if public:
        return public if len(public) == 1 else []
    parts = _parts_of_namespaces(tree)
    namesakes = [part for part in parts if canonicalize_name(part) == tree.name]
    return namesakes or (parts if len(parts) == 1 else [])


def submodules(world: World, direct: Collection[str]) -> Iterator[Submodule]:
    """Yield the popular submodules of every package, and then the public ones of direct ones."""
    for tree in world.by_name.values():
        for name in world.knowledge.popular_submodules.get(tree.name, ()):
            if tree.modules.get(name):
                yield Submodule(name, is_popular=True)
    for package in sorted(world.by_name.keys() & direct):
        tree = world.by_name[package]
        mains = main_modules(tree, world.knowledge)
        for name in _children(tree, mains) if mains else _parts_of_namespaces(tree):
            yield Submodule(name, is_popular=False)


def _children(tree: Tree, parents: Collection[str]) -> list[str]:
    """Return the public modules that lie directly in these packages."""
    children = (name for name in tree.modules if name.rpartition(".")[0] in parents)
    return sorted(name for name in children if tree.modules[name] and _is_public(name))


def _parts_of_namespaces(tree: Tree) -> list[str]:
    """Return the outermost public packages that lie in a namespace, as google.genai does."""
    parts = []
    for name, path in tree.modules.items():
        if path.endswith("/__init__.py") and "." in name and _is_public(name):
            ancestors = (name[: dot.start()] for dot in re.finditer(r"\.", name))
            if not any(tree.modules[ancestor] for ancestor in ancestors):
                parts.append(name)
    return sorted(parts)


def _is_public(module: str) -> bool:
    return all(part.isidentifier() and not _STRAY_MODULE.match(part) for part in module.split("."))
