"""Taking a name from a module, as `module.name` and `from module import name` do."""

from resolve_env.link.interpreter.imports import import_module, report_miss
from resolve_env.link.interpreter.lazy import attribute_on_demand
from resolve_env.link.interpreter.names import global_value, may_be_submodule
from resolve_env.link.interpreter.program import Program
from resolve_env.link.interpreter.values import ABSENT, UNKNOWN, Frame, Module


def module_attribute(program: Program, module: Module, name: str, frame: Frame) -> object:
    """Return the value of a module's attribute, or ABSENT or UNKNOWN.

    Whether an absent one is a broken link is for the caller to say.
    """
    value = global_value(program, module, name, frame)
    if value is ABSENT or (value is UNKNOWN and name not in module.names):
        made = attribute_on_demand(program, module, name, frame)
        if made is not None:
            value = made
    if value is UNKNOWN and name not in module.names and _is_never_made(program, module, name):
        return ABSENT
    if value is ABSENT:
        if name.startswith("__") or may_be_submodule(program.world, module, name):
            return UNKNOWN
        # What a module lists in `__all__` and does not bind, an extension may put there.
        listed = module.names.get("__all__")
        if isinstance(listed, tuple) and name in listed and "__getattr__" not in module.names:
            return UNKNOWN
    is_written = name in module.names or isinstance(value, str)
    if name == "__version__" and is_written and "." not in module.name and module.tree:
        if module.tree is not frame.module.tree:
            frame.run.versions_read.append(module.owner)
        return module.tree.version
    return value


def import_name(program: Program, module: Module, name: str, frame: Frame, line: int) -> object:
    """Return the submodule or attribute that `from module import name` gives, or else fail."""
    submodule = f"{module.name}.{name}"
    if name not in module.names and (submodule in program.modules or program.world.find(submodule)):
        return import_module(program, submodule, frame, line)
    value = module_attribute(program, module, name, frame)
    if value is ABSENT:
        report_miss(frame, line, module.owner, module.name, name)
        return UNKNOWN
    return value


def _is_never_made(program: Program, module: Module, name: str) -> bool:
    """Whether a release is known not to make a name, and no other code may have put it back."""
    if program.world.makes_name(module.tree, module.name, name) is not False:
        return False
    return not any(
        name in other.summary.attributes_set
        or any(other.names.get(target) is module for target in other.summary.patches)
        for other in program.modules.values()
        if other.tree is not module.tree
    )
