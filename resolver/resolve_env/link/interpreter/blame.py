"""From a call that is refused to the broken link: whose call it is, and how to name its callee."""

from resolve_env.link.interpreter.attributes import module_attribute
from resolve_env.link.interpreter.binding import Refusal
from resolve_env.link.interpreter.classes import lineage
from resolve_env.link.interpreter.imports import fail_with, miss_at
from resolve_env.link.interpreter.program import Program
from resolve_env.link.interpreter.run import RaisedError, UndecidedError
from resolve_env.link.interpreter.values import Arguments, Bound, Class, Frame, Function, Instance
from resolve_env.link.miss import Shape
from resolve_env.model.copies import replace


def report_refusals(
    program: Program,
    refused: list[Refusal],
    callee: Function | Class,
    arguments: Arguments,
    frame: Frame,
) -> None:
    """Fail the run with a link for each refusal, made by the call that wrote the arguments."""
    site = arguments.site
    if site is None:
        return
    if isinstance(callee, Class) and callee.module.is_own:
        callee = foreign_base(callee, "__init__") or callee
    for mismatch, name in refused:
        if mismatch == "keyword" and name not in site.keywords:
            frame.run.doubts += 1  # A function in between has added it.
            continue
        module = callee.module
        what = name or f"{site.positional} positional arguments"
        miss = miss_at(site.frame, site.line, module.owner, module.name, callee.name, what, "call")
        route = public_route(program, site.callee) or public_route(program, callee)
        miss = replace(miss, mismatch=mismatch, shape=Shape(site.positional, site.keywords))
        # A stub may be wrong.
        fail_with(replace(miss, route=route, certain=not module.is_stub), frame)


def foreign_base(cls: Class, member: str = "") -> Class | None:
    """Return the first of a class's lineage that is a package's, if the project adds no member."""
    for base in lineage(cls):
        if not isinstance(base, Class) or (base.module.is_own and member in base.names):
            return None
        if not base.module.is_own:
            return base
    return None


def public_route(program: Program, value: object) -> str:
    """Return how users reach a value, as in "pandas:DataFrame().resample"; "" if not known.

    The module that defines it may be private, and another in other releases.
    """
    match value:
        case Bound(Instance() | Class() as holder, Function() as method):
            before = public_route(program, holder)
            return f"{before}.{method.node.name}" if before else ""
        case Instance(cls):
            base = foreign_base(cls)
            return f"{public_route(program, base)}()" if base else ""
        case Function(owner=Class() as owner):
            before = public_route(program, owner)
            return f"{before}.{value.node.name}" if before else ""
        case Function() | Class() if not value.module.is_own:
            return f"{_outermost_holder(program, value)}:{value.name}"
    return ""


def _outermost_holder(program: Program, value: Function | Class) -> str:
    """Return the shortest of the defining module's parents that has a value under its own name."""
    parts = value.module.name.split(".")
    for length in range(1, len(parts)):
        parent = program.modules.get(".".join(parts[:length]))
        try:
            if parent and module_attribute(program, parent, value.name, Frame.outside()) is value:
                return parent.name
        except (RaisedError, UndecidedError):
            continue
    return value.module.name
