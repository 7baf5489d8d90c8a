"""Getting ready to build packages against the torch that an environment has, or is about to."""

import os
from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.install.order import Item, Order
from resolve_env.install.staging import stage
from resolve_env.install.transaction import Transaction
from resolve_env.machine import gpus
from resolve_env.machine.compilers import cuda_toolkit, has_cpp_compiler
from resolve_env.machine.installed import Installed, read_installed
from resolve_env.machine.interpreter import Environment
from resolve_env.machine.torch_build import installed_build
from resolve_env.model.bounds import Bounds
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.markers import applies
from resolve_env.model.torch_build import TORCH, TorchBuild
from resolve_env.system.errors import IncompleteError

_NO_CHANGE = "nothing was changed"


def check_compilers(
    items: Sequence[Item], order: Order, environment: Environment, installed: Installed
) -> None:
    """Raise IncompleteError if this machine lacks what one of these is known to need."""
    assert order.knowledge
    known = order.knowledge.torch_extensions.packages
    names = [each.name for item in items if (each := order.extension(item)) and each.name in known]
    if not names:
        return
    if not has_cpp_compiler():
        problem = f"{names[0]} has to be compiled, and this machine has no C++ compiler"
        raise IncompleteError(problem, f"install one, or name it in CXX; {_NO_CHANGE}")
    build = _torch_build(order, environment, installed)
    if build and build.backend == "rocm":
        return
    found = gpus.detect_gpus(order.knowledge).gpus or ()
    is_for_a_gpu = bool(build and build.cuda) and any(gpu.is_nvidia for gpu in found)
    for name in names:
        if is_for_a_gpu or known[name].cuda == "always":
            _check_toolkit(name, build)


def with_build_tools(transaction: Transaction, order: Order, items: Sequence[Item]) -> Order:
    """Put what these builds need into the work folder, and return an order that builds with it."""
    installed = read_installed(transaction.environment.sites)
    tools = tuple(map(Item, _missing_tools(order, items, transaction.environment, installed)))
    staged = stage(transaction, replace(order, with_dependencies=True), tools, quiet=True)
    sites = sorted({each.path.parent for each in staged})
    scripts = {
        os.path.normpath(each.path.parent / os.path.dirname(path))
        for each in staged
        for path in each.recorded_files
        if os.path.basename(os.path.dirname(path)) in ("bin", "Scripts") and path.startswith("..")
    }
    variables = {
        "PYTHONPATH": os.pathsep.join(map(str, sites)),
        "PATH": os.pathsep.join((*sorted(scripts), os.environ.get("PATH", ""))),
    }
    return replace(order, build_variables=variables)


def _torch_build(order: Order, environment: Environment, installed: Installed) -> TorchBuild | None:
    """Return the build of the torch that is ordered, or else of the one that is there."""
    assert order.knowledge
    ordered = next((each.demand.pinned for each in order.items if each.demand.name == TORCH), None)
    present = installed.distributions.get(TORCH)
    if present and ordered in (None, present.version):
        return installed_build(present, architectures=False)
    return order.knowledge.torch.build(ordered, environment.platform) if ordered else None


def _check_toolkit(name: str, build: TorchBuild | None) -> None:
    if build and not build.cuda:
        problem = f"{name} needs a torch that is built for CUDA"
        raise IncompleteError(problem, f"lock with another --torch-backend; {_NO_CHANGE}")
    toolkit, major = cuda_toolkit(), build.cuda.major if build and build.cuda else None
    if toolkit and major in (None, toolkit.major):
        return
    has = f"has {toolkit}" if toolkit else "has none"
    wanted = f"CUDA {major}" if major else "CUDA"
    problem = f"{name} has to be compiled with the toolkit for {wanted}, and this machine {has}"
    advice = "install it and name it in CUDA_HOME, or offer a wheel with --find-links"
    raise IncompleteError(problem, f"{advice}; {_NO_CHANGE}")


def _missing_tools(
    order: Order, items: Sequence[Item], environment: Environment, installed: Installed
) -> Iterator[Demand]:
    """Yield the tools that the environment lacks. A build uses those that it has, such as NumPy."""
    assert order.knowledge
    facts, torch = order.knowledge.torch_extensions, installed.versions.get(TORCH, Version("0"))
    common = next(tools for bounds, tools in facts.tools.items() if torch in Bounds(bounds))
    texts = []
    for extension in filter(None, map(order.extension, items)):
        known = facts.packages.get(extension.name)
        texts += [*extension.tools, *(known.tools if known else ())]
    declared = [
        each for each in _demands(texts, environment) if each.name not in installed.versions
    ]
    yield from declared
    for demand in _demands(common, environment):
        version = installed.versions.get(demand.name)
        if not (version and demand.specifier.contains(version, prereleases=True)):
            yield demand


def _demands(texts: Sequence[str], environment: Environment) -> Iterator[Demand]:
    for requirement in map(Requirement, dict.fromkeys(texts)):
        if applies(requirement.marker, environment.markers):
            yield Demand(canonicalize_name(requirement.name), requirement.specifier)
