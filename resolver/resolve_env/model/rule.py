"""A rule: a combination that is known to break. docs/rules.md describes each field."""

from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

from msgspec import Struct
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.model.bounds import Bounds
from resolve_env.model.torch_build import TORCH

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
"""Worst first."""
Side = Literal["fails", "passes"]
SIDES: tuple[Side, ...] = get_args(Side)
DEFAULT_PROBE_PYTHON = "3.11"


class Conditions(Struct, frozen=True, eq=False):
    """One `[when]` table of a rule. The rule is broken when all of these hold."""

    packages: dict[str, Bounds]
    absent: tuple[str, ...] = ()
    python: Bounds | None = None
    platform: tuple[str, ...] = ()
    capability: Bounds | None = None
    driver: Bounds | None = None
    cuda: Bounds | None = None
    build: str = ""
    checkout: tuple[str, ...] = ()
    enforced: bool = False
    """Whether the packages' own metadata forbids this too."""
    unless: dict[str, Bounds] = {}
    """Packages of which any one, in its range, mends the breakage."""
    wheels_only: bool = False
    """Whether it is a fault of how the first package's wheels were built, which conda's lack."""
    open_ended: tuple[str, ...] = ()
    """The packages whose range ends only because no later release has been tried."""

    @property
    def at_fault(self) -> str:
        """The package that is listed first."""
        return next(iter(self.packages))

    def depends_on_build_of(self, name: str) -> bool:
        """Whether this package is judged by how it was built, and not by its version alone."""
        built = TORCH if TORCH in self.packages else self.at_fault
        return name == built and bool(self.cuda or self.build)

    def __str__(self) -> str:
        """Return the conditions in words. A ledger entry's digest depends on this text."""
        parts = [bounds.of(name) for name, bounds in self.packages.items()]
        if self.absent:
            parts.append(f"no {' or '.join(self.absent)}")
        if self.python:
            parts.append(self.python.of("Python"))
        if self.capability:
            any_gpu = self.capability.is_any
            parts.append("an NVIDIA GPU" if any_gpu else self.capability.of("GPU capability"))
        if self.driver:
            parts.append(self.driver.of("driver"))
        if self.cuda:
            parts.append(self.cuda.of("a torch build for CUDA"))
        if self.platform:
            parts.append(" or ".join(self.platform))
        if self.build:
            parts.append(f"the build fault {self.build}")
        parts += [f"{name} from a source tree" for name in self.checkout]
        parts += [f"no {bounds.of(name)}" for name, bounds in self.unless.items()]

        first, *others = parts
        if len(others) > 1:
            return f"{first} with {', '.join(others[:-1])} and {others[-1]}"
        return " with ".join(parts)


class Probe(Struct, frozen=True):
    """The experiment that proves a rule: pins on which some code fails, and pins that pass."""

    fails: tuple[str, ...]
    passes: tuple[str, ...]
    code: str = ""
    script: str = ""
    python: str = DEFAULT_PROBE_PYTHON
    date: str = ""
    platform: str = ""
    gpu: str = ""
    driver: str = ""

    def requirements(self, side: Side) -> tuple[str, ...]:
        """Return one side's pins as they are written."""
        return self.fails if side == "fails" else self.passes

    def pins(self, side: Side) -> dict[str, Version]:
        """Return one side's versions. Raises ValueError for anything but `name==version`."""
        pins: dict[str, Version] = {}
        for text in self.requirements(side):
            name_and_extras, _, version = text.partition("==")
            name = name_and_extras.partition("[")[0].strip()
            pins[canonicalize_name(name)] = Version(version)
        return pins


class Rule(Struct, frozen=True, eq=False, dict=True):
    """A known breakage: when it happens, how it shows, and what to do about it."""

    id: str
    summary: str
    remedy: str
    severity: Severity = "error"
    when: tuple[Conditions, ...] = ()
    """The rule is broken when any one of these holds. Advice has none."""
    uses: tuple[str, ...] = ()
    cause: str = ""
    evidence: str = "reported"
    sources: tuple[str, ...] = ()
    symptoms: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    about: tuple[str, ...] = ()
    move: tuple[str, ...] = ()
    """The packages that a repair should move, if not all of them are as good."""
    missing: tuple[str, ...] = ()
    """The names, modules or keywords whose absence is the breakage."""
    breaks: tuple[str, ...] = ()
    """The modules and names that import, but fail in some use."""
    breaks_import: tuple[str, ...] = ()
    """The modules and names that cannot be imported. If neither list is given, it is not known."""
    withdrawn: str = ""
    """Why the rule no longer counts, if it does not."""
    aliases: tuple[str, ...] = ()
    """The ids of the rules that were merged into this one."""
    repeats: str = ""
    """The id of a rule that says the same, wherever both are broken."""
    probe: Probe | None = None
    file: str = ""

    @property
    def path(self) -> Path | None:
        """The file that the rule was read from. One that was learnt in this run has none."""
        return Path(self.file) if self.file else None

    @property
    def ids(self) -> tuple[str, ...]:
        """Every id by which a user may name it."""
        return self.id, *self.aliases

    @cached_property
    def packages(self) -> tuple[str, ...]:
        """Every package that the rule names as present."""
        named = (name for when in self.when for name in when.packages)
        return tuple(dict.fromkeys((*named, *self.about)))

    @cached_property
    def mentioned(self) -> frozenset[str]:
        """Every package that has a say in the verdict, by being there or by not being there."""
        others = (name for when in self.when for name in (*when.absent, *when.unless))
        return frozenset((*self.packages, *others))

    @property
    def is_about_hardware(self) -> bool:
        """Whether it depends on the GPU or its driver."""
        return any(when.capability or when.driver or when.build for when in self.when)
