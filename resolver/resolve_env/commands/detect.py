"""`detect`: this machine as a target."""

from resolve_env.config.load import Config
from resolve_env.config.machine import Machine, find_machine
from resolve_env.config.target import explicit_target
from resolve_env.machine.interpreter import find_environment


def detect(config: Config) -> Machine:
    """Return this machine. Flags may describe parts of it; the project's settings may not."""
    described = explicit_target(config)
    return find_machine(described, find_environment(config.settings.venv), config.knowledge)
