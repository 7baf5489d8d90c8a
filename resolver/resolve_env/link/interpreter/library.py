"""The parts of the standard library with which packages ask about their surroundings."""

from typing import Any, NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from resolve_env.link.interpreter.imports import Modules
from resolve_env.link.interpreter.operators import operate
from resolve_env.link.interpreter.run import Frame, kinds_of
from resolve_env.link.interpreter.values import (
    ABSENT,
    SOMETHING,
    UNKNOWN,
    Class,
    Module,
    Standard,
    is_constant,
    truth,
)
from resolve_env.model.markers import marker_environment

_OPERATORS = {"eq": "Eq", "ne": "NotEq", "lt": "Lt", "le": "LtE", "gt": "Gt", "ge": "GtE"}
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
    major: int
    minor: int
    micro: int


class Library(Modules):
    """Environment variables are taken to be unset, unless code that was read names them."""

    set_variables: frozenset[str] = frozenset()

    def standard(self, name: str) -> object:
        if name == "sys.version_info":
            return VersionInfo(*self.world.python)
        if name in ("sys.platform", "os.name"):
            return self._marker(name)
        return False if name == "typing.TYPE_CHECKING" else Standard(name)

    def call_known(self, name: str, arguments: list[Any], frame: Frame) -> object:
        """ABSENT if the function of this dotted name is not one that is modelled."""
        if name.endswith(self.world.knowledge.version_parsers):
            return _parsed(*arguments[:1])
        match name.replace("importlib_metadata", "importlib.metadata"), arguments:
            case _, [] if name in self.world.knowledge.gpu_tests:
                gpus = self.world.target.gpus
                return UNKNOWN if gpus is None or gpus else False
            case "importlib.metadata.version", [str(distribution)]:
                return self._version(canonicalize_name(distribution), frame)
            case "importlib.metadata.packages_distributions", []:
                return {top: tuple(x.name for x in xs) for top, xs in self.world.by_top.items()}
            case "importlib.util.find_spec", [str(module)]:
                return self._spec(module)
            case "importlib.import_module", [str(module), *package]:
                return self._import(module, package, frame)
            case "os.getenv" | "os.environ.get", [str(variable), *default]:
                return UNKNOWN if variable in self.set_variables else next(iter(default), None)
            case "os.environ.setdefault" | "os.putenv", [str(variable), *_]:
                self.set_variables |= {variable}
            case "sys.exit" | "builtins.exit", _:
                handled = frame.run.handling
                frame.run.fail(handled.misses if handled else (), frozenset({"SystemExit"}))
                frame.run.throw(frozenset({"SystemExit", "BaseException"}))
            case "builtins.hasattr" | "builtins.getattr", [Module() as module, str(member), *rest]:
                found = self.attribute(module, member, frame)
                if name.endswith("hasattr"):
                    return UNKNOWN if found is UNKNOWN else found is not ABSENT
                return next(iter(rest), UNKNOWN) if found is ABSENT else found
            case "builtins.setattr", [Module() as module, str(member), _]:
                module.names[member] = UNKNOWN
            case _ if name in _MARKERS:
                return self._marker(name)
            case _ if name.startswith("builtins."):
                return _builtin(name.removeprefix("builtins."), arguments)
            case _ if name.startswith("operator.") and name[9:] in _OPERATORS:
                return operate(_OPERATORS[name[9:]], arguments)
        return ABSENT

    def _marker(self, name: str) -> object:
        python, platform = self.world.target.python, self.world.target.platform
        return (
            marker_environment(python, platform)[_MARKERS[name]] if python and platform else UNKNOWN
        )

    def _version(self, distribution: str, frame: Frame) -> object:
        if tree := self.world.by_name.get(distribution):
            return tree.version or UNKNOWN
        if self.world.complete and distribution not in ("pip", "setuptools", "wheel"):
            frame.run.throw(kinds_of("PackageNotFoundError"))
        return UNKNOWN

    def _spec(self, module: str) -> object:
        standard = self.world.in_standard_library(module.partition(".")[0])
        if self.world.find(module) or (standard and "." not in module):
            return SOMETHING
        unsure = standard is not False or "." in module or self.world.could_appear(module, ())
        return UNKNOWN if unsure else None

    def _import(self, module: str, package: list[Any], frame: Frame) -> object:
        if module.startswith(".") and package and isinstance(package[0], str):
            relative = module.lstrip(".")
            module = Module(package[0]).absolute(len(module) - len(relative), relative)
        if not module or module.startswith("."):
            return UNKNOWN
        return self.import_module(self.local_name(module, frame.module), frame)


def _parsed(text: object = UNKNOWN) -> object:
    try:
        return Version(text) if isinstance(text, str) else UNKNOWN
    except InvalidVersion:
        return UNKNOWN


def _builtin(name: str, arguments: list[Any]) -> object:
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
            return tuple(_builtin("int", [item]) for item in items)
        case "any" | "all", [tuple(items)] if None not in map(truth, items):
            return (any if name == "any" else all)(map(truth, items))
        case "isinstance", [value, Standard("builtins.str")] if is_constant(value):
            return isinstance(value, str)
        case "isinstance", [value, Class(node)] if node.name == "Version" and is_constant(value):
            return isinstance(value, Version)
    return UNKNOWN
