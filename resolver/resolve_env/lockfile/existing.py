"""Reading a lock that is already there, whichever tool wrote it."""

import re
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
from resolve_env.model.markers import applies
from resolve_env.system.files import parse_toml, read_text, shown
from resolve_env.system.table import Table

_GENERATED = re.compile(
    r"^#.*\b(?:auto-?generated|generated) (?:by|via) (resolve-env|pip-compile|uv|rye|pdm)\b",
    re.I | re.M,
)
_VIA = re.compile(r"^(?: {4}|[^\s=]+==\S+ +)# via\b", re.M)


@dataclass(frozen=True)
class ExistingLock:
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
        return {demand.name: pin for demand in self.inputs.demands if (pin := demand.pinned)}

    def versions_for(self, environment: dict[str, str]) -> dict[str, Version]:
        """A universal lock may pin a name twice; the pin whose marker holds here wins."""
        here = (demand for demand in self.inputs.demands if applies(demand.marker, environment))
        return self.versions | {demand.name: pin for demand in here if (pin := demand.pinned)}

    @property
    def recorded(self) -> tuple[Path, Record] | None:
        """Its path and its record, if it has one, as `load_config` takes them."""
        return (self.path, self.record) if self.record else None

    @property
    def left_out(self) -> frozenset[str]:
        """Packages that may be installed although the lock does not pin them."""
        unsafe = self.generator == "pip-compile" and re.search(
            r"^# setuptools\s*$", self.text, re.M
        )
        return frozenset({"setuptools"} if unsafe else ())

    @property
    def looks_generated(self) -> bool:
        """Without a header, `via` comments on exact pins are the mark of a tool."""
        exact = all(demand.pinned or demand.url for demand in self.inputs.demands)
        return bool(self.generator or not self.text.strip() or (exact and _VIA.search(self.text)))


def is_pylock(path: Path) -> bool:
    return path.name.startswith("pylock.") and path.suffix == ".toml"


def is_project_lock(path: Path) -> bool:
    return path.name in ("uv.lock", "poetry.lock")


def read_lock(path: Path) -> ExistingLock:
    text = read_text(path)
    if is_pylock(path) and text.strip():
        return _read_pylock(path, text)
    if is_project_lock(path):
        return _read_project_lock(path, text)
    inputs = Inputs()
    read_requirements(path, inputs, text=text)
    header = re.match(r"(?:#.*\n|\s*\n)*", text)
    generated = _GENERATED.search(header[0] if header else "")
    record = requirements_format.parse_record(header[0] if header else "", shown(path))
    reasons = requirements_format.parse_reasons(text) if record else {}
    return ExistingLock(
        path, text, inputs, generated[1].lower() if generated else "", record, reasons
    )


def _read_pylock(path: Path, text: str) -> ExistingLock:
    root = Table(parse_toml(text, shown(path)), shown(path))
    root.require("lock-version", "created-by")
    if root.text("lock-version").partition(".")[0] != "1":
        raise root.error("lock-version", "only version 1 can be read", "upgrade resolve-env")
    inputs, reasons = Inputs(files=[path]), {}
    for package, line in package_tables(root, "packages", text):
        demand = locked_demand(package, Origin(path, line), package.parsed("marker", parse_marker))
        inputs.demands.append(demand)
        reasons[demand.name] = [
            Reason(cast(Any, x.text("effect")), x.text("rule"), x.text("summary"))
            for x in package.table("tool").table("resolve-env").tables("reasons")
        ]
    ours = root.table("tool").table("resolve-env")
    record = read_record(ours) if ours.data else None
    return ExistingLock(path, text, inputs, root.text("created-by"), record, reasons)


def _read_project_lock(path: Path, text: str) -> ExistingLock:
    """uv and Poetry lock for every platform at once, so a name may have several versions."""
    inputs = Inputs(files=[path])
    root = Table(parse_toml(text, shown(path)), shown(path))
    for package, line in package_tables(root, "package", text):
        key = "markers" if "markers" in package else "resolution-markers"
        by_group = isinstance(package.data.get(key), dict)
        texts = (
            [package.table(key).text(x) for x in package.table(key)]
            if by_group
            else package.texts(key)
        )
        # Whether an extra is chosen is not known, so its packages count.
        known = texts and not any("extra" in text for text in texts)
        markers = [package.convert(key, parse_marker, text) for text in texts] if known else []
        marker = Marker(" or ".join(f"({x})" for x in markers)) if markers else None
        inputs.demands.append(locked_demand(package, Origin(path, line), marker))
    return ExistingLock(path, text, inputs, path.stem)


def package_tables(root: Table, key: str, text: str) -> list[tuple[Table, int]]:
    """Each `[[key]]` table, with the line of its name."""
    tables = root.tables(key)
    starts = [n + 1 for n, line in enumerate(text.split("\n"), 1) if line.strip() == f"[[{key}]]"]
    return list(
        zip(tables, starts if len(starts) == len(tables) else [0] * len(tables), strict=True)
    )


def locked_demand(package: Table, origin: Origin, marker: Marker | None) -> Demand:
    package.require("name")
    version = package.parsed("version", Version)
    specifier = SpecifierSet(f"=={version}" if version else "")
    return Demand(canonicalize_name(package.text("name")), specifier, marker=marker, origin=origin)
