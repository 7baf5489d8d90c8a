"""What the commands return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.lock import Change, Reason
from resolve_env.model.rule import Rule
from resolve_env.model.target import Target
from resolve_env.system.errors import ResolveEnvError


@dataclass(frozen=True)
class Report:
    """The answer of `check`, `audit` and `diagnose`."""

    findings: tuple[Finding, ...]
    """Worst first; from `diagnose`, likeliest first."""
    checked: tuple[str, ...]
    unchecked: tuple[Unchecked, ...]
    knowledge_date: str

    @property
    def ok(self) -> bool:
        """Whether there is nothing worse than a note."""
        return all(finding.severity == "note" for finding in self.findings)


@dataclass(frozen=True)
class Adjustment:
    """A pin that rules moved or added."""

    name: str
    version: str
    reasons: tuple[Reason, ...]
    instead_of: str = ""
    long_walk_days: int = 0
    """How much older the pin is than `instead_of`, if that is over a year."""


@dataclass(frozen=True)
class LockResult:
    path: Path | None
    text: str
    changed: bool
    """Whether the text differs from what the file held."""
    written: bool
    target: Target
    pins: Mapping[str, str]
    previous: Mapping[str, str]
    adjustments: tuple[Adjustment, ...]
    relaxed: tuple[Change, ...]
    findings: tuple[Finding, ...]
    checked: tuple[str, ...]
    unchecked: tuple[Unchecked, ...]
    notices: tuple[str, ...]

    @property
    def failed(self) -> bool:
        """Whether it was verified and did not run. Such a lock is never written."""
        return any(finding.severity == "error" for finding in self.findings)


@dataclass(frozen=True)
class Grid:
    names: tuple[str, str]
    rows: Sequence[tuple[str, str]]
    """The first and the last release of each run that the rules do not tell apart."""
    columns: Sequence[tuple[str, str]]
    cells: Sequence[Sequence[Sequence[tuple[Rule, bool]]]]
    """The rules that apply, each with whether that is certain."""


@dataclass(frozen=True)
class Explanation:
    name: str
    version: str
    needed_by: tuple[str, ...]
    verdict: str
    facts: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()


class NoSolutionError(ResolveEnvError):
    """No set of releases meets the requirements and the rules."""

    def __init__(
        self,
        target: Target,
        conflicts: Sequence[Sequence[str]],
        findings: Sequence[Finding],
        changes: Sequence[Change],
        hint: str = "",
    ) -> None:
        super().__init__(f"no lock is possible for {target}: {'; '.join(conflicts[0])}", hint)
        self.target = target
        self.conflicts = conflicts
        """Each is a list of facts that cannot all hold."""
        self.findings = findings
        self.changes = changes
        """The least change that was solved, if one was found."""
