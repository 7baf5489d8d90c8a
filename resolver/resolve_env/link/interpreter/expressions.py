"""Evaluating expressions, and assigning to them."""

import builtins

from packaging.version import Version

from resolve_env.link.interpreter.attributes import module_attribute
from resolve_env.link.interpreter.calls import call
from resolve_env.link.interpreter.classes import class_member
from resolve_env.link.interpreter.imports import report_miss
from resolve_env.link.interpreter.library import VersionInfo, standard_value
from resolve_env.link.interpreter.names import global_value, value_of
from resolve_env.link.interpreter.operators import operate, version_attribute
from resolve_env.link.interpreter.program import Program
from resolve_env.link.interpreter.run import kinds_of
from resolve_env.link.interpreter.values import (
    ABSENT,
    SOMETHING,
    UNKNOWN,
    Bound,
    Class,
    Frame,
    Function,
    Instance,
    Module,
    Standard,
    truth,
)
from resolve_env.link.summary import code
from resolve_env.link.summary.code import Attr, Call, Comprehension, Const, Expr, Name, Op

MOST_TURNS = 64
"""A loop over more items than this is not followed item by item."""
_BUILTINS = frozenset(dir(builtins)) - {"__name__", "__package__"}
_NEVER_RAISE = ("JoinedStr", "Tuple", "Not", "Is", "IsNot")
_NAME_ERROR = frozenset({"NameError"})
# From here on, annotations are evaluated only when asked for (PEP 649).
_LAZY_ANNOTATIONS = (3, 14)
_SYS_MODULES = Standard("sys.modules")
_OS_ENVIRON = Standard("os.environ")
# SOMETHING is what `find_spec` gives, and the spec of a module that was found has these.
_SPEC_ATTRIBUTES = ("loader", "origin")


def evaluate(program: Program, node: Expr, frame: Frame) -> object:
    """Return the value of an expression. A step with an unknown result could also have raised."""
    if isinstance(node, Name):
        return _look_up(program, node.name, frame)
    if isinstance(node, Const):
        return node.value
    if isinstance(node, Attr):
        base = evaluate(program, node.base, frame)
        value = _attribute(program, base, node.name, frame, node.line)
    elif isinstance(node, Call):
        callee = evaluate(program, node.function, frame)
        arguments = [evaluate(program, argument, frame) for argument in node.arguments]
        keywords = {name: evaluate(program, part, frame) for name, part in node.keywords.items()}
        value = call(program, node, callee, arguments, keywords, frame)
    elif isinstance(node, Op):
        value = _operation(program, node, frame)
        if node.sign in _NEVER_RAISE:
            return value
    else:
        value = _comprehension(program, node, frame)
    if value is UNKNOWN:
        frame.run.doubts += 1
    return value


def assign(program: Program, target: Expr, value: object, frame: Frame) -> None:
    """Store a value in a name, an attribute, an item, or a tuple of those."""
    match target:
        case Name(name):
            frame.names[name] = value
        case Attr(base, name):
            _set_attribute(evaluate(program, base, frame), name, value)
        case Op("Subscript" | "Slice", [base, index, *_]):
            _set_item(program, base, evaluate(program, index, frame), value, frame)
        case Op("Tuple", parts) if isinstance(value, tuple) and len(value) == len(parts):
            for part, item in zip(parts, value, strict=True):
                assign(program, part, item, frame)
        case Op(_, parts):
            for part in parts:
                assign(program, part, UNKNOWN, frame)


def grow(name: str, more: object, frame: Frame) -> None:
    """Add items to a container in place, in whichever scope holds it."""
    scope: Frame | None = frame
    while scope and name not in scope.names:
        scope = scope.outer
    if scope is None:
        return
    container = scope.names[name]
    if not isinstance(container, Module | Instance | Standard):
        scope.names[name] = operate("Add", [container, more])


def _look_up(program: Program, name: str, frame: Frame) -> object:
    """Return what a bare name holds: in the scopes, among the builtins, or by a star import."""
    scope: Frame | None = frame
    module = frame.module
    while scope:
        module = scope.module
        if name in scope.names:
            return UNKNOWN if name in module.volatile else value_of(scope.names, name, frame)
        scope = scope.outer
    if name == "__name__":
        return "__main__" if module.name in program.scripts else module.name
    if name == "__package__":
        return module.absolute(1, "")
    if name in _BUILTINS:
        return Standard(f"builtins.{name}")
    is_unbound = not (module.stars or module.open or name in module.volatile)
    if is_unbound and name.isupper() and frame.run.catches(_NAME_ERROR):
        frame.run.throw(kinds_of("NameError"))
    value = global_value(program, module, name, frame)
    if value is UNKNOWN or value is ABSENT:
        frame.run.doubts += 1
        return UNKNOWN
    return value


def _attribute(program: Program, base: object, name: str, frame: Frame, line: int) -> object:
    """Return `base.name`. Only a module's missing attribute is a broken link."""
    if isinstance(base, Module):
        value = module_attribute(program, base, name, frame)
        if value is ABSENT:
            report_miss(frame, line, base.owner, base.name, name, how="attribute")
            return UNKNOWN
        return value
    match base:
        case Standard(dotted_name):
            return standard_value(program.world, f"{dotted_name}.{name}")
        case Instance(cls, parts):
            return parts.get(name) or _method(base, class_member(cls, name))
        case Bound(instance, Class() as cls):
            return _method(instance, class_member(cls, name, inherited=True))
        case Class():
            # Constants on a class are often changed later, by code that is not followed.
            member = class_member(base, name)
            return member if isinstance(member, Class | Function) else UNKNOWN
        case Version():
            return version_attribute(base, name)
        case VersionInfo():
            return base._asdict().get(name, UNKNOWN)
        case str() | tuple() | dict():
            return Bound(base, name)
    return SOMETHING if base is SOMETHING and name in _SPEC_ATTRIBUTES else UNKNOWN


def _method(instance: object, member: object) -> object:
    return Bound(instance, member) if isinstance(member, Function) else UNKNOWN


def _set_attribute(holder: object, name: str, value: object) -> None:
    if isinstance(holder, Module | Class):
        holder.names[name] = UNKNOWN
    elif isinstance(holder, Instance):
        if isinstance(value, Instance):
            holder.parts[name] = value
        else:
            holder.parts.pop(name, None)


def _set_item(program: Program, base: Expr, key: object, value: object, frame: Frame) -> None:
    holder = evaluate(program, base, frame)
    if holder == _SYS_MODULES and isinstance(key, str):
        _register_module(program, key, value, frame.module)
    elif holder == _OS_ENVIRON and isinstance(key, str):
        program.set_variables.add(key)
    elif isinstance(base, Name):
        grow(base.name, UNKNOWN, frame)


def _register_module(program: Program, name: str, value: object, writer: Module) -> None:
    """Follow `sys.modules[name] = value`."""
    if name == writer.name:
        writer.stand_in = value
    elif not program.world.find(name):
        # A bare object under a top-level name is there to block that import for a moment.
        is_meant_to_stay = "." in name or writer.is_own or isinstance(value, Module)
        if is_meant_to_stay:
            program.modules[name] = Module(name)


def _operation(program: Program, node: Op, frame: Frame) -> object:
    """Return an operator's result. The cases are those that do more than combine their parts."""
    match node.sign, node.parts:
        case "And" | "Or", parts:
            return _short_circuit(program, parts, frame, stop_at=node.sign == "Or")
        case "Not", [part]:
            holds = truth(evaluate(program, part, frame))
            return UNKNOWN if holds is None else not holds
        case "IfExp", [test, if_true, if_false]:
            holds = truth(evaluate(program, test, frame))
            if holds is None:
                return UNKNOWN
            return evaluate(program, if_true if holds else if_false, frame)
        case "NamedExpr", [target, part]:
            value = evaluate(program, part, frame)
            assign(program, target, value, frame)
            return value
        case code.GROW, [Name(name), part]:
            grow(name, evaluate(program, part, frame), frame)
            return None
        case code.ANNOTATION, _ if program.world.python >= _LAZY_ANNOTATIONS:
            return None
    operands = [evaluate(program, part, frame) for part in node.parts]
    if node.sign in ("In", "NotIn") and operands[1] == _OS_ENVIRON:
        variable = operands[0]
        is_unset = isinstance(variable, str) and variable not in program.set_variables
        return node.sign == "NotIn" if is_unset else UNKNOWN
    return operate(node.sign, operands)


def _short_circuit(program: Program, parts: list[Expr], frame: Frame, *, stop_at: bool) -> object:
    """Return the result of `or`, which stops at a true part, or of `and`, which at a false one."""
    value: object = UNKNOWN
    for part in parts:
        value = evaluate(program, part, frame)
        holds = truth(value)
        if holds is None:
            return value if part is parts[-1] else UNKNOWN
        if holds == stop_at:
            break
    return value


def _comprehension(program: Program, node: Comprehension, frame: Frame) -> object:
    iterable = evaluate(program, node.over, frame)
    if not isinstance(iterable, tuple | dict) or len(iterable) > MOST_TURNS:
        return UNKNOWN
    inner = Frame(frame.module, {}, frame.run, frame)
    elements = []
    for item in iterable:
        assign(program, node.target, item, inner)
        elements.append(evaluate(program, node.element, inner))
    if node.pairs:
        pairs = (element for element in elements if isinstance(element, tuple))
        return operate("Dict", [part for pair in pairs for part in pair])
    return tuple(elements)
