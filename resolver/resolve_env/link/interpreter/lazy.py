"""Modules that make their names on demand.

Such a module has a hook, which is a module-level `__getattr__`, or puts a stand-in for itself in
`sys.modules`. Most also have a table: the imports under `if TYPE_CHECKING`, or in a stub, that
tell a type checker which names they will make.
"""

from typing import NamedTuple

from resolve_env.link.interpreter.functions import enter
from resolve_env.link.interpreter.imports import import_module
from resolve_env.link.interpreter.names import global_value, value_of
from resolve_env.link.interpreter.program import Program
from resolve_env.link.interpreter.run import Guard, RaisedError, Run, UndecidedError
from resolve_env.link.interpreter.values import (
    ABSENT,
    UNKNOWN,
    Arguments,
    Frame,
    Function,
    Instance,
    Module,
)
from resolve_env.link.miss import Miss
from resolve_env.link.summary.code import From, If, Stmt, Try
from resolve_env.link.world import World

# Fewer imports than this under TYPE_CHECKING serve annotations, and are no list of exports.
_SMALLEST_TABLE = 5
_NO_SUCH_NAME = "no_module_has_this_name"
_REFUSALS = frozenset({"AttributeError", "ImportError"})


class _HookAnswer(NamedTuple):
    """What came of asking a hook for one name."""

    value: object
    refusal: object
    """The `raise` statement that refused the name, or None."""
    misses: tuple[Miss, ...]


def attribute_on_demand(program: Program, module: Module, name: str, frame: Frame) -> object:
    """Return what a module makes of a name that it has not bound, or None if that adds nothing."""
    if module.running or name.startswith("__"):
        return None
    has_hook = "__getattr__" in module.names
    if module.stand_in is ABSENT and not has_hook:
        return None
    hook = value_of(module.names, "__getattr__", frame) if has_hook else ABSENT
    declared = _declared(program, module, name, frame)
    has_table = declared is not None
    if has_table and declared is not ABSENT:
        return declared
    if isinstance(hook, Function) and module.stand_in is ABSENT:
        # A hook that a factory made serves the table; one written here may know other names.
        is_from_factory = hook.scope.outer is not None
        if not (is_from_factory and has_table):
            return _from_hook(program, module, hook, name, frame)
    submodule = f"{module.name}.{name}"
    if program.world.find(submodule) and has_table:
        return import_module(program, submodule, frame)
    if not has_table or _may_be_made_up(module, name) or name in module.summary.words:
        return UNKNOWN
    return None


def _may_be_made_up(module: Module, name: str) -> bool:
    """Whether the code that serves a module's names tests for this one's beginning or end."""
    maker = module.stand_in.of.module if isinstance(module.stand_in, Instance) else module
    return any(name.startswith(affix) or name.endswith(affix) for affix in maker.summary.affixes)


def _declared(program: Program, module: Module, name: str, frame: Frame) -> object:
    """Return what a module's table has for a name, or ABSENT; None if it has no full table."""
    table = module.exports or _read_table(program, module)
    if name in table.names:
        return value_of(table.names, name, frame)
    value = _from_star_imports(program, table, name, frame)
    return None if table.open and value is ABSENT else value


def _read_table(program: Program, module: Module) -> Module:
    """Set `module.exports` and return it. It is left open if it is no list of all the exports."""
    assert module.tree
    table = module.exports = Module(module.name, module.tree, module.path, open=False)
    stub = f"{module.path}i"
    body = module.for_typing
    if stub in module.tree.files() and not body:
        body = module.tree.summary(stub).body
    if not module.is_package or _count_own_imports(body, module) < _SMALLEST_TABLE:
        table.open = True
        return table
    outer = Frame(module, module.names, Run())
    try:
        program.execute(body, Frame(table, table.names, outer.run, outer, lazy=True))
    except UndecidedError:
        table.open = True
    return table


def _count_own_imports(body: list[Stmt], module: Module) -> int:
    """Count the names that a package imports from within itself. One `*` is enough for a table."""
    total = 0
    for node in body:
        if isinstance(node, From) and (node.level or node.module.startswith(module.name)):
            total += _SMALLEST_TABLE if node.is_star else len(node.names)
        elif isinstance(node, If | Try):
            total += _count_own_imports([*node.body, *node.orelse], module)
    return total


def _from_star_imports(program: Program, table: Module, name: str, frame: Frame) -> object:
    """Return a name from a table's star imports, importing only the one file that defines it."""
    paths = _exporting_files(program.world, table, name)
    if paths is None:
        return UNKNOWN
    if not paths:
        return ABSENT
    repeaters = ("__init__", *program.world.knowledge.files_repeating_exports)
    sources = {path for path in paths if not path.rpartition("/")[2].startswith(repeaters)}
    if len(sources) != 1:
        return UNKNOWN
    source_name = sources.pop().removesuffix(".py").replace("/", ".")
    side_run = Run()
    source = import_module(program, source_name, Frame(table, {}, side_run))
    # Where a backend is not installed, such a package hands out a placeholder instead.
    if not isinstance(source, Module) or not all(miss.provider for miss in side_run.misses):
        return UNKNOWN
    frame.run.fail(side_run.misses)
    value = global_value(program, source, name, frame)
    return UNKNOWN if value is ABSENT else value


def _exporting_files(world: World, table: Module, name: str) -> list[str] | None:
    """Return the files that may export a name to a table; None if not all can be searched."""
    paths: list[str] = []
    for star in table.stars:
        locations = world.find(star)
        if not locations:
            # Nothing runs a table, so a mistyped line in it goes unnoticed.
            if star.startswith(f"{table.name}."):
                continue
            return None
        tree, path = locations[0]
        if tree is not table.tree or not path.endswith(".py"):
            return None
        paths += tree.exporters(path.removesuffix("__init__.py")).get(name, ())
    return paths


def _from_hook(program: Program, module: Module, hook: Function, name: str, frame: Frame) -> object:
    """Return what a hook gives for a name. If it refuses, return ABSENT or None."""
    answer = _ask(program, hook, name)
    frame.run.fail(answer.misses)
    if answer.refusal is None:
        return answer.value
    # A refusal that is worded for this very name counts even where other names are unknown.
    is_worded = answer.refusal is not _ask(program, hook, _NO_SUCH_NAME).refusal
    return ABSENT if is_worded and name not in module.volatile else None


def _ask(program: Program, hook: Function, name: str) -> _HookAnswer:
    run = Run(guards=[Guard(_REFUSALS, doubts=0)])
    try:
        value = enter(program, hook, Arguments((name,)), run)
    except RaisedError as error:
        run.misses.update(dict.fromkeys(error.misses))
        refusal = None if error.misses else error.site
        return _HookAnswer(UNKNOWN, refusal, tuple(run.misses))
    return _HookAnswer(UNKNOWN if value is None else value, None, tuple(run.misses))
