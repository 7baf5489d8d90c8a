"""Reading a file that may be an input or a lock, as `check` is given either."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec import Struct

from resolve_env.inputs.conda_files import is_conda_environment, is_conda_file, is_yaml
from resolve_env.inputs.kinds import has_pip_commands, is_pipfile, is_pixi_manifest
from resolve_env.inputs.project import read_commands, read_inputs
from resolve_env.inputs.selection import Selection
from resolve_env.knowledge import Knowledge
from resolve_env.lockfile.existing import ExistingLock, is_project_lock, is_pylock, read_lock
from resolve_env.lockfile.foreign import ForeignPins, owner_of
from resolve_env.lockfile.installs import Layout
from resolve_env.model.copies import replace
from resolve_env.model.demand import Inputs, Origin
from resolve_env.model.finding import Unchecked
from resolve_env.model.graph import PackageGraph
from resolve_env.system.errors import InputError
from resolve_env.system.files import STDIO, read_text, shown, text_or_empty

_USUAL_FILES = (
    *("*requirements*.in", "*requirements*.txt", "*requirements*.lock"),
    *("requirements/*.in", "requirements/*.txt", "constraints*.txt"),
    *("pyproject.toml", "pylock*.toml", "uv.lock", "poetry.lock"),
    *("environment*.yml", "environment*.yaml"),
    *("pdm.lock", "Pipfile", "Pipfile.lock", "pixi.toml", "pixi.lock"),
    *("*conda-lock.yml", "conda-*-*.lock", "Dockerfile", "*.ipynb"),
)
_EXPLICIT = re.compile(r"^@EXPLICIT\s*$", re.M)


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
    paths = [path for path in paths if not has_pip_commands(path) or "pip" in text_or_empty(path)]
    paths += fleet_locks()
    if not paths:
        raise InputError("this folder has no requirements file or lock", "name the files to check")
    return paths


def read_any_file(path: Path, knowledge: Knowledge) -> AnyFile:
    """Read a file in the format that its name or its first line shows."""
    file = _read(path, knowledge)
    gaps = (Unchecked(*gap) for inputs in file.selections for gap in inputs.unchecked)
    return replace(file, unchecked=tuple(dict.fromkeys((*file.unchecked, *gaps))))


def _read(path: Path, knowledge: Knowledge) -> AnyFile:
    if has_pip_commands(path):
        return AnyFile(path, tuple(read_commands(path, knowledge)))
    if is_pipfile(path) or is_pixi_manifest(path):
        return _read_manifest(path, knowledge)
    if (owner_of(path) and not is_project_lock(path)) or _is_explicit_list(path):
        text = read_text(path)
        pins = _read_foreign_lock(path, text, knowledge)
        lock = ExistingLock(path, text, pins.inputs, (owner_of(path) or "conda").lower())
        return AnyFile(path, (pins.inputs,), lock, layout=pins.layout, parents=pins.parents)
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


def _is_explicit_list(path: Path) -> bool:
    is_text = path.suffix in (".txt", ".lock") and not is_project_lock(path)
    return is_text and bool(_EXPLICIT.search(read_text(path), endpos=4096))


def _read_foreign_lock(path: Path, text: str, knowledge: Knowledge) -> ForeignPins:
    from resolve_env.lockfile import conda_locks, tool_locks

    owner = owner_of(path)
    if owner == "PDM":
        return tool_locks.read_pdm_lock(path, text)
    if owner == "Pipenv":
        return tool_locks.read_pipfile_lock(path, text)
    if owner == "pixi":
        return conda_locks.read_pixi_lock(path, text, knowledge)
    read = conda_locks.read_conda_lock if is_yaml(path) else conda_locks.read_explicit_lock
    return read(path, text, knowledge)


def _read_manifest(path: Path, knowledge: Knowledge) -> AnyFile:
    """Read each category of a Pipfile, or each environment of a pixi.toml."""
    from resolve_env.inputs.pipfile import Pipfile
    from resolve_env.inputs.pixi import PixiManifest

    if is_pipfile(path):
        selections = [Selection(), *(Selection(groups=[name]) for name in Pipfile(path).groups)]
    else:
        selections = [
            Selection(groups=[name]) for name in PixiManifest(path, knowledge).environments
        ]
    return AnyFile(path, tuple(read_inputs([path], [], each, knowledge) for each in selections))


def _read_project(path: Path, knowledge: Knowledge) -> AnyFile:
    from resolve_env.inputs.pyproject import Pyproject

    project = Pyproject(path)
    selections = [Selection()] if project.declares_dependencies else []
    for_pixi = _pixi_environments(path, knowledge) if project.has_pixi_tables else ()
    if for_pixi and not (selections or project.groups):
        return AnyFile(path, for_pixi)
    if not (selections or project.groups):
        if path.name.lower() != "pyproject.toml":
            problem = f"{shown(path)} is in no format that resolve-env knows"
            raise InputError(problem, "of TOML, it reads pyproject.toml, pylock.toml and pixi.toml")
        gap = Unchecked(shown(path), "it lists no dependencies under [project]")
        return AnyFile(path, (), unchecked=(gap,))
    selections += [Selection(extras=[name]) for name in project.extras]
    selections += [Selection(groups=[name]) for name in project.groups]
    inputs = tuple(read_inputs([path], [], each, knowledge) for each in selections)
    # The project's own list stays first, and the groups last.
    own = 1 if project.declares_dependencies else 0
    inputs = (*inputs[:own], *for_pixi, *inputs[own:])
    return AnyFile(path, inputs, group_count=len(project.groups))


def _pixi_environments(path: Path, knowledge: Knowledge) -> tuple[Inputs, ...]:
    from resolve_env.inputs.pixi import PixiManifest

    manifest = PixiManifest(path, knowledge)
    return tuple(map(manifest.whole, manifest.environments))
