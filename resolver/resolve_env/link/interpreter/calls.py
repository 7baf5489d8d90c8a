"""Calls: checking their keywords, and choosing how to follow them."""

from resolve_env.link.interpreter.classes import (
    class_member,
    controls_creation,
    is_ordinary,
    keywords_of,
)
from resolve_env.link.interpreter.functions import enter
from resolve_env.link.interpreter.imports import report_miss
from resolve_env.link.interpreter.library import call_modelled
from resolve_env.link.interpreter.operators import call_method
from resolve_env.link.interpreter.program import Program
from resolve_env.link.interpreter.values import (
    ABSENT,
    UNKNOWN,
    Bound,
    Class,
    Frame,
    Function,
    Instance,
    Standard,
)
from resolve_env.link.summary.code import Call


def call(
    program: Program,
    node: Call,
    callee: object,
    arguments: list[object],
    keywords: dict[str, object],
    frame: Frame,
) -> object:
    """Return the result of a call whose parts have been evaluated.

    A keyword that the callee does not take is a broken link.
    """
    dotted_name = _dotted_name(callee)
    if dotted_name == "builtins.super" and frame.super:
        return frame.super
    if dotted_name and not node.spread:
        result = call_modelled(program, dotted_name, [*arguments, *keywords.values()], frame)
        if result is not ABSENT:
            return result
    if isinstance(callee, Bound):
        if isinstance(callee.member, str):
            if keywords or node.spread:
                return UNKNOWN
            return call_method(callee.value, callee.member, arguments)
        arguments = [callee.value, *arguments]
        callee = callee.member
    if not isinstance(callee, Function | Class):
        return UNKNOWN
    if keywords and not _check_keywords(program, callee, node, frame):
        return UNKNOWN
    return invoke(program, callee, arguments, keywords, frame, spread=node.spread)


def invoke(
    program: Program,
    callee: Function | Class,
    arguments: list[object],
    keywords: dict[str, object],
    frame: Frame,
    *,
    spread: bool,
) -> object:
    """Follow a call into a function, or make an instance of a class, and return the result."""
    run = frame.run
    if isinstance(callee, Function):
        return enter(program, callee, arguments, keywords, run, spread=spread)
    instance = Instance(callee)
    init = class_member(callee, "__init__")
    run.doubts += 1
    if run.deep and isinstance(init, Function) and is_ordinary(callee, program.world.knowledge):
        enter(program, init, [instance, *arguments], keywords, run, spread=spread)
    return UNKNOWN if controls_creation(callee) else instance


def _check_keywords(program: Program, callee: Function | Class, node: Call, frame: Frame) -> bool:
    """Report each keyword that the callee does not take, and return whether it takes them all."""
    taken = keywords_of(callee, program.world.knowledge)
    if taken is None:
        return True
    refused = [keyword for keyword in node.keywords if keyword not in taken]
    module = callee.module.name
    for keyword in refused:
        provider = program.modules[module].owner
        report_miss(frame, node.line, provider, module, callee.name, keyword, how="call")
    return not refused


def _dotted_name(callee: object) -> str:
    if isinstance(callee, Function | Class):
        return f"{callee.module.name}.{callee.name}"
    return callee.name if isinstance(callee, Standard) else ""
