"""Calls: checking their arguments, and choosing how to follow them."""

from resolve_env.link.interpreter.binding import Refusal, refusals
from resolve_env.link.interpreter.blame import report_refusals
from resolve_env.link.interpreter.classes import (
    class_member,
    constructor,
    controls_creation,
    descendants,
    fields_signature,
    is_ordinary,
    lineage,
)
from resolve_env.link.interpreter.functions import enter
from resolve_env.link.interpreter.instances import annotated_result, from_stub, may_be_replaced
from resolve_env.link.interpreter.library import call_modelled
from resolve_env.link.interpreter.operators import call_method
from resolve_env.link.interpreter.program import Program
from resolve_env.link.interpreter.run import RaisedError, Run, UndecidedError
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
    Standard,
)
from resolve_env.link.summary.walk import decorator_name
from resolve_env.model.copies import replace


def call(program: Program, callee: object, arguments: Arguments, frame: Frame) -> object:
    """Return the result of a call whose parts have been evaluated.

    Arguments that the callee does not take are a broken link.
    """
    dotted_name = _dotted_name(callee)
    is_spread = arguments.more_positional or arguments.more_keywords
    if dotted_name == "builtins.super" and frame.super:
        return _super(arguments, frame.super)
    if dotted_name and not is_spread:
        values = [*arguments.positional, *arguments.keywords.values()]
        result = call_modelled(program, dotted_name, values, frame)
        if result is not ABSENT:
            return result
    if isinstance(callee, Compiled) and frame.run.deep:
        callee = from_stub(program, callee)
    if isinstance(callee, Instance):
        _check_where_it_leads(program, callee, arguments, frame)
        callee = Bound(callee, class_member(callee.of, "__call__"))
    match callee:
        case Bound(value, str(method)) if not (arguments.keywords or is_spread):
            return call_method(value, method, list(arguments.positional))
        case Bound(value, Function() as method):
            return _call_method(program, value, method, arguments.after(value), frame)
        case Function() if _takes(program, callee, arguments, frame):
            return _follow(program, callee, arguments, frame)
        case Class() if _class_takes(program, callee, arguments, frame):
            return invoke(program, callee, arguments, frame)
    return UNKNOWN


def invoke(
    program: Program, callee: Function | Class, arguments: Arguments, frame: Frame
) -> object:
    """Follow a call into a function, or make an instance of a class, and return the result."""
    run, knowledge = frame.run, program.world.knowledge
    if isinstance(callee, Function):
        return enter(program, callee, arguments, run)
    instance = Instance(callee)
    init = class_member(callee, "__init__")
    run.doubts += 1
    if run.deep and isinstance(init, Function) and is_ordinary(callee, knowledge):
        enter(program, init, arguments.after(instance), run)
    if not controls_creation(callee):
        return instance
    new = constructor(callee, knowledge)
    return annotated_result(program, new, callee, frame) if new else UNKNOWN


def _check_where_it_leads(
    program: Program, instance: Instance, arguments: Arguments, frame: Frame
) -> None:
    """Hold a call of an instance against the method that it goes on to, such as `forward`."""
    if not (frame.run.deep and instance.is_exact):
        return
    bases = (
        base
        for base in lineage(instance.of)
        if not isinstance(base, Class) or "__call__" in base.names
    )
    called = next(bases, None)
    if not isinstance(called, Class):
        return
    name = program.world.knowledge.method_called_for(_dotted_name(called))
    method = class_member(instance.of, name) if name else None
    is_overridden = method is not called.names.get(name)
    if (
        is_overridden
        and isinstance(method, Function)
        and _refusals(method, arguments.after(instance))
    ):
        _call_method(program, instance, method, arguments.after(instance), frame)


def _follow(program: Program, function: Function, arguments: Arguments, frame: Frame) -> object:
    """Enter a function. If that tells nothing of its result, its annotation may."""
    if _may_install_a_finder(function, frame):
        frame.module.redirects = True
    result = enter(program, function, arguments, frame.run)
    return _annotated(program, function, arguments, frame) if result is UNKNOWN else result


def _may_install_a_finder(function: Function, frame: Frame) -> bool:
    """Whether a package is calling a helper of its own that may give it modules with no file."""
    is_own_helper = function.module.tree is frame.module.tree and frame.outer is None
    # Of a module that is only imported, we have just the bodies that can matter to imports.
    return is_own_helper and function.module.redirects and function.parsed.body is not None


def _annotated(program: Program, function: Function, arguments: Arguments, frame: Frame) -> object:
    keeping = program.world.knowledge.decorators_keeping_signature
    # Another decorator may return anything, as `contextmanager` does.
    if function.overloads or not all(name in keeping for name in function.decorators):
        return UNKNOWN
    result = annotated_result(program, function, next(iter(arguments.positional), None), frame)
    # The call was not followed to its end, so it may have raised.
    frame.run.doubts += 1
    return result


def _call_method(
    program: Program, holder: object, method: Function, arguments: Arguments, frame: Frame
) -> object:
    """Call a method. Where a subclass or the instance may have another, that must refuse too."""
    name = method.node.name
    overrides: list[object] = []
    if isinstance(holder, Instance) and not holder.is_exact:
        overrides = [each.names[name] for each in descendants(holder.of) if name in each.names]
    if _refusals(method, arguments):
        plain = [each for each in overrides if isinstance(each, Function) and not each.decorators]
        if len(plain) < len(overrides) or not all(_refusals(each, arguments) for each in plain):
            return UNKNOWN
        if isinstance(holder, Instance) and may_be_replaced(program, holder, name):
            return UNKNOWN
        if not _takes(program, method, arguments, frame):
            return UNKNOWN
    return (_annotated if overrides else _follow)(program, method, arguments, frame)


def _class_takes(program: Program, cls: Class, arguments: Arguments, frame: Frame) -> bool:
    """Report what a class's constructor refuses, and return whether it may take the call."""
    knowledge = program.world.knowledge
    if fields := fields_signature(cls, knowledge):
        refused = refusals(fields, arguments)
        report_refusals(program, refused, cls, arguments, frame)
        return not refused
    function = constructor(cls, knowledge)
    return function is None or _takes(program, function, arguments.after(UNKNOWN), frame, cls)


def _takes(
    program: Program,
    function: Function,
    arguments: Arguments,
    frame: Frame,
    made: Class | None = None,
) -> bool:
    """Report what a function refuses, and return whether it may take the call.

    `made` is the class, if the function is called as its constructor.
    """
    refused = _refusals(function, arguments)
    if not refused:
        return True
    if function.decorators and not _gets_through(program, function, arguments):
        return True
    if function is program.decorated:
        # A wrapper with a handler for the error may have another way.
        if frame.run.guards:
            return False
        raise _ReachedError
    report_refusals(program, refused, made or function, arguments, frame)
    return False


def _refusals(function: Function, arguments: Arguments) -> list[Refusal]:
    """Return why a function's own signature refuses a call, unless an overload takes it."""
    refused = refusals(function.parsed.signature, arguments)
    others = (refusals(each.parsed.signature, arguments) for each in function.overloads)
    return refused if refused and all(others) else []


class _ReachedError(Exception):
    """A call that a function refuses has come through all its decorators."""


def _gets_through(program: Program, function: Function, arguments: Arguments) -> bool:
    """Whether a function's decorators are sure to pass a call on that the function refuses.

    They are applied and then called, which is slow. So that is done only for such a call.
    """
    keeping = program.world.knowledge.decorators_keeping_signature
    unknown = [name for name in function.decorators if name not in keeping]
    if not unknown or program.decorated:
        return not unknown
    bare = program.decorated = replace(function, decorators=[])
    scope = function.scope
    frame = Frame(scope.module, scope.names, Run(deep=True), scope.outer)
    try:
        value: object = bare
        for node in reversed(function.node.decorators):
            if decorator_name(node) in unknown:
                value = call(program, program.evaluate(node, frame), Arguments((value,)), frame)
        call(program, value, arguments, frame)
    except _ReachedError:
        return True
    except (RaisedError, UndecidedError):
        pass
    finally:
        program.decorated = None
    return False


def _super(arguments: Arguments, own: Bound) -> object:
    """Return what `super()` gives, or `super(Class, self)`."""
    match arguments.positional:
        case ():
            return own
        case (Class() as cls, value):
            return Bound(value, cls)
    return UNKNOWN


def _dotted_name(callee: object) -> str:
    if isinstance(callee, Function | Class):
        return f"{callee.module.name}.{callee.name}"
    return callee.name if isinstance(callee, Standard) else ""
