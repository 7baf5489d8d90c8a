"""Printing a report in the chosen format, and finding its exit status."""

from pathlib import Path

from resolve_env.cli import console, status
from resolve_env.config.schema import Settings
from resolve_env.model.results import Report
from resolve_env.report import formats

_ANCHORS = ("requirements.txt", "requirements.in", "pyproject.toml", "environment.yml", "README.md")


def print_report(report: Report, settings: Settings, verdict: str = "") -> None:
    """Print a report. The verdict is its closing sentence; by default, a count of its findings."""
    verdict = verdict or formats.tally(report)
    if settings.format == "text":
        pen = console.stdout_pen()
        console.print_result(formats.text_lines(report, verdict, pen, verbose=settings.verbose))
    elif settings.format == "json":
        console.print_json(formats.as_json(report))
    elif settings.format == "markdown":
        from resolve_env.report.markdown import report_lines

        console.print_result(report_lines(report, verdict))
    else:
        _print_for_code_host(report, settings, verdict)


def exit_status(report: Report, settings: Settings) -> int:
    """Return FINDINGS if any is as bad as --fail-on says."""
    has_failed = any(finding.severity in settings.failing for finding in report.findings)
    return status.FINDINGS if has_failed else status.CLEAN


def _print_for_code_host(report: Report, settings: Settings, verdict: str) -> None:
    from resolve_env.report.annotations import Repository, as_sarif, github_lines

    here = Path.cwd().resolve()
    root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    anchor = next((name for name in _ANCHORS if Path(name).exists()), _ANCHORS[0])
    repository = Repository(root, Path(anchor))
    if settings.format == "github":
        console.print_result(github_lines(report, verdict, repository))
    else:
        from importlib.metadata import version

        console.print_json(as_sarif(report, version("resolve-env"), repository))
