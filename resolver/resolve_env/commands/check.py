"""Judging requirements files and locks: offline, and with no regard to this machine."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from packaging.version import Version

from resolve_env.config.load import Given, Options
from resolve_env.inputs.conda import is_conda_file
from resolve_env.inputs.project import read_inputs
from resolve_env.inputs.pyproject import Pyproject, Selection
from resolve_env.lockfile.existing import ExistingLock, is_project_lock, is_pylock, read_lock
from resolve_env.model.demand import Demand, Inputs
from resolve_env.model.finding import NO_LINK_CHECK, Finding, Unchecked, distinct, worst_first
from resolve_env.model.markers import applies, marker_environment
from resolve_env.model.results import Report
from resolve_env.model.rule import Rule
from resolve_env.model.target import SYSTEMS, Platform, Target
from resolve_env.model.torch_build import TorchBuild
from resolve_env.model.torch_table import tabled_build
from resolve_env.rules.findings import ignored_gaps
from resolve_env.rules.matcher import Matcher
from resolve_env.rules.requirements import Judged, RequirementJudge
from resolve_env.rules.rule_set import knowledge_date, rule_count
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown
from resolve_env.system.text import count

_USUAL_FILES = (
    *("*requirements*.in", "*requirements*.txt", "*requirements*.lock", "requirements/*.in"),
    *("requirements/*.txt", "constraints*.txt", "pyproject.toml", "pylock*.toml", "uv.lock"),
    *("poetry.lock", "environment*.yml", "environment*.yaml"),
)
_PYTHONS = tuple(Version(f"3.{minor}") for minor in range(8, 16))


@dataclass
class CheckedFile:
    path: Path
    options: Options
    target: Target
    rules: tuple[Rule, ...]
    lock: ExistingLock | None
    """None unless a tool generated the file."""
    variants: list[Inputs]
    """A project's own dependencies, and those with each extra or group in turn."""
    judged: dict[Finding, tuple[Judged, Inputs]] = field(default_factory=dict)
    unchecked: list[Unchecked] = field(default_factory=list)
    broken_links: list[Finding] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)


def check(given: Given) -> Report:
    return report_of(check_files(given))


def check_files(given: Given) -> list[CheckedFile]:
    paths = [Path(text) for text in given.get("inputs", ())]
    paths = paths or [path for pattern in _USUAL_FILES for path in sorted(Path().glob(pattern))]
    if not paths:
        raise InputError("this folder has no requirements file or lock", "name the files to check")
    return [_check_file(path, given) for path in dict.fromkeys(paths)]


def report_of(files: Sequence[CheckedFile]) -> Report:
    findings = dict.fromkeys(
        finding for file in files for finding in (*file.judged, *file.broken_links)
    )
    checked = []
    for file in files:
        names = {demand.name or demand.url for x in file.variants for demand in x.demands}
        target = f" for {file.target}" if file.target != Target() else ""
        size = count(len(names), "package")
        checked.append(f"{size} in {shown(file.path)} against {rule_count(file.rules)}{target}")
        checked += dict.fromkeys(file.checked)
    unchecked = distinct(gap for file in files for gap in file.unchecked)
    return Report(worst_first(findings), tuple(checked), unchecked, knowledge_date())


def _check_file(path: Path, given: Given) -> CheckedFile:
    lock, variants, unchecked = _read(path)
    record = lock.record if lock else None
    options = Options(given, path.parent, (path, record) if record else None)
    options.ignored_inline = dict.fromkeys(record.ignored if record else (), "")
    target = options.described_target(as_locked=True)
    target = replace(target, python=target.python or next((x.python for x in variants), None))
    target = target.with_likely_platform()
    file = CheckedFile(path, options, target, _rules(options), lock, variants)
    file.unchecked += (*unchecked, *ignored_gaps(options.ignored()))
    for inputs in variants:
        options.check_ids(inputs.ignores)
        _judge(file, inputs)
        # A lock's record says how it was written, and not that a hook may use the network.
        if Options(given, path.parent).flag("link-check"):
            _link(file, inputs)
        else:
            file.unchecked.append(NO_LINK_CHECK)
    return file


def _rules(options: Options) -> tuple[Rule, ...]:
    if not options.paths("source"):
        return options.rules_in_force()
    from resolve_env.link.check import rules_for_named_source

    return rules_for_named_source(options)


def _link(file: CheckedFile, inputs: Inputs) -> None:
    from resolve_env.commands.check_links import check_links

    report = check_links(file.options, file.target, inputs, file.lock, list(file.judged))
    for finding in report.findings:
        if not any(finding.id in inputs.ignores.get(origin, ()) for origin in finding.locations):
            file.broken_links.append(finding)
    file.checked += report.checked
    file.unchecked += report.unchecked


def _read(path: Path) -> tuple[ExistingLock | None, list[Inputs], list[Unchecked]]:
    if path.suffix == ".toml" and not is_pylock(path):
        project = Pyproject(path)
        if not (project.declares_dependencies or project.groups):
            return None, [], [Unchecked(shown(path), "it lists no dependencies under [project]")]
        selections = [Selection(extras=[name]) for name in project.extras]
        selections += [Selection(groups=[name]) for name in project.groups]
        selections[:0] = [Selection()] if project.declares_dependencies else []
        return None, [read_inputs([path], [], selection) for selection in selections], []
    if (
        path == Path("-")
        or path.suffix in (".py", ".cfg")
        or (not is_project_lock(path) and is_conda_file(path))
    ):
        return None, [read_inputs([path], [], Selection())], []
    lock = read_lock(path)
    return lock if lock.generator else None, [lock.inputs], []


def _judge(file: CheckedFile, inputs: Inputs) -> None:
    matcher = Matcher(file.target, partial(_build_of, inputs, file.target.platform))
    left_out = [Demand(name) for name in (file.lock.left_out if file.lock else ())]
    for demands, constraints in _by_markers(inputs, file.target):
        judge = RequirementJudge(
            matcher, file.rules, [*demands, *left_out], constraints, complete=bool(file.lock)
        )
        file.unchecked += judge.unchecked()
        for judged in judge.judged():
            finding = replace(judged.finding, fix=_fix_text(file, judged))
            excuses = (inputs.ignores.get(origin, {}) for origin in finding.locations)
            if excuse := next((x for x in excuses if finding.id in x), None):
                file.unchecked += ignored_gaps({finding.id: excuse[finding.id]})
            else:
                file.judged.setdefault(finding, (judged, inputs))
    file.unchecked += (
        Unchecked(str(demand.origin), f"the version of {demand} is not known offline")
        for demand in inputs.demands
        if demand.url and not demand.pinned
    )


def _by_markers(inputs: Inputs, target: Target) -> Iterator[tuple[list[Demand], list[Demand]]]:
    """Each distinct set of lines that some machine within the target would install."""
    lists = (inputs.demands, inputs.constraints)
    if not any(demand.marker for listed in lists for demand in listed):
        yield lists
        return
    pythons = [x for x in _PYTHONS if all(x in allowed for allowed, _ in inputs.requires_python)]
    markers = list({demand.marker: None for listed in lists for demand in listed})
    seen = set()
    for python in [target.python] if target.python else pythons or _PYTHONS:
        for platform in [target.platform] if target.platform else map(Platform.parse, SYSTEMS):
            environment = marker_environment(python, platform)
            holding = frozenset(marker for marker in markers if applies(marker, environment))
            if holding not in seen:
                seen.add(holding)
                demands, constraints = ([x for x in xs if x.marker in holding] for xs in lists)
                yield demands, constraints


def _build_of(inputs: Inputs, platform: Platform | None, version: Version) -> TorchBuild | None:
    """A file that names one of PyTorch's indexes gets that index's build."""
    sources = inputs.sources
    urls = filter(None, (sources.index_url, *sources.extra_index_urls, *sources.find_links))
    variants = {url.torch_variant for url in urls} - {""}
    foreign = any(x.name == "torch" and (x.conda or x.url) for x in inputs.demands)
    if version.local or not (variants or foreign or inputs.torch_elsewhere):
        return tabled_build(version, platform)
    if len(variants) != 1 or foreign:
        return None
    build = tabled_build(version, platform, variants.pop())
    # With no row in the table, that index may not have this release at all.
    return build if build and (build.sm or not build.cuda) else None


def _fix_text(file: CheckedFile, judged: Judged) -> str:
    path, out = shown(file.path), judged.way_out
    if file.lock and file.lock.record:
        return shlex.join(["resolve-env", "lock", "--refresh", path, "--relax"])
    if file.lock:
        return shlex.join(_relock(file.lock, str(out))) if out else ""
    if judged.finding.severity == "note":
        return ""
    return shlex.join(["resolve-env", "check", "--fix", path, *file.options.target_flags()])


def _relock(lock: ExistingLock, requirement: str) -> list[str]:
    if lock.generator == "poetry" or lock.path.name == "uv.lock":
        return [lock.generator, "add", requirement]
    tool = ["pip-compile"] if lock.generator == "pip-compile" else ["uv", "pip", "compile"]
    source = lock.path.with_suffix(".in")
    inputs = shown(source) if source.is_file() else "pyproject.toml"
    return [*tool, inputs, "-o", shown(lock.path), "--upgrade-package", requirement]
