"""Instances: their attributes, and the class that an annotation or a stub says a value has."""

from contextlib import suppress
from functools import reduce

from resolve_env.link.interpreter.classes import (
    class_member,
    descendants,
    is_ordinary,
    is_there_to_be_subclassed,
    lineage,
)
from resolve_env.link.interpreter.names import value_of
from resolve_env.link.interpreter.program import Program
from resolve_env.link.interpreter.run import RaisedError, Run, UndecidedError
from resolve_env.link.interpreter.values import (
    ABSENT,
    UNKNOWN,
    Bound,
    Class,
    Compiled,
    Frame,
    Function,
    Instance,
    Module,
)
from resolve_env.link.miss import PROJECT
from resolve_env.link.summary.code import Attr, Expr, Name, Stmt, Summary
from resolve_env.model.copies import replace

# A class with one of these may have attributes that no text shows.
_MAKES_ATTRIBUTES = ("__getattr__", "__getattribute__", "__init_subclass__")


def member_of(program: Program, holder: Instance | Class, member: object, frame: Frame) -> object:
    """Return a class's member as it comes when it is taken from an instance or from the class."""
    if not isinstance(member, Function):
        # Constants on a class are often changed later, by code that is not followed.
        return member if isinstance(member, Class) and isinstance(holder, Class) else UNKNOWN
    is_instance = isinstance(holder, Instance)
    if member.kind == "property":
        return annotated_result(program, member, holder, frame) if is_instance else UNKNOWN
    if member.kind == "classmethod":
        return Bound(holder.of if isinstance(holder, Instance) else holder, member)
    return Bound(holder, member) if is_instance and not member.kind else member


def annotated_result(program: Program, function: Function, owner: object, frame: Frame) -> object:
    """Return an instance of the class that a function says it returns, or UNKNOWN.

    `owner` is its `self` or `cls`. Only a deep run looks, since the name may have to be imported.
    """
    annotation = function.parsed.returns
    if not (annotation and frame.run.deep):
        return UNKNOWN
    if annotation.rpartition(".")[2] == "Self":
        cls = owner.of if isinstance(owner, Instance) else owner
    else:
        cls = _annotated_class(program, annotation, function.module)
    if not isinstance(cls, Class) or is_there_to_be_subclassed(cls):
        return UNKNOWN
    return Instance(cls, is_exact=False)


def certainly_lacks(program: Program, instance: Instance, name: str, user: Module) -> bool:
    """Whether nothing that was read could give an instance an attribute that its class lacks."""
    classes = [instance.of] if instance.is_exact else [instance.of, *descendants(instance.of)]
    if name.startswith("__") or (instance.of.module.is_own and not instance.is_exact):
        return False
    if any(class_member(cls, name) is not ABSENT for cls in classes):
        return False
    if f"{instance.of.module.name}.{instance.of.name}" in program.world.knowledge.classes_that_had(
        name
    ):
        return not (name in _whole(user).words or may_be_assigned(program, name, []))
    bases = {base for cls in classes for base in lineage(cls) if isinstance(base, Class)}
    if not all(is_ordinary(cls, program.world.knowledge) for cls in classes):
        return False
    for base in bases:
        makes_attributes = any(hook in base.names for hook in _MAKES_ATTRIBUTES)
        if makes_attributes or name in base.node.fields or base.module.is_stub:
            return False
    writers = [_whole(module) for module in (*(base.module for base in bases), user)]
    if any(each.stores_any or name in each.words for each in writers):
        return False
    return not may_be_assigned(program, name, writers)


def has_attribute(instance: Instance, name: str) -> bool:
    """Whether an instance's class has an attribute, or the code of its classes assigns one."""
    bases = [base for base in lineage(instance.of) if isinstance(base, Class)]
    return any(
        name in base.names or name in base.node.fields or name in _whole(base.module).stored
        for base in bases
    )


def may_be_replaced(program: Program, instance: Instance, name: str) -> bool:
    """Whether an instance may have an attribute of its own in place of its class's method."""
    bases = (base for base in lineage(instance.of) if isinstance(base, Class))
    return may_be_assigned(program, name, [_whole(base.module) for base in bases])


def may_be_assigned(program: Program, name: str, summaries: list[Summary]) -> bool:
    """Whether these modules, the project, or code that has run assigns to an attribute."""
    project = program.world.by_name.get(PROJECT)
    own = [project.summary(path) for path in project.files()] if project else []
    return name in program.assigned or any(name in each.stored for each in (*summaries, *own))


def from_stub(program: Program, value: Compiled) -> object:
    """Return the function or the class that a stub declares under a name, or UNKNOWN."""
    module = value.module
    if module.exports is None:
        assert module.tree
        path = stub_path(module)
        stub = module.exports = Module(module.name, module.tree, path, is_stub=True)
        _read_lazily(program, module.tree.summary(path).body, Frame(stub, stub.names, Run()))
    declared = _quietly_taken(module.exports.names, value.name)
    return declared if isinstance(declared, Function | Class) else UNKNOWN


def stub_path(module: Module) -> str:
    """Return the path of the stub beside a compiled module; "" if it is not one, or has none.

    The source that Cython or mypyc compiled it from serves as one too.
    """
    if not (module.tree and module.path.endswith((".so", ".pyd"))):
        return ""
    folder, slash, file = module.path.rpartition("/")
    stem = f"{folder}{slash}{file.partition('.')[0]}"
    files = module.tree.files()
    return next((path for path in (f"{stem}.pyi", f"{stem}.py") if path in files), "")


def _annotated_class(program: Program, annotation: str, module: Module) -> object:
    """Look up a dotted name among a module's names, and those that it imports only for typing."""
    first, *attributes = annotation.split(".")
    frame = Frame(module, {}, Run(), Frame(module, module.names, Run()))
    if first not in module.names:
        _read_lazily(program, module.for_typing, frame)
    start: Expr = Name(first)
    try:
        return program.evaluate(
            reduce(lambda base, name: Attr(base, name, 0), attributes, start), frame
        )
    except (RaisedError, UndecidedError):
        return UNKNOWN


def _read_lazily(program: Program, body: list[Stmt], frame: Frame) -> None:
    with suppress(UndecidedError):
        program.execute(body, replace(frame, lazy=True))


def _quietly_taken(names: dict[str, object], name: str) -> object:
    """Return a lazy name's value. What is broken on the way is never run, so it does not count."""
    if name in names:
        with suppress(UndecidedError):
            names[name] = value_of(names, name, Frame.outside())
    return names.get(name)


def _whole(module: Module) -> Summary:
    is_read = module.tree and module.path.endswith((".py", ".ipynb"))
    return (
        module.tree.summary(module.path, whole=True) if module.tree and is_read else module.summary
    )
