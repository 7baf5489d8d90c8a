"""`resolve-env detect`."""

from collections.abc import Iterator

from resolve_env.cli import console, status
from resolve_env.cli.arguments import Invocation
from resolve_env.commands.detect import detect
from resolve_env.config.load import load_config
from resolve_env.config.machine import Machine
from resolve_env.config.settings_file import save_target
from resolve_env.model.target import driver_text
from resolve_env.report.findings import SCHEMA
from resolve_env.system.files import shown


def run(invocation: Invocation) -> int:
    """Print this machine as a target, and save it if asked to."""
    config = load_config("detect", invocation.flags)
    machine = detect(config)
    if config.settings.format == "json":
        console.print_json({"schema": SCHEMA, "target": machine.target.as_settings(patch=True)})
    else:
        pen = console.stdout_pen()
        console.print_result(pen.line(f"{label:13}", text) for label, text in _rows(machine))
    for notice in machine.notices:
        console.notice(notice)
    if name := config.settings.save:
        path = save_target(name, machine.target)
        console.notice(f"saved as the target {name!r} in {shown(path)}")
    return status.CLEAN


def _rows(machine: Machine) -> Iterator[tuple[str, str]]:
    target = machine.target
    yield "environment", str(machine.environment)
    yield "python", str(target.as_settings(patch=True)["python-version"])
    yield "platform", str(target.platform)
    if not target.gpus:
        yield "gpu", "not known" if target.gpus is None else "none"
    for gpu in target.gpus or ():
        yield "gpu", str(gpu)
    if target.nvidia_gpus:
        yield "driver", driver_text(target.driver) if target.driver else "not known"
