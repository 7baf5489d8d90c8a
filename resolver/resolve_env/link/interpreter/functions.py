"""Following a call into the body of a function."""

import re

from msgspec.structs import replace

from resolve_env.link.interpreter.program import Program
from resolve_env.link.interpreter.run import ReturnedError, Run, UndecidedError
from resolve_env.link.interpreter.values import UNKNOWN, Arguments, Bound, Frame, Function
from resolve_env.link.summary.code import Const, Def, Name
from resolve_env.link.summary.walk import all_statements, names_bound_in

_MOST_NESTED_CALLS = 10
# A decorator with such a name may keep a call from the body, or swallow its errors.
_DIVERTING_DECORATOR = re.compile(
    "jit|overload|dispatch|propert|skip|require|only|command|task"
    "|safe|noop|catch|suppress|ignore|silen|except|error|fallback"
)


def enter(program: Program, function: Function, arguments: Arguments, run: Run) -> object:
    """Execute a function's body and return its result, or UNKNOWN if it cannot be followed."""
    if not _may_enter(function, run):
        return UNKNOWN
    definition = _with_body(function, deep=run.deep)
    if definition.body is None:
        return UNKNOWN
    frame = Frame(function.module, _parameters(function, arguments), run, function.scope)
    frame.names |= _forwarded(program, definition, arguments, frame, bool(function.decorators))
    if function.owner and arguments.positional and function.kind != "staticmethod":
        frame.super = Bound(arguments.positional[0], function.owner)
    run.calls.append(function)
    if run.deep:
        run.calls_left -= 1
    handling = run.handling
    result: object = None
    try:
        program.execute(definition.body, frame)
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
        and not function.module.is_stub
        and function not in run.calls
        and len(run.calls) <= _MOST_NESTED_CALLS
        and run.calls_left > 0
    )


def _with_body(function: Function, *, deep: bool) -> Def:
    """Return a function's statement. Only a deep run fetches a body that the skeleton cut."""
    node, module = function.parsed, function.module
    if node.body is not None or not (deep and module.tree):
        return node
    if function.whole is None:
        whole = all_statements(module.tree.summary(module.path, whole=True).body)
        key = function.node.key
        same = (other for other in whole if isinstance(other, Def) and other.key == key)
        function.whole = next(same, node)
    return function.whole


def _parameters(function: Function, arguments: Arguments) -> dict[str, object]:
    """Return what each named parameter holds as the body starts."""
    signature = function.parsed.signature
    values: dict[str, object] = dict.fromkeys((*signature.positional, *signature.named), UNKNOWN)
    # A spread or a decorator may pass anything in place of a default.
    if not (arguments.more_positional or arguments.more_keywords or function.decorators):
        for name, default in signature.defaults.items():
            values[name] = default.value if isinstance(default, Const) else UNKNOWN
    values.update(zip(signature.positional, arguments.positional, strict=False))
    values.update(item for item in arguments.keywords.items() if item[0] in signature.named)
    return values


def _forwarded(
    program: Program, definition: Def, arguments: Arguments, frame: Frame, is_decorated: bool
) -> dict[str, object]:
    """Return what `*args` and `**kwargs` hold, where the function passes them on unchanged."""
    forwarding, signature = definition.forwarding, definition.signature
    if forwarding is None:
        return {}
    values: dict[str, object] = dict.fromkeys((forwarding.positional, forwarding.keywords), UNKNOWN)
    if is_decorated:
        return values
    rest = arguments.positional[len(signature.positional) :]
    values[forwarding.positional] = replace(arguments, positional=rest, keywords={})
    # Before the body has run, only a constant or an outer name is sure to have its value.
    assert definition.body is not None
    local = names_bound_in(definition.body) if forwarding.taken else ()
    keys = [
        program.evaluate(key, frame)
        if isinstance(key, Const) or (isinstance(key, Name) and key.name not in local)
        else UNKNOWN
        for key in forwarding.taken
    ]
    if all(key is None or isinstance(key, str) for key in keys):
        gone = {*keys, *signature.named}
        others = {name: value for name, value in arguments.keywords.items() if name not in gone}
        is_open = arguments.more_keywords or bool(keys)
        values[forwarding.keywords] = Arguments((), others, False, is_open, arguments.site)
    return values
