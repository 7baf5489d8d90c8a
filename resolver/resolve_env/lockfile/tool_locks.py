"""Reading the pins of pdm.lock and Pipfile.lock."""

from pathlib import Path

import msgspec
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from resolve_env.inputs.demands import parse_demand, parse_marker
from resolve_env.inputs.pipfile import entry_demand, place_of, python_of
from resolve_env.inputs.places import Places
from resolve_env.lockfile.foreign import ForeignPins
from resolve_env.lockfile.installs import FlatLayout, with_markers
from resolve_env.lockfile.package_tables import locked_demand, package_tables
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.graph import PROJECT_ITSELF
from resolve_env.model.torch_build import TORCH
from resolve_env.system.errors import InputError
from resolve_env.system.files import parse_toml, shown
from resolve_env.system.table import RawTable, Table


def read_pdm_lock(path: Path, text: str) -> ForeignPins:
    """Read PDM's lock. All its groups are solved together, so they can be installed together."""
    root = Table(parse_toml(text, shown(path)), shown(path))
    inputs = Inputs(files=[path])
    targets = root.table("metadata").tables("targets")
    if len(targets) == 1 and (allowed := targets[0].parsed("requires_python", SpecifierSet)):
        inputs.requires_python.append((allowed, Origin(path)))
    parents: dict[str, set[str]] = {}
    for package, line in package_tables(root, "package", text):
        origin = Origin(path, line)
        demand = locked_demand(package, origin, package.parsed("marker", parse_marker))
        # A package is listed once more for each set of extras.
        if "extras" not in package:
            inputs.demands.append(demand)
        for requirement in package.texts("dependencies"):
            name = parse_demand(requirement.removeprefix("-e "), origin).name
            parents.setdefault(name, {PROJECT_ITSELF}).add(demand.name)
    return ForeignPins(inputs, FlatLayout(with_markers(inputs.demands)), parents)


def read_pipfile_lock(path: Path, text: str) -> ForeignPins:
    """Read Pipenv's lock. Each category is installed on top of the default one."""
    try:
        root = Table(msgspec.json.decode(text, type=RawTable), shown(path))
    except msgspec.DecodeError as error:
        raise InputError(f"{shown(path)} is not as Pipenv writes it: {error}") from error
    inputs = Inputs(files=[path], python=python_of(root.table("_meta").table("requires")))
    places = Places(path, text)
    lines: list[tuple[Demand, str]] = []
    for category in (key for key in root if key != "_meta"):
        table, start = root.table(category), places.of_string(category, 0).line
        for name in table:
            if category != "default" and name in root.table("default"):
                continue
            entry = table.table(name)
            demand = entry_demand(name, entry, places.of_string(name, start))
            inputs.demands.append(demand)
            is_elsewhere = entry.text("index") not in ("", "pypi") or place_of(entry, path.parent)
            inputs.torch_elsewhere |= demand.name == TORCH and bool(is_elsewhere)
            conditions = [f"({demand.marker})"] if demand.marker else []
            if category != "default":
                conditions.append(f"'{canonicalize_name(category)}' in dependency_groups")
            lines.append((demand, " and ".join(conditions)))
    return ForeignPins(inputs, FlatLayout(lines))
