"""What installing a lock means for one environment."""

import os
from pathlib import Path
from typing import Any, cast

from packaging.pylock import (
    Package,
    PackageArchive,
    PackageDirectory,
    PackageSdist,
    PackageVcs,
    PackageWheel,
    Pylock,
    PylockSelectError,
    PylockValidationError,
)
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import parse_sdist_filename, parse_wheel_filename

from resolve_env.install.order import Item, Order, requirements_order
from resolve_env.lockfile.existing import is_project_lock, is_pylock, read_lock
from resolve_env.machine.interpreter import Environment
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.url import Url
from resolve_env.solver.tags import TagRanks
from resolve_env.system.errors import InputError
from resolve_env.system.files import parse_toml, shown

_Source = PackageVcs | PackageDirectory | PackageArchive | PackageWheel | PackageSdist
# The kinds of hash that both installers check.
_HASHES = ("sha256", "sha384", "sha512")


def lock_order(path: Path, text: str, environment: Environment) -> Order:
    """Return what a lock with this path and text installs. It need not have been written yet."""
    if is_project_lock(path):
        problem = f"only {path.stem} can install {shown(path)}"
        raise InputError(problem, "export it as a requirements file or as pylock.toml")
    record = read_lock(path, text).record
    extensions = record.built_with_torch if record else ()
    if not (is_pylock(path) and text.strip()):
        return replace(requirements_order(path, text, environment), built_with_torch=extensions)
    try:
        lock = Pylock.from_dict(parse_toml(text, shown(path)))
        markers = cast(Any, environment.markers)
        chosen = list(lock.select(environment=markers, tags=_usable_tags(lock, environment)))
    except (PylockValidationError, PylockSelectError) as error:
        raise InputError(f"{shown(path)} cannot be installed in {environment}: {error}") from error
    items = tuple(_item(package, source, path.parent) for package, source in chosen)
    return Order(items, built_with_torch=extensions)


def _usable_tags(lock: Pylock, environment: Environment) -> list[Tag]:
    """Return those tags of a lock's wheels that fit an environment, best first."""
    ranks = TagRanks(environment.python, environment.platform, environment.free_threaded)
    wheels = [wheel for package in lock.packages for wheel in package.wheels or ()]
    tags = {tag for wheel in wheels for tag in parse_wheel_filename(wheel.filename)[3]}
    ranked = {tag: rank for tag in tags if (rank := ranks.rank(f"{tag}.whl")) is not None}
    return sorted(ranked, key=ranked.__getitem__)


def _item(package: Package, source: _Source, folder: Path) -> Item:
    demand = Demand(package.name)
    if isinstance(source, PackageDirectory):
        tree = folder / source.path / (source.subdirectory or "")
        return Item(replace(demand, url=Url(_uri(tree)), editable=bool(source.editable)))
    address = _uri(folder / source.path) if source.path else str(source.url)
    if isinstance(source, PackageVcs):
        address = f"{source.type}+{address}@{source.commit_id}"
        return Item(replace(demand, url=_with_subdirectory(address, source.subdirectory)))
    hashes = [f"--hash={kind}:{source.hashes[kind]}" for kind in _HASHES if kind in source.hashes]
    if isinstance(source, PackageArchive):
        url = _with_subdirectory(address, source.subdirectory)
        return Item(replace(demand, url=url), " ".join(hashes))
    parse = parse_wheel_filename if isinstance(source, PackageWheel) else parse_sdist_filename
    pin = SpecifierSet(f"=={parse(source.filename)[1]}")
    return Item(replace(demand, specifier=pin), " ".join(hashes), file=Url(address))


def _uri(path: Path) -> str:
    return Path(os.path.abspath(path)).as_uri()


def _with_subdirectory(address: str, subdirectory: str | None) -> Url:
    return Url(f"{address}#subdirectory={subdirectory}" if subdirectory else address)
