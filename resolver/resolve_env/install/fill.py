"""Filling an order: first everything is fetched and built, and only then does anything move."""

import filecmp
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from resolve_env.install.difference import Difference, difference
from resolve_env.install.guards import CONDA_HINT, refuse_conda_packages
from resolve_env.install.order import Order
from resolve_env.install.removal import files_of, is_ours_to_change, remove_packages
from resolve_env.install.staging import stage
from resolve_env.install.torch_extensions import check_compilers, with_build_tools
from resolve_env.install.transaction import Transaction
from resolve_env.machine.conda import CondaRecords
from resolve_env.machine.installed import Distribution, name_in_record, read_installed
from resolve_env.machine.interpreter import Environment
from resolve_env.machine.lost_files import is_needed_code, lost_files
from resolve_env.model.copies import replace
from resolve_env.model.torch_build import TORCH
from resolve_env.system.errors import IncompleteError, InputError


@dataclass(frozen=True)
class Move:
    """One package that is added, replaced or removed. None stands for "not installed"."""

    name: str
    old: Version | None
    new: Version | None

    def __str__(self) -> str:
        if self.old == self.new:
            return f"{self.name} {self.new} (again)"
        return f"{self.name} {self.old or '(new)'} -> {self.new or '(removed)'}"


def fill(transaction: Transaction, order: Order, *, quiet: bool = False) -> list[Move]:
    """Change an environment as an order says, and return what changed.

    A transaction may fill several orders in turn, and a failure then undoes them all.
    """
    environment = transaction.environment
    installed = read_installed(environment.sites)
    needed = difference(order, environment, installed)
    # What was compiled against one torch does not load beside another.
    torch_changes = any(item.demand.name == TORCH for item in needed.to_install)
    to_build = tuple(filter(order.extension, order.items if torch_changes else needed.to_install))
    if not to_build:
        return _carry_out(transaction, order, needed, quiet=quiet)

    check_compilers(to_build, order, environment, installed)
    the_rest = tuple(item for item in needed.to_install if item not in to_build)
    moves = _carry_out(transaction, order, replace(needed, to_install=the_rest), quiet=quiet)
    building = with_build_tools(transaction, order, to_build)
    moves += _carry_out(transaction, building, Difference(to_build, ()), quiet=quiet)
    return sorted(moves, key=lambda move: move.name)


def _carry_out(
    transaction: Transaction, order: Order, needed: Difference, *, quiet: bool
) -> list[Move]:
    environment = transaction.environment
    installed = read_installed(environment.sites)
    staged = stage(transaction, order, needed.to_install, quiet=quiet)
    # Only now are the names of packages from folders known.
    new = {each.name: each.version for each in staged}
    refuse_conda_packages(new, environment, installed)

    names = new.keys() | {each.name for each in needed.to_remove}
    records = [*installed.distributions.values(), *installed.duplicates, *installed.hidden]
    affected = (each for each in records if each.name in names)
    outgoing = [each for each in affected if is_ours_to_change(each, environment)]
    staying = [each for each in records if each not in outgoing]
    _spare_condas_files(staged, outgoing, staying, environment)

    with transaction.moving():
        remove_packages(transaction, outgoing, staying)
        for path, _ in installed.damaged:
            if name_in_record(path) in names and environment.may_change(path.parent):
                transaction.remove(path)
        for source, destination in list(_places(staged, environment)):
            transaction.put(source, destination)
    _check_result(new, environment)
    return [Move(name, installed.versions.get(name), new.get(name)) for name in sorted(names)]


def _places(
    staged: Sequence[Distribution], environment: Environment
) -> Iterator[tuple[Path, Path]]:
    """Yield where each staged thing is, and where it belongs."""
    for site in sorted({each.path.parent for each in staged}):
        real_site = _real_site(site, environment)
        # Scripts, headers and data lie as far from the real site folder as from the staged one.
        listed = (each.recorded_files for each in staged if each.path.parent == site)
        outside = {path for paths in listed for path in paths if path.startswith("../")}
        for path in (*sorted(outside), *sorted(os.listdir(site))):
            source = Path(os.path.normpath(site / path))
            if os.path.lexists(source):
                yield source, Path(os.path.normpath(real_site / path))


def _real_site(staged_site: Path, environment: Environment) -> Path:
    # Fedora keeps compiled packages in lib64/python3.12/site-packages.
    return environment.platlib if staged_site.parts[-3] == "lib64" else environment.purelib


def _spare_condas_files(
    staged: Sequence[Distribution],
    outgoing: Sequence[Distribution],
    staying: Sequence[Distribution],
    environment: Environment,
) -> None:
    """Keep a package of another name from writing over conda's, as OpenCV's variants would."""
    conda = CondaRecords(environment.purelib)
    condas_files = files_of(each for each in staying if each.from_conda)
    if not (conda.prefix or condas_files):
        return
    # conda's records still list the files of a package that pip has replaced.
    pips_files = files_of(outgoing)
    for each in staged:
        site = _real_site(each.path.parent, environment)
        for path in each.recorded_files:
            there, source = os.path.normpath(site / path), each.path.parent / path
            if not (os.path.isfile(there) and source.is_file()):
                continue
            if there in condas_files or (conda.owner_of(Path(there)) and there not in pips_files):
                if is_needed_code(path) and not filecmp.cmp(source, there, shallow=False):
                    problem = f"{each.name} would write over {path}, which conda installed"
                    raise InputError(problem, CONDA_HINT)
                source.unlink()


def _check_result(new: dict[str, Version], environment: Environment) -> None:
    installed = read_installed(environment.sites)
    for name, version in new.items():
        found = installed.distributions.get(name)
        if found is None or found.version != version:
            problem = f"another copy of {name} comes before {version} on the import path"
            raise IncompleteError(problem, "remove that copy; the environment is as it was")
        if lost := lost_files(found):
            problem = f"{name} {version} lists {lost[0]}, but installing it gives no such file"
            raise IncompleteError(problem, "the environment is as it was")
