"""The code that an installed package lists, and that is no longer there.

Only code counts. Slimmed images delete tests, data and compiled caches, and work without them.
"""

import os
import re
from pathlib import Path

from resolve_env.machine.conda import CondaRecords
from resolve_env.machine.installed import Distribution
from resolve_env.machine.interpreter import Environment
from resolve_env.model.side_code import SIDE_FOLDERS
from resolve_env.system.files import text_or_empty

# A line of a RECORD that names a module or a shared library: its folder, its name and its size.
_CODE_IN_RECORD = re.compile(
    r"^(?=\w)([^,\n]*/|)([^,/\n]*\.(?:py|pyd|dll|dylib|so(?:\.\d+)*)),[^,\n]*,(\d*)", re.M
)
# A folder or a file of tests or the like, anywhere in a path.
_SIDE_CODE = re.compile(
    rf"(^|/)_*({SIDE_FOLDERS}|testing|testdata|samples?|demos?|include)/"
    r"|(^|/)(test_[^/]*|[^/]*_test|tests?|conftest|setup)\.py$"
)
# Careless wheels put these in the site folder, where they write over each other's.
_STRAY_FOLDERS = ("scripts/", "tools/", "build/")


def lost_files(distribution: Distribution) -> list[str]:
    """Return the paths of the modules and libraries that a package has lost."""
    site = distribution.path.parent
    sizes_by_folder: dict[str, dict[str, str]] = {}
    for folder, name, size in _CODE_IN_RECORD.findall(distribution.record):
        sizes_by_folder.setdefault(folder, {})[name] = size
    lost = []
    for folder, sizes in sizes_by_folder.items():
        # One listing of a folder is far quicker than a look at each file.
        present = _names_in(os.path.join(site, folder))
        if present is None:
            lost += [folder + name for name in sizes]
        else:
            gone = sizes.keys() - present
            lost += [folder + name for name in gone if not _is_spare(name, sizes, present)]
    lost = sorted(path for path in lost if is_needed_code(path) and _is_gone(site / path))
    if lost and distribution.from_conda:
        # conda splits some projects into several packages, and leaves the RECORD whole.
        conda = CondaRecords(site)
        return [path for path in lost if conda.prefix is None or conda.owner_of(site / path)]
    return lost


def lost_its_record(owner: Distribution, environment: Environment) -> bool:
    """Whether it came from a wheel and has no RECORD, which pip and uv write last.

    Other package managers leave that file out on purpose, so that pip cannot remove their packages.
    """
    if owner.record or owner.from_conda or not environment.may_change(owner.path.parent):
        return False
    if installer := text_or_empty(owner.path / "INSTALLER").strip():
        return installer in ("pip", "uv")
    return environment.kind == "venv" and (owner.path / "WHEEL").exists()


def is_needed_code(path: str) -> bool:
    """Whether a path from a RECORD is of a module or a library, and not of a test or the like."""
    is_aside = _SIDE_CODE.search(path) or path.startswith(_STRAY_FOLDERS)
    return bool(_CODE_IN_RECORD.match(f"{path},,")) and not is_aside


def _names_in(folder: str) -> set[str] | None:
    """Return the names in a folder, or None if it is not there."""
    try:
        return set(os.listdir(folder))
    except (OSError, ValueError):
        return None


def _is_spare(name: str, sizes: dict[str, str], present: set[str]) -> bool:
    """Whether Python imports just as well without this file of a folder."""
    if f"{name}c" in present:
        return True  # The image keeps only compiled modules.
    if name != "__init__.py" or not present - {"__pycache__"}:
        return False
    # The members of a namespace each bring this file, and removing any of them takes it away.
    return sizes[name] == "0" or len(sizes) == 1


def _is_gone(path: Path) -> bool:
    # The listing has no say where letter case does not count, or the folder may not be read.
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return True
    except (OSError, ValueError):
        return False
    return False
