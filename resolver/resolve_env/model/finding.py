"""What every command reports: the problems that it found, and what it could not judge."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from resolve_env.model.copies import replace
from resolve_env.model.demand import Origin
from resolve_env.model.repair import Repair
from resolve_env.model.rule import SEVERITIES, Severity

Confidence = Literal["high", "medium", "low"]

RUNS_ON_CPU, NEEDS_CUDA, NO_AMD_KERNELS = "runs-on-cpu", "needs-cuda", "torch-amd-architecture"
HELD_BELOW_A_FIX = "held-below-a-security-fix"
TOOLKIT_MISMATCH = "toolkit-mismatch"
BUILT_IN_CHECKS = (
    RUNS_ON_CPU,
    NEEDS_CUDA,
    NO_AMD_KERNELS,
    "contradictory-pins",
    "unmet-requirement",
    "shared-module",
    "duplicate-install",
    "mixed-cuda",
    "lock-drift",
    "damaged-metadata",
    "incomplete-install",
    "missing-files",
    "numpy1-extension",
    "torch-symbol-missing",
    "wrong-package-name",
    HELD_BELOW_A_FIX,
    TOOLKIT_MISMATCH,
)
"""The ids of findings that come from no rule file. They can be ignored like any other."""

LINK_PREFIX = "link-"
BUILD_PREFIX = "build-"
VERIFY_PREFIX = "verify-"
RUN_PREFIX = "run-"
CHANGE_PREFIX = "changed-"
OVERLAP_PREFIX = "overlap-"
TAG_PREFIX = f"{BUILD_PREFIX}tag-"
_LEARNED = (LINK_PREFIX, BUILD_PREFIX, VERIFY_PREFIX, RUN_PREFIX, CHANGE_PREFIX, OVERLAP_PREFIX)


@dataclass(frozen=True)
class Finding:
    """One problem, with its cause and what to do about it."""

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
    """The repair as a shell command; empty if there is none."""
    confidence: Confidence = "high"
    """Only `diagnose` is ever less than sure."""
    basis: str = ""
    """What that confidence rests on."""
    repair: Repair | None = field(default=None, compare=False)
    """What `fix` was rendered from. Set both through `with_repair`."""

    @property
    def is_note(self) -> bool:
        """Whether it is only for information: a note fails no command and moves no pin."""
        return self.severity == "note"

    def with_repair(self, repair: Repair | None) -> "Finding":
        """Return the same finding with this repair, or with none."""
        return replace(self, repair=repair, fix=repair.as_shell_text() if repair else "")


@dataclass(frozen=True)
class Unchecked:
    """Something that could not be judged, and so must not be taken to be sound."""

    what: str
    why: str


NO_LINK_CHECK = Unchecked("Imports between packages", "the link check is off")


def is_learned(rule_id: str) -> bool:
    """Whether an id is of something that other evidence found, and not of a rule file."""
    return rule_id.startswith(_LEARNED)


def worst_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Sort findings by severity, and otherwise keep their order."""
    return tuple(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)))


def without_repeats(gaps: Iterable[Unchecked]) -> tuple[Unchecked, ...]:
    """Keep only the first reason for each thing that was not checked."""
    first: dict[str, Unchecked] = {}
    for gap in gaps:
        first.setdefault(gap.what, gap)
    return tuple(first.values())
