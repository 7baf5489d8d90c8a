"""`resolve-env verify`."""

from pathlib import Path
from typing import Any

from resolve_env.cli import console, reporting
from resolve_env.commands.verify import verify
from resolve_env.config.load import Options
from resolve_env.system.text import count


def run(given: dict[str, Any]) -> int:
    path = Path(given.pop("what")) if "what" in given else None
    with console.progress() as progress:
        report = verify(path, given, progress)
    passed = f"{count(len(report.checked), 'probe')} passed"
    failed = f"found {count(len(report.findings), 'failure')}" if report.findings else "none failed"
    reporting.show(report, Options(given), f"{passed}, {len(report.unchecked)} skipped; {failed}.")
    return int(not report.ok)
