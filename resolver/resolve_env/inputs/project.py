"""A project's input files: finding them, and reading each in its own format.

Each reader is loaded only for a file that needs it.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from resolve_env.inputs.conda_files import is_conda_file
from resolve_env.inputs.kinds import has_pip_commands, is_dockerfile, is_pipfile, is_pixi_manifest
from resolve_env.inputs.requirements import read_requirements
from resolve_env.inputs.selection import Selection
from resolve_env.knowledge import Knowledge
from resolve_env.metadata.core import Metadata
from resolve_env.model.demand import Inputs
from resolve_env.model.url import Url
from resolve_env.system.errors import InputError
from resolve_env.system.files import STDIO, decode, read_text, shown

_SETUP_FILES = ("setup.py", "setup.cfg")
# In order of preference.
_USUAL_INPUTS = (
    "requirements.in",
    "pyproject.toml",
    *_SETUP_FILES,
    "requirements.txt",
    "environment.yml",
    "Pipfile",
    "pixi.toml",
)


def find_input() -> tuple[Path, list[Path]]:
    """Return the file of this folder to lock when none is named, and those that it comes before.

    Raises InputError without one.
    """
    paths = [path for path in map(Path, _USUAL_INPUTS) if path.is_file()]
    # A pyproject.toml that lists only its extras comes late, and a lock of ours last.
    for path in sorted(paths, key=lambda path: (_is_our_lock(path), _lists_only_extras(path))):
        if _declares_dependencies(path):
            others = [other for other in paths if other != path and _may_be_an_input(other)]
            return path, others
    raise InputError(
        "this folder has no requirements file, and no project file that lists dependencies",
        "name the file, as in `resolve-env path/to/requirements.in`",
    )


def signed_urls(files: Sequence[Path]) -> tuple[Url, ...]:
    """Return the addresses that these inputs give credentials for.

    A lock holds no credentials, so an installer must be given these. A file that is gone or
    cannot be read gives none.
    """
    urls: list[Url] = []
    for path in files:
        with suppress(InputError):
            inputs = Inputs()
            if is_pipfile(path):
                from resolve_env.inputs.pipfile import Pipfile

                pipfile = Pipfile(path)
                pipfile.read(inputs, Selection(groups=pipfile.groups))
            elif path.suffix == ".toml":
                from resolve_env.inputs.pyproject import Pyproject

                project = Pyproject(path)
                project.read(inputs, Selection(all_extras=True, groups=project.groups))
            elif path.suffix == ".py" or path.name in _SETUP_FILES:
                _read_python_file(path, inputs, Selection(all_extras=True), None)
            elif path != STDIO and not is_conda_file(path):
                read_requirements(path, inputs)
            _follow_folders(inputs)
            urls += inputs.sources.all_urls
            urls += [demand.url for demand in (*inputs.demands, *inputs.located) if demand.url]
    return tuple(url for url in urls if url.credentials and not url.unset)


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
    has_project_file = any(
        path.suffix == ".toml" or path.name in _SETUP_FILES or is_pipfile(path) for path in files
    )
    if wants_optional_parts and not has_project_file:
        raise InputError(
            "extras and groups need a pyproject.toml, setup.py or setup.cfg among the inputs"
        )
    inputs = Inputs()
    for path in files:
        is_python = path.suffix == ".py" or path.name in _SETUP_FILES
        if is_python or (build and _leaves_it_to_a_build(path, selection)):
            _read_python_file(path, inputs, selection, build)
        elif is_pipfile(path) or is_pixi_manifest(path):
            _read_manifest(path, inputs, selection, knowledge)
        elif path.suffix == ".toml":
            from resolve_env.inputs.pyproject import Pyproject

            Pyproject(path).read(inputs, selection)
        elif has_pip_commands(path):
            problem = f"{shown(path)} holds commands, which only `check` can read"
            raise InputError(problem, "list its packages in a requirements file")
        elif is_conda_file(path):
            from resolve_env.inputs.conda import read_conda

            read_conda(path, inputs, knowledge)
        elif path == STDIO:
            read_requirements(path, inputs, text=decode(sys.stdin.buffer.read()))
        else:
            read_requirements(path, inputs)
    for path in constraints:
        read_requirements(path, inputs, constraints=True)
    _follow_folders(inputs)
    return inputs


def read_commands(path: Path, knowledge: Knowledge) -> list[Inputs]:
    """Return what a notebook or a Dockerfile installs into each of its environments."""
    from resolve_env.inputs.dockerfile import read_dockerfile
    from resolve_env.inputs.notebook import read_notebook

    return read_dockerfile(path, knowledge) if is_dockerfile(path) else read_notebook(path)


def _read_manifest(path: Path, inputs: Inputs, selection: Selection, knowledge: Knowledge) -> None:
    """Read a Pipfile or a pixi.toml. A group is one of its categories or environments."""
    from resolve_env.inputs.pipfile import Pipfile
    from resolve_env.inputs.pixi import DEFAULT_ENVIRONMENT, PixiManifest

    if selection.extras:
        raise InputError(f"{shown(path)} has no extras", "choose a part of it with --group")
    if is_pipfile(path):
        Pipfile(path).read(inputs, selection)
    elif len(selection.groups) > 1:
        raise InputError("a lock is for one environment of pixi", "give --group once")
    else:
        PixiManifest(path, knowledge).read(
            inputs, next(iter(selection.groups), DEFAULT_ENVIRONMENT)
        )


def _read_python_file(
    path: Path, inputs: Inputs, selection: Selection, build: Callable[[Path], Metadata] | None
) -> None:
    """Read a script, or a project whose dependencies only its build backend declares."""
    from resolve_env.inputs.scripts import read_script, read_setup

    if path.suffix == ".py" and path.name not in _SETUP_FILES:
        read_script(path, inputs)
    else:
        read_setup(path, inputs, selection, build)


def _follow_folders(inputs: Inputs) -> None:
    if inputs.located or any(demand.url for demand in inputs.demands):
        from resolve_env.inputs.local_projects import follow_local_projects

        follow_local_projects(inputs)


def _is_our_lock(path: Path) -> bool:
    return path.suffix == ".txt" and "autogenerated by resolve-env" in read_text(path)[:200]


def _may_be_an_input(path: Path) -> bool:
    """Whether a file that is not being locked lists dependencies, or is too broken to tell."""
    try:
        return _declares_dependencies(path)
    except InputError:
        return True


def _lists_only_extras(path: Path) -> bool:
    """Whether this is a pyproject.toml whose dependencies only a build would tell."""
    if path.name != "pyproject.toml":
        return False
    from resolve_env.inputs.pyproject import Pyproject

    try:
        return Pyproject(path).needs_a_build
    except InputError:
        return False


def _declares_dependencies(path: Path) -> bool:
    if path.name in _SETUP_FILES:
        # One that reads requirements.txt has that file for its real input.
        text = read_text(path)
        return "install_requires" in text and "requirements.txt" not in text
    if path.name == "pyproject.toml":
        from resolve_env.inputs.pyproject import Pyproject

        return Pyproject(path).declares_dependencies
    return True


def _leaves_it_to_a_build(path: Path, selection: Selection) -> bool:
    """Whether this is a pyproject.toml that does not itself list what is asked of it."""
    if path.name != "pyproject.toml":
        return False
    return (_lists_only_extras(path) or not _declares_dependencies(path)) and not selection.groups
