"""The machine that a command works for: what the options describe, and the rest from this one."""

from msgspec import Struct

from resolve_env.knowledge import Knowledge
from resolve_env.machine.gpus import detect_gpus
from resolve_env.machine.interpreter import Environment
from resolve_env.model.copies import replace
from resolve_env.model.target import Target


class Machine(Struct, frozen=True):
    """A target, with the environment that filled its gaps."""

    target: Target
    environment: Environment | None = None
    """None where no environment was looked at."""
    notices: tuple[str, ...] = ()


def find_machine(
    described: Target, environment: Environment | None, knowledge: Knowledge
) -> Machine:
    """Fill in what a target leaves open from an environment, and from this machine's GPUs."""
    machine = _filled_in(described, environment, knowledge)
    # A lock is also installed outside this container, where the driver stands alone.
    return replace(machine, target=replace(machine.target, driver_cuda=None))


def machine_as_installed(
    described: Target, environment: Environment, knowledge: Knowledge
) -> Machine:
    """Return the machine for judging an environment. Only its GPUs can be described otherwise."""
    return _filled_in(replace(described, python=None, platform=None), environment, knowledge)


def _filled_in(described: Target, environment: Environment | None, knowledge: Knowledge) -> Machine:
    found = Target(why_no_gpus="no GPU is given for this target")
    if environment is None:
        return Machine(found.overlaid_with(described))
    found = replace(
        found,
        python=environment.python,
        platform=environment.platform,
        free_threaded=environment.free_threaded,
    )
    notices: tuple[str, ...] = ()
    could_be_this_machine = described.platform in (None, environment.platform)
    if described.gpus is None and could_be_this_machine:
        detected = detect_gpus(knowledge)
        found = replace(
            found, gpus=detected.gpus, driver=detected.driver, why_no_gpus=detected.remark
        )
        found = replace(found, driver_cuda=detected.driver_cuda)
        notices = (detected.remark,) if detected.remark else ()
    return Machine(found.overlaid_with(described), environment, notices)
