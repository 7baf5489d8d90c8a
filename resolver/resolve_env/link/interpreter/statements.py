"""Executing statements. What certainly runs is followed here; `undecided` has the rest."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

from resolve_env.link.interpreter.attributes import import_name
from resolve_env.link.interpreter.expressions import MOST_TURNS, assign, evaluate
from resolve_env.link.interpreter.imports import import_module, local_name, source_of
from resolve_env.link.interpreter.instances import stub_path
from resolve_env.link.interpreter.library import ALWAYS_THERE, standard_member
from resolve_env.link.interpreter.program import LoadSummary, Program
from resolve_env.link.interpreter.run import (
    Guard,
    RaisedError,
    ReturnedError,
    UndecidedError,
    kinds_of,
)
from resolve_env.link.interpreter.undecided import allow_new_names, pass_undecided
from resolve_env.link.interpreter.values import (
    UNKNOWN,
    Class,
    Compiled,
    Deferred,
    Frame,
    Function,
    Instance,
    Module,
    Standard,
    truth,
)
from resolve_env.link.interpreter.versions import refuse_version
from resolve_env.link.summary import code
from resolve_env.link.summary.code import Expr, Name, Op, Stmt
from resolve_env.link.summary.walk import decorator_name, statements_in_scope, without_call
from resolve_env.link.world import World
from resolve_env.model.copies import replace

# These change what a function's first argument is, or what its name stands for.
_KINDS = {
    "staticmethod": "staticmethod",
    "classmethod": "classmethod",
    "property": "property",
    "cached_property": "property",
}
_HARMLESS_METACLASS = Standard("abc.ABCMeta")


def new_program(
    world: World, load_summary: LoadSummary, read_in_full: Collection[str] | None = None
) -> Program:
    """Return a program that has imported nothing yet.

    With `read_in_full`, every other module is read no further than a question needs.
    """
    return Program(world, load_summary, read_in_full, execute, evaluate)


def execute(program: Program, body: list[Stmt], frame: Frame) -> None:
    """Follow a block of statements, binding names in the frame and failing its run."""
    for node in body:
        _EXECUTORS[type(node)](program, node, frame)


def _bind(name: str, make: Callable[[Frame], object], frame: Frame) -> None:
    """Bind a name to what `make` gives: now, or in a lazy frame when the name is used.

    Each `make` below takes `home`, the frame of its statement, and `user`, that of the use.
    """
    frame.names[name] = Deferred(make) if frame.lazy else make(frame)


def _assignment(program: Program, node: code.Assign, frame: Frame) -> None:
    targets, source = node.targets, node.value
    if frame.lazy and not isinstance(source, Op | code.Const):
        match targets:
            case []:
                return
            case [Name(name)] if name not in frame.names:
                _bind(name, partial(_assigned_value, program, source, frame), frame)
                return
    value = evaluate(program, source, frame)
    for target in targets:
        assign(program, target, value, frame)


def _assigned_value(program: Program, source: Expr, home: Frame, user: Frame) -> object:
    return evaluate(program, source, home.used_from(user))


def _define_function(program: Program, node: code.Def, frame: Frame) -> None:
    # A method does not see the names of its class's body.
    scope = frame.outer if frame.in_class and frame.outer else frame
    if not (node.decorators or node.signature.defaults):
        frame.names[node.name] = Function(node, scope, [])
        return
    if not frame.lazy:
        for part in (*node.decorators, *node.signature.defaults.values()):
            evaluate(program, part, frame)
    transparent = program.world.knowledge.transparent_decorators
    names = [name for name in map(decorator_name, node.decorators) if name not in transparent]
    earlier = frame.names.get(node.name)
    if "setter" in names or "deleter" in names:
        frame.names.setdefault(node.name, UNKNOWN)
        return
    function = frame.names[node.name] = Function(node, scope, [])
    for name in names:
        if name in _KINDS:
            function.kind = _KINDS[name]
        elif name != "overload" or not frame.module.is_stub:
            function.decorators.append(name)
        elif isinstance(earlier, Function):
            function.overloads = [*earlier.overloads, earlier]


def _define_class(program: Program, node: code.ClassDef, frame: Frame) -> None:
    _bind(node.name, partial(_make_class, program, node, frame), frame)


def _make_class(program: Program, node: code.ClassDef, home: Frame, user: Frame) -> Class:
    frame = home.used_from(user)
    if not frame.lazy:
        for decorator in node.decorators:
            evaluate(program, decorator, frame)
    bases = [evaluate(program, base, frame) for base in node.bases]
    cls = Class(node, frame.module, bases, list(map(decorator_name, node.decorators)))
    if node.options:
        options = [evaluate(program, option, frame) for option in node.options]
        cls.has_metaclass = options != [_HARMLESS_METACLASS]
    for base in bases:
        if isinstance(base, Class):
            base.subclasses.append(cls)
    body_frame = Frame(frame.module, cls.names, frame.run, home, frame.lazy, in_class=True)
    execute(program, node.body, body_frame)
    for member in cls.names.values():
        if isinstance(member, Function) and member.scope is home and member.owner is None:
            is_defined_outside = member is home.names.get(member.node.name)
            if not is_defined_outside:
                member.owner = cls
    return cls


def _import(program: Program, node: code.Import, frame: Frame) -> None:
    _bind(node.bound_name, partial(_imported_module, program, node, frame), frame)


def _imported_module(program: Program, node: code.Import, home: Frame, user: Frame) -> object:
    """Return what an `import` statement binds. For `import a.b`, that is `a`."""
    frame = home.used_from(user)
    name = local_name(program.world, node.module, frame.module)
    module = import_module(program, name, frame, node.line)
    if module is UNKNOWN:
        frame.run.doubts += 1
    if node.alias or "." not in node.module:
        return module
    top = name.removesuffix("." + node.module.partition(".")[2])
    return Standard(top) if isinstance(module, Standard) else program.modules.get(top, UNKNOWN)


def _from_import(program: Program, node: code.From, frame: Frame) -> None:
    source = source_of(program.world, node, frame.module)
    if node.is_star:
        frame.module.stars.append(source)
        if not frame.lazy:
            import_module(program, source, frame, node.line)
        return
    for name, alias in node.names:
        _bind(alias, partial(_imported_name, program, source, name, node.line, frame), frame)


def _imported_name(
    program: Program, source: str, name: str, line: int, home: Frame, user: Frame
) -> object:
    """Return what `from source import name` binds."""
    frame = home.used_from(user)
    if _is_part_of_a_namespace(program, f"{source}.{name}"):
        return import_module(program, f"{source}.{name}", frame, line)
    module = import_module(program, source, frame, line)
    if isinstance(module, Standard):
        dotted_name = f"{source}.{name}"
        if not dotted_name.startswith(ALWAYS_THERE):
            frame.run.doubts += 1
        return standard_member(program, source, name, frame, line, "import")
    value: object = UNKNOWN
    if isinstance(module, Module):
        value = import_name(program, module, name, frame, line)
    if value is UNKNOWN or isinstance(value, Compiled):
        frame.run.doubts += 1
    if value is UNKNOWN and isinstance(module, Module) and stub_path(module):
        return Compiled(module, name)
    return value


def _is_part_of_a_namespace(program: Program, name: str) -> bool:
    """Whether a name is a package of its own, as in `from google import genai`."""
    if name not in program.world.knowledge.module_providers:
        return False
    return not any(path for _, path in program.world.find(name.rpartition(".")[0]))


def _import_folder(program: Program, node: code.FolderImport, frame: Frame) -> None:
    package = frame.module
    if frame.lazy or package.tree is None:
        return
    for name, path in package.tree.modules.items():
        if name.rpartition(".")[0] == package.name and path.endswith(node.ending):
            import_module(program, name, frame)


def _if(program: Program, node: code.If, frame: Frame) -> None:
    if node.for_typing and frame.outer is None:
        frame.module.for_typing += node.body
    is_only_for_typing = node.for_typing and not isinstance(node.test, Op)
    comparisons = program.comparisons
    holds = False if is_only_for_typing else truth(evaluate(program, node.test, frame))
    if holds is None:
        pass_undecided(program, [node.body, node.orelse], frame)
        return
    branch = node.body if holds else node.orelse
    if branch and isinstance(branch[-1], code.Raise) and all(map(_only_computes, branch[:-1])):
        refuse_version(program, comparisons, frame)
    execute(program, branch, frame)


def _only_computes(node: Stmt) -> bool:
    return isinstance(node, code.Assign)


def _for(program: Program, node: code.For, frame: Frame) -> None:
    iterable = evaluate(program, node.over, frame)
    has_inner_loop = any(isinstance(inner, code.For) for inner in statements_in_scope(node.body))
    if isinstance(iterable, tuple | dict) and len(iterable) <= MOST_TURNS and not has_inner_loop:
        for item in iterable:
            assign(program, node.target, item, frame)
            execute(program, node.body, frame)
    else:
        assign(program, node.target, UNKNOWN, frame)
        pass_undecided(program, [node.body], frame)


def _try(program: Program, node: code.Try, frame: Frame) -> None:
    if not node.handlers:
        execute(program, node.body, frame)
        return
    doubts_before = frame.run.doubts
    error = _execute_guarded(program, node, frame)
    handler_bodies = [statement for handler in node.handlers for statement in handler.body]
    if error:
        _handle(program, node, error, frame)
    elif frame.run.doubts == doubts_before or all(map(_ends_by_raising, node.handlers)):
        execute(program, node.orelse, frame)
    else:
        pass_undecided(program, [handler_bodies, node.orelse], frame)
    allow_new_names(program, [*node.body, *handler_bodies, *node.orelse], frame)


def _execute_guarded(program: Program, node: code.Try, frame: Frame) -> RaisedError | None:
    """Execute the body of a `try`, and return the error if one of its handlers catches one."""
    run = frame.run
    catches = frozenset(kind for handler in node.handlers for kind in handler.catches)
    guard = Guard(catches, run.doubts)
    # A `try` around imports asks what is there, so even a lazy reading must make them.
    if frame.lazy and any(isinstance(inner, code.Import | code.From) for inner in node.body):
        frame = replace(frame, lazy=False)
    run.guards.append(guard)
    try:
        execute(program, node.body, frame)
    except RaisedError as error:
        if error.kinds & catches:
            return error
        raise
    except ReturnedError:
        # An earlier step may have raised, and then this `return` was never reached.
        if run.doubts != guard.doubts:
            raise UndecidedError from None
        raise
    finally:
        run.guards.pop()
    return None


def _ends_by_raising(handler: code.Handler) -> bool:
    return bool(handler.body) and isinstance(handler.body[-1], code.Raise)


def _handle(program: Program, node: code.Try, error: RaisedError, frame: Frame) -> None:
    """Execute the first handler that catches an error."""
    if frame.module.is_own:
        # A refused call that is caught is code that serves several releases.
        optional = (miss for miss in error.misses if miss.provider and miss.how != "call")
        program.caught.update(dict.fromkeys(optional))
    handler = next(each for each in node.handlers if not error.kinds.isdisjoint(each.catches))
    run = frame.run
    outer_error = run.handling
    run.handling = error
    try:
        execute(program, handler.body, frame)
    finally:
        run.handling = outer_error


def _return(program: Program, node: code.Return, frame: Frame) -> None:
    raise ReturnedError(evaluate(program, node.value, frame))


def _raise(program: Program, node: code.Raise, frame: Frame) -> None:
    """Follow a `raise`. In a handler, it passes on the broken links that were caught."""
    handled = frame.run.handling
    kinds = handled.kinds if handled else kinds_of()
    if node.error:
        error = evaluate(program, without_call(node.error), frame)
        if class_names := list(_class_names(error)):
            kinds = kinds_of(*class_names)
    if handled and handled.misses:
        frame.run.fail(handled.misses, kinds)
    else:
        frame.run.throw(kinds, node)


def _class_names(error: object) -> Iterator[str]:
    """Yield the names of an error's class and of its bases, as far as they are known."""
    if isinstance(error, Instance):
        yield from _class_names(error.of)
    elif isinstance(error, Standard):
        yield error.name.rpartition(".")[2]
    elif isinstance(error, Class):
        yield error.name
        for base in error.bases:
            yield from _class_names(base)


# A table is several times as quick as a `match`, and this is the interpreter's innermost loop.
_EXECUTORS: dict[type, Callable[[Program, Any, Frame], None]] = {
    code.Assign: _assignment,
    code.Def: _define_function,
    code.ClassDef: _define_class,
    code.Import: _import,
    code.From: _from_import,
    code.FolderImport: _import_folder,
    code.If: _if,
    code.Try: _try,
    code.For: _for,
    code.Return: _return,
    code.Raise: _raise,
}
