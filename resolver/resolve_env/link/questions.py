"""What the interpreter is asked about a set of distributions.

Importing this loads the interpreter, so the linker does that only when its cache has no answer.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.version import Version

from resolve_env.knowledge import Knowledge
from resolve_env.link.distributions.source import SourceTree
from resolve_env.link.distributions.tree import Tree
from resolve_env.link.entries import files_in_use, follow_project
from resolve_env.link.interpreter.attributes import module_attribute
from resolve_env.link.interpreter.classes import class_member, keywords_of
from resolve_env.link.interpreter.imports import import_module
from resolve_env.link.interpreter.names import is_written
from resolve_env.link.interpreter.program import LoadSummary
from resolve_env.link.interpreter.statements import new_program
from resolve_env.link.interpreter.values import ABSENT, UNKNOWN, Class, Frame, Function, Module
from resolve_env.link.miss import PROJECT, Miss
from resolve_env.link.summary import code
from resolve_env.link.world import World
from resolve_env.model.bounds import Bounds


@dataclass(frozen=True)
class Followed:
    """What came of following every import from some starting points."""

    misses: tuple[Miss, ...]
    reached: list[tuple[Tree, str]]
    """Each file that was imported, with its distribution."""
    unreadable: tuple[str, ...]
    """The project's files that could not be parsed."""


def follow(world: World, roots: Iterable[str], load_summary: LoadSummary) -> Followed:
    """Follow the project's code and the import of each root module, to find the broken links."""
    program = new_program(world, load_summary)
    misses: list[Miss] = []
    unreadable: tuple[str, ...] = ()
    used: set[str] = set()
    source = world.by_name.get(PROJECT)
    # The project comes first, since it may patch a package before that is imported.
    if isinstance(source, SourceTree):
        misses += follow_project(program, source)
        unreadable = source.unparsable_files()
        used = files_in_use(world, source)
    for root in roots:
        frame = Frame.outside()
        import_module(program, root, frame)
        misses += (miss for miss in frame.run.misses if miss.importer)
    for miss in program.doubtful:
        likely = False
        if isinstance(source, SourceTree) and miss.path in used:
            likely = not source.is_never_called(miss.path, miss.line)
        misses.append(replace(miss, certain=False, likely=likely))
    misses += (replace(miss, certain=False) for miss in program.caught)
    reached = [(module.tree, module.path) for module in program.modules.values() if module.tree]
    return Followed(_one_per_link(misses), reached, unreadable)


def provides(world: World, miss: Miss) -> bool | None:
    """Whether what was missed is there in this world; None if that is not known."""
    if miss.needs:
        return Version(world.by_name[miss.provider].version) in Bounds(miss.needs)
    program = new_program(world, _plain_summary, read_in_full=())
    frame = Frame.outside()
    module = import_module(program, miss.module, frame)
    if not isinstance(module, Module):
        lacks_module = any(miss.module.startswith(other.module) for other in frame.run.misses)
        return False if lacks_module and not miss.keyword else None
    if not miss.name or world.find(f"{miss.module}.{miss.name}"):
        return True
    name, _, method = miss.name.partition(".")
    value = module_attribute(program, module, name, frame)
    if miss.keyword:
        callee = class_member(value, method) if method and isinstance(value, Class) else value
        return _takes_keyword(callee, miss.keyword, world.knowledge)
    if value is UNKNOWN:
        return True if is_written(program, module, name) else None
    return value is not ABSENT


def makes(world: World, miss: Miss, module: str) -> bool:
    """Whether importing a module makes the same broken link in this world."""
    program = new_program(world, _plain_summary, read_in_full=[module])
    with suppress(RecursionError):
        import_module(program, module, Frame.outside())
    return any(other.link == miss.link for other in program.modules[module].misses)


def likely_imports(body: Iterable[code.Stmt], name: str, path: str) -> Iterator[str]:
    """Yield what the module of this name and path will probably import, without following it."""
    importer = Module(name, path=path)
    for node in body:
        if isinstance(node, code.Import):
            yield node.module
        elif isinstance(node, code.From):
            source = importer.absolute(node.level, node.module)
            yield source
            yield from (f"{source}.{member}" for member, _ in node.names)
        elif isinstance(node, code.Try):
            yield from likely_imports(node.body, name, path)


def _one_per_link(misses: Iterable[Miss]) -> tuple[Miss, ...]:
    """Return the first miss of each link, preferring one that is certain."""
    by_link: dict[object, Miss] = {}
    for miss in sorted(misses, key=lambda miss: (not miss.certain, not miss.likely)):
        by_link.setdefault(miss.link, miss)
    return tuple(by_link.values())


def _takes_keyword(callee: object, keyword: str, knowledge: Knowledge) -> bool | None:
    taken = keywords_of(callee, knowledge)
    if taken is not None:
        return keyword in taken
    # Whatever else it takes, a keyword that its signature names is one.
    function = class_member(callee, "__init__") if isinstance(callee, Class) else callee
    if isinstance(function, Function) and keyword in function.node.signature.named:
        return True
    return None


def _plain_summary(tree: Tree, name: str, path: str) -> code.Summary:
    return tree.summary(path)
