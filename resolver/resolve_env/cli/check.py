"""`resolve-env check`."""

from typing import Any

from resolve_env.cli import console, reporting
from resolve_env.commands.check import check_files, report_of


def run(given: dict[str, Any]) -> int:
    files = check_files(given)
    if given.get("fix"):
        from resolve_env.commands.check_fix import fix_file

        for path in (file.path for file in files):
            # An earlier file's fix may have changed one that this includes.
            (file,) = check_files(given | {"inputs": [str(path)]})
            with console.progress() as progress:
                done = list(fix_file(file, progress))
            for text in done:
                console.notice(text)
        files = check_files(given)
    report, options = report_of(files), files[0].options
    reporting.show(report, options)
    return reporting.status(report, options)
