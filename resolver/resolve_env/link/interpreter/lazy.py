"""Modules that make their names on demand."""

from resolve_env.link.interpreter.calls import Calls
from resolve_env.link.interpreter.run import Frame, Guard, RaisedError, Run, UndecidedError
from resolve_env.link.interpreter.values import ABSENT, UNKNOWN, Function, Instance, Module
from resolve_env.link.summary.code import From, If, Stmt, Try

# Fewer imports than this under TYPE_CHECKING serve annotations, and are no list of exports.
_SMALLEST_TABLE = 5
_NOT_THE_SOURCE = ("modular_", "convert_", "dummy_", "__init__")
_NO_SUCH_NAME = "no_module_has_this_name"


class LazyModules(Calls):
    def dynamic_attribute(self, module: Module, name: str, frame: Frame) -> object:
        if module.running or name.startswith("__"):
            return None
        has_hook = "__getattr__" in module.names
        if module.stand_in is ABSENT and not has_hook:
            return None
        hook = self.forced(module.names, "__getattr__", frame) if has_hook else ABSENT
        declared = self._declared(module, name, frame)
        if declared is not ABSENT and declared is not None:
            return declared
        # A hook that a factory made serves the table; one written here may know other names.
        is_written = isinstance(hook, Function) and (hook.scope.outer is None or declared is None)
        if isinstance(hook, Function) and is_written and module.stand_in is ABSENT:
            return self._from_hook(module, hook, name, frame)
        if self.world.find(submodule := f"{module.name}.{name}") and declared is ABSENT:
            return self.import_module(submodule, frame)
        maker = module.stand_in.of.module if isinstance(module.stand_in, Instance) else module
        made_up = any(name.startswith(x) or name.endswith(x) for x in maker.summary.affixes)
        unsure = declared is None or made_up or name in module.summary.words
        return UNKNOWN if unsure else None

    def _declared(self, module: Module, name: str, frame: Frame) -> object:
        """In the TYPE_CHECKING block or the stub; None if the module has no such table."""
        assert module.tree
        if module.exports is None:
            module.exports = table = Module(module.name, module.tree, module.path, open=False)
            stub = f"{module.path}i"
            body = module.for_typing
            if stub in module.tree.files() and not body:
                body = module.tree.summary(stub).body
            if module.is_package and _own_imports(body, module) >= _SMALLEST_TABLE:
                outer = Frame(module, module.names, Run())
                try:
                    self.execute(body, Frame(table, table.names, outer.run, outer, lazy=True))
                except UndecidedError:
                    table.open = True
            else:
                table.open = True
        table = module.exports
        if name in table.names:
            return self.forced(table.names, name, frame)
        found = self._starred(table, name, frame)
        return None if table.open and found is ABSENT else found

    def _starred(self, table: Module, name: str, frame: Frame) -> object:
        paths: list[str] = []
        for star in table.stars:
            found = self.world.find(star)
            # Nothing runs a table, so a mistyped line in it goes unnoticed.
            if not found and star.startswith(f"{table.name}."):
                continue
            if not found or found[0][0] is not table.tree or not found[0][1].endswith(".py"):
                return UNKNOWN
            tree, path = found[0]
            paths += tree.exporters(path.removesuffix("__init__.py")).get(name, ())
        sources = {x for x in paths if not x.rpartition("/")[2].startswith(_NOT_THE_SOURCE)}
        if len(sources) != 1:
            return UNKNOWN if paths else ABSENT
        quiet = Frame(table, {}, Run())
        source = self.import_module(sources.pop().removesuffix(".py").replace("/", "."), quiet)
        # Where a backend is not installed, such a package hands out a placeholder instead.
        if not isinstance(source, Module) or not all(x.provider for x in quiet.run.misses):
            return UNKNOWN
        frame.run.fail(quiet.run.misses)
        value = self.bound(source, name, frame)
        return UNKNOWN if value is ABSENT else value

    def _from_hook(self, module: Module, hook: Function, name: str, frame: Frame) -> object:
        value, refusal, run = self._ask(hook, name)
        frame.run.fail(run.misses)
        if refusal is None:
            return value
        # A refusal that is worded for this very name counts even where other names are unknown.
        worded = refusal is not self._ask(hook, _NO_SUCH_NAME)[1]
        return ABSENT if worded and name not in module.volatile else None

    def _ask(self, hook: Function, name: str) -> tuple[object, object, Run]:
        """The value, or the statement that refuses the name."""
        run = Run(guards=[Guard(frozenset({"AttributeError", "ImportError"}), 0)])
        try:
            value = self.enter(hook, [name], {}, Frame(hook.scope.module, {}, run), spread=False)
        except RaisedError as error:
            run.misses.update(dict.fromkeys(error.misses))
            return UNKNOWN, None if error.misses else error.site, run
        return (UNKNOWN if value is None else value), None, run


def _own_imports(body: list[Stmt], module: Module) -> int:
    total = 0
    for node in body:
        if isinstance(node, From) and (node.level or node.module.startswith(module.name)):
            total += _SMALLEST_TABLE if node.names[0][0] == "*" else len(node.names)
        elif isinstance(node, If | Try):
            total += _own_imports([*node.body, *node.orelse], module)
    return total
