"""Reading a lock that is already there, whichever tool wrote it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.inputs.demands import parse_marker
from resolve_env.inputs.requirements import read_requirements
from resolve_env.lockfile import requirements_format
from resolve_env.lockfile.record import read_record
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.lock import Reason, Record
from resolve_env.model.markers import applicable
from resolve_env.system.files import parse_toml, read_text, shown
from resolve_env.system.table import Table

# The comments and blank lines with which a file begins.
_HEADER = re.compile(r"(?:#.*\n|\s*\n)*")
_GENERATED_BY = re.compile(
    r"^#.*\b(?:auto-?generated|generated) (?:by|via) "
    r"(?P<tool>resolve-env|pip-compile|uv|rye|pdm)\b",
    re.I | re.M,
)
# `# via`, indented below a pin or on the pin's own line.
_VIA_COMMENT = re.compile(r"^(?: {4}|[^\s=]+==\S+ +)# via\b", re.M)
_SETUPTOOLS_COMMENTED_OUT = re.compile(r"^# setuptools\s*$", re.M)


@dataclass(frozen=True)
class ExistingLock:
    """A file read as a lock, although it may turn out to be written by hand."""

    path: Path
    text: str
    inputs: Inputs
    """The pins, as demands, and the sources that the file names."""
    generator: str
    """The tool that says it wrote the file; empty if a person may have."""
    record: Record | None = None
    reasons: dict[str, list[Reason]] = field(default_factory=dict)

    @property
    def versions(self) -> dict[str, Version]:
        """The version of each package that is pinned."""
        return _pinned_versions(self.inputs.demands)

    def versions_for(self, environment: dict[str, str]) -> dict[str, Version]:
        """Return the pinned versions for one environment.

        A universal lock may pin a name twice; the pin whose marker holds there wins.
        """
        return self.versions | _pinned_versions(applicable(self.inputs.demands, environment))

    @property
    def recorded(self) -> tuple[Path, Record] | None:
        """Its path and its record, if it has one, as `load_config` takes them."""
        return (self.path, self.record) if self.record else None

    @property
    def left_out(self) -> frozenset[str]:
        """Packages that may be installed although the lock does not pin them."""
        if self.generator == "pip-compile" and _SETUPTOOLS_COMMENTED_OUT.search(self.text):
            return frozenset({"setuptools"})
        return frozenset()

    @property
    def looks_generated(self) -> bool:
        """Whether a tool wrote it, or it is empty.

        Without a header, `via` comments on exact pins are the mark of a tool.
        """
        if self.generator or not self.text.strip():
            return True
        is_exact = all(demand.pinned or demand.url for demand in self.inputs.demands)
        return is_exact and bool(_VIA_COMMENT.search(self.text))


def is_pylock(path: Path) -> bool:
    """Whether a file is named as a lock of PEP 751 is."""
    return path.name.startswith("pylock.") and path.suffix == ".toml"


def is_project_lock(path: Path) -> bool:
    """Whether a file is uv's or Poetry's own lock."""
    return path.name in ("uv.lock", "poetry.lock")


def read_lock(path: Path) -> ExistingLock:
    """Read a lock in the format that its name shows. Raises InputError if it is malformed."""
    text = read_text(path)
    if is_pylock(path) and text.strip():
        return _read_pylock(path, text)
    if is_project_lock(path):
        return _read_project_lock(path, text)
    return _read_requirements_lock(path, text)


def _read_requirements_lock(path: Path, text: str) -> ExistingLock:
    inputs = Inputs()
    read_requirements(path, inputs, text=text)
    header_match = _HEADER.match(text)
    header = header_match[0] if header_match else ""
    generated_by = _GENERATED_BY.search(header)
    generator = generated_by["tool"].lower() if generated_by else ""
    record = requirements_format.parse_record(header, shown(path))
    reasons = requirements_format.parse_reasons(text) if record else {}
    return ExistingLock(path, text, inputs, generator, record, reasons)


def _read_pylock(path: Path, text: str) -> ExistingLock:
    """Read the pins of a pylock.toml, and our own tables in it.

    `packaging.pylock` reads all of a file or none. It would refuse good pins for a fault in what
    only an installer needs, such as a missing hash or a misnamed wheel, and it gives no lines.
    """
    root = Table(parse_toml(text, shown(path)), shown(path))
    root.require("lock-version", "created-by")
    if root.text("lock-version").partition(".")[0] != "1":
        raise root.error("lock-version", "only version 1 can be read", "upgrade resolve-env")
    inputs = Inputs(files=[path])
    reasons = {}
    for package, line in _package_tables(root, "packages", text):
        marker = package.parsed("marker", parse_marker)
        demand = _locked_demand(package, Origin(path, line), marker)
        inputs.demands.append(demand)
        reasons[demand.name] = list(map(_read_reason, _our_table(package).tables("reasons")))
    ours = _our_table(root)
    record = read_record(ours) if ours.data else None
    return ExistingLock(path, text, inputs, root.text("created-by"), record, reasons)


def _our_table(table: Table) -> Table:
    return table.table("tool").table("resolve-env")


def _read_reason(table: Table) -> Reason:
    return Reason(cast(Any, table.text("effect")), table.text("rule"), table.text("summary"))


def _read_project_lock(path: Path, text: str) -> ExistingLock:
    """Read uv's or Poetry's lock. It is for every platform, so a name may have several versions."""
    inputs = Inputs(files=[path])
    root = Table(parse_toml(text, shown(path)), shown(path))
    for package, line in _package_tables(root, "package", text):
        marker = _project_lock_marker(package)
        inputs.demands.append(_locked_demand(package, Origin(path, line), marker))
    return ExistingLock(path, text, inputs, generator=path.stem)


def _project_lock_marker(package: Table) -> Marker | None:
    """Return the marker under which uv or Poetry installs a package; None for everywhere."""
    key = "markers" if "markers" in package else "resolution-markers"
    if isinstance(package.data.get(key), dict):
        by_group = package.table(key)
        texts = tuple(by_group.text(group) for group in by_group)
    else:
        texts = package.texts(key)
    # Whether an extra is chosen is not known, so its packages count.
    if not texts or any("extra" in text for text in texts):
        return None
    markers = [package.convert(key, parse_marker, text) for text in texts]
    return Marker(" or ".join(f"({marker})" for marker in markers))


def _package_tables(root: Table, key: str, text: str) -> Iterator[tuple[Table, int]]:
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


def _locked_demand(package: Table, origin: Origin, marker: Marker | None) -> Demand:
    package.require("name")
    version = package.parsed("version", Version)
    specifier = SpecifierSet(f"=={version}" if version else "")
    return Demand(canonicalize_name(package.text("name")), specifier, marker=marker, origin=origin)


def _pinned_versions(demands: Iterable[Demand]) -> dict[str, Version]:
    versions = {}
    for demand in demands:
        if version := demand.pinned:
            versions[demand.name] = version
    return versions
