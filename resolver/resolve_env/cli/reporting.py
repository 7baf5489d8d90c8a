"""Printing a report in the chosen format, and its exit status."""

from functools import partial
from pathlib import Path

from resolve_env.cli import console
from resolve_env.config.load import Options
from resolve_env.model.results import Report
from resolve_env.report import formats

FORMATS = ("text", "json", "sarif", "github")
_ANCHORS = ("requirements.txt", "requirements.in", "pyproject.toml", "environment.yml", "README.md")


def show(report: Report, options: Options, verdict: str = "") -> None:
    chosen = options.text("format") or "text"
    verdict = verdict or formats.tally(report)
    if chosen == "text":
        console.out(partial(formats.text_lines, report, verdict))
        return
    if chosen == "json":
        console.out_json(formats.as_json(report))
        return
    here = Path.cwd().resolve()
    root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    anchor = Path(next((name for name in _ANCHORS if Path(name).exists()), _ANCHORS[0]))
    if chosen == "github":
        console.out(lambda pen: formats.github_lines(report, verdict, root, anchor))
    else:
        from importlib.metadata import version

        console.out_json(formats.as_sarif(report, version("resolve-env"), root, anchor))


def status(report: Report, options: Options) -> int:
    least = options.text("fail-on") or "warning"
    return int(any(finding.severity in ("error", least) for finding in report.findings))
