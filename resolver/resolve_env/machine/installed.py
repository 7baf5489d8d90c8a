"""The distributions in an environment, read from their files."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from msgspec import Struct
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from resolve_env.machine.conda import CondaRecords
from resolve_env.metadata.core import (
    Metadata,
    parse_egg_requires,
    parse_metadata,
    requirements_of,
    root_packages,
)
from resolve_env.model.copies import replace
from resolve_env.model.graph import PROJECT_ITSELF, PackageGraph
from resolve_env.model.repair import PackageRange
from resolve_env.model.url import Url
from resolve_env.system.files import text_or_empty

SOURCE_FILE = "direct_url.json"
"""Where an installer notes the URL or folder that a package came from (PEP 610)."""
# A folder, a module or an extension, at the start of a line of a RECORD.
_TOP_LEVEL_NAME = re.compile(r"\n(\w+)(?:/|\.(?:py|so|pyd|cp|abi3))")


class Distribution(Struct, frozen=True, dict=True):
    """One installed package."""

    name: str
    version: Version
    metadata: Metadata
    path: Path
    """Its dist-info, egg-info or egg."""
    source: str = ""
    """The URL or folder that it came from, if not from an index."""
    checkout: bool = False
    """Whether it was built from a source tree, so that its version may not be a release."""
    from_conda: bool = False
    """Whether conda installed it, so that it is conda's build and conda's to change."""

    @property
    def url(self) -> Url | None:
        """What installs it again, if it is not from an index."""
        if not self.source:
            return None
        address = self.source
        if vcs := self._source_details.get("vcs_info"):
            address = f"{vcs.get('vcs')}+{address}@{vcs.get('commit_id')}"
        if subdirectory := self._source_details.get("subdirectory"):
            address += f"#subdirectory={subdirectory}"
        return Url(address)

    @property
    def editable(self) -> bool:
        """Whether it runs from its source tree."""
        # `setup.py develop` leaves the egg-info in that tree. One in a site folder is a copy.
        if self.path.suffix == ".egg-info":
            return self.checkout and self.source == str(self.path.parent)
        return bool(self._source_details.get("dir_info", {}).get("editable"))

    def as_range(self) -> PackageRange:
        """Return what to ask an installer for, to get this again. It holds no secret."""
        if self.url:
            return PackageRange(self.name, url=str(self.url))
        return PackageRange(self.name, f"=={self.version}")

    @cached_property
    def record(self) -> str:
        """The text of its list of files; empty if it has none."""
        return text_or_empty(self.path / "RECORD")

    @property
    def recorded_files(self) -> dict[str, str]:
        """The hash of each file that it lists, if given, by its path from the site folder."""
        if self.path.suffix == ".egg-info":
            lines = text_or_empty(self.path / "installed-files.txt").splitlines()
            paths = (os.path.normpath(os.path.join(self.path.name, line)) for line in lines)
            return {path.replace(os.sep, "/"): "" for path in paths}
        rows = csv.reader(self.record.splitlines())
        return {row[0]: "".join(row[1:2]) for row in rows if row}

    @cached_property
    def top_level(self) -> frozenset[str]:
        """The names that it puts directly in its site folder, without suffixes."""
        return frozenset(_TOP_LEVEL_NAME.findall(f"\n{self.record}")) - {"__pycache__"}

    @cached_property
    def _source_details(self) -> dict[str, Any]:
        path = self.path / SOURCE_FILE
        return dict(json.loads(path.read_bytes())) if self.source and path.is_file() else {}


class Installed(Struct):
    """Everything that an environment's folders record as installed."""

    distributions: dict[str, Distribution] = {}
    """For each name, the one that `importlib.metadata` would find."""
    duplicates: list[Distribution] = []
    """Further records of a name in the same folder."""
    hidden: list[Distribution] = []
    """Further records of a name in later folders."""
    damaged: list[tuple[Path, str]] = []
    """The records that cannot be read, each with the reason."""
    set_aside: list[Path] = []
    """The records that pip renamed to `~name` in order to remove them, and then left."""
    folders: list[Path] = []
    """The import path: the site folders and what their .pth files add."""

    @property
    def versions(self) -> dict[str, Version]:
        """The version of each package, by its name."""
        return {name: package.version for name, package in self.distributions.items()}

    @property
    def from_conda(self) -> frozenset[str]:
        """The names of the packages that conda installed."""
        return frozenset(name for name, found in self.distributions.items() if found.from_conda)

    def roots(self, markers: dict[str, str]) -> set[str]:
        """Return the packages that no other requires, which stand in for the direct ones."""
        metadata = {name: package.metadata for name, package in self.distributions.items()}
        return root_packages(metadata, markers)

    def graph(self, markers: dict[str, str]) -> PackageGraph:
        """Return what needs each package. The project may itself have asked for any of them."""
        parents = {name: {PROJECT_ITSELF} for name in self.distributions}
        for name, package in self.distributions.items():
            for needed in requirements_of(package.metadata, markers):
                parents.get(needed.name, set()).add(name)
        return PackageGraph(self.distributions.keys(), parents)


def read_installed(sites: Iterable[Path]) -> Installed:
    """Return what is installed in these site folders, without running any of it."""
    sites = list(sites)
    installed = Installed(folders=_import_path(sites))
    for folder in installed.folders:
        conda = CondaRecords(folder)
        for path in _records_in(folder):
            if path.name.startswith("~"):
                installed.set_aside.append(path)
                continue
            try:
                distribution = _read_distribution(path, conda, in_site=folder in sites)
            except (OSError, BadZipFile, KeyError, ValueError) as error:
                installed.damaged.append((path, _describe_damage(error)))
                continue
            earlier = installed.distributions.get(distribution.name)
            if earlier is None:
                installed.distributions[distribution.name] = distribution
            elif earlier.path.parent == path.parent:
                installed.duplicates.append(distribution)
            else:
                installed.hidden.append(distribution)
    return installed


def name_in_record(path: Path) -> str:
    """Return the package that a dist-info or an egg-info is for, even if it is damaged."""
    name = parse_metadata(text_or_empty(metadata_file(path)).encode()).name
    return canonicalize_name(name or path.stem.partition("-")[0])


def metadata_file(path: Path) -> Path:
    """Return the file that holds the metadata of a dist-info, an egg-info or an egg."""
    if path.is_file():
        return path
    names = {".dist-info": "METADATA", ".egg-info": "PKG-INFO", ".egg": "EGG-INFO/PKG-INFO"}
    return path / names[path.suffix]


def _import_path(sites: list[Path]) -> list[Path]:
    folders = []
    for site in sites:
        folders += [site, *_added_by_pth_files(site)]
    return list(dict.fromkeys(folders))


def _added_by_pth_files(site: Path) -> Iterator[Path]:
    for name in _names_in(site):
        if not name.endswith(".pth") or name.startswith("."):
            continue
        try:
            lines = (site / name).read_text("utf-8-sig", errors="replace").splitlines()
        except OSError:
            continue
        for line in map(str.strip, lines):
            if line and not line.startswith(("#", "import ", "import\t")):
                yield Path(os.path.normpath(site / line))


def _names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def _records_in(folder: Path) -> list[Path]:
    """Return the dist-infos and egg-infos in a folder of the import path. An egg is its own."""
    if folder.suffix == ".egg":
        return [folder] if folder.exists() else []
    names = _names_in(folder)
    return [folder / name for name in names if name.endswith((".dist-info", ".egg-info"))]


def _read_distribution(path: Path, conda: CondaRecords, *, in_site: bool) -> Distribution:
    metadata = _read_metadata(path)
    if not metadata.name or not metadata.version:
        raise ValueError("its metadata gives no name or no version")
    name = canonicalize_name(metadata.name)
    distribution = Distribution(name, Version(metadata.version), metadata, path)
    if _is_installed_by_conda(path, conda):
        # Its builds may record the folder of their build machine, but they are releases.
        return replace(distribution, from_conda=True)
    if not in_site and path.suffix == ".egg-info":
        return replace(distribution, source=str(path.parent), checkout=True)
    if (path / SOURCE_FILE).is_file():
        details = json.loads((path / SOURCE_FILE).read_bytes())
        if isinstance(details, dict):
            checkout = "vcs_info" in details or "dir_info" in details
            return replace(distribution, source=str(details.get("url", "")), checkout=checkout)
    return distribution


def _is_installed_by_conda(path: Path, conda: CondaRecords) -> bool:
    """Most of conda's packages name it as their installer. The rest are found in its records."""
    installer = path / "INSTALLER"
    if text_or_empty(installer).strip() == "conda":
        return True
    owner = conda.owner_of(metadata_file(path))
    # If pip has put the same release in its place since, conda's record is out of date.
    return owner is not None and not (
        installer.is_file() and installer.stat().st_mtime > owner.installed_at
    )


def _read_metadata(path: Path) -> Metadata:
    """Read a dist-info folder, or an egg-info or an egg, each of which may be a file too."""
    if path.suffix == ".dist-info":
        return parse_metadata((path / "METADATA").read_bytes())
    if path.is_file() and path.suffix == ".egg-info":
        return parse_metadata(path.read_bytes())
    if path.is_file():
        with ZipFile(path) as egg:
            pkg_info = egg.read("EGG-INFO/PKG-INFO")
            has_requires = "EGG-INFO/requires.txt" in egg.namelist()
            requires = egg.read("EGG-INFO/requires.txt") if has_requires else b""
    else:
        folder = path / "EGG-INFO" if path.suffix == ".egg" else path
        pkg_info = (folder / "PKG-INFO").read_bytes()
        requires_file = folder / "requires.txt"
        requires = requires_file.read_bytes() if requires_file.is_file() else b""
    metadata = parse_metadata(pkg_info)
    if metadata.requires:
        return metadata
    return replace(metadata, requires=parse_egg_requires(requires.decode(errors="replace")))


def _describe_damage(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{Path(error.filename or '').name}: {error.strerror}"
    if isinstance(error, InvalidVersion):
        return f"its version is not valid ({error})"
    if isinstance(error, json.JSONDecodeError):
        return f"its {SOURCE_FILE} is not valid JSON"
    return str(error)
