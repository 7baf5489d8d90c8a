"""Reading a lock that is already there, whichever tool wrote it."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import msgspec
from msgspec import Struct
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.inputs.demands import parse_marker
from resolve_env.inputs.requirements import read_requirements
from resolve_env.lockfile import requirements_format
from resolve_env.lockfile.foreign import owner_of
from resolve_env.lockfile.installs import FlatLayout, Layout, with_markers
from resolve_env.lockfile.package_tables import locked_demand, package_tables
from resolve_env.lockfile.record import read_record
from resolve_env.lockfile.via import has_only_tools_comments, parent_named_by, via_parents
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.graph import PROJECT_ITSELF
from resolve_env.model.lock import Reason, Record
from resolve_env.model.markers import applicable
from resolve_env.system.errors import InputError
from resolve_env.system.files import parse_toml, read_text, shown
from resolve_env.system.table import Table

# The comments and blank lines with which a file begins.
_HEADER = re.compile(r"(?:#.*\n|\s*\n)*")
_GENERATED_BY = re.compile(
    r"^#.*\b(?:auto-?generated|generated) (?:by|via) "
    r"(?P<tool>resolve-env|pip-compile|uv|rye|pdm)\b",
    re.I | re.M,
)
_SETUPTOOLS_COMMENTED_OUT = re.compile(r"^# setuptools\s*$", re.M)


class ExistingLock(Struct, frozen=True):
    """A file read as a lock, although it may turn out to be written by hand."""

    path: Path
    text: str
    inputs: Inputs
    """The pins, as demands, and the sources that the file names."""
    generator: str
    """The tool that says it wrote the file; empty if a person may have."""
    record: Record | None = None
    reasons: dict[str, list[Reason]] = {}
    layout: Layout | None = None
    """Which pins go together, where their own markers do not tell."""
    parents: Mapping[str, Collection[str]] = {}
    """What needs each package, as far as the file says."""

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

        Without a header, the mark of a tool is that exact pins all say what needs them.
        """
        if self.generator or not self.text.strip():
            return True
        is_exact = all(demand.pinned or demand.url for demand in self.inputs.demands)
        return is_exact and bool(self.parents) and has_only_tools_comments(self.text)


def is_pylock(path: Path) -> bool:
    """Whether a file is named as a lock of PEP 751 is."""
    return path.name.startswith("pylock.") and path.suffix == ".toml"


def is_project_lock(path: Path) -> bool:
    """Whether a file is uv's or Poetry's own lock."""
    return path.name in ("uv.lock", "poetry.lock")


def read_lock(path: Path, text: str | None = None) -> ExistingLock:
    """Read a lock in the format that its name shows. Raises InputError if it is malformed.

    With `text`, the file need not have been written yet.
    """
    if owner_of(path) and not is_project_lock(path):
        problem = f"{shown(path)} is {owner_of(path)}'s own lock, which only `check` can read"
        raise InputError(problem, "export it as a requirements file, or `audit` its environment")
    text = read_text(path) if text is None else text
    if is_pylock(path) and text.strip():
        return _read_pylock(path, text)
    if is_project_lock(path):
        root = Table(parse_toml(text, shown(path)), shown(path))
        read = _read_uv_lock if path.name == "uv.lock" else _read_poetry_lock
        return read(path, text, root)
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
    return ExistingLock(path, text, inputs, generator, record, reasons, parents=via_parents(text))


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
    _read_python_range(root, "requires-python", inputs)
    reasons, parents = {}, {}
    for package, line in package_tables(root, "packages", text):
        marker = package.parsed("marker", parse_marker)
        demand = locked_demand(package, Origin(path, line), marker)
        inputs.demands.append(demand)
        reasons[demand.name] = list(map(_read_reason, _our_table(package).tables("reasons")))
        parents[demand.name] = set(map(parent_named_by, _our_table(package).texts("via")))
    ours = _our_table(root)
    record = read_record(ours) if ours.data else None
    by_default = map(canonicalize_name, root.texts("default-groups"))
    layout = FlatLayout(with_markers(inputs.demands), by_default)
    return ExistingLock(
        path, text, inputs, root.text("created-by"), record, reasons, layout, parents
    )


def _our_table(table: Table) -> Table:
    return table.table("tool").table("resolve-env")


def _read_reason(table: Table) -> Reason:
    return Reason(cast(Any, table.text("effect")), table.text("rule"), table.text("summary"))


def _read_uv_lock(path: Path, text: str, root: Table) -> ExistingLock:
    """Read uv's lock. It is for every platform and extra, so a name may have several versions."""
    from resolve_env.lockfile.uv_layout import UvLayout

    inputs = Inputs(files=[path])
    _read_python_range(root, "requires-python", inputs)
    for package, line in package_tables(root, "package", text):
        inputs.demands.append(locked_demand(package, Origin(path, line), None))
    try:
        layout = UvLayout(root.data, inputs.demands)
    except msgspec.ValidationError as error:
        raise InputError(f"{shown(path)} is not as uv writes it: {error}") from error
    if not layout.members:
        # With no project to start from, each package says for itself where it is installed.
        markers = [_either(each.texts("resolution-markers")) for each in root.tables("package")]
        flat = FlatLayout(list(zip(inputs.demands, markers, strict=True)))
        return ExistingLock(path, text, inputs, "uv", layout=flat)
    return ExistingLock(path, text, inputs, "uv", layout=layout, parents=layout.parents)


def _read_poetry_lock(path: Path, text: str, root: Table) -> ExistingLock:
    """Read Poetry's lock, in which a package has one marker, or one for each of its groups."""
    inputs = Inputs(files=[path])
    lines = []
    parents: dict[str, set[str]] = {}
    for package, line in package_tables(root, "package", text):
        demand = locked_demand(package, Origin(path, line), None)
        inputs.demands.append(demand)
        if isinstance(package.data.get("markers"), dict):
            by_group = package.table("markers")
            markers = tuple(map(by_group.text, package.texts("groups") or by_group))
        else:
            markers = package.texts("markers")
        lines.append((demand, _either(markers)))
        for name in map(canonicalize_name, package.table("dependencies")):
            # The lock does not say what the project itself asks for, so that may be any of them.
            parents.setdefault(name, {PROJECT_ITSELF}).add(demand.name)
    # Poetry also allows its own forms here, such as ^3.10.
    with suppress(InputError):
        _read_python_range(root.table("metadata"), "python-versions", inputs)
    return ExistingLock(path, text, inputs, "poetry", layout=FlatLayout(lines), parents=parents)


def _either(markers: Sequence[str]) -> str:
    """Return a marker that holds where one of these does. An empty one holds everywhere."""
    return " or ".join(markers) if all(markers) else ""


def _read_python_range(table: Table, key: str, inputs: Inputs) -> None:
    if allowed := table.parsed(key, SpecifierSet):
        inputs.requires_python.append((allowed, Origin(inputs.files[0])))


def _pinned_versions(demands: Iterable[Demand]) -> dict[str, Version]:
    versions = {}
    for demand in demands:
        if version := demand.pinned:
            versions[demand.name] = version
    return versions
