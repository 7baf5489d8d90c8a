"""`resolve-env check`."""

from pathlib import Path

from resolve_env.cli import console, status
from resolve_env.cli.arguments import Invocation
from resolve_env.cli.reporting import exit_status, print_report
from resolve_env.commands.check import check_file, files_to_check, joined
from resolve_env.commands.check_file import FileToCheck, flags_for_each_target, open_file
from resolve_env.config.layers import Flags
from resolve_env.config.load import load_config
from resolve_env.config.schema import Settings
from resolve_env.model.finding import Unchecked
from resolve_env.model.results import PartialReport
from resolve_env.report.formats import tally
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown


def run(invocation: Invocation) -> int:
    """Judge the files, after mending them if --fix is given. A bad one hides no other."""
    flags = invocation.flags
    paths = files_to_check([Path(text) for text in invocation.operands.get("files", ())])
    if flags.get("fix"):
        for path in sorted(paths):
            _fix(path, flags)
    with console.progress():
        files, errors = _open_files(paths, flags)
        reports = [check_file(file) for file in files]
    gaps = tuple(Unchecked(shown(path), error.message) for path, error in errors.items())
    date = files[0].config.knowledge.date
    report = joined([*reports, PartialReport(unchecked=gaps)], date)
    with_gaps = [file.content for file in files if file.content.unchecked]
    in_part = len([content for content in with_gaps if content.graph.names])
    verdict = tally(report, len(errors) + len(with_gaps) - in_part, in_part)
    print_report(report, _settings_for_printing(files, flags), verdict)
    if errors:
        *others, last = errors.values()
        for error in others:
            console.print_messages([console.stderr_pen().line("error: ", error.message, "error")])
        raise last
    # Each file fails by its own project's `fail-on`.
    statuses = (
        exit_status(each.finished(date), file.config.settings)
        for file, each in zip(files, reports, strict=True)
    )
    return max(statuses, default=status.CLEAN)


def _open_files(
    paths: list[Path], flags: Flags
) -> tuple[list[FileToCheck], dict[Path, InputError]]:
    """Return the files that can be read, and the others' errors. Raises one if none can be."""
    files, errors = [], {}
    for path in paths:
        try:
            files += [open_file(path, each) for each in flags_for_each_target(path, flags)]
        except InputError as error:
            errors[path] = error
    if not files:
        raise errors[paths[0]]
    return files, errors


def _settings_for_printing(files: list[FileToCheck], flags: Flags) -> Settings:
    """Return the files' own settings if they agree on a format, and else this folder's."""
    if len({file.config.settings.format for file in files}) == 1:
        return files[0].config.settings
    return load_config("check", flags).settings


def _fix(path: Path, flags: Flags) -> None:
    from resolve_env.commands.check_fix import fix_file

    try:
        for_each = flags_for_each_target(path, flags)
        open_file(path, for_each[0])
    except InputError:
        return  # It is reported with the verdict.
    with console.progress() as progress:
        done = [said for each in for_each for said in fix_file(path, each, progress)]
    for sentence in done:
        console.notice(sentence)
