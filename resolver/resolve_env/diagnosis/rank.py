"""From a log to the rules that could explain it, likeliest first."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from packaging.version import Version

from resolve_env.diagnosis.log import GAP, Log
from resolve_env.model.copies import replace
from resolve_env.model.finding import Confidence, Finding
from resolve_env.model.rule import Rule
from resolve_env.rules.findings import rule_finding, version_texts
from resolve_env.rules.matcher import Matcher, PackageSet, Verdict

_VERDICT_SCORES = {Verdict.BROKEN: 6, Verdict.UNKNOWN: 0, Verdict.CLEAR: -8}
# A candidate that leads another by this much is clearly the better answer.
_CLEAR_LEAD = 2


class _Candidate(Struct, frozen=True):
    """A rule whose symptom is in the log, with all that speaks for it."""

    rule: Rule
    symptom: str
    position: int
    context_matches: int
    packages_in_frames: tuple[str, ...]
    culprit_in_frames: bool
    verdict: Verdict
    score: float


def rank_rules(
    log: Log, rules: Sequence[Rule], matcher: Matcher, packages: PackageSet
) -> list[Finding]:
    """Return a finding for each rule whose symptom is in the log, likeliest first."""
    candidates = [found for rule in rules if (found := _candidate(log, rule, matcher, packages))]
    candidates.sort(key=lambda candidate: -candidate.score)
    findings = [_finding(log, candidate, candidates, packages.versions) for candidate in candidates]
    return sorted(findings, key=lambda finding: finding.confidence == "low")


def _candidate(log: Log, rule: Rule, matcher: Matcher, packages: PackageSet) -> _Candidate | None:
    places = [(log.find(symptom), symptom) for symptom in rule.symptoms]
    matches = [(position, symptom) for position, symptom in places if position >= 0]
    if not matches:
        return None
    position, symptom = max(matches)
    context_matches = len([text for text in rule.context if log.shows(text)])
    in_frames = tuple(name for name in rule.packages if name in log.packages_in_frames)
    # A rule names the package at fault first.
    culprits = {next(iter(when.packages)) for when in rule.when} | set(rule.about[:1])
    culprit_in_frames = not culprits.isdisjoint(log.packages_in_frames)
    verdict = _verdict(rule, matcher, packages)

    score: float = _VERDICT_SCORES[verdict] + 2 * min(context_matches, 3) + min(len(in_frames), 2)
    if culprit_in_frames:
        score += 3
    if log.frames and culprits & log.frames[-1]:
        score += 2
    if position >= log.last_failure:
        score += 3
    # These only break ties: more symptoms, and then a longer one.
    score += min(len(matches), 3) / 2
    score += min(len(symptom), 100) / 100
    return _Candidate(
        rule, symptom, position, context_matches, in_frames, culprit_in_frames, verdict, score
    )


def _verdict(rule: Rule, matcher: Matcher, packages: PackageSet) -> Verdict:
    """Judge a rule by the versions, as far as any are known."""
    has_no_versions = not packages.complete and packages.versions.keys().isdisjoint(rule.packages)
    if not rule.when or has_no_versions:
        return Verdict.UNKNOWN
    # A log does not show whether a package came from a checkout, so any may have.
    packages = replace(packages, checkouts=frozenset(rule.packages))
    return matcher.verdict(rule, packages)


def _finding(
    log: Log, candidate: _Candidate, others: Sequence[_Candidate], versions: Mapping[str, Version]
) -> Finding:
    reasons = ["the error text matches"]
    if candidate.packages_in_frames:
        reasons.append(f"the frames are in {' and '.join(candidate.packages_in_frames[:3])}")
    if candidate.context_matches:
        reasons.append("the rest of the log fits")
    if candidate.verdict is Verdict.BROKEN:
        reasons.append("the versions are in the broken range")
    confidence, doubt = _confidence(log, candidate, others)
    if doubt:
        reasons.append(f"but {doubt}")
    finding = rule_finding(candidate.rule, version_texts(candidate.rule.packages, versions))
    return replace(
        finding, symptom=candidate.symptom, confidence=confidence, basis=", ".join(reasons)
    )


def _confidence(
    log: Log, candidate: _Candidate, others: Sequence[_Candidate]
) -> tuple[Confidence, str]:
    """Return how sure an answer is, and the doubt that keeps it from being surer."""
    if candidate.verdict is Verdict.CLEAR:
        return "low", "the versions are outside the broken range"
    if candidate.verdict is Verdict.BROKEN:
        return "high", ""
    rival_scores = [
        other.score
        for other in others
        if other is not candidate and abs(other.position - candidate.position) < GAP
    ]
    if any(score >= candidate.score + _CLEAR_LEAD for score in rival_scores):
        return "low", "another cause of this error fits better"
    if log.frames and not (candidate.culprit_in_frames or candidate.context_matches):
        return "low", "nothing else in the log points to this cause"
    if any(score > candidate.score - _CLEAR_LEAD for score in rival_scores):
        return "medium", "this error has other causes too"
    if not candidate.context_matches and (candidate.rule.context or not log.frames):
        return "medium", "nothing else in the log confirms it"
    surroundings = log.squeezed[max(candidate.position - GAP, 0) : candidate.position + 30]
    if candidate.position < log.last_failure and "error" not in surroundings:
        return "medium", "it is not the error that ended the run"
    return "high", ""
