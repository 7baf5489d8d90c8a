"""From the matcher's answers to findings, and to the list of what could not be judged."""

from collections.abc import Iterable, Mapping

from resolve_env.model.finding import Finding, Unchecked, distinct, worst_first
from resolve_env.model.rule import Rule
from resolve_env.rules.matcher import Match, Matcher, PackageSet, Verdict


def judge_all(
    matcher: Matcher, rules: Iterable[Rule], packages: PackageSet
) -> tuple[list[Finding], list[Unchecked]]:
    findings = []
    gaps: dict[Unchecked, None] = {}
    for match in matcher.matches(rules, packages):
        if match.answer.verdict is Verdict.BROKEN:
            findings.append(finding_of(match, packages))
        gaps.update(dict.fromkeys(match.answer.gaps))
    for gpu in matcher.target.gpus or ():
        if gpu.vendor != "nvidia":
            gaps[Unchecked(f"GPU rules for {gpu}", "the rules cover NVIDIA GPUs only")] = None
    return list(worst_first(findings)), list(distinct(gaps))


def ignored_gaps(ignored: Mapping[str, str]) -> list[Unchecked]:
    return [
        Unchecked(f"Rule {rule}", f"it is ignored: {reason}" if reason else "it is ignored")
        for rule, reason in ignored.items()
    ]


def finding_of(match: Match, packages: PackageSet) -> Finding:
    versions = {name: packages.versions.get(name) for name in match.when.packages}
    named = {name: str(version) if version else None for name, version in versions.items()}
    return rule_finding(match.rule, named, match.answer.detail)


def rule_finding(rule: Rule, packages: Mapping[str, str | None], detail: str = "") -> Finding:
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
