"""A rule: conditions that must not all hold. docs/rules.md describes each field."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.model.bounds import Bounds

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
EVIDENCE = ("reproduced", "source", "reported")
BUILD_FAULTS = ("no-kernels", "driver-too-old", "cpu-only")


@dataclass(frozen=True, eq=False)
class Conditions:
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

    def __str__(self) -> str:
        ranges = {
            "Python": self.python,
            "GPU capability": self.capability,
            "driver": self.driver,
            "a torch build for CUDA": self.cuda,
        }
        parts = [bounds.of(name) for name, bounds in self.packages.items()]
        parts += [f"no {' or '.join(self.absent)}"] if self.absent else []
        parts += [
            "an NVIDIA GPU" if (label, str(bounds)) == ("GPU capability", "*") else bounds.of(label)
            for label, bounds in ranges.items()
            if bounds
        ]
        parts += [" or ".join(self.platform)] if self.platform else []
        parts += [f"the build fault {self.build}"] if self.build else []
        parts += [f"{name} from a source tree" for name in self.checkout]
        first, *others = parts
        listed = " and ".join(filter(None, (", ".join(others[:-1]), *others[-1:])))
        return f"{first} with {listed}" if others else first


@dataclass(frozen=True)
class Probe:
    fails: tuple[str, ...]
    passes: tuple[str, ...]
    code: str = ""
    script: str = ""
    python: str = "3.11"
    date: str = ""
    platform: str = ""
    gpu: str = ""
    driver: str = ""

    def pins(self, side: str) -> dict[str, Version]:
        """Of `fails` or `passes`. Raises ValueError for anything but `name==version`."""
        pairs = (text.partition("==") for text in getattr(self, side))
        return {canonicalize_name(x.partition("[")[0].strip()): Version(v) for x, _, v in pairs}


@dataclass(frozen=True, eq=False)
class Rule:
    id: str
    summary: str
    remedy: str
    severity: Severity = "error"
    when: tuple[Conditions, ...] = ()
    """Broken when any one of these holds. Advice has none."""
    uses: tuple[str, ...] = ()
    cause: str = ""
    evidence: str = "reported"
    sources: tuple[str, ...] = ()
    symptoms: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    about: tuple[str, ...] = ()
    probe: Probe | None = None
    file: str = ""

    @property
    def path(self) -> Path | None:
        return Path(self.file) if self.file else None

    @cached_property
    def packages(self) -> tuple[str, ...]:
        """Every package that the rule names as present."""
        named = (name for when in self.when for name in when.packages)
        return tuple(dict.fromkeys((*named, *self.about)))
