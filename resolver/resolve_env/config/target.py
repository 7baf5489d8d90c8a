"""The target of a command: what is described, and the rest from this machine."""

from dataclasses import dataclass, replace

from resolve_env.config.load import Given, Options
from resolve_env.config.settings_file import save_target
from resolve_env.machine.gpus import detect_gpus
from resolve_env.machine.interpreter import Environment, find_environment
from resolve_env.machine.targets import overlay
from resolve_env.model.target import Target
from resolve_env.system.files import shown


@dataclass(frozen=True)
class Machine:
    target: Target
    environment: Environment | None
    """None where the target was described in full."""
    notices: tuple[str, ...] = ()


def environment_of(options: Options) -> Environment:
    return find_environment(next(iter(options.paths("venv")), None))


def find_machine(described: Target, environment: Environment | None) -> Machine:
    """Fill in what `described` leaves open. GPUs are read only if this can be the machine."""
    found = Target(why_no_gpus="no GPU is given for this target")
    notices: tuple[str, ...] = ()
    if environment:
        here = environment.platform
        found = replace(
            found, python=environment.python, platform=here, free_threaded=environment.free_threaded
        )
        if described.gpus is None and described.platform in (None, here):
            gpus = detect_gpus()
            found = replace(found, gpus=gpus.gpus, driver=gpus.driver, why_no_gpus=gpus.remark)
            notices = (gpus.remark,) if gpus.remark else ()
    return Machine(overlay(found, described), environment, notices)


def detect(given: Given) -> Machine:
    """This machine, with only flags laid over it: saved targets are what it is compared with."""
    options = Options(given)
    described = options.described_target(settings=False)
    return find_machine(described, environment_of(options))


def save(machine: Machine, name: str) -> str:
    return shown(save_target(name, machine.target.as_settings()))
