"""Reading a file that may be an input or a lock, as `check` is given either."""

from pathlib import Path

from msgspec import Struct

from resolve_env.inputs.conda_files import is_conda_file
from resolve_env.inputs.project import read_inputs
from resolve_env.inputs.selection import Selection
from resolve_env.knowledge import Knowledge
from resolve_env.lockfile.existing import ExistingLock, is_project_lock, is_pylock, read_lock
from resolve_env.model.demand import Inputs
from resolve_env.model.finding import Unchecked
from resolve_env.system.errors import InputError
from resolve_env.system.files import STDIO, shown

_USUAL_FILES = (
    *("*requirements*.in", "*requirements*.txt", "*requirements*.lock"),
    *("requirements/*.in", "requirements/*.txt", "constraints*.txt"),
    *("pyproject.toml", "pylock*.toml", "uv.lock", "poetry.lock"),
    *("environment*.yml", "environment*.yaml"),
)


class AnyFile(Struct, frozen=True):
    """What a file asks for."""

    path: Path
    selections: tuple[Inputs, ...]
    """One list for most files. A project has its own, and one with each extra or group in turn."""
    lock: ExistingLock | None = None
    """None unless a tool generated the file."""
    unchecked: tuple[Unchecked, ...] = ()


def usual_files() -> list[Path]:
    """Return the requirements files and locks of this folder. Raises InputError if it has none."""
    paths = [path for pattern in _USUAL_FILES for path in sorted(Path().glob(pattern))]
    if not paths:
        raise InputError("this folder has no requirements file or lock", "name the files to check")
    return paths


def read_any_file(path: Path, knowledge: Knowledge) -> AnyFile:
    """Read a file in the format that its name or its first line shows."""
    if path.suffix == ".toml" and not is_pylock(path):
        return _read_project(path, knowledge)
    is_python = path.suffix in (".py", ".cfg")
    if path == STDIO or is_python or (not is_project_lock(path) and is_conda_file(path)):
        return AnyFile(path, (read_inputs([path], [], Selection(), knowledge),))
    lock = read_lock(path)
    return AnyFile(path, (lock.inputs,), lock if lock.generator else None)


def _read_project(path: Path, knowledge: Knowledge) -> AnyFile:
    from resolve_env.inputs.pyproject import Pyproject

    project = Pyproject(path)
    selections = [Selection()] if project.declares_dependencies else []
    if not (selections or project.groups):
        gap = Unchecked(shown(path), "it lists no dependencies under [project]")
        return AnyFile(path, (), unchecked=(gap,))
    selections += [Selection(extras=[name]) for name in project.extras]
    selections += [Selection(groups=[name]) for name in project.groups]
    return AnyFile(path, tuple(read_inputs([path], [], each, knowledge) for each in selections))
