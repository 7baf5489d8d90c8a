"""One kind of finding, for every command."""

from collections.abc import Mapping
from dataclasses import dataclass

from resolve_env.model.demand import Origin
from resolve_env.model.rule import Severity


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Severity
    packages: Mapping[str, str | None]
    """The packages involved, with their versions where those are known."""
    summary: str
    remedy: str
    cause: str = ""
    symptom: str = ""
    """The error that the user would see."""
    evidence: str = "source"
    sources: tuple[str, ...] = ()
    locations: tuple[Origin, ...] = ()


@dataclass(frozen=True)
class Unchecked:
    what: str
    why: str
