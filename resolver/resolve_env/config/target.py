"""The target as the options describe it. Each place may give some parts, and leave others open."""

from collections.abc import Iterable

from resolve_env.config.layers import Layer
from resolve_env.config.load import Config
from resolve_env.machine.targets import named_target, read_target
from resolve_env.model.target import Target


def described_target(config: Config) -> Target:
    """Return what all the places together say of the target."""
    return _overlaid(Target(), config.layers, config)


def explicit_target(config: Config) -> Target:
    """Return what flags and variables say of the target, leaving out the project's settings."""
    return _overlaid(Target(), [layer for layer in config.layers if layer.is_explicit], config)


def locked_target(config: Config) -> Target:
    """Return the target for judging a lock: its recorded one outranks the project's settings."""
    target = Target()
    for layer in config.layers:
        if layer.kind == "record":
            target = target.overlaid_with(config.recorded_target)
        else:
            target = _overlaid(target, [layer], config)
    return target


def _overlaid(target: Target, layers: Iterable[Layer], config: Config) -> Target:
    """Lay each place over the target: first the target that it names, then the parts it gives."""
    for layer in layers:
        names = set(layer.table.texts("target"))
        # A fleet says nothing of any one machine. `lock` and `check` name each of it in turn.
        if len(names) == 1 and (name := names.pop()):
            saved = {key: config.saved_targets.table(key) for key in config.saved_targets}
            target = target.overlaid_with(named_target(name, saved, config.knowledge))
        target = target.overlaid_with(read_target(layer.table, config.knowledge))
    return target
