"""A project's input files: finding them, and reading each in its own format.

Each reader is loaded only for a file that needs it.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from resolve_env.inputs.conda_files import is_conda_file
from resolve_env.inputs.requirements import read_requirements
from resolve_env.inputs.selection import Selection
from resolve_env.knowledge import Knowledge
from resolve_env.metadata.core import Metadata
from resolve_env.model.demand import Inputs
from resolve_env.system.errors import InputError
from resolve_env.system.files import STDIO, decode, read_text

_SETUP_FILES = ("setup.py", "setup.cfg")
# In order of preference.
_USUAL_INPUTS = (
    "requirements.in",
    "pyproject.toml",
    *_SETUP_FILES,
    "requirements.txt",
    "environment.yml",
)


def find_input() -> Path:
    """Return the file of this folder to lock when none is named. Raises InputError without one."""
    for path in map(Path, _USUAL_INPUTS):
        if path.is_file() and _declares_dependencies(path):
            return path
    raise InputError(
        "this folder has no requirements file, and no project file that lists dependencies",
        "name the file, as in `resolve-env path/to/requirements.in`",
    )


def read_inputs(
    files: Sequence[Path],
    constraints: Sequence[Path],
    selection: Selection,
    knowledge: Knowledge,
    build: Callable[[Path], Metadata] | None = None,
) -> Inputs:
    """Return everything that these input files and constraints files say.

    `build` asks a project's build backend. Pass it only if the user allows that code to run.
    """
    wants_optional_parts = selection.extras or selection.all_extras or selection.groups
    has_project_file = any(path.suffix == ".toml" or path.name in _SETUP_FILES for path in files)
    if wants_optional_parts and not has_project_file:
        raise InputError(
            "extras and groups need a pyproject.toml, setup.py or setup.cfg among the inputs"
        )
    inputs = Inputs()
    for path in files:
        if path.name in _SETUP_FILES or (build and _leaves_it_to_a_build(path, selection)):
            from resolve_env.inputs.scripts import read_setup

            read_setup(path, inputs, selection, build)
        elif path.suffix == ".toml":
            from resolve_env.inputs.pyproject import Pyproject

            Pyproject(path).read(inputs, selection)
        elif path.suffix == ".py":
            from resolve_env.inputs.scripts import read_script

            read_script(path, inputs)
        elif is_conda_file(path):
            from resolve_env.inputs.conda import read_conda

            read_conda(path, inputs, knowledge)
        elif path == STDIO:
            read_requirements(path, inputs, text=decode(sys.stdin.buffer.read()))
        else:
            read_requirements(path, inputs)
    for path in constraints:
        read_requirements(path, inputs, constraints=True)
    return inputs


def _declares_dependencies(path: Path) -> bool:
    if path.name in _SETUP_FILES:
        # One that reads requirements.txt has that file for its real input.
        text = read_text(path)
        return "install_requires" in text and "requirements.txt" not in text
    if path.suffix == ".toml":
        from resolve_env.inputs.pyproject import Pyproject

        return Pyproject(path).declares_dependencies
    return True


def _leaves_it_to_a_build(path: Path, selection: Selection) -> bool:
    """Whether this is a pyproject.toml that does not itself list what is asked of it."""
    if path.name != "pyproject.toml":
        return False
    return not _declares_dependencies(path) and not selection.groups
