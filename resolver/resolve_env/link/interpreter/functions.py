"""Following a call into the body of a function."""

import re
from collections.abc import Mapping, Sequence

from resolve_env.link.interpreter.program import Program
from resolve_env.link.interpreter.run import ReturnedError, Run, UndecidedError
from resolve_env.link.interpreter.values import UNKNOWN, Bound, Frame, Function
from resolve_env.link.summary.code import Const, Def, Stmt
from resolve_env.link.summary.walk import all_statements

_MOST_NESTED_CALLS = 10
# A decorator with such a name may keep a call from the body, or swallow its errors.
_DIVERTING_DECORATOR = re.compile(
    "jit|overload|dispatch|propert|skip|require|only|command|task"
    "|safe|noop|catch|suppress|ignore|silen|except|error|fallback"
)


def enter(
    program: Program,
    function: Function,
    arguments: Sequence[object],
    keywords: Mapping[str, object],
    run: Run,
    *,
    spread: bool,
) -> object:
    """Execute a function's body and return its result, or UNKNOWN if it cannot be followed.

    `spread` says that more arguments may be passed than these.
    """
    if not _may_enter(function, run):
        return UNKNOWN
    body = _body(function, deep=run.deep)
    if body is None:
        return UNKNOWN
    parameters = _parameters(function, arguments, keywords, spread=spread)
    frame = Frame(function.module, parameters, run, function.scope)
    if function.owner and arguments:
        frame.super = Bound(arguments[0], function.owner)
    run.calls.append(function)
    if run.deep:
        run.calls_left -= 1
    handling = run.handling
    result: object = None
    try:
        program.execute(body, frame)
    except ReturnedError as returned:
        result = returned.value
    except UndecidedError:
        result = UNKNOWN
    finally:
        run.calls.pop()
        run.handling = handling
    return UNKNOWN if function.decorators else result


def _may_enter(function: Function, run: Run) -> bool:
    return (
        not any(map(_DIVERTING_DECORATOR.search, function.decorators))
        and function not in run.calls
        and len(run.calls) <= _MOST_NESTED_CALLS
        and run.calls_left > 0
    )


def _body(function: Function, *, deep: bool) -> list[Stmt] | None:
    """Return a function's statements. Only a deep run fetches those that the skeleton cut."""
    node, module = function.node, function.module
    if node.body is not None or not (deep and module.tree):
        return node.body
    if function.whole is None:
        for other in all_statements(module.tree.summary(module.path, whole=True).body):
            if isinstance(other, Def) and other.key == node.key:
                function.whole = other.body
                break
    return function.whole


def _parameters(
    function: Function, arguments: Sequence[object], keywords: Mapping[str, object], *, spread: bool
) -> dict[str, object]:
    """Return what each parameter holds as the body starts."""
    signature = function.node.signature
    values: dict[str, object] = dict.fromkeys(signature.named, UNKNOWN)
    # A spread or a decorator may pass anything in place of a default.
    if not (spread or function.decorators):
        for name, default in signature.defaults.items():
            values[name] = default.value if isinstance(default, Const) else UNKNOWN
    values.update(zip(signature.positional, arguments, strict=False))
    values.update(keywords)
    return values
