"""`resolve-env detect`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from resolve_env.cli import console
from resolve_env.config.load import Options
from resolve_env.config.target import Machine, detect, save
from resolve_env.model.target import driver_text
from resolve_env.report.findings import SCHEMA
from resolve_env.report.style import Pen


def run(given: dict[str, Any]) -> int:
    machine = detect(given)
    if Options(given).text("format") == "json":
        console.out_json({"schema": SCHEMA, "target": machine.target.as_settings(patch=True)})
    else:
        console.out(partial(_lines, machine))
    for notice in machine.notices:
        console.notice(notice)
    if name := given.get("save"):
        console.notice(f"saved as the target {name!r} in {save(machine, name)}")
    return 0


def _lines(machine: Machine, pen: Pen) -> Iterator[str]:
    target = machine.target
    gpus = ["not known"] if target.gpus is None else list(map(str, target.gpus)) or ["none"]
    yield pen.line("environment  ", str(machine.environment))
    yield pen.line("python       ", str(target.as_settings(patch=True)["python-version"]))
    yield pen.line("platform     ", str(target.platform))
    yield from (pen.line("gpu          ", gpu) for gpu in gpus)
    if target.nvidia_gpus:
        yield pen.line(
            "driver       ", driver_text(target.driver) if target.driver else "not known"
        )
