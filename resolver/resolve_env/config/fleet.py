"""Several targets at once. Each is then worked on by itself, as if --target had named it alone."""

from pathlib import Path

from resolve_env.config.layers import Flags
from resolve_env.config.load import Config
from resolve_env.system.errors import InputError

PLACEHOLDER = "{target}"
"""Stands in the path of a lock for the name of its target."""


def fleet_of(config: Config) -> tuple[str, ...]:
    """Return the names of the targets, if the options give more than one."""
    names = tuple(dict.fromkeys(config.settings.target))
    return names if len(names) > 1 else ()


def for_target(flags: Flags, name: str) -> Flags:
    """Return the flags for one target of a fleet."""
    return {**flags, "target": name}


def with_target_name(path: Path, config: Config) -> Path:
    """Return the path of a lock, with the one target's name in place of PLACEHOLDER."""
    if PLACEHOLDER not in str(path):
        return path
    names = set(config.settings.target)
    if len(names) != 1:
        problem = f"{path} stands for one lock for each target"
        raise InputError(problem, "name one of those locks, or one target with --target")
    return Path(str(path).replace(PLACEHOLDER, names.pop()))
