"""The machine that a lock is for. None always means "not known", and never "not there"."""

import re
from dataclasses import dataclass, field

from packaging.version import Version

from resolve_env.model.copies import replace
from resolve_env.system.errors import InputError

SYSTEMS = ("linux", "windows", "macos")
MACHINES = ("x86_64", "aarch64", "ppc64le", "s390x", "riscv64", "armv7l", "i686")
_MACHINE_ALIASES = {"amd64": "x86_64", "x64": "x86_64", "arm64": "aarch64"}
_SYSTEM_PATTERNS = {"macos": "mac|darwin|osx|apple", "linux": "linux", "windows": r"\bwin"}
_PLATFORM_WORDS = {
    *SYSTEMS,
    *("manylinux", "musllinux", "glibc", "musl", "gnu", "unknown"),
    *("mac", "macosx", "osx", "darwin", "apple", "win", "pc", "msvc"),
}
_LEGACY_MANYLINUX = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}
# The oldest systems on which the newest torch wheels install.
_DEFAULT_RELEASE = {"glibc": (2, 28), "musl": (1, 2), "macos": (14, 0)}


@dataclass(frozen=True)
class Platform:
    """An operating system and a processor, which together decide the wheels that install."""

    system: str
    machine: str
    libc: str = ""
    """glibc or musl, on Linux."""
    release: tuple[int, int] | None = None
    """The version of the C library on Linux, and of the system on macOS."""

    @staticmethod
    def parse(text: str) -> "Platform":
        """Read one of our own names, a wheel's platform tag or a target triple."""
        lower = text.strip().lower()
        systems = [name for name, pattern in _SYSTEM_PATTERNS.items() if re.search(pattern, lower)]
        machine = next((name for name in (*MACHINES, *_MACHINE_ALIASES) if name in lower), "")
        rest = lower.replace(machine, "")
        if not systems or not _PLATFORM_WORDS.issuperset(re.findall("[a-z]+", rest)):
            raise InputError(
                f"{text!r} is not a platform",
                "use linux, linux-aarch64, linux-x86_64-glibc2.31, windows, macos or macos-x86_64",
            )
        machine = _MACHINE_ALIASES.get(machine, machine)
        if systems[0] == "windows":
            return Platform("windows", machine or "x86_64")
        if systems[0] == "macos":
            return Platform("macos", machine or "aarch64", "", _release_in(rest, "macos"))
        libc = "musl" if "musl" in rest else "glibc"
        return Platform("linux", machine or "x86_64", libc, _release_in(rest, libc))

    def is_one_of(self, names: tuple[str, ...]) -> bool:
        """Whether it is among names such as `linux` and `linux-aarch64`."""
        return self.system in names or f"{self.system}-{self.machine}" in names

    def __str__(self) -> str:
        release = f"-{self.libc}{self.release[0]}.{self.release[1]}" if self.release else ""
        return f"{self.system}-{self.machine}{release}"


def _release_in(text: str, of: str) -> tuple[int, int]:
    """Return the version of glibc, musl or macOS in a platform's name, or else the default."""
    if legacy := re.search(r"manylinux(1|2010|2014)\b", text.replace("_", " ")):
        return _LEGACY_MANYLINUX[legacy[0]]
    if numbers := re.search(r"(\d+)(?:[._](\d+))?", text):
        return int(numbers[1]), int(numbers[2] or 0)
    return _DEFAULT_RELEASE[of]


@dataclass(frozen=True)
class Gpu:
    """One kind of GPU. One that was given by its capability alone has that for its name."""

    name: str
    capability: Version | None = None
    """NVIDIA's compute capability."""
    vendor: str = "nvidia"
    architecture: str = field(default="", compare=False)
    """What AMD's compilers call it, such as gfx942, if that is known."""

    @property
    def is_nvidia(self) -> bool:
        return self.vendor == "nvidia"

    def __str__(self) -> str:
        """Return a form that `--gpu` reads back without a table of names."""
        if self.capability is None or self.name == str(self.capability):
            return self.name
        return f"{self.name} ({self.capability})"


@dataclass(frozen=True)
class Target:
    """A Python, a platform, GPUs and a driver, as far as each is known."""

    python: Version | None = None
    platform: Platform | None = None
    gpus: tuple[Gpu, ...] | None = None
    """Empty for a machine that is known to have none."""
    driver: Version | None = None
    free_threaded: bool = False
    why_no_gpus: str = field(default="no target GPU is set", compare=False)
    """What to tell the user when `gpus` is not known."""
    driver_cuda: Version | None = field(default=None, compare=False)
    """The CUDA that forward compatibility gives the driver here. No lock records it."""

    @property
    def nvidia_gpus(self) -> tuple[Gpu, ...]:
        return tuple(gpu for gpu in self.gpus or () if gpu.is_nvidia)

    def with_likely_platform(self) -> "Target":
        """Return the target, taking a graphics card with no platform to mean x86_64 Linux."""
        if any(gpu.vendor != "apple" for gpu in self.gpus or ()) and not self.platform:
            return replace(self, platform=Platform.parse("linux"))
        return self

    def overlaid_with(self, upper: "Target") -> "Target":
        """Return this target, with whatever the other one knows put in its place."""
        merged = replace(self, platform=upper.platform or self.platform)
        if upper.python:
            merged = replace(merged, python=upper.python, free_threaded=upper.free_threaded)
        if upper.gpus is not None:
            # A driver belongs to its GPUs, so it is not kept for others.
            merged = replace(merged, gpus=upper.gpus, driver=None, driver_cuda=None)
        if upper.driver:
            merged = replace(merged, driver=upper.driver, driver_cuda=upper.driver_cuda)
        return merged

    def as_settings(self, *, patch: bool = False) -> dict[str, str | list[str]]:
        """Return what is known, as the flags that would describe it again.

        Python's patch number is included only with `patch`.
        """
        settings: dict[str, str | list[str]] = {}
        if self.python:
            release = self.python.release[:3] if patch else self.python.release[:2]
            suffix = "t" if self.free_threaded else ""
            settings["python-version"] = ".".join(map(str, release)) + suffix
        if self.platform:
            settings["platform"] = str(self.platform)
        if self.gpus is not None:
            settings["gpu"] = [str(gpu) for gpu in self.gpus] or ["none"]
        if self.driver:
            settings["driver"] = driver_text(self.driver)
        return settings

    def __str__(self) -> str:
        return self.in_words()

    def in_words(self, *, patch: bool = False) -> str:
        """Describe what is known. Python's patch number is included only with `patch`."""
        parts = []
        if self.python:
            parts.append(f"Python {self.as_settings(patch=patch)['python-version']}")
        if self.platform:
            parts.append(str(self.platform))
        if self.gpus is not None:
            parts.append(" + ".join(map(_gpu_text, self.gpus)) or "no GPU")
        if self.driver:
            parts.append(f"driver {driver_text(self.driver)}")
        return ", ".join(parts) or "not set"


ASSUMED_TARGET = Target(Version("3.11"), Platform.parse("linux"))
"""For an answer that needs some target, and must be the same on every machine."""


def _gpu_text(gpu: Gpu) -> str:
    return f"capability {gpu}" if gpu.name == str(gpu.capability) else str(gpu)


def driver_text(driver: Version) -> str:
    """Return a driver's version as NVIDIA writes it, with two digits or more: 580.95.05."""
    return ".".join(f"{part:02}" for part in driver.release)
