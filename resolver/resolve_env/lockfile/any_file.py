"""Reading a file that may be an input or a lock, as `check` is given either."""

from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec import Struct

from resolve_env.inputs.conda_files import is_conda_environment, is_conda_file, is_yaml
from resolve_env.inputs.project import read_inputs
from resolve_env.inputs.selection import Selection
from resolve_env.knowledge import Knowledge
from resolve_env.lockfile.existing import ExistingLock, is_project_lock, is_pylock, read_lock
from resolve_env.lockfile.foreign import refuse_unread_format
from resolve_env.lockfile.installs import Layout
from resolve_env.model.demand import Inputs, Origin
from resolve_env.model.finding import Unchecked
from resolve_env.model.graph import PackageGraph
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
    layout: Layout | None = None
    parents: Mapping[str, Collection[str]] = {}
    group_count: int = 0
    """How many of the last selections are for a dependency group."""

    def lines_apart_from(self, inputs: Inputs) -> set[Origin | None]:
        """Return the project's own lines if `inputs` is a group, which can be installed alone."""
        groups = self.selections[len(self.selections) - self.group_count :]
        if len(groups) < len(self.selections) and any(inputs is group for group in groups):
            return {demand.origin for demand in self.selections[0].demands}
        return set()

    @property
    def graph(self) -> PackageGraph:
        """All the packages that it names, and what it says of which needs which."""
        demands = [demand for inputs in self.selections for demand in inputs.demands]
        return PackageGraph.of(demands, self.parents)


def usual_files() -> list[Path]:
    """Return this folder's requirements files and locks, and any fleet's. There must be one."""
    from resolve_env.lockfile.location import fleet_locks

    paths = [path for pattern in _USUAL_FILES for path in sorted(Path().glob(pattern))]
    paths += fleet_locks()
    if not paths:
        raise InputError("this folder has no requirements file or lock", "name the files to check")
    return paths


def read_any_file(path: Path, knowledge: Knowledge) -> AnyFile:
    """Read a file in the format that its name or its first line shows."""
    refuse_unread_format(path)
    if is_yaml(path) and not is_conda_environment(path):
        return AnyFile(path, (), unchecked=(Unchecked(shown(path), "it is no conda environment"),))
    if path.suffix == ".toml" and not is_pylock(path):
        return _read_project(path, knowledge)
    is_python = path.suffix in (".py", ".cfg")
    if path == STDIO or is_python or (not is_project_lock(path) and is_conda_file(path)):
        return AnyFile(path, (read_inputs([path], [], Selection(), knowledge),))
    lock = read_lock(path)
    generated = lock if lock.generator else None
    return AnyFile(path, (lock.inputs,), generated, layout=lock.layout, parents=lock.parents)


def _read_project(path: Path, knowledge: Knowledge) -> AnyFile:
    from resolve_env.inputs.pyproject import Pyproject

    project = Pyproject(path)
    selections = [Selection()] if project.declares_dependencies else []
    if not (selections or project.groups):
        if path.name.lower() != "pyproject.toml":
            problem = f"{shown(path)} is in no format that resolve-env knows"
            raise InputError(problem, "of TOML, it reads pyproject.toml and pylock.toml")
        gap = Unchecked(shown(path), "it lists no dependencies under [project]")
        return AnyFile(path, (), unchecked=(gap,))
    selections += [Selection(extras=[name]) for name in project.extras]
    selections += [Selection(groups=[name]) for name in project.groups]
    inputs = tuple(read_inputs([path], [], each, knowledge) for each in selections)
    return AnyFile(path, inputs, group_count=len(project.groups))
