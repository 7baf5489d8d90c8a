"""From the matcher's answers to findings, and to the list of what could not be judged."""

from collections.abc import Iterable, Mapping

from packaging.version import Version

from resolve_env.model.copies import replace
from resolve_env.model.finding import Finding, Unchecked, without_repeats, worst_first
from resolve_env.model.results import PartialReport
from resolve_env.model.rule import Rule
from resolve_env.rules.matcher import Match, Matcher, PackageSet


def judge_all(matcher: Matcher, rules: Iterable[Rule], packages: PackageSet) -> PartialReport:
    """Return a finding for each broken rule, and what kept other rules from being judged."""
    matches = list(matcher.matches(rules, packages))
    findings = [finding_of(match, packages.versions) for match in matches if match.answer.is_broken]
    gaps = gaps_of(matches, matcher, packages.versions)
    return PartialReport(worst_first(findings), unchecked=gaps)


def gaps_of(
    matches: Iterable[Match], matcher: Matcher, versions: Mapping[str, Version]
) -> tuple[Unchecked, ...]:
    """Return what kept these rules from being judged, and what no rule could know about."""
    gaps = [gap for match in matches for gap in match.answer.gaps]
    knowledge = matcher.knowledge
    for name, major in knowledge.newest_majors.items():
        if name in versions and versions[name].major > major:
            why = f"the rules of {knowledge.date} know only releases up to {major}.x"
            gaps.append(Unchecked(f"{name} {versions[name]}", why))
    for gpu in matcher.target.gpus or ():
        if not gpu.is_nvidia:
            gaps.append(Unchecked(f"GPU rules for {gpu}", "the rules cover NVIDIA GPUs only"))
    return without_repeats(gaps)


def finding_of(match: Match, versions: Mapping[str, Version]) -> Finding:
    """Return the finding for a broken rule, naming the packages of the conditions that hold."""
    packages = version_texts(match.when.packages, versions)
    finding = rule_finding(match.rule, packages, match.answer.detail)
    is_other_shape = finding.evidence == "reproduced" and not _was_run(match)
    return replace(finding, evidence="source") if is_other_shape else finding


def version_texts(names: Iterable[str], versions: Mapping[str, Version]) -> dict[str, str | None]:
    """Return packages as a finding lists them, with None for a version that is not known."""
    return {name: str(versions[name]) if name in versions else None for name in names}


def rule_finding(rule: Rule, packages: Mapping[str, str | None], detail: str = "") -> Finding:
    """Return a rule's own words as a finding about these packages."""
    return Finding(
        id=rule.id,
        severity=rule.severity,
        packages=packages,
        summary=rule.summary,
        remedy=rule.remedy,
        cause=f"{detail} {rule.cause}".strip(),
        symptom=rule.symptoms[0] if rule.symptoms else "",
        evidence=rule.evidence,
        sources=rule.sources,
    )


def _was_run(match: Match) -> bool:
    """Whether the conditions that hold are those of a rule's several that its probe has."""
    rule, when = match.rule, match.when
    if rule.probe is None or len(rule.when) == 1:
        return True
    try:
        pins = rule.probe.pins("fails")
    except ValueError:
        return True  # `rules lint` says what is wrong with them.
    is_within = all(name in pins and pins[name] in when.packages[name] for name in when.packages)
    return is_within and pins.keys().isdisjoint(when.absent)
