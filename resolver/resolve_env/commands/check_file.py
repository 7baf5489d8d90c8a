"""One file as `check` sees it: its options, its target, and the rules that its lines break."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct

from resolve_env.config.fleet import fleet_of, for_target
from resolve_env.config.layers import Flags
from resolve_env.config.load import Config, load_config
from resolve_env.config.target import locked_target
from resolve_env.lockfile.any_file import AnyFile, read_any_file
from resolve_env.lockfile.installs import Install, installs_of
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs
from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.rule import Rule
from resolve_env.model.target import Target
from resolve_env.rules.matcher import Matcher
from resolve_env.rules.named_build import build_named_by
from resolve_env.rules.requirements import Fault, RequirementJudge
from resolve_env.system.errors import InputError
from resolve_env.system.files import STDIO


class Judged(Struct, frozen=True):
    """Lines that are installed together, and what the rules say of them."""

    inputs: Inputs
    """The part of the file that they are from."""
    install: Install
    faults: list[Fault]
    unchecked: tuple[Unchecked, ...]


class FileToCheck(Struct, frozen=True):
    """A file, with the options, the target and the rules by which it is judged."""

    content: AnyFile
    config: Config
    target: Target
    rules: tuple[Rule, ...]
    judged: tuple[Judged, ...] = ()
    """One for each extra, and for each kind of machine that the file tells apart."""

    @property
    def faults(self) -> list[Fault]:
        """The rules that are broken on any machine, each once for the same lines."""
        found = {fault.finding: fault for each in reversed(self.judged) for fault in each.faults}
        in_order = (fault.finding for each in self.judged for fault in each.faults)
        return [found[finding] for finding in dict.fromkeys(in_order)]


def flags_for_each_target(path: Path, flags: Flags) -> list[Flags]:
    """Return the flags for each target that a file is for. A lock of ours is for its own."""
    config = load_config("check", flags, path.parent)
    names = fleet_of(config)
    if names and path == STDIO:
        raise InputError("stdin can be checked for only one target", "name one with --target")
    if names and "target" not in flags:
        lock = read_any_file(path, config.knowledge).lock
        names = () if lock and lock.record else names
    return [for_target(flags, name) for name in names] or [flags]


def open_file(path: Path, flags: Flags) -> FileToCheck:
    """Read a file and the settings that lie at or above it, and hold it against the rules."""
    config = load_config("check", flags, path.parent)
    content = read_any_file(path, config.knowledge)
    if content.lock and content.lock.record:
        config = load_config("check", flags, path.parent, content.lock.recorded)
        config = config.also_ignoring(dict.fromkeys(content.lock.record.ignored, ""))
    target = locked_target(config)
    pythons = {inputs.python for inputs in content.selections if inputs.demands}
    if target.python is None and len(pythons) == 1:
        target = replace(target, python=pythons.pop())
    if config.settings.source:
        from resolve_env.config.link_check import rules_for_named_source

        rules = rules_for_named_source(config)
    elif config.settings.fix:
        rules = config.rules_in_force()  # A fix may bring in other packages.
    else:
        rules = config.rules_in_force(about=_names_in(content))
    file = _judged(FileToCheck(content, config, target.with_likely_platform(), rules))
    return _with_relevance(file) if any(fault.is_certain for fault in file.faults) else file


def matcher_for(file: FileToCheck, inputs: Inputs) -> Matcher:
    """Return a matcher that takes torch to be the build which these lines lead to."""
    knowledge = file.config.knowledge
    build_of = partial(build_named_by, inputs, file.target.platform, knowledge)
    return Matcher(file.target, knowledge, build_of)


def reason_to_ignore(finding: Finding, inputs: Inputs, aliases: Sequence[str] = ()) -> str | None:
    """Return the reason in a comment that ignores a finding on one of its lines, or None."""
    for origin in finding.locations:
        for rule_id, reason in inputs.ignores.get(origin, {}).items():
            if rule_id == finding.id or rule_id in aliases:
                return reason
    return None


def only_from_index(demands: Sequence[Demand]) -> list[Demand]:
    """Return the demands on packages that no line takes from elsewhere."""
    elsewhere = {demand.name for demand in demands if demand.url}
    return [each for each in demands if each.is_from_index and each.name not in elsewhere]


def _names_in(content: AnyFile) -> set[str]:
    names = set(content.lock.left_out if content.lock else ())
    for inputs in content.selections:
        names.update(demand.name for demand in (*inputs.demands, *inputs.constraints))
    return names


def _with_relevance(file: FileToCheck) -> FileToCheck:
    """Judge the file again by the project's source, if that could change the exit status."""
    from resolve_env.config.relevance import open_to_the_source, relevance_for

    config, lock = file.config, file.content.lock
    broken = dict.fromkeys(fault.rule for fault in file.faults if fault.is_certain)
    undecided = open_to_the_source(config, broken)
    fails_anyway = any(
        rule.severity in config.settings.failing for rule in broken if rule not in undecided
    )
    # A fix must know of every finding whether it matters.
    if not undecided or (fails_anyway and not config.settings.fix):
        return file
    inputs = config.settings.inputs if lock and lock.record else (file.content.path,)
    rules = relevance_for(config, undecided, inputs).applied_to(file.rules, file.content.graph)
    return file if rules == file.rules else _judged(replace(file, rules=rules))


def _judged(file: FileToCheck) -> FileToCheck:
    judged = (each for inputs in file.content.selections for each in _judge(file, inputs))
    return replace(file, judged=tuple(judged))


def _judge(file: FileToCheck, inputs: Inputs) -> Iterator[Judged]:
    """Judge each distinct set of lines that some machine would install."""
    matcher, lock = matcher_for(file, inputs), file.content.lock
    left_out = [Demand(name) for name in lock.left_out] if lock else []
    installs = installs_of(inputs, file.target, file.content.layout)
    rules = _possibly_broken(file.rules, inputs) if lock and len(installs) > 1 else file.rules
    names = {name for rule in rules for name in rule.mentioned}
    # The forks of a large lock mostly differ in packages that no rule is about.
    seen: dict[frozenset[int], Judged] = {}
    for install in installs:
        demands = [demand for demand in install.demands if demand.name in names]
        key = frozenset(map(id, (*(demands if lock else install.demands), *install.constraints)))
        if key not in seen:
            lines = [*install.demands, *left_out]
            judge = RequirementJudge(
                matcher, rules, lines, install.constraints, complete=bool(lock)
            )
            seen[key] = _less_ignored(judge, inputs, install, file.config)
        yield replace(seen[key], install=install)


def _possibly_broken(rules: tuple[Rule, ...], lock: Inputs) -> tuple[Rule, ...]:
    """Return the rules whose packages are all somewhere in a lock."""
    names = {demand.name for demand in lock.demands}
    return tuple(rule for rule in rules if any(names >= when.packages.keys() for when in rule.when))


def _less_ignored(
    judge: RequirementJudge, inputs: Inputs, install: Install, config: Config
) -> Judged:
    faults, gaps = [], judge.unchecked()
    for fault in judge.faults():
        reason = reason_to_ignore(fault.finding, inputs, fault.rule.aliases)
        if reason is None and _is_mended_by_a_later_command(fault):
            why = "a later command may replace one of these pins"
            gaps += (Unchecked(", ".join(map(str, fault.finding.locations)), why),)
        elif reason is None:
            faults.append(fault)
        else:
            gaps += config.ignored_gaps({fault.rule.id: reason})
    return Judged(inputs, install, faults, gaps)


def _is_mended_by_a_later_command(fault: Fault) -> bool:
    """Whether pip itself knows of a fault between two commands, and so may move the earlier pin."""
    spans_commands = len({demand.step for demand in fault.demands}) > 1
    return spans_commands and any(when.enforced for when in fault.rule.when)
