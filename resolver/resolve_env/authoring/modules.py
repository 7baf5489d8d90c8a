"""`rules modules`: the table from modules to their providers, read from wheels' own listings."""

import re
import sys
from collections.abc import Iterator, Sequence

import tomlkit
from packaging.utils import canonicalize_name

from resolve_env.config.indexes import catalog_for, sources_for
from resolve_env.config.load import Config
from resolve_env.config.machine import find_machine
from resolve_env.link.distributions.published import published_tree
from resolve_env.link.distributions.tree import Tree
from resolve_env.model.copies import replace
from resolve_env.model.target import ASSUMED_TARGET
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.release import final_releases
from resolve_env.system.progress import Progress

_HEADER = """\
# The distributions that provide each module, as their newest wheels list them. A module with
# several is never added for, unless modules.toml names its usual one. To write this again, with
# more packages: resolve-env rules modules [PACKAGE...]

"""
_DEEPEST_NAMESPACE = 4
_MOST_UNLIKE_ITS_NAME = 2


def modules_table(
    packages: Sequence[str], config: Config, progress: Progress
) -> tuple[str, list[str]]:
    """Return the text of providers.toml with these packages too, and those that give no module."""
    knowledge = config.knowledge
    names = sorted({*map(canonicalize_name, packages), *knowledge.known_providers})
    machine = find_machine(replace(ASSUMED_TARGET, gpus=()), None, knowledge)
    providers: dict[str, list[str]] = {}
    left_out = []
    with catalog_for(config, machine, sources_for(config.settings), progress) as catalog:
        for name in names:
            tree = _newest_wheel(catalog, name)
            modules = own_modules(tree, knowledge.common_names) if tree else []
            for module in modules:
                providers.setdefault(module, []).append(name)
            if not modules:
                left_out.append(name)
    in_order = {module: providers[module] for module in sorted(providers, key=str.lower)}
    return _HEADER + tomlkit.dumps(in_order), left_out


def own_modules(tree: Tree, common_names: frozenset[str]) -> list[str]:
    """Return the modules that a wheel is there to provide, and not those packaged by mistake."""
    public = [
        module
        for module in _outermost_modules(tree)
        if module.partition(".")[0] not in common_names | sys.stdlib_module_names
        if not any(part.startswith("_") or not part.isidentifier() for part in module.split("."))
    ]
    namesakes = [module for module in public if _are_alike(module, tree.name)]
    return namesakes or (public if len(public) <= _MOST_UNLIKE_ITS_NAME else [])


def _outermost_modules(tree: Tree) -> Iterator[str]:
    """Yield each module that lies at the top, or in nothing but namespace packages."""
    for module, path in tree.modules.items():
        parts = module.split(".")
        parents = (".".join(parts[:length]) for length in range(1, len(parts)))
        if path and len(parts) <= _DEEPEST_NAMESPACE and not any(map(tree.modules.get, parents)):
            yield module


def _are_alike(module: str, name: str) -> bool:
    module, name = (re.sub(r"[-_.]", "", text.lower()) for text in (module, name))
    return module in name or (name in module and len(module) - len(name) <= 2)


def _newest_wheel(catalog: Catalog, name: str) -> Tree | None:
    for release in final_releases(catalog, name):
        file = release.file
        if file and file.is_wheel and not file.yanked:
            version = str(release.version)
            return published_tree(name, version, file, catalog.index)
    return None
