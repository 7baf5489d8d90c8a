"""The names that a module binds, by its own statements and by its star imports."""

from resolve_env.link.interpreter.imports import import_module
from resolve_env.link.interpreter.program import Program
from resolve_env.link.interpreter.run import Run
from resolve_env.link.interpreter.values import ABSENT, UNKNOWN, Deferred, Frame, Module
from resolve_env.link.world import World


def value_of(names: dict[str, object], name: str, frame: Frame) -> object:
    """Return `names[name]`, working it out in this frame if it was deferred."""
    value = names[name]
    if not isinstance(value, Deferred):
        return value
    names[name] = UNKNOWN  # For a value that depends on itself.
    try:
        return value.force(frame)
    finally:
        names[name] = value


def global_value(
    program: Program, module: Module, name: str, frame: Frame, seen: tuple[Module, ...] = ()
) -> object:
    """Return what a name holds among a module's globals, or ABSENT or UNKNOWN.

    `seen` has the modules whose star imports led here, since those can go in a circle.
    """
    if name in module.volatile:
        return UNKNOWN
    if name in module.names:
        return value_of(module.names, name, frame)
    may_exist = module.open or module.running or name in module.possible
    for star in reversed(module.stars):
        source = import_module(program, star, Frame(module, {}, Run()))
        if not isinstance(source, Module):
            may_exist = True
        elif source not in seen:
            value = global_value(program, source, name, frame, (*seen, module))
            is_exported = _star_would_take(source, name)
            if is_exported and value is not ABSENT and value is not UNKNOWN:
                return value
            is_promised = is_exported and _promises_unbound_names(source)
            if value is not ABSENT or is_promised or may_be_submodule(program.world, source, name):
                may_exist = True
    return UNKNOWN if may_exist else ABSENT


def is_written(program: Program, module: Module, name: str, seen: tuple[Module, ...] = ()) -> bool:
    """Whether a statement binds the name, even though its value may not be known."""
    if name in module.names:
        return True
    if module.exports and _is_declared(program.world, module.exports, name):
        return True
    sources = (program.modules.get(star) for star in module.stars)
    return any(
        is_written(program, source, name, (*seen, module))
        for source in sources
        if source and source not in seen
    )


def may_be_submodule(world: World, module: Module, name: str) -> bool:
    """Whether a name could be that of a submodule, which some other import would bind."""
    if not module.is_package:
        return False
    built_later = module.tree is not None and not module.tree.complete
    return built_later or module.redirects or bool(world.find(f"{module.name}.{name}"))


def _star_would_take(source: Module, name: str) -> bool:
    listed = source.names.get("__all__")
    return name in listed if isinstance(listed, tuple) else name[0] != "_"


def _promises_unbound_names(source: Module) -> bool:
    """Whether a module makes names on demand, or lists names that it need not bind itself."""
    return (
        "__getattr__" in source.names
        or source.stand_in is not ABSENT
        or isinstance(source.names.get("__all__"), tuple)
    )


def _is_declared(world: World, table: Module, name: str) -> bool:
    """Whether a lazy module's table of exports has a name, itself or through a star import."""
    return name in table.names or any(
        name in tree.exporters(path.removesuffix("__init__.py"))
        for star in table.stars
        for tree, path in world.find(star)
    )
