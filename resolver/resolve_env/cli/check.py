"""`resolve-env check`."""

from pathlib import Path

from resolve_env.cli import console
from resolve_env.cli.arguments import Invocation
from resolve_env.cli.reporting import exit_status, print_report
from resolve_env.commands.check import check_files, open_files
from resolve_env.config.layers import Flags


def run(invocation: Invocation) -> int:
    """Judge the files, after mending them if --fix is given."""
    paths = [Path(text) for text in invocation.operands.get("files", ())]
    files = open_files(paths, invocation.flags)
    settings = files[0].config.settings
    if settings.fix:
        for file in files:
            _fix(file.content.path, invocation.flags)
        files = open_files(paths, invocation.flags)
    report = check_files(files)
    print_report(report, settings)
    return exit_status(report, settings)


def _fix(path: Path, flags: Flags) -> None:
    from resolve_env.commands.check_fix import fix_file

    # It is read again, since an earlier file's fix may have changed one that this includes.
    (file,) = open_files([path], flags)
    with console.progress() as progress:
        done = list(fix_file(file, progress))
    for sentence in done:
        console.notice(sentence)
