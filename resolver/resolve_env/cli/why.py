"""`resolve-env why`."""

from msgspec.structs import asdict

from resolve_env.cli import console, status
from resolve_env.cli.arguments import Invocation
from resolve_env.commands.why import why
from resolve_env.config.load import load_config
from resolve_env.report.findings import SCHEMA
from resolve_env.report.locking import explanation_lines


def run(invocation: Invocation) -> int:
    """Print the explanation of one pin."""
    with console.progress() as progress:
        explanation = why(invocation.operands["package"], invocation.flags, progress)
    if load_config("why", invocation.flags).settings.format == "json":
        console.print_json({"schema": SCHEMA, **asdict(explanation)})
    else:
        console.print_result(explanation_lines(explanation, console.stdout_pen()))
    return status.CLEAN
