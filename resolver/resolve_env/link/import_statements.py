"""The imports that show whether an environment works: of its packages, and of the project."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from resolve_env.link.distributions.source import SourceTree
from resolve_env.link.front_doors import main_modules
from resolve_env.link.summary import code
from resolve_env.link.world import World


@dataclass(frozen=True)
class ModuleImports:
    """The import statements for one top-level module."""

    module: str
    statements: tuple[str, ...]
    package: str
    """The installed distribution that has the module; empty if none does."""
    is_optional: bool
    """Whether it is not installed, and is wanted only by code that may not need to run here."""


def imports_to_try(
    world: World, direct: Collection[str], source: SourceTree | None
) -> Iterator[ModuleImports]:
    """Yield the imports of each direct requirement, and those at the top of the source's files."""
    statements: dict[str, list[str]] = {}
    for name in sorted(world.by_name.keys() & direct):
        for module in main_modules(world.by_name[name], world.knowledge):
            statements.setdefault(module.partition(".")[0], []).append(f"import {module}")
    required = set(statements)
    if source:
        for path, top, statement in _source_imports(source, world):
            statements.setdefault(top, []).append(statement)
            if source.is_main(path) and not world.comes_with_a_host(top):
                required.add(top)
    for top, lines in statements.items():
        package = min((tree.name for tree in world.by_top.get(top, ())), default="")
        is_optional = not package and top not in required
        yield ModuleImports(top, tuple(dict.fromkeys(lines)), package, is_optional)


def _source_imports(source: SourceTree, world: World) -> Iterator[tuple[str, str, str]]:
    """Yield the file, the top-level module and the statement of each import of a dependency.

    Only the statements are taken, so none of the project's own code runs.
    """
    own_modules = {name.rpartition(".")[2] for name, path in source.modules.items() if path}
    own_folders = {name.rpartition(".")[2] for name in source.modules}
    for path in source.files_on_disk:
        if source.is_aside(path):
            continue
        for module, statement in _absolute_imports(source.summary(path).body):
            top = module.partition(".")[0]
            is_own = top in own_modules or (top in own_folders and top not in world.by_top)
            if not is_own and world.in_standard_library(top) is False:
                yield path, _separate_part(module, world), statement


def _separate_part(module: str, world: World) -> str:
    """Return the top-level module, or the part of a namespace that is missing on its own."""
    top, part = module.partition(".")[0], ".".join(module.split(".")[:2])
    is_namespace = top in world.by_top and not any(path for _, path in world.find(top))
    is_missing_alone = is_namespace and not world.find(part)
    return part if is_missing_alone or world.comes_with_a_host(part) else top


def _absolute_imports(body: list[code.Stmt]) -> Iterator[tuple[str, str]]:
    for node in body:
        if isinstance(node, code.Import):
            yield node.module, f"import {node.module}"
        elif isinstance(node, code.From) and not node.level:
            names = ", ".join(name for name, _ in node.names)
            yield node.module, f"from {node.module} import {names}"
