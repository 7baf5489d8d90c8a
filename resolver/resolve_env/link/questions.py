"""What the interpreter is asked about a set of distributions.

Importing this loads the interpreter, so the linker does that only when its cache has no answer.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from packaging.version import Version

from resolve_env.knowledge import Knowledge
from resolve_env.link.distributions.source import SourceTree
from resolve_env.link.distributions.tree import Tree
from resolve_env.link.entries import files_in_use, follow_project
from resolve_env.link.front_doors import Submodule
from resolve_env.link.interpreter.attributes import module_attribute
from resolve_env.link.interpreter.binding import refusals
from resolve_env.link.interpreter.classes import class_member, constructor, fields_signature
from resolve_env.link.interpreter.imports import import_module
from resolve_env.link.interpreter.instances import from_stub, has_attribute
from resolve_env.link.interpreter.names import is_written
from resolve_env.link.interpreter.program import LoadSummary, Program
from resolve_env.link.interpreter.run import Run
from resolve_env.link.interpreter.statements import new_program
from resolve_env.link.interpreter.values import (
    ABSENT,
    UNKNOWN,
    Arguments,
    Bound,
    Class,
    Compiled,
    Frame,
    Function,
    Instance,
    Module,
)
from resolve_env.link.miss import PROJECT, Miss
from resolve_env.link.summary import code
from resolve_env.link.torch_symbols import has_symbol
from resolve_env.link.world import World
from resolve_env.model.bounds import Bounds
from resolve_env.model.copies import replace


@dataclass(frozen=True)
class Followed:
    """What came of following every import from some starting points."""

    misses: tuple[Miss, ...]
    reached: list[tuple[Tree, str]]
    """Each file that was imported, with its distribution."""
    unreadable: tuple[str, ...]
    """The project's files that could not be parsed."""


def follow(
    world: World, roots: Iterable[str], submodules: Iterable[Submodule], load_summary: LoadSummary
) -> Followed:
    """Follow the project's code and the import of each module, to find the broken links."""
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
    # A project's source shows which submodules it needs, and those have been followed.
    has_source = isinstance(source, SourceTree) and bool(source.files_on_disk)
    for submodule in submodules:
        is_likely = submodule.is_popular and not has_source
        for miss in _misses_of_submodule(program, submodule.name):
            misses.append(replace(miss, certain=False, likely=is_likely, submodule=submodule.name))
    reached = [(module.tree, module.path) for module in program.modules.values() if module.tree]
    return Followed(_one_per_link(misses), reached, unreadable)


def _misses_of_submodule(program: Program, name: str) -> list[Miss]:
    """Return what breaks the import of a submodule, unless it needs a package that is not here.

    Such a submodule belongs to an extra that nobody asked for.
    """
    frame = Frame.outside()
    import_module(program, name, frame)
    misses = [miss for miss in frame.run.misses if miss.importer]
    return misses if all(miss.provider for miss in misses) else []


def provides(world: World, miss: Miss) -> bool | None:
    """Whether what was missed is there in this world; None if that is not known."""
    if miss.needs:
        return Version(world.by_name[miss.provider].version) in Bounds(miss.needs)
    if miss.symbol:
        return has_symbol(world.by_name[miss.provider], miss.symbol)
    if miss.how == "assertion":
        modules = world.by_name[miss.importer].modules
        return not makes(world, miss, next(name for name in modules if modules[name] == miss.path))
    program = new_program(world, _plain_summary, read_in_full=())
    if miss.route:
        return _provides_by_route(program, miss)
    frame = Frame.outside()
    module = import_module(program, miss.module, frame)
    if not isinstance(module, Module):
        lacks_module = any(miss.module.startswith(other.module) for other in frame.run.misses)
        return False if lacks_module else None
    if not miss.name or world.find(f"{miss.module}.{miss.name}"):
        return True
    if world.makes_name(module.tree, module.name, miss.name):
        return True
    value = module_attribute(program, module, miss.name, frame)
    if value is UNKNOWN:
        return True if is_written(program, module, miss.name) else None
    return value is not ABSENT


def _provides_by_route(program: Program, miss: Miss) -> bool | None:
    """Whether an instance has the attribute that was missed, or a callee takes the call."""
    module, _, steps = miss.route.partition(":")
    frame = Frame(Module(""), {}, Run(deep=True))
    holder = value = import_module(program, module, frame)
    for step in steps.split("."):
        holder = frame.names["holder"] = value
        value = program.evaluate(code.Attr(code.Name("holder"), step.removesuffix("()"), 0), frame)
        if isinstance(value, Compiled):
            value = from_stub(program, value)
        if step.endswith("()"):
            value = Instance(value) if isinstance(value, Class) else UNKNOWN
    if miss.how == "call":
        return _takes(value, miss, program.world.knowledge)
    if not isinstance(holder, Instance):
        return None
    if any(other.how == "attribute" for other in frame.run.misses):
        return False
    return has_attribute(holder, miss.missing) or None


def _takes(callee: object, miss: Miss, knowledge: Knowledge) -> bool | None:
    """Whether a callee's own signature takes a call. A `**kwargs` proves nothing of a keyword."""
    arguments = Arguments(
        (UNKNOWN,) * miss.shape.positional,
        dict.fromkeys(miss.shape.keywords, UNKNOWN),
        more_keywords=miss.mismatch != "missing",
    )
    signature = None
    if isinstance(callee, Class):
        signature = fields_signature(callee, knowledge)
        callee = Bound(UNKNOWN, constructor(callee, knowledge) or class_member(callee, "__init__"))
    if isinstance(callee, Bound) and not signature:
        callee, arguments = callee.member, arguments.after(UNKNOWN)
    if isinstance(callee, Function):
        signature = callee.parsed.signature
    if signature is None:
        return None
    if miss.mismatch == "keyword" and miss.keyword in signature.named:
        return True
    if refusals(signature, arguments):
        return None if isinstance(callee, Function) and callee.decorators else False
    return None if miss.mismatch == "keyword" else True


def makes(world: World, miss: Miss, module: str) -> bool:
    """Whether importing a module makes the same broken link in this world."""
    program = new_program(world, _plain_summary, read_in_full=[module])
    with suppress(RecursionError):
        import_module(program, module, Frame.outside())
    return any(other.link == miss.link for other in program.modules[module].misses)


def _one_per_link(misses: Iterable[Miss]) -> tuple[Miss, ...]:
    """Return the first miss of each link, preferring one that is certain."""
    by_link: dict[object, Miss] = {}
    for miss in sorted(misses, key=lambda miss: (not miss.certain, not miss.likely)):
        by_link.setdefault(miss.link, miss)
    return tuple(by_link.values())


def _plain_summary(tree: Tree, name: str, path: str) -> code.Summary:
    return tree.summary(path)
