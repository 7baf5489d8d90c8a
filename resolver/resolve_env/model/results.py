"""What the commands return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.lock import Change, Reason
from resolve_env.model.target import Target
from resolve_env.system.errors import ResolveEnvError


@dataclass(frozen=True)
class Report:
    """The answer of `check`, `audit`, `diagnose` and `verify`."""

    findings: tuple[Finding, ...]
    """Worst first; from `diagnose`, likeliest first."""
    checked: tuple[str, ...]
    unchecked: tuple[Unchecked, ...]
    knowledge_date: str

    @property
    def ok(self) -> bool:
        """Whether there is nothing worse than a note."""
        return all(finding.is_note for finding in self.findings)


class PartialReport(Struct, frozen=True):
    """What one check found, what it looked at and what it could not judge. These add up."""

    findings: tuple[Finding, ...] = ()
    checked: tuple[str, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    notices: tuple[str, ...] = ()
    """What only the summary of a lock says."""

    def __add__(self, other: "PartialReport") -> "PartialReport":
        return PartialReport(
            self.findings + other.findings,
            self.checked + other.checked,
            self.unchecked + other.unchecked,
            self.notices + other.notices,
        )

    def finished(self, knowledge_date: str) -> Report:
        """Return it as a command's whole answer."""
        return Report(self.findings, self.checked, self.unchecked, knowledge_date)


@dataclass(frozen=True)
class Adjustment:
    """A pin that rules moved or added."""

    name: str
    version: str
    reasons: tuple[Reason, ...]
    instead_of: str = ""
    """The version that would have been chosen with no rules."""
    long_walk_days: int = 0
    """How much older the pin is than `instead_of`, if that is over a year."""


@dataclass(frozen=True)
class LockResult:
    """The answer of `lock`."""

    path: Path | None
    """None where the lock is for stdout."""
    text: str
    changed: bool
    """Whether the text differs from what the file held."""
    written: bool
    target: Target
    pins: Mapping[str, str]
    previous: Mapping[str, str]
    """The pins that the file held."""
    adjustments: tuple[Adjustment, ...]
    relaxed: tuple[Change, ...]
    findings: tuple[Finding, ...]
    checked: tuple[str, ...]
    unchecked: tuple[Unchecked, ...]
    notices: tuple[str, ...]
    runs: int = 0
    """How often the commands of `run` were run."""
    direct: frozenset[str] = frozenset()
    """The packages that the inputs ask for."""
    previous_reasons: Mapping[str, Sequence[Reason]] = field(default_factory=dict)
    """Why the pins that the file held were moved or added."""

    @property
    def failed(self) -> bool:
        """Whether it was verified and did not run. Such a lock is never written."""
        return any(finding.severity == "error" for finding in self.findings)


class FleetRow(Struct, frozen=True):
    """A package on which the locks of several targets do not agree."""

    package: str
    versions: Mapping[str, str | None]
    """By the name of the target; None where its lock does without."""
    reasons: Mapping[str, tuple[Reason, ...]]
    """For the targets where rules moved or added it."""
    is_direct: bool


class Explanation(Struct, frozen=True):
    """The answer of `why`. Its fields are the keys of the JSON."""

    name: str
    version: str
    needed_by: tuple[str, ...]
    verdict: str
    """One sentence on whether it could be newer."""
    facts: tuple[str, ...] = ()
    """What keeps it from being newer."""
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
        """The smallest change to the requirements that has a solution, if one was found."""

    def __reduce__(self) -> tuple[object, ...]:
        """Let it be pickled. By default an exception is made again from its message alone."""
        arguments = (self.target, self.conflicts, self.findings, self.changes, self.hint)
        return type(self), arguments, self.__dict__
