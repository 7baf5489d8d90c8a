"""The distributions in an environment, read from their files."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from resolve_env.metadata.core import Metadata, parse_egg_requires, parse_metadata, root_packages
from resolve_env.model.url import Url


@dataclass(frozen=True)
class Distribution:
    name: str
    version: Version
    metadata: Metadata
    path: Path
    """Its dist-info, egg-info or egg."""
    source: str = ""
    """The URL or folder that it came from, if not from an index."""
    checkout: bool = False
    """Whether it was built from a source tree, so that its version may not be a release."""

    @cached_property
    def _origin(self) -> dict[str, Any]:
        path = self.path / "direct_url.json"
        return dict(json.loads(path.read_bytes())) if self.source and path.is_file() else {}

    @property
    def url(self) -> Url | None:
        """What installs it again, if it is not from an index (PEP 610)."""
        vcs, below = self._origin.get("vcs_info", {}), self._origin.get("subdirectory")
        address = f"{vcs.get('vcs')}+{self.source}@{vcs.get('commit_id')}" if vcs else self.source
        return Url(address + (f"#subdirectory={below}" if below else "")) if address else None

    @property
    def editable(self) -> bool:
        return self.path.suffix == ".egg-info" or bool(
            self._origin.get("dir_info", {}).get("editable")
        )

    @cached_property
    def record(self) -> str:
        """The text of its list of files; empty if it has none."""
        try:
            return (self.path / "RECORD").read_text(errors="replace")
        except OSError:
            return ""

    @cached_property
    def top_level(self) -> frozenset[str]:
        """The names that it puts directly in its site folder, without suffixes."""
        names = set(re.findall(r"\n(\w+)(?:/|\.(?:py|so|pyd|cp|abi3))", f"\n{self.record}"))
        return frozenset(names - {"__pycache__"})


@dataclass
class Installed:
    distributions: dict[str, Distribution] = field(default_factory=dict)
    """For each name, the one that `importlib.metadata` would find."""
    doubles: list[Distribution] = field(default_factory=list)
    """Further records of a name in the same folder."""
    damaged: list[tuple[Path, str]] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    """The import path: the site folders and what their .pth files add."""

    @property
    def versions(self) -> dict[str, Version]:
        return {name: found.version for name, found in self.distributions.items()}

    def roots(self, markers: dict[str, str]) -> set[str]:
        """Return the packages that no other requires, which stand in for the direct ones."""
        metadata = {name: found.metadata for name, found in self.distributions.items()}
        return root_packages(metadata, markers)


def read_installed(sites: Iterable[Path]) -> Installed:
    installed = Installed()
    sites = list(sites)
    installed.folders = list(dict.fromkeys(x for site in sites for x in (site, *_added_by(site))))
    for folder in installed.folders:
        for path in _records(folder):
            try:
                found = _read(path, in_site=folder in sites)
            except (OSError, BadZipFile, KeyError, ValueError) as error:
                installed.damaged.append((path, _problem(error)))
                continue
            first = installed.distributions.setdefault(found.name, found)
            if first is not found and first.path.parent == path.parent:
                installed.doubles.append(found)
    return installed


def _added_by(site: Path) -> Iterator[Path]:
    for name in _names(site):
        if name.endswith(".pth") and not name.startswith("."):
            try:
                lines = (site / name).read_text("utf-8-sig", errors="replace").splitlines()
            except OSError:
                continue
            for line in map(str.strip, lines):
                if line and not line.startswith(("#", "import ", "import\t")):
                    yield Path(os.path.normpath(site / line))


def _names(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def _records(folder: Path) -> list[Path]:
    if folder.suffix == ".egg":
        return [folder] if folder.exists() else []
    return [folder / name for name in _names(folder) if name.endswith((".dist-info", ".egg-info"))]


def _read(path: Path, *, in_site: bool) -> Distribution:
    if path.name.startswith("~"):
        raise ValueError("it was left behind by an interrupted pip")
    metadata = _metadata(path)
    if not metadata.name or not metadata.version:
        raise ValueError("its metadata gives no name or no version")
    found = Distribution(
        canonicalize_name(metadata.name), Version(metadata.version), metadata, path
    )
    if not in_site and path.suffix == ".egg-info":
        return replace(found, source=str(path.parent), checkout=True)
    if (path / "direct_url.json").is_file():
        origin = json.loads((path / "direct_url.json").read_bytes())
        # conda's builds record the folder of their build machine; they are releases.
        if isinstance(origin, dict) and _installer(path) != "conda":
            checkout = "vcs_info" in origin or "dir_info" in origin
            return replace(found, source=str(origin.get("url", "")), checkout=checkout)
    return found


def _installer(path: Path) -> str:
    return (path / "INSTALLER").read_text().strip() if (path / "INSTALLER").is_file() else ""


def _metadata(path: Path) -> Metadata:
    if path.suffix == ".dist-info":
        return parse_metadata((path / "METADATA").read_bytes())
    if path.is_file() and path.suffix == ".egg-info":
        return parse_metadata(path.read_bytes())
    if path.is_file():
        with ZipFile(path) as egg:
            info = egg.read("EGG-INFO/PKG-INFO")
            listed = "EGG-INFO/requires.txt" in egg.namelist()
            requires = egg.read("EGG-INFO/requires.txt") if listed else b""
    else:
        folder = path / "EGG-INFO" if path.suffix == ".egg" else path
        info, listing = (folder / "PKG-INFO").read_bytes(), folder / "requires.txt"
        requires = listing.read_bytes() if listing.is_file() else b""
    metadata = parse_metadata(info)
    listed_requires = parse_egg_requires(requires.decode(errors="replace"))
    return replace(metadata, requires=metadata.requires or listed_requires)


def _problem(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{Path(error.filename or '').name}: {error.strerror}"
    if isinstance(error, InvalidVersion):
        return f"its version is not valid ({error})"
    if isinstance(error, json.JSONDecodeError):
        return "its direct_url.json is not valid JSON"
    return str(error)
