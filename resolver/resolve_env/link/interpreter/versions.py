"""Code that refuses to be imported beside some releases of another package."""

from typing import Any

from packaging.version import Version

from resolve_env.link.interpreter.imports import fail_with, miss_at
from resolve_env.link.interpreter.program import Program
from resolve_env.link.interpreter.values import Frame
from resolve_env.model.bounds import Bounds
from resolve_env.model.copies import replace

_ORDERINGS = ("Lt", "LtE", "Gt", "GtE")


def compares_versions(sign: str, operands: list[Any]) -> bool:
    """Whether an operation puts two versions in order. Python's own is of a type apart."""
    return sign in _ORDERINGS and all(type(each) in (Version, tuple) for each in operands)


def refuse_version(program: Program, comparisons_before: int, frame: Frame) -> None:
    """Follow a failed `assert` or a `raise`. If a version decided it, that is a broken link."""
    read = frame.run.versions_read[::-1]
    # Code often reads several versions first, and then tests each.
    provider = next((name for name in read if _was_compared(program, name)), "".join(read[:1]))
    is_at_import = not frame.run.calls or not frame.run.deep
    has_compared = program.comparisons > comparisons_before
    if provider and is_at_import and has_compared and not frame.run.guards:
        fail_with(miss_at(frame, 0, provider, provider, "", "", "assertion"), frame)


def check_generated_code(program: Program, callee: str, arguments: list[Any], frame: Frame) -> None:
    """Follow a call with which generated code meets the package that runs it."""
    runtime = program.world.knowledge.runtime_checks[callee]
    module = callee.rpartition(".")[0]
    tree = program.modules[module].tree
    needs = runtime.needs
    if runtime.version_at is not None:
        numbers = arguments[runtime.version_at :][:3]
        needs = ">={}.{}.{}".format(*numbers) if list(map(type, numbers)) == [int] * 3 else "*"
    if runtime.unless_set in program.set_variables or not (tree and tree.version):
        return
    if Version(tree.version) not in Bounds(needs):
        miss = miss_at(frame, 0, tree.name, module, callee.rpartition(".")[2], "", "generated")
        fail_with(replace(miss, needs=needs), frame)


def _was_compared(program: Program, name: str) -> bool:
    """Whether one side of the last comparison begins with the numbers of a package's version."""
    tree = program.world.by_name.get(name)
    release = Version(tree.version).release if tree and tree.version else ()
    sides = (each.release if isinstance(each, Version) else each for each in program.last_compared)
    return any(release and side[: len(release)] == release for side in sides)
