"""`resolve-env why`."""

from dataclasses import asdict
from functools import partial
from typing import Any

from resolve_env.cli import console
from resolve_env.commands.why import why
from resolve_env.config.load import Options
from resolve_env.report.findings import SCHEMA
from resolve_env.report.locking import explanation_lines


def run(given: dict[str, Any]) -> int:
    with console.progress() as progress:
        found = why(given.pop("package"), given, progress)
    if Options(given).text("format") == "json":
        console.out_json({"schema": SCHEMA, **asdict(found)})
    else:
        console.out(partial(explanation_lines, found))
    return 0
