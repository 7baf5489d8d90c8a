"""The parts of the standard library with which packages ask about their surroundings."""

from typing import Any, NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from resolve_env.link.interpreter.attributes import module_attribute
from resolve_env.link.interpreter.imports import import_module, local_name, report_miss
from resolve_env.link.interpreter.operators import operate
from resolve_env.link.interpreter.program import Program
from resolve_env.link.interpreter.run import Run, kinds_of
from resolve_env.link.interpreter.values import (
    ABSENT,
    SOMETHING,
    UNKNOWN,
    Class,
    Frame,
    Instance,
    Module,
    Standard,
    is_constant,
    truth,
)
from resolve_env.link.interpreter.versions import check_generated_code
from resolve_env.link.miss import PYTHON, How
from resolve_env.link.world import World
from resolve_env.model.markers import marker_environment

_OPERATOR_SIGNS = {
    "operator.eq": "Eq",
    "operator.ne": "NotEq",
    "operator.lt": "Lt",
    "operator.le": "LtE",
    "operator.gt": "Gt",
    "operator.ge": "GtE",
}
_MARKERS = {
    "sys.platform": "sys_platform",
    "os.name": "os_name",
    "platform.system": "platform_system",
    "platform.machine": "platform_machine",
    "platform.python_implementation": "platform_python_implementation",
}
# Every supported Python has these, so importing one cannot fail.
ALWAYS_THERE = ("importlib.metadata", "importlib.util", "importlib.import_module", "functools.")


class VersionInfo(NamedTuple):
    """The target's `sys.version_info`."""

    major: int
    minor: int
    micro: int


def standard_value(world: World, name: str) -> object:
    """Return what a dotted name in the standard library holds on the target."""
    if name == "sys.version_info":
        return VersionInfo(*world.python)
    if name in ("sys.platform", "os.name"):
        return _marker(world, name)
    if name == "typing.TYPE_CHECKING":
        return False
    return Standard(name)


def standard_member(
    program: Program, owner: str, name: str, frame: Frame, line: int, how: How
) -> object:
    """Return a name of a standard module. It is a broken link if the target's Python lacks it."""
    is_patched = name in program.assigned or owner in program.assigned
    if program.world.python_lacks(owner, name) and not is_patched:
        report_miss(frame, line, PYTHON, owner, name, how)
        return UNKNOWN
    return standard_value(program.world, f"{owner}.{name}")


def call_modelled(program: Program, name: str, arguments: list[Any], frame: Frame) -> object:
    """Return the result of calling the function of a dotted name; ABSENT if it is not modelled."""
    world = program.world
    if name.endswith(world.knowledge.version_parsers):
        return _parse_version(arguments[0]) if arguments else UNKNOWN
    if name in world.knowledge.runtime_checks:
        check_generated_code(program, name, arguments, frame)
        return None if world.knowledge.runtime_checks[name].version_at else UNKNOWN
    # The backport of importlib.metadata behaves the same.
    match name.replace("importlib_metadata", "importlib.metadata"), arguments:
        case _, [] if name in world.knowledge.gpu_tests:
            gpus = world.target.gpus
            may_have_gpu = gpus is None or len(gpus) > 0
            return UNKNOWN if may_have_gpu else False
        case "importlib.metadata.version", [str(distribution)]:
            return _installed_version(world, canonicalize_name(distribution), frame.run)
        case "importlib.metadata.packages_distributions", []:
            return {top: tuple(tree.name for tree in trees) for top, trees in world.by_top.items()}
        case "importlib.util.find_spec", [str(module)]:
            return _find_spec(world, module)
        case "importlib.import_module", [str(module), *rest]:
            return _import_by_name(program, module, rest[0] if rest else None, frame)
        case "os.getenv" | "os.environ.get", [str(variable), *rest]:
            default = rest[0] if rest else None
            return UNKNOWN if variable in program.set_variables else default
        case "os.environ.setdefault" | "os.putenv", [str(variable), *_]:
            program.set_variables.add(variable)
        case "sys.exit" | "builtins.exit", _:
            _exit(frame.run)
        case "builtins.hasattr", [Module() as module, str(member), *_]:
            value = module_attribute(program, module, member, frame)
            return UNKNOWN if value is UNKNOWN else value is not ABSENT
        case "builtins.getattr", [Module() as module, str(member), *rest]:
            value = module_attribute(program, module, member, frame)
            default = rest[0] if rest else UNKNOWN
            return default if value is ABSENT else value
        case "builtins.setattr", [Module() as module, str(member), _]:
            module.names[member] = UNKNOWN
        case "builtins.setattr", [Standard(owner), *_]:
            program.assigned.add(owner)
        case "builtins.setattr", [Instance(), str(member), _]:
            program.assigned.add(member)
        case "builtins.setattr", [Class() as cls, member, _]:
            cls.names[member if isinstance(member, str) else "__getattr__"] = UNKNOWN
        case "typing.cast", [_, value]:
            return value
        case "functools.update_wrapper", [wrapper, *_]:
            return wrapper
        case _ if name in _MARKERS:
            return _marker(world, name)
        case _ if name.startswith("builtins."):
            return _call_builtin(name.removeprefix("builtins."), arguments)
        case _ if name in _OPERATOR_SIGNS:
            return operate(_OPERATOR_SIGNS[name], arguments)
    return ABSENT


def _marker(world: World, name: str) -> object:
    """Return one of the values that environment markers also give, if the target fixes it."""
    python, platform = world.target.python, world.target.platform
    if not (python and platform):
        return UNKNOWN
    return marker_environment(python, platform)[_MARKERS[name]]


def _parse_version(text: object) -> object:
    try:
        return Version(text) if isinstance(text, str) else UNKNOWN
    except InvalidVersion:
        return UNKNOWN


def _installed_version(world: World, distribution: str, run: Run) -> object:
    if tree := world.by_name.get(distribution):
        run.versions_read.append(distribution)
        return tree.version or UNKNOWN
    if world.complete and distribution not in world.knowledge.seed_packages:
        run.throw(kinds_of("PackageNotFoundError"))
    return UNKNOWN


def _find_spec(world: World, module: str) -> object:
    if world.find(module):
        return SOMETHING
    if "." in module:
        return UNKNOWN
    is_standard = world.in_standard_library(module)
    if is_standard:
        return SOMETHING
    if is_standard is None or world.could_appear(module, ()):
        return UNKNOWN
    return None


def _import_by_name(program: Program, name: str, package: object, frame: Frame) -> object:
    if name.startswith(".") and isinstance(package, str):
        relative = name.lstrip(".")
        name = Module(package).absolute(len(name) - len(relative), relative)
    if not name or name.startswith("."):
        return UNKNOWN
    return import_module(program, local_name(program.world, name, frame.module), frame)


def _exit(run: Run) -> None:
    """Follow `sys.exit`. A handler that exits has not dealt with the broken link that it caught."""
    if run.handling:
        run.fail(run.handling.misses, frozenset({"SystemExit"}))
    run.throw(frozenset({"SystemExit", "BaseException"}))


def _call_builtin(name: str, arguments: list[Any]) -> object:
    match name, arguments:
        case "bool", [value] if truth(value) is not None:
            return truth(value)
        case "int", [str() | int() as value] if str(value).isdecimal():
            return int(value)
        case "str", [str() | int() | float() | Version() as value]:
            return str(value)
        case "len", [str() | tuple() | dict() as value]:
            return len(value)
        case "tuple" | "list" | "set" | "frozenset", [tuple() | dict() as value]:
            return tuple(value)
        case "map", [Standard("builtins.int"), tuple(items)]:
            return tuple(_call_builtin("int", [item]) for item in items)
        case "any" | "all", [tuple(items)] if None not in map(truth, items):
            truths = map(truth, items)
            return any(truths) if name == "any" else all(truths)
        case "isinstance", [value, Standard("builtins.str")] if is_constant(value):
            return isinstance(value, str)
        case "isinstance", [value, Class(name="Version")] if is_constant(value):
            return isinstance(value, Version)
    return UNKNOWN
