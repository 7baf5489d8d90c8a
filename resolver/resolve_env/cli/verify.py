"""`resolve-env verify`."""

from pathlib import Path

from resolve_env.cli import console, status
from resolve_env.cli.arguments import Invocation
from resolve_env.cli.reporting import print_report
from resolve_env.commands.verify import verify
from resolve_env.config.load import load_config
from resolve_env.system.text import count


def run(invocation: Invocation) -> int:
    """Run the probes, and print which passed, failed or could not run."""
    named = invocation.operands.get("path")
    with console.progress() as progress:
        report = verify(None if named is None else Path(named), invocation.flags, progress)
    passed = f"{count(len(report.checked), 'probe')} passed"
    failed = f"found {count(len(report.findings), 'failure')}" if report.findings else "none failed"
    verdict = f"{passed}, {len(report.unchecked)} skipped; {failed}."
    print_report(report, load_config("verify", invocation.flags).settings, verdict)
    return status.CLEAN if report.ok else status.FINDINGS
