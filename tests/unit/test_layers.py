"""The source's imports go only downwards, and never in a circle."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import resolve_env

ROOT = Path(resolve_env.__file__).parent
# Highest first. Packages on one line do not import each other.
LAYERS = (
    "__init__ __main__",
    "api",
    "cli",
    "commands",
    "authoring",
    "planner",
    "config",
    "report lockfile constraints",
    "diagnosis",
    "solver",
    "link",
    "audits",
    "sandbox",
    "install relevance",
    "inputs index rules",
    "machine",
    "metadata",
    "knowledge",
    "model",
    "system",
)
DEPTH = {package: depth for depth, line in enumerate(LAYERS) for package in line.split()}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.rglob("*.py")
}


def imported_names(path):
    """Every dotted name that a file imports, inside functions and for typing too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


IMPORTS = {module: set(imported_names(path)) for module, path in MODULES.items()}
OWN_IMPORTS = {
    module: {other for other in MODULES if f"resolve_env.{other}" in names}
    for module, names in IMPORTS.items()
}


def package(module):
    return module.partition(".")[0]


def test_every_package_has_a_layer():
    assert {package(module) for module in MODULES} == DEPTH.keys()


def test_imports_go_only_downwards():
    upwards = [
        f"{module} imports {other}"
        for module, others in OWN_IMPORTS.items()
        for other in others
        if package(other) != package(module) and DEPTH[package(other)] <= DEPTH[package(module)]
    ]
    assert upwards == []


def test_no_modules_import_each_other_in_a_circle():
    in_order = list(TopologicalSorter(OWN_IMPORTS).static_order())
    assert sorted(in_order) == sorted(MODULES)


@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        ("nab_resolver.resolver", {"solver.pubgrub"}),
        ("resolve_env_knowledge", {"knowledge"}),
        ("resolve_env.knowledge.built_in_knowledge", {"config.load"}),
    ],
)
def test_one_module_alone_imports(name, allowed):
    assert {module for module, names in IMPORTS.items() if name in names} == allowed


def test_only_the_index_uses_the_network():
    users = [module for module, names in IMPORTS.items() if "urllib3" in map(package, names)]
    assert set(map(package, users)) == {"index"}


def test_no_module_has_the_name_of_a_public_function():
    """Importing it would put the module in the function's place."""
    assert DEPTH.keys().isdisjoint(resolve_env.__all__)
