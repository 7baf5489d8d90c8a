"""Where the project's code starts, and which of it is certain to run."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from resolve_env.link.distributions.source import SourceTree
from resolve_env.link.interpreter.calls import blocks
from resolve_env.link.interpreter.run import Frame, Run
from resolve_env.link.interpreter.statements import Interpreter
from resolve_env.link.interpreter.values import Class, Function, Instance, Module
from resolve_env.link.miss import PROJECT, Miss
from resolve_env.link.summary import code


def run_project(interpreter: Interpreter, source: SourceTree) -> tuple[list[Miss], tuple[str, ...]]:
    """The broken links, and the files that could not be parsed.

    A file that no other imports is a script. The rest runs if a script's imports lead to it.
    """
    files = {name: path for name, path in source.modules.items() if path in source.places}
    summaries = {name: source.summary(path) for name, path in files.items()}
    interpreter.set_variables |= {word for x in summaries.values() for word in x.words}
    imported = {
        target
        for name, path in files.items()
        if not source.is_aside(path)
        for target in _imports(interpreter, summaries[name].body, Module(name, source, path))
    }
    scripts = [x for x, path in files.items() if x not in imported or path in source.singled_out]
    interpreter.scripts = {name for name in scripts if not source.is_aside(files[name])}
    misses: list[Miss] = []
    for name in (*scripts, *files):
        interpreter.import_module(name, frame := Frame(Module(""), {}, Run()))
        for miss in frame.run.misses:
            # A package that is not there at all may belong to another set of requirements.
            wanted = miss.provider or miss.importer != PROJECT or source.is_main(files[name])
            misses.append(replace(miss, certain=bool(name in interpreter.scripts and wanted)))
    called: set[object] = set()
    for name, path in files.items():
        if not source.is_aside(path):
            _call_everything(interpreter, interpreter.modules[name], called)
    unreadable = (files[name] for name, x in summaries.items() if x == code.UNREADABLE)
    return misses, tuple(unreadable)


def _imports(interpreter: Interpreter, body: list[code.Stmt], module: Module) -> Iterator[str]:
    for node in body:
        if isinstance(node, code.Import):
            yield interpreter.local_name(node.module, module)
        elif isinstance(node, code.From):
            source = module.absolute(node.level, node.module)
            yield (source := source if node.level else interpreter.local_name(source, module))
            yield from (f"{source}.{name}" for name, _ in node.names)
        for block in blocks(node):
            yield from _imports(interpreter, block, module)


def _call_everything(interpreter: Interpreter, module: Module, called: set[object]) -> None:
    """What a file defines or imports is there to be called, with any arguments."""
    for value in list(module.names.values()):
        callees: list[tuple[object, list[object]]] = [(value, [])]
        if isinstance(value, Class) and value.module is module:
            callees += ((method, [Instance(value)]) for method in value.names.values())
        for callee, arguments in callees:
            if isinstance(callee, Class | Function) and callee not in called:
                called.add(callee)
                call = partial(interpreter.invoke, callee, arguments, {}, spread=True)
                interpreter.possibly(call, Frame(module, module.names, Run(deep=True)))
