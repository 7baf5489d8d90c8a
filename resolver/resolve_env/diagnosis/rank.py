"""From a log to the rules that could explain it, likeliest first."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from resolve_env.model.finding import Finding
from resolve_env.model.rule import Rule
from resolve_env.rules.findings import rule_finding
from resolve_env.rules.matcher import Matcher, PackageSet, Verdict
from resolve_env.rules.rule_set import providers

_NOISE = str.maketrans("", "", " \t\r\n\f\v\xa0`'\"\u2018\u2019\u201c\u201d*")
_GAP = 200
_LONGEST_VERSION = 100
_FRAME = re.compile(r"(?:site|dist)-packages/+(?:[^/\s]+\.egg/)?(\w+)(?:/+(\w+))?")
_NUMBER = r"v?(\d+\.\d[\w.+]*)"
_VERSIONS = tuple(
    re.compile(pattern, re.I | re.M)
    for pattern in (
        rf"(?<![\w.-])([a-z][\w.-]{{0,40}}?)-{_NUMBER}(?=\.dist-info|-py\d|\s|$)",
        rf"^[^\S\n]*(?:\[pip3?\] |- )?([a-z][\w.-]{{0,40}})(?:==|:? +){_NUMBER}[^\S\n]*$",
        r"(?<![\w.-])([a-z][\w.-]{0,40})`?(?: version|\.__version__)[^:=\n]{0,8}[:=] *" + _NUMBER,
    )
)
_CHAINED = ("directcauseofthefollowingexception:", "anotherexceptionoccurred:")


def squeeze(text: str) -> str:
    """No case, quotes or white space, since pasting and wrapping change all three."""
    return text.lower().translate(_NOISE).replace("\\", "/")


class Log:
    def __init__(self, text: str) -> None:
        self.text = text
        self.squeezed = squeeze(text)

    def find(self, pattern: str) -> int:
        """Where a symptom last begins, or -1. `...` stands for any short text."""
        *earlier, last = parts = [x for x in squeeze(pattern).split("...") if x] or ["\0"]
        if not all(part in self.squeezed for part in parts):
            return -1
        if not earlier:
            return self.squeezed.rfind(last)
        # From the end backwards. One regular expression would try every choice of gaps.
        starts = list(self._places(last))
        for part in reversed(earlier):
            starts = [at for at in self._places(part) if _follows(starts, at + len(part))]
        return max(starts, default=-1)

    def _places(self, part: str) -> Iterator[int]:
        at = -1
        while (at := self.squeezed.find(part, at + 1)) >= 0:
            yield at

    @cached_property
    def frames(self) -> list[set[str]]:
        """For each frame in an installed package, the distributions that it could belong to."""
        return [providers(*found) for found in _FRAME.findall(self.text)]

    @cached_property
    def last_failure(self) -> int:
        """Where the last chain of tracebacks begins."""
        at = len(self.squeezed)
        while (at := self.squeezed.rfind("traceback(mostrecent", 0, at)) > 0:
            if not any(words in self.squeezed[max(at - 100, 0) : at] for words in _CHAINED):
                break
        return at

    @cached_property
    def python(self) -> Version | None:
        found = re.search(r"(?ia)/python(3)\.?(\d{1,2})/", self.text)
        return Version(f"{found[1]}.{found[2]}") if found else None

    def versions(self, names: Iterable[str]) -> dict[str, Version]:
        """From installers' output, package lists and the environment reports of bug templates."""
        wanted, found = set(names), {}
        for pattern in _VERSIONS:
            for typed, number in pattern.findall(self.text):
                name = "torch" if typed.lower() == "pytorch" else canonicalize_name(typed)
                try:
                    if name in wanted and len(number) <= _LONGEST_VERSION:
                        found[name] = Version(number.removesuffix(".dist").rstrip("."))
                except InvalidVersion:
                    continue
        return found


def _follows(starts: Sequence[int], end: int) -> bool:
    nearest = bisect_left(starts, end)
    return nearest < len(starts) and starts[nearest] - end <= _GAP


@dataclass(frozen=True)
class _Lead:
    rule: Rule
    symptom: str
    position: int
    context: int
    in_frames: tuple[str, ...]
    at_fault_in_frames: bool
    verdict: Verdict
    score: float


def diagnose(
    log: Log, rules: Sequence[Rule], matcher: Matcher, packages: PackageSet
) -> list[Finding]:
    leads = [lead for rule in rules if (lead := _lead(log, rule, matcher, packages))]
    leads.sort(key=lambda lead: -lead.score)
    findings = [_finding(log, lead, leads, packages.versions) for lead in leads]
    return sorted(findings, key=lambda finding: finding.confidence == "low")


def _lead(log: Log, rule: Rule, matcher: Matcher, packages: PackageSet) -> _Lead | None:
    hits = [(at, symptom) for symptom in rule.symptoms if (at := log.find(symptom)) >= 0]
    if not hits:
        return None
    position, symptom = max(hits)
    context = sum(log.find(text) >= 0 for text in rule.context)
    seen = set().union(*log.frames)
    in_frames = tuple(name for name in rule.packages if name in seen)
    at_fault = {next(iter(when.packages)) for when in rule.when} | set(rule.about[:1])
    verdict = _verdict(rule, matcher, packages)
    score = (
        {Verdict.BROKEN: 6, Verdict.UNKNOWN: 0, Verdict.CLEAR: -8}[verdict]
        + 2 * min(context, 3)
        + 3 * bool(at_fault & seen)
        + 2 * bool(log.frames and at_fault & log.frames[-1])
        + 3 * (position >= log.last_failure)
        + min(len(in_frames), 2)
        + min(len(hits), 3) / 2
        + min(len(symptom), 100) / 100
    )
    return _Lead(rule, symptom, position, context, in_frames, bool(at_fault & seen), verdict, score)


def _verdict(rule: Rule, matcher: Matcher, packages: PackageSet) -> Verdict:
    # A log does not show whether a package came from a checkout.
    packages = replace(packages, checkouts=frozenset(rule.packages))
    if not rule.when or (
        not packages.complete and packages.versions.keys().isdisjoint(rule.packages)
    ):
        return Verdict.UNKNOWN
    return next((x.answer.verdict for x in matcher.matches([rule], packages)), Verdict.CLEAR)


def _finding(
    log: Log, lead: _Lead, leads: Sequence[_Lead], versions: Mapping[str, Version]
) -> Finding:
    rule = lead.rule
    reasons = ["the error text matches"]
    reasons += [f"the frames are in {' and '.join(lead.in_frames[:3])}"] if lead.in_frames else []
    reasons += ["the rest of the log fits"] if lead.context else []
    confidence, doubt = _confidence(log, lead, leads)
    reasons += ["the versions are in the broken range"] if lead.verdict is Verdict.BROKEN else []
    packages = {name: str(versions[name]) if name in versions else None for name in rule.packages}
    basis = ", ".join(reasons) + (f", but {doubt}" if doubt else "")
    finding = rule_finding(rule, packages)
    return replace(finding, symptom=lead.symptom, confidence=confidence, basis=basis)


def _confidence(
    log: Log, lead: _Lead, leads: Sequence[_Lead]
) -> tuple[Literal["high", "medium", "low"], str]:
    if lead.verdict is Verdict.CLEAR:
        return "low", "the versions are outside the broken range"
    if lead.verdict is Verdict.BROKEN:
        return "high", ""
    rivals = [x.score for x in leads if x is not lead and abs(x.position - lead.position) < _GAP]
    if any(score >= lead.score + 2 for score in rivals):
        return "low", "another cause of this error fits better"
    if log.frames and not (lead.at_fault_in_frames or lead.context):
        return "low", "nothing else in the log points to this cause"
    if any(score > lead.score - 2 for score in rivals):
        return "medium", "this error has other causes too"
    if not lead.context and (lead.rule.context or not log.frames):
        return "medium", "nothing else in the log confirms it"
    near = log.squeezed[max(lead.position - _GAP, 0) : lead.position + 30]
    if lead.position < log.last_failure and "error" not in near:
        return "medium", "it is not the error that ended the run"
    return "high", ""
