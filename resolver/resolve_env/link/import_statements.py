"""The imports that `verify` makes: of the direct requirements, and of the project's source."""

from collections.abc import Collection, Iterator

from resolve_env.link.check import Links
from resolve_env.link.distributions.source import SourceTree
from resolve_env.link.linker import main_modules
from resolve_env.link.summary import code
from resolve_env.link.world import World
from resolve_env.sandbox.probes import ProbeScript


def import_trials(links: Links, world: World, direct: Collection[str]) -> Iterator[ProbeScript]:
    """One for each top-level module."""
    lines: dict[str, dict[str, None]] = {}
    for name in sorted(name for name in direct if name in world.by_name):
        for module in main_modules(world.by_name[name]):
            lines.setdefault(module.partition(".")[0], {})[f"import {module}"] = None
    wanted = set(lines)
    for top, line, is_main in _source_imports(links.source, world) if links.source else ():
        lines.setdefault(top, {})[line] = None
        wanted.update([top] if is_main else ())
    for top, statements in lines.items():
        owners = [tree.name for tree in world.by_top.get(top, ())]
        obstacle = "" if owners or top in wanted else "the source has it, but it is not installed"
        yield ProbeScript(
            f"import {top}", min(owners, default=""), "\n".join(statements), (), obstacle
        )


def _source_imports(source: SourceTree, world: World) -> Iterator[tuple[str, str, bool]]:
    """Only import statements are taken, so none of the project's own code runs."""
    local = {name.rpartition(".")[2] for name, path in source.modules.items() if path}
    folders = {name.rpartition(".")[2] for name in source.modules}
    for path in (path for path in source.places if not source.is_aside(path)):
        for node in source.summary(path).body:
            if not (
                isinstance(node, code.Import) or (isinstance(node, code.From) and not node.level)
            ):
                continue
            top = node.module.partition(".")[0]
            is_local = top in local or (top in folders and top not in world.by_top)
            if is_local or world.in_standard_library(top) is not False:
                continue
            line = f"import {node.module}"
            if isinstance(node, code.From):
                line = f"from {node.module} import {', '.join(name for name, _ in node.names)}"
            yield top, line, source.is_main(path)
