"""What a rule must have beyond being readable: a reason, a source, and examples that agree."""

from collections.abc import Iterable, Iterator

from resolve_env.authoring.ledger import is_proven, script_path
from resolve_env.machine.targets import read_target
from resolve_env.model.rule import Probe, Rule
from resolve_env.model.target import Target
from resolve_env.rules.matcher import Matcher, PackageSet, Verdict
from resolve_env.rules.rule_set import BUILTIN, builtin_uses
from resolve_env.system.errors import InputError
from resolve_env.system.table import Table


def lint(rules: Iterable[Rule]) -> list[str]:
    """Complaints, each naming the file and the key."""
    uses = builtin_uses()
    return [f"{rule.path}: {problem}" for rule in rules for problem in _problems(rule, uses)]


def probe_target(rule: Rule, probe: Probe) -> Target:
    described = {"python-version": probe.python, "platform": probe.platform or "linux"}
    described |= {"gpu": probe.gpu or "none"} | ({"driver": probe.driver} if probe.driver else {})
    return read_target(Table(described, str(rule.path), "probe."))


def _problems(rule: Rule, uses: list[str]) -> Iterator[str]:
    for key in ("cause", "sources", "symptoms"):
        if not getattr(rule, key):
            yield f"{key}: a value is required"
    if rule.path and rule.path.is_relative_to(BUILTIN):
        if rule.path.stem != rule.id:
            yield f"id: the file must be named {rule.id}.toml"
        if not any(name.startswith(rule.path.parent.name) for name in rule.packages):
            yield "id: the folder must be named for one of the rule's packages"
        yield from (f"uses: {use!r} is not in uses.toml" for use in rule.uses if use not in uses)
    if rule.probe:
        yield from _probe_problems(rule, rule.probe)
    elif rule.evidence == "reproduced" or any(not when.checkout for when in rule.when):
        yield "probe: give pins that fail and pins that pass"


def _probe_problems(rule: Rule, probe: Probe) -> Iterator[str]:
    if rule.evidence == "reproduced" and not (probe.code or probe.script):
        yield "probe: a reproduced rule needs code or a script"
    if probe.script and not script_path(rule, probe).is_file():
        yield f"probe.script: {script_path(rule, probe)} does not exist"
    elif rule.evidence == "reproduced" and not is_proven(rule):
        yield f"evidence: the ledger has no current proof; run `resolve-env rules probe {rule.id}`"
    for key, expected in (("fails", True), ("passes", False)):
        try:
            matcher = Matcher(probe_target(rule, probe))
            packages = PackageSet(probe.pins(key))
        except InputError as error:
            yield error.message.removeprefix(f"{rule.path}: ")
            return
        except ValueError:
            yield f"probe.{key}: write each pin as name==version"
            continue
        verdicts = [match.answer.verdict for match in matcher.matches([rule], packages)]
        if rule.when and verdicts != ([Verdict.BROKEN] if expected else []):
            found = verdicts[0].value if verdicts else "clear"
            yield f"probe.{key}: the rule is {found} for these pins"
