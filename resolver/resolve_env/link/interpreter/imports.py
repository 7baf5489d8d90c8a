"""Finding and importing a module, and reporting what is not there."""

from resolve_env.link.distributions.published import SdistTree
from resolve_env.link.distributions.tree import Tree
from resolve_env.link.interpreter.program import Program
from resolve_env.link.interpreter.run import Run, UndecidedError
from resolve_env.link.interpreter.values import ABSENT, UNKNOWN, Frame, Module, Standard
from resolve_env.link.miss import PROJECT, How, Miss
from resolve_env.link.summary.code import From, Import
from resolve_env.link.torch_symbols import function_name, unmet_symbol
from resolve_env.link.world import World
from resolve_env.model.copies import replace
from resolve_env.model.torch_build import TORCH


def import_module(program: Program, name: str, frame: Frame, line: int = 0) -> object:
    """Import a module and its parents, and return a Module, a Standard or UNKNOWN.

    What is broken on the way fails the frame's run.
    """
    top = name.partition(".")[0]
    if name in program.executed and top not in program.failing:
        return program.modules[name]
    if top not in program.modules:
        is_standard = program.world.in_standard_library(top)
        if is_standard:
            return Standard(name)
        if is_standard is None and top not in program.world.by_top:
            return UNKNOWN
    if program.world.comes_with_a_host(name):
        return UNKNOWN
    parent = None
    parts = name.split(".")
    for length in range(1, len(parts) + 1):
        prefix = ".".join(parts[:length])
        module = program.modules.get(prefix) or _first_import(program, prefix, parent)
        if module is None:
            if not (parent and parent.tree):
                prefix = _part_with_a_provider(program.world, name, prefix)
            _report_missing_module(program, prefix, parent, frame, line)
            return UNKNOWN
        frame.run.fail(module.misses)
        if frame.module.tree is module.tree and module.path.endswith((".so", ".pyd")):
            _check_extension(program, module, frame)
        if module.raises and frame.run.catches(module.raises):
            frame.run.throw(module.raises)
        parent = module
    return parent


def local_name(world: World, name: str, importer: Module) -> str:
    """Return the full name of what an absolute import finds.

    It differs only in a project's file, which can import what lies beside it or above it.
    """
    if not importer.is_own:
        return name
    top = name.partition(".")[0]
    folder = importer.name
    while folder:
        for place in (folder, f"{folder}.src"):
            candidate = f"{place}.{top}"
            locations = world.find(candidate)
            if not locations:
                continue
            _, path = locations[0]
            # A plain folder loses to an installed package of its name.
            if (path and candidate != importer.name) or not _is_installed(world, top):
                return f"{place}.{name}"
        folder = folder.rpartition(".")[0]
    return name


def source_of(world: World, node: From, importer: Module) -> str:
    """Return the full name of the module that a `from` statement imports from."""
    if node.level:
        return importer.absolute(node.level, node.module)
    return local_name(world, node.module, importer)


def report_miss(
    frame: Frame, line: int, provider: str, module: str, name: str = "", how: How = "import"
) -> None:
    """Fail the frame's run with a broken link that it makes, described as in `Miss`."""
    fail_with(miss_at(frame, line, provider, module, name, "", how), frame)


def miss_at(
    frame: Frame, line: int, provider: str, module: str, name: str, keyword: str, how: How
) -> Miss:
    """Return a broken link that the code of a frame makes."""
    importer = frame.module
    known_line = line if importer.is_own else 0
    return Miss(importer.owner, importer.path, known_line, provider, module, name, keyword, how)


def fail_with(miss: Miss, frame: Frame) -> None:
    """Fail a frame's run. A link within one distribution, or into the project, only casts doubt."""
    if miss.provider in (miss.importer, PROJECT):
        frame.run.doubts += 1
        return
    handled = frame.run.handling
    # When a fallback is missing too, it is the first choice that is worth having.
    is_a_fallback = handled and handled.misses and not miss.provider
    frame.run.fail(handled.misses if handled and is_a_fallback else [miss])


def _part_with_a_provider(world: World, name: str, missing: str) -> str:
    """Return "google.genai" where "google" is missing, since no one package has a namespace."""
    parts = name.split(".")
    longer = (".".join(parts[:end]) for end in range(missing.count(".") + 1, len(parts) + 1))
    return next((each for each in longer if each in world.knowledge.module_providers), missing)


def _check_extension(program: Program, module: Module, frame: Frame) -> None:
    """Fail the import of a compiled module that was built for another major version of NumPy."""
    assert module.tree
    for provider, needs in module.tree.built_for(module.path, program.world.by_name):
        miss = miss_at(frame, 0, provider, provider, "", "", "binary")
        fail_with(replace(miss, needs=needs), frame)


def _check_against_torch(world: World, frame: Frame) -> None:
    """Fail the import of a package that uses torch, if its extension was built for another.

    Most load that by its path, which cannot be followed. So it is taken to be loaded at import.
    """
    tree, torch = frame.module.tree, world.by_name.get(TORCH)
    if not (tree and torch) or tree is torch or tree.name in world.knowledge.optional_kernels:
        return
    imports = (each for each in frame.module.summary.body if isinstance(each, Import | From))
    uses_torch = any(each.module.partition(".")[0] == TORCH for each in imports)
    if uses_torch and (unmet := unmet_symbol(tree, torch)):
        miss = miss_at(frame, 0, TORCH, TORCH, function_name(unmet), "", "symbol")
        fail_with(replace(miss, symbol=unmet), frame)


def _is_installed(world: World, top: str) -> bool:
    return top in world.by_top or world.in_standard_library(top) is not False


def _first_import(program: Program, name: str, parent: Module | None) -> Module | None:
    """Make a module and execute its body. Return None if no distribution has it."""
    locations = program.world.find(name)
    if not locations:
        return None
    tree, path = locations[0]
    module = program.modules[name] = Module(name, tree if path else None, path)
    if path.endswith((".py", ".ipynb")) and len(locations) == 1:
        _read_summary(program, module, tree)
        run = Run(deep=module.is_own)
        frame = Frame(module, module.names, run, lazy=program.reads_lazily(name))
        module.running = True
        program.executed.add(name)
        try:
            program.execute(module.summary.body, frame)
        except UndecidedError as stop:
            module.open = True
            module.raises = stop.raises
        except RecursionError:
            module.open = True
        module.running = False
        if parent is None:
            _check_against_torch(program.world, frame)
        module.misses = tuple(run.misses)
        if module.misses or module.raises:
            program.failing.add(name.partition(".")[0])
        if _is_hollow(module):
            module.open = module.redirects = True
    if parent:
        parent.names[name.rpartition(".")[2]] = module
    return module


def _read_summary(program: Program, module: Module, tree: Tree) -> None:
    """Fill in what a module's text says of it before any of it is executed."""
    summary = module.summary = program.load_summary(tree, module.name, module.path)
    module.open = (
        summary.dynamic
        or module.name.rpartition(".")[2] in summary.patches
        or module.name in program.world.knowledge.modules_filled_by_extensions
    )
    module.volatile = frozenset(summary.volatile)
    module.possible = frozenset(summary.possible)
    module.redirects = summary.redirects
    if summary.alters_path:
        program.path_makers.add(tree)


def _is_hollow(package: Module) -> bool:
    """Whether all that it does is to import a child that installs an import hook."""
    public = [value for name, value in package.names.items() if not name.startswith("__")]
    children = [value for value in public if isinstance(value, Module)]
    return len(children) == len(public) and any(map(_is_known_to_redirect, children))


def _is_known_to_redirect(module: Module) -> bool:
    return module.tree is not None and module.redirects


def _report_missing_module(
    program: Program, name: str, parent: Module | None, frame: Frame, line: int
) -> None:
    """Report a module that has no file, unless it could be importable all the same."""
    if name.startswith(PROJECT):
        return
    if parent and parent.tree:
        if not _could_supply(program, parent, name):
            report_miss(frame, line, parent.owner, name)
        return
    path_makers = program.path_makers
    if frame.module.tree and frame.module.is_own:
        path_makers = path_makers | {frame.module.tree}
    importer, world = frame.module, program.world
    has_known_provider = name in world.knowledge.module_providers
    if has_known_provider and importer.name.endswith(f".{name}") and not importer.is_own:
        # `torch.utils.tensorboard` means the real tensorboard, and not itself.
        path_makers = path_makers - {importer.tree}
    if isinstance(importer.tree, SdistTree) and not has_known_provider:
        return  # Its build may make an extension of any name.
    if not world.could_appear(name, path_makers):
        usual = world.usual_provider(name)
        report_miss(frame, line, usual.name if usual else "", name)


def _could_supply(program: Program, parent: Module, name: str) -> bool:
    """Whether a module could have the submodule of this full name, though no file shows it."""
    parts = name.split(".")
    ancestors = (program.modules[".".join(parts[:length])] for length in range(1, len(parts)))
    return (
        not (parent.is_package and parent.tree and parent.tree.complete)
        or any(map(_is_known_to_redirect, ancestors))
        or parts[-1] in parent.names
        or parts[-1] in parent.summary.words
        or (parent.stand_in is not ABSENT and not parent.for_typing)
    )
