"""Finding which tool manages a project, and everything that this tool will solve together."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from resolve_env.inputs.conda_files import is_conda_file
from resolve_env.inputs.kinds import has_pip_commands, is_pipfile, is_pixi_manifest
from resolve_env.inputs.local_projects import follow_local_projects
from resolve_env.inputs.pixi import PixiManifest
from resolve_env.inputs.project import find_input, read_inputs
from resolve_env.inputs.pyproject import Pyproject
from resolve_env.inputs.selection import Selection
from resolve_env.inputs.uv_workspace import PYPROJECT, UvProject, workspace_of
from resolve_env.knowledge import Knowledge
from resolve_env.model.copies import replace
from resolve_env.model.demand import Inputs
from resolve_env.system.errors import InputError
from resolve_env.system.files import STDIO, shown

Tool = Literal["uv", "poetry", "pixi", "pip"]


class Project(Struct, frozen=True):
    """A project that stays with its own package manager."""

    tool: Tool
    file: Path
    """Where the bounds are kept."""
    inputs: tuple[Path, ...]


def find_project(named: Sequence[Path], knowledge: Knowledge) -> Project:
    """Return the project that these files belong to, or with none, the one in this folder."""
    first = named[0] if named else _usual_file()
    if is_pixi_manifest(first):
        return Project("pixi", first, (first,))
    if first.name == PYPROJECT:
        return _pyproject(first, knowledge)
    is_other = is_pipfile(first) or has_pip_commands(first) or is_conda_file(first)
    if is_other or first == STDIO or first.suffix == ".toml":
        problem = f"constrain has no place to keep bounds for {shown(first)}"
        raise InputError(problem, "it works for uv, Poetry, pixi and requirements files")
    return Project("pip", first.with_name("constraints.txt"), tuple(named or [first]))


def solved_together(project: Project, knowledge: Knowledge) -> list[Inputs]:
    """Return each set of requirements for which the project's tool finds one solution."""
    if project.tool == "pixi":
        manifest = PixiManifest(project.file, knowledge)
        return [manifest.whole(name) for name in manifest.environments]
    if project.tool == "pip":
        bounds = [project.file] if project.file.exists() else []
        return [read_inputs(project.inputs, bounds, Selection(), knowledge)]
    members = [Pyproject(path) for path in project.inputs]
    if "conflicts" not in UvProject.read(project.file).uv:
        return [_read(members, [Selection(all_extras=True, groups=m.groups) for m in members])]
    # Some extras or groups exclude each other, so each is taken on its own.
    plain = [Selection()] * len(members)
    sets = [_read(members, plain)]
    for place, member in enumerate(members):
        options = [Selection(extras=[name]) for name in member.extras]
        options += [Selection(groups=[name]) for name in member.groups]
        sets += [_read(members, [*plain[:place], each, *plain[place + 1 :]]) for each in options]
    return sets


def without_lines(inputs: Inputs, path: Path, lines: set[int]) -> Inputs:
    """Return the inputs as they would be without some lines of a file."""
    real_path = path.resolve()
    listed = (*inputs.demands, *inputs.constraints)
    origins = (each.origin for each in listed if each.origin and each.origin.line in lines)
    gone = {origin for origin in origins if origin.path.resolve() == real_path}
    return replace(
        inputs,
        demands=[each for each in inputs.demands if each.origin not in gone],
        constraints=[each for each in inputs.constraints if each.origin not in gone],
    )


def _usual_file() -> Path:
    """Return a manifest whose tool has locked it, or else the file that `lock` would take."""
    if os.path.isfile("pixi.toml"):
        return Path("pixi.toml")
    if os.path.isfile(PYPROJECT):
        is_locked = any(map(os.path.isfile, ("uv.lock", "poetry.lock")))
        if is_locked or Pyproject(Path(PYPROJECT)).has_pixi_tables:
            return Path(PYPROJECT)
    return find_input()[0]


def _pyproject(path: Path, knowledge: Knowledge) -> Project:
    project = UvProject.read(path)
    tools = project.root.table("tool")
    if not path.with_name("uv.lock").exists():
        if PixiManifest(path, knowledge).environments:
            return Project("pixi", path, (path,))
        if "poetry" in tools or path.with_name("poetry.lock").exists():
            return Project("poetry", path, (path,))
        if path.with_name("pdm.lock").exists():
            problem = f"{shown(path)} is locked by PDM, which reads no bounds from it"
            raise InputError(problem, "`resolve-env rules export` writes a file for its --override")
    workspace = workspace_of(project)
    members = (member.path for member in workspace.members.values() if member is not workspace.top)
    return Project("uv", workspace.top.path, (workspace.top.path, *members))


def _read(members: Sequence[Pyproject], selections: Sequence[Selection]) -> Inputs:
    inputs = Inputs()
    for member, selection in zip(members, selections, strict=True):
        member.read(inputs, selection)
    follow_local_projects(inputs)
    return inputs
