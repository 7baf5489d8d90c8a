"""Reading the pins of pixi.lock, and of conda-lock's two forms.

All three give the address of each file, and conda's files are named for what they hold.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

import msgspec
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from resolve_env.inputs.conda_files import platform_marker
from resolve_env.inputs.demands import excerpt, parse_demand
from resolve_env.inputs.requirements import physical_lines
from resolve_env.knowledge import Knowledge
from resolve_env.lockfile.choices import LockMarkers
from resolve_env.lockfile.foreign import ForeignPins
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.torch_build import TORCH
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown

T = TypeVar("T")

_CONDA_FILE = re.compile(r"(?P<name>.+)-(?P<version>[^-]+)-(?P<build>[^-]+)\.(?:conda|tar\.bz2)")
_PLATFORM_COMMENT = re.compile(r"^# platform: (\S+)", re.M)
_OLDEST_PIXI_FORMAT, _NEWEST_PIXI_FORMAT = 4, 7
_PIP_COMMENT = "# pip "


class _PixiEnvironment(msgspec.Struct):
    packages: dict[str, list[dict[str, Any]]] = {}


class _PixiPlatform(msgspec.Struct):
    name: str
    subdir: str = ""


class _PixiLock(msgspec.Struct):
    version: int
    environments: dict[str, _PixiEnvironment] = {}
    platforms: list[_PixiPlatform] = []
    packages: list[dict[str, Any]] = []


class _LockedPackage(msgspec.Struct):
    name: str
    version: str
    manager: str
    platform: str
    url: str = ""


class _CondaLock(msgspec.Struct):
    package: list[_LockedPackage]


class _Environments:
    """Collects the environments of a lock, and then serves as its layout."""

    def __init__(self, path: Path, text: str, knowledge: Knowledge) -> None:
        self._path = path
        self._knowledge = knowledge
        self._inputs = Inputs(files=[path])
        self._sets: dict[tuple[str, str], list[Demand]] = {}
        self._made: dict[str, Demand | None] = {}
        self._pythons: set[Version] = set()
        self._lines: dict[str, int] = {}
        for number, line in enumerate(physical_lines(text), 1):
            self._lines.setdefault(line.rpartition(" ")[2], number)

    @property
    def markers(self) -> set[str]:
        return {platform_marker(platform) for _, platform in self._sets}

    def selections(self, markers: LockMarkers) -> Iterator[list[Demand]]:
        """Yield each environment that is for this machine's platform."""
        for (_, platform), demands in self._sets.items():
            if markers.holds(platform_marker(platform), frozenset()):
                yield demands

    def add(self, environment: str, platform: str, url: str, pin: tuple[str, str] | None) -> None:
        """Add a file to an environment. One from an index comes with its name and version."""
        if url not in self._made:
            origin = Origin(self._path, self._lines.get(url, 0))
            demand = _pinned(*pin, origin) if pin else self._from_conda(url, origin)
            self._made[url] = demand
            self._inputs.demands += [demand] if demand else []
        if demand := self._made[url]:
            # pip installs last, and so replaces what conda has installed.
            listed = self._sets.setdefault((environment, platform), [])
            if pin or all(each.name != demand.name for each in listed):
                listed[:] = [*(each for each in listed if each.name != demand.name), demand]
            self._inputs.torch_elsewhere |= demand.name == TORCH

    def finished(self) -> ForeignPins:
        """Return all that was added."""
        if len(self._pythons) == 1:
            (self._inputs.python,) = self._pythons
        return ForeignPins(self._inputs, self)

    def _from_conda(self, url: str, origin: Origin) -> Demand | None:
        """Return the pin for one of conda's files, unless it holds no package of Python."""
        file = _CONDA_FILE.fullmatch(unquote(url.partition("#")[0].rpartition("/")[2]))
        if not file:
            return None
        name = canonicalize_name(file["name"])
        if name == "python" and (python := re.match(r"\d+\.\d+", file["version"])):
            self._pythons.add(Version(python[0]))
        # A library such as `xxhash` has the name of another package on an index.
        is_for_python = "py" in file["build"] and name not in ("python", "python-abi")
        if not (is_for_python or name in self._knowledge.conda_torch_builds):
            return None
        index_name = self._knowledge.index_name_for_conda(name)
        return replace(_pinned(index_name, file["version"], origin), conda=True)


def read_pixi_lock(path: Path, text: str, knowledge: Knowledge) -> ForeignPins:
    """Read pixi's lock, which lists the files of each environment on each platform."""
    lock = _decode(path, text, _PixiLock, "pixi")
    if not _OLDEST_PIXI_FORMAT <= lock.version <= _NEWEST_PIXI_FORMAT:
        problem = f"{shown(path)} has format {lock.version}, which this release cannot read"
        raise InputError(problem, "write it again with `pixi lock`, or upgrade resolve-env")
    from_index = {
        str(each.get("pypi") or each.get("url") or each.get("path")): each for each in lock.packages
    }
    subdirs = {platform.name: platform.subdir for platform in lock.platforms}
    environments = _Environments(path, text, knowledge)
    for name, environment in lock.environments.items():
        for platform, files in environment.packages.items():
            for file in files:
                url = str(file.get("pypi") or file.get("conda"))
                package = from_index.get(url, {}) if "pypi" in file else {}
                pin = (
                    (str(package["name"]), str(package.get("version")))
                    if "name" in package
                    else None
                )
                environments.add(name, subdirs.get(platform) or platform, url, pin)
    return environments.finished()


def read_conda_lock(path: Path, text: str, knowledge: Knowledge) -> ForeignPins:
    """Read conda-lock.yml. All its categories are solved together."""
    environments = _Environments(path, text, knowledge)
    for package in _decode(path, text, _CondaLock, "conda-lock").package:
        pin = None if package.manager == "conda" else (package.name, package.version)
        environments.add("", package.platform, package.url or package.name, pin)
    return environments.finished()


def read_explicit_lock(path: Path, text: str, knowledge: Knowledge) -> ForeignPins:
    """Read a list of conda's files, as conda-lock and `conda list --explicit` write it."""
    environments = _Environments(path, text, knowledge)
    platform = "".join(_PLATFORM_COMMENT.findall(text)[:1])
    for number, physical in enumerate(physical_lines(text), 1):
        line, origin = physical.strip(), Origin(path, number)
        if line.startswith(_PIP_COMMENT):
            demand = parse_demand(line.removeprefix(_PIP_COMMENT), origin)
            pin = (demand.name, str(demand.pinned))
            environments.add("", platform, line.rpartition(" ")[2], pin)
        elif line and not line.startswith(("#", "@")):
            if "/" not in line:
                raise InputError(f"{origin}: {excerpt(line)!r} is not the address of a file")
            environments.add("", platform, line, None)
    return environments.finished()


def _pinned(name: str, version: str, origin: Origin) -> Demand:
    """Return a pin, or a bare name if conda numbers the package in a way of its own."""
    try:
        specifier = SpecifierSet(f"=={Version(version)}")
    except InvalidVersion:
        specifier = SpecifierSet()
    return Demand(canonicalize_name(name), specifier, origin=origin)


def _decode(path: Path, text: str, schema: type[T], tool: str) -> T:
    import yaml

    # With this loader every value is text, so that the version 1.10 does not become 1.1.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        return msgspec.convert(yaml.load(text, loader), schema, strict=False)
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
        problem = excerpt(" ".join(str(error).split()))
        raise InputError(f"{shown(path)} is not as {tool} writes it: {problem}") from error
