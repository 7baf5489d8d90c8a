"""`check`: judging requirements files and locks, offline and with no regard to this machine."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from resolve_env.commands.check_file import (
    FileToCheck,
    flags_for_each_target,
    open_file,
    reason_to_ignore,
)
from resolve_env.config.layers import Flags
from resolve_env.lockfile.any_file import usual_files
from resolve_env.lockfile.foreign import owner_of
from resolve_env.lockfile.relock import relock_repair
from resolve_env.machine.targets import TARGET_KEYS
from resolve_env.model.demand import Inputs
from resolve_env.model.finding import (
    NO_LINK_CHECK,
    Finding,
    Unchecked,
    without_repeats,
    worst_first,
)
from resolve_env.model.repair import Repair, run_resolve_env
from resolve_env.model.results import PartialReport, Report
from resolve_env.model.target import Target
from resolve_env.rules.contradictions import contradictions
from resolve_env.rules.misnamed import misnamed
from resolve_env.rules.rule_set import packages_of
from resolve_env.rules.toolkit import toolkit_mismatches
from resolve_env.system.files import shown
from resolve_env.system.text import count

# The flags that `check --fix` needs again, to reach the same verdict.
_VERDICT_KEYS = ("target", *TARGET_KEYS, "uses", "rules", "source")
_SETTING_PASSED_OVER = Unchecked(
    NO_LINK_CHECK.what, "the link-check setting cannot make `check` go online; pass --link-check"
)


def check(paths: Sequence[Path], flags: Flags) -> Report:
    """Judge these files, or with none, the usual ones in this folder."""
    files = [
        open_file(path, each)
        for path in files_to_check(paths)
        for each in flags_for_each_target(path, flags)
    ]
    return joined([check_file(file) for file in files], files[0].config.knowledge.date)


def files_to_check(named: Sequence[Path]) -> list[Path]:
    """Return the files that are named, each once, or else the usual ones."""
    return list(dict.fromkeys(named or usual_files()))


def joined(reports: Sequence[PartialReport], knowledge_date: str) -> Report:
    """Return one report for several files. A line that several include is reported once."""
    report = sum(reports, PartialReport())
    findings = worst_first(dict.fromkeys(report.findings))
    return Report(findings, report.checked, without_repeats(report.unchecked), knowledge_date)


def check_file(file: FileToCheck) -> PartialReport:
    """Return all that there is to say of one file."""
    repair = _repair(file)
    findings = [
        fault.finding.with_repair(None if fault.finding.is_note else repair)
        for fault in file.faults
    ]
    report = PartialReport(tuple(findings), unchecked=tuple(_gaps(file)))
    size = len(file.content.graph.names)
    if size:
        report += PartialReport(checked=(_checked_text(file),))
    elif not file.content.unchecked:
        report += PartialReport(
            unchecked=(Unchecked(shown(file.content.path), "it lists nothing"),)
        )
    for inputs in file.content.selections:
        slips = PartialReport((*_slips(file, inputs), *_misfits(file, inputs)))
        report += _less_ignored(slips + _check_links(file, inputs, report.findings), file, inputs)
    return PartialReport(report.findings, tuple(dict.fromkeys(report.checked)), report.unchecked)


def _slips(file: FileToCheck, inputs: Inputs) -> Iterator[Finding]:
    """Yield what is wrong with the lines themselves, whatever the rules say."""
    content, target = file.content, file.target
    if owner_of(content.path) or (content.lock and content.lock.generator == "conda"):
        return  # Its tool has resolved it, and lists a name again for each fork.
    yield from misnamed(inputs.demands, file.config.knowledge)
    own_lines = content.lines_apart_from(inputs)
    for judged in file.judged:
        if judged.inputs is inputs:
            demands = [each for each in judged.install.demands if each.origin not in own_lines]
            on_the_target = bool(target.python and target.platform)
            yield from contradictions(
                demands, judged.install.constraints, on_the_target=on_the_target
            )
            yield from toolkit_mismatches(inputs, demands, target.platform, file.config.knowledge)


def _misfits(file: FileToCheck, inputs: Inputs) -> Iterator[Finding]:
    """Yield what does not fit the target's GPU, or the torch beside it."""
    has_labels = any(each.url or "+" in str(each.specifier) for each in inputs.demands)
    if file.target.gpus or has_labels:
        from resolve_env.commands.check_misfits import misfits

        yield from dict.fromkeys(misfits(file, inputs))


def _less_ignored(report: PartialReport, file: FileToCheck, inputs: Inputs) -> PartialReport:
    findings = tuple(
        finding
        for finding in report.findings
        if finding.id not in file.config.settings.ignore
        if reason_to_ignore(finding, inputs) is None
    )
    return PartialReport(findings, report.checked, report.unchecked)


def _gaps(file: FileToCheck) -> Iterator[Unchecked]:
    config = file.config
    yield from file.content.unchecked
    yield from config.ignored_gaps()
    if config.passes_over("allow-build") and (config.settings.link_check or config.settings.fix):
        yield Unchecked("What only a build would tell", "`check` builds nothing, whatever is set")
    for judged in file.judged:
        yield from judged.unchecked
    for inputs in file.content.selections:
        needless = filter(config.rule_set.why_needless_to_ignore, inputs.ignored_rules)
        yield from config.ignored_gaps(dict.fromkeys(needless, ""))
        for demand in inputs.demands:
            if demand.url and not demand.pinned:
                yield Unchecked(str(demand.origin), f"the version of {demand} is not known offline")
    yield from _lines_for_rare_machines(file)


def _lines_for_rare_machines(file: FileToCheck) -> Iterator[Unchecked]:
    """Yield the lines that a rule could be about, and that no machine which was tried installs."""
    if file.target.python or file.target.platform:
        return
    lines = [each for inputs in file.content.selections for each in inputs.demands if each.marker]
    if not lines:
        return
    installed = {demand.origin for judged in file.judged for demand in judged.install.demands}
    ruled = packages_of(file.rules)
    for demand in lines:
        if demand.origin not in installed and demand.name in ruled:
            why = f"{demand.name}{demand.specifier} is for no usual Python or platform"
            yield Unchecked(str(demand.origin), why)


def _check_links(file: FileToCheck, inputs: Inputs, known: Sequence[Finding]) -> PartialReport:
    if not file.config.settings.link_check:
        is_set = file.config.passes_over("link-check")
        return PartialReport(unchecked=(_SETTING_PASSED_OVER if is_set else NO_LINK_CHECK,))
    from resolve_env.commands.check_links import check_links

    return check_links(file, inputs, known)


def _checked_text(file: FileToCheck) -> str:
    demands = [demand for inputs in file.content.selections for demand in inputs.demands]
    size = count(len({demand.name or demand.url for demand in demands}), "package")
    rules = file.config.rule_set.count_in_force(file.config.settings.ignore)
    text = f"{size} in {shown(file.content.path)} against {rules}"
    return text if file.target == Target() else f"{text} for {file.target.in_words(patch=True)}"


def _repair(file: FileToCheck) -> Repair | None:
    """Return the one command that mends the whole file, so that no fix undoes another."""
    if lock := file.content.lock:
        serious = [fault for fault in file.faults if not fault.finding.is_note]
        return relock_repair(lock, serious) if serious else None
    flags = file.config.layers[-1].table
    again = [f"--{key}={text}" for key in _VERDICT_KEYS for text in flags.texts(key)]
    return run_resolve_env("check", "--fix", shown(file.content.path), *again)
