"""What the locks that are written in TOML have in common: one table for each package."""

from collections.abc import Iterator

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.model.demand import Demand, Origin
from resolve_env.system.table import Table


def package_tables(root: Table, key: str, text: str) -> Iterator[tuple[Table, int]]:
    """Pair each `[[key]]` table with the line of its name, or with 0 if lines are not known."""
    tables = root.tables(key)
    name_lines = [
        number + 1  # Every tool writes the name first, on the line below the heading.
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip() == f"[[{key}]]"
    ]
    if len(name_lines) != len(tables):
        name_lines = [0] * len(tables)
    return zip(tables, name_lines, strict=True)


def locked_demand(package: Table, origin: Origin, marker: Marker | None) -> Demand:
    """Return the pin in a package's table."""
    package.require("name")
    version = package.parsed("version", Version)
    specifier = SpecifierSet(f"=={version}" if version else "")
    return Demand(canonicalize_name(package.text("name")), specifier, marker=marker, origin=origin)
