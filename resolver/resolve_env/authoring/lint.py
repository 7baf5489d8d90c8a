"""`rules lint`: a rule needs a cause, a source, a symptom, and example pins that agree with it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from resolve_env.authoring.ledger import Ledger
from resolve_env.knowledge import Knowledge
from resolve_env.machine.targets import read_target
from resolve_env.model.rule import SIDES, Probe, Rule
from resolve_env.model.target import Target
from resolve_env.rules.matcher import Matcher, PackageSet, Verdict
from resolve_env.system.errors import InputError
from resolve_env.system.table import Table


def lint(rules: Iterable[Rule], knowledge: Knowledge) -> list[str]:
    """Return every complaint about these rules. Each names the file and the key."""
    complaints = []
    for rule in rules:
        if rule.withdrawn:
            continue
        try:
            for problem in _problems(rule, knowledge):
                complaints.append(f"{rule.path}: {problem}")
        except InputError as error:
            complaints.append(error.message)
    return complaints


def _problems(rule: Rule, knowledge: Knowledge) -> Iterator[str]:
    for key, value in (
        ("cause", rule.cause),
        ("sources", rule.sources),
        ("symptoms", rule.symptoms),
    ):
        if not value:
            yield f"{key}: a value is required"
    if Path(rule.file).is_relative_to(knowledge.rules_folder):
        yield from _built_in_problems(rule, knowledge)
    if rule.probe:
        yield from _proof_problems(rule, rule.probe, Ledger(knowledge))
        yield from _example_problems(rule, rule.probe, knowledge)
    elif rule.evidence == "reproduced" or any(not when.checkout for when in rule.when):
        yield "probe: give pins that fail and pins that pass"


def _built_in_problems(rule: Rule, knowledge: Knowledge) -> Iterator[str]:
    path = Path(rule.file)
    if path.stem != rule.id:
        yield f"id: the file must be named {rule.id}.toml"
    if not any(name.startswith(path.parent.name) for name in rule.packages):
        yield "id: the folder must be named for one of the rule's packages"
    for use in rule.uses:
        if use not in knowledge.uses:
            yield f"uses: {use!r} is not in uses.toml"


def _proof_problems(rule: Rule, probe: Probe, ledger: Ledger) -> Iterator[str]:
    if rule.evidence == "reproduced" and not (probe.code or probe.script):
        yield "probe: a reproduced rule needs code or a script"
    if probe.script and not ledger.script_path(rule, probe).is_file():
        yield f"probe.script: {ledger.script_path(rule, probe)} does not exist"
    elif rule.evidence == "reproduced" and not ledger.is_proven(rule):
        yield f"evidence: the ledger has no current proof; run `resolve-env rules probe {rule.id}`"


def _example_problems(rule: Rule, probe: Probe, knowledge: Knowledge) -> Iterator[str]:
    """The rule must be broken for the pins that fail, and clear for those that pass."""
    matcher = Matcher(_probe_target(rule, probe, knowledge), knowledge)
    for side in SIDES:
        try:
            packages = PackageSet(probe.pins(side))
        except ValueError:
            yield f"probe.{side}: write each pin as name==version"
            continue
        verdict = matcher.verdict(rule, packages)
        expected = Verdict.BROKEN if side == "fails" else Verdict.CLEAR
        if rule.when and verdict is not expected:
            yield f"probe.{side}: the rule is {verdict.value} for these pins"


def _probe_target(rule: Rule, probe: Probe, knowledge: Knowledge) -> Target:
    described = {
        "python-version": probe.python,
        "platform": probe.platform or "linux",
        "gpu": probe.gpu or "none",
    }
    if probe.driver:
        described["driver"] = probe.driver
    return read_target(Table(described, rule.file, "probe."), knowledge)
