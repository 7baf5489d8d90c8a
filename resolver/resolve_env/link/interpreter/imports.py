"""Importing modules, and looking names up in them: yes, no or unknown."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import replace

from resolve_env.link.distributions.tree import Tree
from resolve_env.link.interpreter.run import Frame, Run, UndecidedError
from resolve_env.link.interpreter.values import ABSENT, UNKNOWN, Deferred, Module, Standard
from resolve_env.link.miss import PROJECT, Miss
from resolve_env.link.summary.code import Stmt, Summary
from resolve_env.link.world import World


class Modules(ABC):
    def __init__(
        self,
        world: World,
        load: Callable[[Tree, str, str], Summary],
        only: Collection[str] | None = None,
    ) -> None:
        """With `only`, every other module is read no further than a question needs."""
        self.world = world
        self.modules: dict[str, Module] = {}
        self.doubtful: dict[Miss, None] = {}
        """Broken links in the project's code that may never run."""
        self.scripts: Collection[str] = ()
        self._load = load
        self._only = only
        self._path_makers: set[Tree] = set()

    @abstractmethod
    def execute(self, body: list[Stmt], frame: Frame) -> None: ...

    @abstractmethod
    def dynamic_attribute(self, module: Module, name: str, frame: Frame) -> object:
        """What a module makes of a name that it has not bound."""

    def import_module(self, name: str, frame: Frame, line: int = 0) -> object:
        """A Module, a Standard or UNKNOWN. What is broken on the way fails the frame's run."""
        top = name.partition(".")[0]
        if top not in self.modules:
            standard = self.world.in_standard_library(top)
            if standard or (standard is None and top not in self.world.by_top):
                return Standard(name) if standard else UNKNOWN
        parent, parts = None, name.split(".")
        for length in range(1, len(parts) + 1):
            prefix = ".".join(parts[:length])
            module = self.modules.get(prefix) or self._run(prefix, parent)
            if module is None:
                self._missing_module(prefix, parent, frame, line)
                return UNKNOWN
            frame.run.fail(module.misses)
            if module.raises and frame.run.catches(module.raises):
                frame.run.throw(module.raises)
            parent = module
        return parent

    def import_name(self, module: object, name: str, frame: Frame, line: int) -> object:
        if not isinstance(module, Module):
            return UNKNOWN
        submodule = f"{module.name}.{name}"
        if name not in module.names and (submodule in self.modules or self.world.find(submodule)):
            return self.import_module(submodule, frame, line)
        found = self.attribute(module, name, frame)
        if found is ABSENT:
            self.miss(frame, line, module.owner, module.name, name=name)
        return UNKNOWN if found is ABSENT else found

    def attribute(self, module: Module, name: str, frame: Frame) -> object:
        found = self.bound(module, name, frame)
        if found is ABSENT or (found is UNKNOWN and name not in module.names):
            made = self.dynamic_attribute(module, name, frame)
            found = found if made is None else made
        if found is ABSENT and (name.startswith("__") or self._may_be_submodule(module, name)):
            return UNKNOWN
        # What a module lists in `__all__` and does not bind, an extension may put there.
        if found is ABSENT and isinstance(listed := module.names.get("__all__"), tuple):
            return UNKNOWN if name in listed and "__getattr__" not in module.names else ABSENT
        is_version = name == "__version__" and "." not in module.name and name in module.names
        return module.tree.version if is_version and module.tree else found

    def bound(
        self, module: Module, name: str, frame: Frame, seen: tuple[Module, ...] = ()
    ) -> object:
        """Among the module's own names and those of its star imports."""
        if name in module.volatile:
            return UNKNOWN
        if name in module.names:
            return self.forced(module.names, name, frame)
        answer = UNKNOWN if module.open or module.running or name in module.possible else ABSENT
        for star in reversed(module.stars):
            source = self.import_module(star, Frame(module, {}, Run()))
            if not isinstance(source, Module):
                answer = UNKNOWN
            elif source not in seen:
                found = self.bound(source, name, frame, (*seen, module))
                listed = source.names.get("__all__")
                hidden = name not in listed if isinstance(listed, tuple) else name[0] == "_"
                if found is not ABSENT and found is not UNKNOWN and not hidden:
                    return found
                makes = "__getattr__" in source.names or source.stand_in is not ABSENT
                promised = not hidden and (makes or isinstance(listed, tuple))
                if found is not ABSENT or promised or self._may_be_submodule(source, name):
                    answer = UNKNOWN
        return answer

    def is_written(self, module: Module, name: str, seen: tuple[Module, ...] = ()) -> bool:
        """Whether a statement binds the name, even though its value may not be known."""
        if name in module.names or (module.exports and name in module.exports.names):
            return True
        for star in module.exports.stars if module.exports else ():
            for tree, path in self.world.find(star):
                if name in tree.exporters(path.removesuffix("__init__.py")):
                    return True
        sources = (self.modules.get(star) for star in module.stars)
        return any(
            x and x not in seen and self.is_written(x, name, (*seen, module)) for x in sources
        )

    def forced(self, names: dict[str, object], name: str, frame: Frame) -> object:
        value = names[name]
        if isinstance(value, Deferred):
            names[name] = UNKNOWN  # For a value that depends on itself.
            try:
                return value.force(frame)
            finally:
                names[name] = value
        return value

    def miss(self, frame: Frame, line: int, provider: str, module: str, **what: str) -> None:
        importer = frame.module
        if provider == importer.owner or provider == PROJECT:
            frame.run.doubts += 1
            return
        found = Miss(importer.owner, importer.path, line * importer.is_own, provider, module)
        found = replace(found, **what)  # type: ignore[arg-type]
        first = frame.run.handling
        # When a fallback is missing too, it is the first choice that is worth having.
        frame.run.fail(first.misses if first and first.misses and not provider else [found])

    def local_name(self, name: str, importer: Module) -> str:
        """A project's file can import what lies beside it or above it."""
        top, folder = name.partition(".")[0], importer.name
        for _ in range(importer.name.count(".") + 1 if importer.is_own else 0):
            for place in (folder, f"{folder}.src"):
                found = self.world.find(f"{place}.{top}")
                # A plain folder loses to an installed package of its name.
                wins = found and found[0][1] and f"{place}.{top}" != importer.name
                if wins or (found and not self._is_installed(top)):
                    return f"{place}.{name}"
            folder = folder.rpartition(".")[0]
        return name

    def _is_installed(self, top: str) -> bool:
        return top in self.world.by_top or self.world.in_standard_library(top) is not False

    def _may_be_submodule(self, module: Module, name: str) -> bool:
        if not module.is_package:
            return False
        built_later = module.tree is not None and not module.tree.complete
        return built_later or module.redirects or bool(self.world.find(f"{module.name}.{name}"))

    def _run(self, name: str, parent: Module | None) -> Module | None:
        if not (found := self.world.find(name)):
            return None
        tree, path = found[0]
        module = self.modules[name] = Module(name, tree if path else None, path)
        if path.endswith((".py", ".ipynb")) and len(found) == 1:
            module.summary = summary = self._load(tree, name, path)
            module.open = summary.dynamic or name.rpartition(".")[2] in summary.patches
            module.open |= name in self.world.knowledge.modules_filled_by_extensions
            module.volatile, module.possible = map(frozenset, (summary.volatile, summary.possible))
            module.redirects = summary.redirects
            if summary.alters_path:
                self._path_makers.add(tree)
            lazy = self._only is not None and name not in self._only
            frame = Frame(module, module.names, Run(deep=module.is_own), lazy=lazy)
            module.running = True
            try:
                self.execute(summary.body, frame)
            except UndecidedError as stop:
                module.open, module.raises = True, stop.raises
            except RecursionError:
                module.open = True
            module.running, module.misses = False, tuple(frame.run.misses)
            if _is_hollow(module):
                module.open = module.redirects = True
        if parent:
            parent.names[name.rpartition(".")[2]] = module
        return module

    def _missing_module(self, name: str, parent: Module | None, frame: Frame, line: int) -> None:
        if name.startswith(PROJECT):
            return
        if parent is None or parent.tree is None:
            makers = (
                self._path_makers | {frame.module.tree}
                if frame.module.is_own
                else self._path_makers
            )
            if not self.world.could_appear(name, filter(None, makers)):
                usual = self.world.usual_provider(name)
                self.miss(frame, line, usual.name if usual else "", name)
            return
        last, parts = name.rpartition(".")[2], name.split(".")
        ancestors = (self.modules[".".join(parts[:n])] for n in range(1, len(parts)))
        excused = (
            not (parent.is_package and parent.tree.complete)
            or any(x.tree and x.redirects for x in ancestors)
            or last in parent.names
            or last in parent.summary.words
            or (parent.stand_in is not ABSENT and not parent.for_typing)
        )
        if not excused:
            self.miss(frame, line, parent.owner, name)


def _is_hollow(package: Module) -> bool:
    """Whether all that it does is to import a child that installs an import hook."""
    public = [value for name, value in package.names.items() if not name.startswith("__")]
    children = [value for value in public if isinstance(value, Module)]
    return len(children) == len(public) and any(x.tree and x.redirects for x in children)
