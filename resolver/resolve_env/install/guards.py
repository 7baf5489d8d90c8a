"""The environments and the packages that are not ours to change."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from resolve_env.install.removal import home_of
from resolve_env.machine.installed import Installed
from resolve_env.machine.interpreter import Environment
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown

CONDA_HINT = "change conda's packages with conda, or use a venv; nothing was changed"
_USUAL_VENVS = (".venv", "venv", "env", ".env")
_MARKS_OF_A_PROJECT = (".git", "pyproject.toml")


def refuse_unless_meant(environment: Environment, folders: Iterable[Path]) -> None:
    """Raise InputError if an environment that the user did not name is not to be changed.

    `folders` are those that the command is about. Each may be in a project that has its own venv.
    """
    name_it = f"to change it all the same, give --venv {shown(environment.prefix)}"
    if environment.is_externally_managed:
        problem = f"{environment} is externally managed: another package manager looks after it"
        raise InputError(problem, f"make a venv with `python -m venv .venv`; {name_it}")
    prefix = environment.prefix.resolve()
    for folder in folders:
        own = _venv_of_project(folder.resolve())
        if own and own.resolve() != prefix and not prefix.is_relative_to(own.parent):
            problem = f"{environment} is in use, but this project has its own: {shown(own)}"
            raise InputError(problem, f"give --venv {shown(own)}; or, {name_it}")


def refuse_conda_packages(
    names: Iterable[str], environment: Environment, installed: Installed
) -> None:
    """Raise InputError if installing these would replace a package that conda installed."""
    found = [installed.distributions[name] for name in sorted(installed.from_conda & set(names))]
    if theirs := [f"{each.name} {each.version}" for each in found if home_of(each, environment)]:
        raise InputError(
            f"this would replace what conda installed: {', '.join(theirs)}", CONDA_HINT
        )


def _venv_of_project(folder: Path) -> Path | None:
    venvs = (each / name for each in _up_to_the_project(folder) for name in _USUAL_VENVS)
    return next((venv for venv in venvs if (venv / "pyvenv.cfg").is_file()), None)


def _up_to_the_project(folder: Path) -> Iterator[Path]:
    """Yield a folder and, if it is inside a project, those above it up to the project's."""
    yield folder
    for depth, each in enumerate((folder, *folder.parents)):
        if any((each / mark).exists() for mark in _MARKS_OF_A_PROJECT):
            yield from folder.parents[:depth]
            return
