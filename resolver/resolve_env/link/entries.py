"""Where the project's code starts, and which of it is certain to run."""

from collections.abc import Iterator
from functools import partial

from resolve_env.link.distributions.source import SourceTree
from resolve_env.link.interpreter.calls import invoke
from resolve_env.link.interpreter.imports import import_module, local_name, source_of
from resolve_env.link.interpreter.program import Program
from resolve_env.link.interpreter.run import Run
from resolve_env.link.interpreter.undecided import follow_doubtfully
from resolve_env.link.interpreter.values import (
    ANY_ARGUMENTS,
    Arguments,
    Class,
    Frame,
    Function,
    Instance,
    Module,
)
from resolve_env.link.miss import PROJECT, Miss
from resolve_env.link.summary import code
from resolve_env.link.summary.walk import all_statements
from resolve_env.link.world import World
from resolve_env.model.copies import replace


def follow_project(program: Program, source: SourceTree) -> list[Miss]:
    """Import each of the project's files, call what they define, and return the broken links.

    A file that no other imports is a script. The rest runs if a script's imports lead to it.
    What only the calls find goes to `program.doubtful`.
    """
    files = source.readable_modules
    for path in files.values():
        program.set_variables.update(source.summary(path).words)
    scripts = _scripts(program.world, source)
    program.scripts = {name for name in scripts if not source.is_aside(files[name])}
    misses: list[Miss] = []
    for name in (*scripts, *files):
        frame = Frame.outside()
        import_module(program, name, frame)
        for miss in frame.run.misses:
            # A package that is not there at all may belong to another set of requirements.
            is_absent_package = not miss.provider and miss.importer == PROJECT
            is_wanted = not is_absent_package or source.is_main(files[name])
            is_run = name in program.scripts and is_wanted
            misses.append(replace(miss, certain=miss.certain and is_run))
    called: set[Class | Function] = set()
    for name, path in files.items():
        if not source.is_aside(path):
            _call_everything(program, program.modules[name], called)
    return misses


def files_in_use(world: World, source: SourceTree) -> set[str]:
    """Return the entry scripts, and every file of the project that they could import."""
    files = source.readable_modules
    waiting = [name for name, path in files.items() if source.is_main(path)]
    found: set[str] = set()
    while waiting:
        name = waiting.pop()
        if name in files and files[name] not in found:
            path = files[name]
            found.add(path)
            waiting += _imports(world, source.summary(path).body, Module(name, source, path))
            waiting.append(name.rpartition(".")[0])
    return found


def _scripts(world: World, source: SourceTree) -> list[str]:
    """Return the modules that no other imports, and those that the user singled out."""
    files = source.readable_modules
    imported: set[str] = set()
    for name, path in files.items():
        if not source.is_aside(path):
            wanted = _imports(world, source.summary(path).body, Module(name, source, path))
            # A package that only its own modules import is still there to be imported.
            imported.update(each for each in wanted if not f"{name}.".startswith(f"{each}."))
    return [
        name for name, path in files.items() if name not in imported or path in source.singled_out
    ]


def _imports(world: World, body: list[code.Stmt], importer: Module) -> Iterator[str]:
    """Yield the full name of each module that some statement could import."""
    for node in all_statements(body):
        if isinstance(node, code.Import):
            yield local_name(world, node.module, importer)
        elif isinstance(node, code.From):
            source = source_of(world, node, importer)
            yield source
            yield from (f"{source}.{name}" for name, _ in node.names)


def _call_everything(program: Program, module: Module, called: set[Class | Function]) -> None:
    """Call what a file defines or imports, since it is there to be called, with any arguments."""
    for value in list(module.names.values()):
        calls: list[tuple[object, Arguments]] = [(value, ANY_ARGUMENTS)]
        if isinstance(value, Class) and value.module is module:
            with_self = ANY_ARGUMENTS.after(Instance(value, is_exact=False))
            for method in value.names.values():
                has_no_self = isinstance(method, Function) and method.kind.endswith("method")
                calls.append((method, ANY_ARGUMENTS if has_no_self else with_self))
        for callee, arguments in calls:
            if isinstance(callee, Class | Function) and callee not in called:
                called.add(callee)
                call = partial(invoke, program, callee, arguments)
                follow_doubtfully(program, call, Frame(module, module.names, Run(deep=True)))
