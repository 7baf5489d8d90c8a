"""One kind of finding, for every command."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from resolve_env.model.demand import Origin
from resolve_env.model.rule import SEVERITIES, Severity

# The ids of findings that come from no rule file. They can be ignored like any other.
BUILT_IN_CHECKS = (
    *("unmet-requirement", "shared-module", "duplicate-install", "mixed-cuda", "lock-drift"),
    *("damaged-metadata", "numpy1-extension", "torch-symbol-missing"),
)
# How the ids begin of what the link check and `verify` find.
FOUND_PREFIXES = LINK_PREFIX, VERIFY_PREFIX = "link-", "verify-"


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Severity
    packages: Mapping[str, str | None] = field(hash=False)
    """The packages involved, with their versions where those are known."""
    summary: str
    remedy: str
    cause: str = ""
    symptom: str = ""
    """The error that the user would see."""
    evidence: str = "source"
    sources: tuple[str, ...] = ()
    locations: tuple[Origin, ...] = ()
    fix: str = ""
    """A command, where one can mend it."""
    confidence: Literal["high", "medium", "low"] = "high"
    """Only `diagnose` is ever less than sure."""
    basis: str = ""
    """What that confidence rests on."""


def worst_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)))


@dataclass(frozen=True)
class Unchecked:
    what: str
    why: str


NO_LINK_CHECK = Unchecked("Imports between packages", "the link check is off")


def distinct(gaps: Iterable[Unchecked]) -> tuple[Unchecked, ...]:
    """One reason is enough for each thing that was not checked."""
    first: dict[str, Unchecked] = {}
    for gap in gaps:
        first.setdefault(gap.what, gap)
    return tuple(first.values())
