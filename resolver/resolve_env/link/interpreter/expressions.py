"""Evaluating expressions, and assigning to them."""

import builtins

from packaging.version import Version

from resolve_env.link.interpreter.attributes import module_attribute
from resolve_env.link.interpreter.blame import foreign_base, public_route
from resolve_env.link.interpreter.calls import call
from resolve_env.link.interpreter.classes import class_member
from resolve_env.link.interpreter.imports import fail_with, miss_at, report_miss
from resolve_env.link.interpreter.instances import certainly_lacks, from_stub, member_of, stub_path
from resolve_env.link.interpreter.library import VersionInfo, standard_member
from resolve_env.link.interpreter.names import global_value, value_of
from resolve_env.link.interpreter.operators import operate, version_attribute
from resolve_env.link.interpreter.program import Program
from resolve_env.link.interpreter.run import kinds_of
from resolve_env.link.interpreter.values import (
    ABSENT,
    ANY_ARGUMENTS,
    SOMETHING,
    UNKNOWN,
    Arguments,
    Bound,
    Class,
    Compiled,
    Frame,
    Function,
    Instance,
    Module,
    Site,
    Standard,
    truth,
)
from resolve_env.link.interpreter.versions import compares_versions, refuse_version
from resolve_env.link.summary import code
from resolve_env.link.summary.code import Attr, Call, Comprehension, Const, Expr, Name, Op
from resolve_env.model.copies import replace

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
    # With structs, `isinstance` is slow to say no.
    if type(node) is Name:
        return _look_up(program, node.name, frame)
    if type(node) is Const:
        return node.value
    if type(node) is Attr:
        base = evaluate(program, node.base, frame)
        value = _attribute(program, base, node.name, frame, node.line)
    elif type(node) is Call:
        callee = evaluate(program, node.function, frame)
        value = call(program, callee, _arguments(program, node, callee, frame), frame)
    elif type(node) is Op:
        value = _operation(program, node, frame)
        if node.sign in _NEVER_RAISE:
            return value
    else:
        assert isinstance(node, Comprehension)
        value = _comprehension(program, node, frame)
    if value is UNKNOWN or type(value) is Compiled:
        frame.run.doubts += 1
    return value


def assign(program: Program, target: Expr, value: object, frame: Frame) -> None:
    """Store a value in a name, an attribute, an item, or a tuple of those."""
    match target:
        case Name(name):
            frame.names[name] = value
        case Attr(base, name):
            _set_attribute(program, evaluate(program, base, frame), name, value)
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
    if not isinstance(container, Module | Instance | Standard | Arguments):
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


def _arguments(program: Program, node: Call, callee: object, frame: Frame) -> Arguments:
    """Evaluate a call's arguments, with any that a `*args` or a `**kwargs` passes on."""
    positional = tuple([evaluate(program, argument, frame) for argument in node.arguments])
    keywords = {name: evaluate(program, part, frame) for name, part in node.keywords.items()}
    more_positional = more_keywords = False
    site = None
    for spread in node.spreads:
        passed = frame.names.get(spread.lstrip("*"))
        if not isinstance(passed, Arguments):
            passed = ANY_ARGUMENTS
        if spread.startswith("**"):
            keywords |= passed.keywords
            more_keywords |= passed.more_keywords
        else:
            positional += passed.positional
            more_positional = passed.more_positional
        # Arguments from another distribution's code are that code's to answer for.
        if passed.site and passed.site.frame.module.owner != frame.module.owner:
            site = passed.site if passed.positional or passed.keywords else site
    site = site or Site(frame, node.line, callee, len(positional), tuple(keywords))
    return Arguments(positional, keywords, more_positional, more_keywords, site)


def _attribute(program: Program, base: object, name: str, frame: Frame, line: int) -> object:
    """Return `base.name`. It is a broken link if a module or an instance certainly lacks it."""
    if isinstance(base, Module):
        value = module_attribute(program, base, name, frame)
        if value is ABSENT:
            report_miss(frame, line, base.owner, base.name, name, how="attribute")
            return UNKNOWN
        return Compiled(base, name) if value is UNKNOWN and stub_path(base) else value
    if isinstance(base, Compiled) and frame.run.deep:
        base = from_stub(program, base)
    match base:
        case Standard(dotted_name):
            return standard_member(program, dotted_name, name, frame, line, "attribute")
        case Instance():
            return base.parts.get(name) or _instance_attribute(program, base, name, frame, line)
        case Bound(Instance() | Class() as holder, Class() as after):
            cls = holder.of if isinstance(holder, Instance) else holder
            return member_of(program, holder, class_member(cls, name, after=after), frame)
        case Bound(holder, Class() as after):
            member = class_member(after, name, after=after)
            return (
                Bound(holder, member)
                if isinstance(member, Function) and not member.kind
                else UNKNOWN
            )
        case Class():
            return member_of(program, base, class_member(base, name), frame)
        case Version():
            return version_attribute(base, name)
        case VersionInfo():
            return base._asdict().get(name, UNKNOWN)
        case str() | tuple() | dict():
            return Bound(base, name)
    return SOMETHING if base is SOMETHING and name in _SPEC_ATTRIBUTES else UNKNOWN


def _instance_attribute(
    program: Program, instance: Instance, name: str, frame: Frame, line: int
) -> object:
    member = class_member(instance.of, name)
    if member is ABSENT and frame.run.deep:
        cls = foreign_base(instance.of)
        is_anothers = cls and cls.module.owner != frame.module.owner
        if cls and is_anothers and certainly_lacks(program, instance, name, frame.module):
            owner, module = cls.module.owner, cls.module.name
            miss = miss_at(frame, line, owner, module, f"{cls.name}.{name}", "", "attribute")
            fail_with(replace(miss, route=f"{public_route(program, instance)}.{name}"), frame)
    return member_of(program, instance, member, frame)


def _set_attribute(program: Program, holder: object, name: str, value: object) -> None:
    if isinstance(holder, Module | Class):
        holder.names[name] = UNKNOWN
        return
    program.assigned.add(name)
    if isinstance(holder, Instance):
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
    if node.sign == code.UNKNOWN_SIGN or node.sign == "Tuple":  # Most are one of these two.
        operands = [evaluate(program, part, frame) for part in node.parts]
        return tuple(operands) if node.sign == "Tuple" else UNKNOWN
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
        case code.ASSERT, [test]:
            comparisons = program.comparisons
            if truth(evaluate(program, test, frame)) is False:
                refuse_version(program, comparisons, frame)
            return UNKNOWN
        case code.ANNOTATION, _ if program.world.python >= _LAZY_ANNOTATIONS:
            return None
    operands = [evaluate(program, part, frame) for part in node.parts]
    if node.sign in ("In", "NotIn") and operands[1] == _OS_ENVIRON:
        variable = operands[0]
        is_unset = isinstance(variable, str) and variable not in program.set_variables
        return node.sign == "NotIn" if is_unset else UNKNOWN
    if compares_versions(node.sign, operands):
        program.comparisons += 1
        program.last_compared = operands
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
