"""A project's input files: finding them, and reading each in its own format."""

import sys
from collections.abc import Sequence
from pathlib import Path

from resolve_env.inputs.conda import is_conda_file, read_conda
from resolve_env.inputs.pyproject import Pyproject, Selection
from resolve_env.inputs.requirements import read_requirements
from resolve_env.model.demand import Inputs
from resolve_env.model.errors import InputError
from resolve_env.model.files import decode


def find_input() -> Path:
    for path in map(Path, ("requirements.in", "pyproject.toml", "requirements.txt")):
        if path.is_file() and (path.suffix != ".toml" or Pyproject(path).declares_dependencies):
            return path
    raise InputError(
        "this folder has no requirements.in, requirements.txt or pyproject.toml with dependencies",
        "name the file, as in `resolve-env path/to/requirements.in`",
    )


def read_inputs(files: Sequence[Path], constraints: Sequence[Path], selection: Selection) -> Inputs:
    inputs = Inputs()
    optional = selection.extras or selection.all_extras or selection.groups
    if optional and not any(path.suffix == ".toml" for path in files):
        raise InputError("extras and groups need a pyproject.toml among the inputs")
    for path in files:
        if path.suffix == ".toml":
            Pyproject(path).read(inputs, selection)
        elif is_conda_file(path):
            read_conda(path, inputs)
        elif path == Path("-"):
            read_requirements(path, inputs, text=decode(sys.stdin.buffer.read()))
        else:
            read_requirements(path, inputs)
    for path in constraints:
        read_requirements(path, inputs, constraints=True)
    return inputs
