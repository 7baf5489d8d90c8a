"""Taking installed packages out of an environment, within a transaction."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from resolve_env.install.transaction import Transaction
from resolve_env.machine.installed import Distribution
from resolve_env.machine.interpreter import Environment
from resolve_env.system.files import text_or_empty

# From a user's own lib/python3.12/site-packages up to the folder that holds their scripts.
_LEVELS_ABOVE_SITE = 2


def home_of(distribution: Distribution, environment: Environment) -> Path | None:
    """Return the site folder that a package can be removed from; None if it is not ours to."""
    for site in filter(environment.may_change, environment.sites):
        if distribution.path.parent == site or _egg_link(distribution, site):
            return site
    return None


def is_ours_to_change(distribution: Distribution, environment: Environment) -> bool:
    """Whether a package may be removed: it is in this environment itself, and is not conda's."""
    return not distribution.from_conda and home_of(distribution, environment) is not None


def files_of(distributions: Iterable[Distribution]) -> set[str]:
    """Return the path of every file that these packages list."""
    return {
        os.path.normpath(os.path.join(distribution.path.parent, path))
        for distribution in distributions
        for path in distribution.recorded_files
    }


def remove_packages(
    transaction: Transaction, outgoing: Sequence[Distribution], staying: Sequence[Distribution]
) -> None:
    """Remove packages, except for any files that those which stay list too."""
    shared = files_of(staying) if outgoing else set()
    for distribution in outgoing:
        site = home_of(distribution, transaction.environment)
        assert site
        if link := _egg_link(distribution, site):
            # The package itself is the user's source tree.
            transaction.remove(link)
            _take_off_the_path(transaction, site, distribution.path.parent)
            continue
        files = [Path(path) for path in sorted(files_of([distribution]) - shared)]
        _remove_files(transaction, site, files)
        for path in (*_unlisted_modules(distribution, staying), distribution.path):
            if os.path.lexists(path):
                transaction.remove(path)
        if distribution.path.suffix == ".egg":
            _take_off_the_path(transaction, site, distribution.path)


def _remove_files(transaction: Transaction, site: Path, files: Sequence[Path]) -> None:
    """Remove files, with their compiled forms and the folders that this leaves empty."""
    environment = transaction.environment
    is_in_prefix = site.is_relative_to(environment.prefix)
    root = (environment.prefix if is_in_prefix else site.parents[_LEVELS_ABOVE_SITE]).resolve()
    real_site = site.resolve()
    # A RECORD may name anything, and a folder may be a link to the user's own source.
    folders = {
        folder
        for folder in {file.parent for file in files}
        if any(map(folder.resolve().is_relative_to, (root, real_site)))
    }
    for file in files:
        if file.parent in folders and (file.is_symlink() or file.is_file()):
            transaction.remove(file)
    modules = {file for file in files if file.suffix == ".py"}
    for folder in folders:
        for compiled in list(folder.glob("__pycache__/*.pyc")):
            if folder / f"{compiled.name.partition('.')[0]}.py" in modules:
                transaction.remove(compiled)
    # An empty folder would still import, as a namespace. Deepest first, so that parents empty.
    around = {each for folder in folders for each in (folder / "__pycache__", *folder.parents)}
    for folder in sorted(folders | around, reverse=True):
        is_in_site = folder != site and folder.is_relative_to(site)
        if is_in_site and folder.is_dir() and not folder.is_symlink() and not os.listdir(folder):
            transaction.remove(folder)


def _unlisted_modules(
    distribution: Distribution, staying: Sequence[Distribution]
) -> Iterator[Path]:
    """Yield the modules of a package that has no list of files, as far as they are its alone."""
    if distribution.recorded_files or (distribution.path / "namespace_packages.txt").exists():
        return
    others = {name for other in staying for name in (*other.top_level, *_declared_modules(other))}
    for name in sorted(_declared_modules(distribution) - others):
        yield distribution.path.parent / name
        yield distribution.path.parent / f"{name}.py"


def _declared_modules(distribution: Distribution) -> set[str]:
    return set(filter(str.isidentifier, text_or_empty(distribution.path / "top_level.txt").split()))


def _egg_link(distribution: Distribution, site: Path) -> Path | None:
    """Return the file by which `setup.py develop` installed a package, if it did."""
    if distribution.editable and distribution.path.suffix == ".egg-info":
        for link in site.glob("*.egg-link"):
            tree = text_or_empty(link).partition("\n")[0].strip()
            if Path(os.path.normpath(site / tree)) == distribution.path.parent:
                return link
    return None


def _take_off_the_path(transaction: Transaction, site: Path, folder: Path) -> None:
    listing = site / "easy-install.pth"
    lines = text_or_empty(listing).splitlines(keepends=True)
    kept = [line for line in lines if Path(os.path.normpath(site / line.strip())) != folder]
    if kept != lines:
        shorter = transaction.new_path()
        shorter.write_text("".join(kept))
        transaction.put(shorter, listing)
