"""`rules replay` and `rules canary`: from workloads to proposed rules, each proven if it can be."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from resolve_env.authoring.canary import mending_release, new_failures, open_ends
from resolve_env.authoring.lab import Lab, open_lab
from resolve_env.authoring.ledger import Ledger
from resolve_env.authoring.new import rule_path, rule_text, write_ended_rule
from resolve_env.authoring.probe import prove
from resolve_env.authoring.replay import replay
from resolve_env.config.load import Config
from resolve_env.model.copies import replace
from resolve_env.model.rule import Rule
from resolve_env.model.workload import Workload
from resolve_env.system.errors import IncompleteError, InputError, did_you_mean
from resolve_env.system.files import replace_file
from resolve_env.system.progress import Progress


class Result(NamedTuple):
    """A file that was proposed, or with no path something that could not be settled."""

    text: str
    path: Path | None = None


def replay_all(
    packages: Sequence[str], config: Config, folder: Path, announce: Progress
) -> Iterator[Result]:
    """Replay the past for these packages, or for all that have a workload."""
    yield from _search(replay, packages, config, folder, announce)


def canary(
    packages: Sequence[str], config: Config, folder: Path, announce: Progress
) -> Iterator[Result]:
    """Try today's releases of these packages, or of all, on their workloads and their rules."""
    yield from _search(new_failures, packages, config, folder, announce)
    wanted = set(map(canonicalize_name, packages))
    for rule in config.rules_in_force():
        if open_ends(rule) and (not wanted or wanted.intersection(rule.packages)):
            try:
                yield from _ends(rule, config, folder, announce)
            except IncompleteError as error:
                yield Result(f"{rule.id}: {error.message}")


def _search(
    find: Callable[[Lab], Iterator[Rule]],
    packages: Sequence[str],
    config: Config,
    folder: Path,
    announce: Progress,
) -> Iterator[Result]:
    rules = list(config.rules_in_force())
    for name, workload in _workloads(packages, config).items():
        try:
            with open_lab(workload, config, rules, announce) as lab:
                for rule in find(lab):
                    rules.append(rule)
                    yield _proposed(rule, config, folder)
        except IncompleteError as error:
            yield Result(f"{name}: {error.message}")


def _workloads(packages: Sequence[str], config: Config) -> dict[str, Workload]:
    known = config.knowledge.workloads
    names = [str(canonicalize_name(package)) for package in packages]
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known, "see the knowledge base's folder of workloads")
            raise InputError(f"there is no workload for {name}", hint)
    return {name: known[name] for name in names or known}


def _proposed(rule: Rule, config: Config, folder: Path) -> Result:
    """Write a rule, with its ledger entry. A file that is there may have been edited, and stays."""
    path = rule_path(folder, rule.packages[0], rule.id)
    if path.exists():
        return Result("found again", path)
    outcome = prove(replace(rule, file=str(path)), config)
    if outcome.status == "proven":
        rule, text = replace(rule, evidence="reproduced"), rule.summary
    else:
        text = f"{rule.summary}; not proven: {outcome.detail}"
    replace_file(path, rule_text(rule).encode())
    return Result(text, path)


def _ends(rule: Rule, config: Config, folder: Path, announce: Progress) -> Iterator[Result]:
    """Propose an end for a rule, for each package that has mended it since the rules' date."""
    assert rule.probe
    needs = (text.partition("==")[0] for text in rule.probe.fails)
    workload = Workload(tuple(needs), Ledger(config.knowledge).probe_code(rule), rule.probe.python)
    others = [each for each in config.rules_in_force() if each.id != rule.id]
    since = date.fromisoformat(config.knowledge.date)
    with open_lab(workload, config, others, announce) as lab:
        found = {name: mending_release(lab, rule, name, since) for name in open_ends(rule)}
    if ends := {name: version for name, version in found.items() if version}:
        words = " and ".join(f"{name} {version}" for name, version in ends.items())
        yield Result(f"mended by {words}", write_ended_rule(rule, ends, folder))
