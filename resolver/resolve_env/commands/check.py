"""`check`: judging requirements files and locks, offline and with no regard to this machine."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import Struct

from resolve_env.config.layers import Flags
from resolve_env.config.load import Config, load_config
from resolve_env.config.target import locked_target
from resolve_env.inputs.markers import split_by_markers
from resolve_env.lockfile.any_file import AnyFile, read_any_file, usual_files
from resolve_env.lockfile.relock import relock_repair
from resolve_env.machine.targets import TARGET_KEYS
from resolve_env.model.demand import Demand, Inputs
from resolve_env.model.finding import (
    NO_LINK_CHECK,
    Finding,
    Unchecked,
    without_repeats,
    worst_first,
)
from resolve_env.model.repair import Repair, run_resolve_env
from resolve_env.model.results import PartialReport, Report
from resolve_env.model.rule import Rule
from resolve_env.model.target import Target
from resolve_env.rules.findings import ignored_gaps
from resolve_env.rules.matcher import Matcher
from resolve_env.rules.named_build import build_named_by
from resolve_env.rules.requirements import Fault, RequirementJudge
from resolve_env.rules.rule_set import rule_count
from resolve_env.system.files import shown
from resolve_env.system.text import count

# The flags that `check --fix` needs again, to reach the same verdict.
_VERDICT_KEYS = ("target", *TARGET_KEYS, "uses", "rules")


class FileToCheck(Struct, frozen=True):
    """A file, with the options, the target and the rules by which it is judged."""

    content: AnyFile
    config: Config
    target: Target
    rules: tuple[Rule, ...]
    with_link_check: bool


def check(paths: Sequence[Path], flags: Flags) -> Report:
    """Judge these files, or with none, the usual ones in this folder."""
    return check_files(open_files(paths, flags))


def open_files(paths: Sequence[Path], flags: Flags) -> list[FileToCheck]:
    """Read each file, and the settings that lie at or above it."""
    return [_open_file(path, flags) for path in dict.fromkeys(paths or usual_files())]


def check_files(files: Sequence[FileToCheck]) -> Report:
    """Return one report for all the files. A line that several include is reported once."""
    report = sum(map(_check_file, files), PartialReport())
    findings = worst_first(dict.fromkeys(report.findings))
    unchecked = without_repeats(report.unchecked)
    return Report(findings, report.checked, unchecked, files[0].config.knowledge.date)


def faults_in(file: FileToCheck, inputs: Inputs) -> tuple[list[Fault], list[Unchecked]]:
    """Return the rules that one list of requirements breaks, and what could not be judged."""
    faults: list[Fault] = []
    gaps: list[Unchecked] = []
    for judge in _judges(file, inputs):
        gaps += judge.unchecked()
        for fault in judge.faults():
            reason = _reason_to_ignore(fault.finding, inputs)
            if reason is None:
                faults.append(fault)
            else:
                gaps += ignored_gaps({fault.rule.id: reason})
    for demand in inputs.demands:
        if demand.url and not demand.pinned:
            gaps.append(
                Unchecked(str(demand.origin), f"the version of {demand} is not known offline")
            )
    return faults, gaps


def _open_file(path: Path, flags: Flags) -> FileToCheck:
    config = load_config("check", flags, path.parent)
    # A lock's record says how it was written, and not that a hook may use the network.
    with_link_check = config.settings.link_check
    content = read_any_file(path, config.knowledge)
    if content.lock and content.lock.record:
        config = load_config("check", flags, path.parent, content.lock.recorded)
        config = config.also_ignoring(dict.fromkeys(content.lock.record.ignored, ""))
    target = locked_target(config)
    if target.python is None and content.selections:
        target = replace(target, python=content.selections[0].python)
    if config.settings.source:
        from resolve_env.config.link_check import rules_for_named_source

        rules = rules_for_named_source(config)
    else:
        rules = config.rules_in_force()
    for inputs in content.selections:
        config.check_ignore_comments(inputs.ignores)
    return FileToCheck(content, config, target.with_likely_platform(), rules, with_link_check)


def _check_file(file: FileToCheck) -> PartialReport:
    gaps = [*file.content.unchecked, *ignored_gaps(file.config.settings.ignore)]
    checked = [_checked_text(file)]
    findings: list[Finding] = []
    broken_links: list[Finding] = []
    for inputs in file.content.selections:
        faults, fault_gaps = faults_in(file, inputs)
        findings += [fault.finding.with_repair(_repair(file, fault)) for fault in faults]
        links = _check_links(file, inputs, findings)
        broken_links += [each for each in links.findings if _reason_to_ignore(each, inputs) is None]
        checked += links.checked
        gaps += (*fault_gaps, *links.unchecked)
    return PartialReport((*findings, *broken_links), tuple(dict.fromkeys(checked)), tuple(gaps))


def _judges(file: FileToCheck, inputs: Inputs) -> Iterator[RequirementJudge]:
    """Yield a judge for each distinct set of lines that some machine would install."""
    knowledge, lock = file.config.knowledge, file.content.lock
    build_of = partial(build_named_by, inputs, file.target.platform, knowledge)
    matcher = Matcher(file.target, knowledge, build_of)
    left_out = [Demand(name) for name in lock.left_out] if lock else []
    for demands, constraints in split_by_markers(inputs, file.target):
        demands = [*demands, *left_out]
        yield RequirementJudge(matcher, file.rules, demands, constraints, complete=bool(lock))


def _check_links(file: FileToCheck, inputs: Inputs, known: Sequence[Finding]) -> PartialReport:
    if not file.with_link_check:
        return PartialReport(unchecked=(NO_LINK_CHECK,))
    from resolve_env.commands.check_links import check_links

    return check_links(file.config, file.target, inputs, file.content.lock, known, file.rules)


def _reason_to_ignore(finding: Finding, inputs: Inputs) -> str | None:
    """Return the reason in a comment that ignores a finding on one of its lines, or None."""
    for origin in finding.locations:
        if finding.id in inputs.ignores.get(origin, {}):
            return inputs.ignores[origin][finding.id]
    return None


def _checked_text(file: FileToCheck) -> str:
    demands = [demand for inputs in file.content.selections for demand in inputs.demands]
    size = count(len({demand.name or demand.url for demand in demands}), "package")
    text = f"{size} in {shown(file.content.path)} against {rule_count(file.rules)}"
    return text if file.target == Target() else f"{text} for {file.target}"


def _repair(file: FileToCheck, fault: Fault) -> Repair | None:
    if file.content.lock:
        return relock_repair(file.content.lock, fault.way_out)
    if fault.finding.is_note:
        return None
    flags = file.config.layers[-1].table
    again = [f"--{key}={text}" for key in _VERDICT_KEYS for text in flags.texts(key)]
    return run_resolve_env("check", "--fix", shown(file.content.path), *again)
