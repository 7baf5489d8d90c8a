"""The machine that a lock is for. None always means "not known", never "not there"."""

import re
from dataclasses import dataclass, field, replace

from packaging.version import Version

from resolve_env.system.errors import InputError

SYSTEMS = ("linux", "windows", "macos")
MACHINES = ("x86_64", "aarch64", "ppc64le", "s390x", "riscv64", "armv7l", "i686")
_MACHINE_ALIASES = {"amd64": "x86_64", "x64": "x86_64", "arm64": "aarch64"}
_SYSTEM_WORDS = {"macos": "mac|darwin|osx|apple", "linux": "linux", "windows": r"\bwin"}
_LEGACY_MANYLINUX = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}
# The oldest systems on which the newest torch wheels install.
_DEFAULT_RELEASE = {"glibc": (2, 28), "musl": (1, 2), "macos": (14, 0)}


@dataclass(frozen=True)
class Platform:
    system: str
    machine: str
    libc: str = ""
    release: tuple[int, int] | None = None
    """The version of the C library on Linux, and of the system on macOS."""

    @staticmethod
    def parse(text: str) -> "Platform":
        """Reads our own names, wheel platform tags and target triples."""
        rest = text.strip().lower()
        system = next((name for name, x in _SYSTEM_WORDS.items() if re.search(x, rest)), None)
        found = next((word for word in (*MACHINES, *_MACHINE_ALIASES) if word in rest), "")
        rest = rest.replace(found, "") if found else rest
        words = set(re.findall("[a-z]+", rest)) - set(_PLATFORM_WORDS)
        if system is None or words:
            raise InputError(
                f"{text!r} is not a platform",
                "use linux, linux-aarch64, linux-x86_64-glibc2.31, windows, macos or macos-x86_64",
            )
        machine = _MACHINE_ALIASES.get(found, found)
        machine = machine or ("aarch64" if system == "macos" else "x86_64")
        if system == "windows":
            return Platform(system, machine)
        libc = "" if system == "macos" else "musl" if "musl" in rest else "glibc"
        release = _DEFAULT_RELEASE[libc or system]
        if legacy := re.search(r"manylinux(1|2010|2014)\b", rest.replace("_", " ")):
            release = _LEGACY_MANYLINUX[legacy[0]]
        elif numbers := re.search(r"(\d+)(?:[._](\d+))?", rest):
            release = (int(numbers[1]), int(numbers[2] or 0))
        return Platform(system, machine, libc, release)

    def is_one_of(self, names: tuple[str, ...]) -> bool:
        return self.system in names or f"{self.system}-{self.machine}" in names

    def __str__(self) -> str:
        release = "-{}{}.{}".format(self.libc, *self.release) if self.release else ""
        return f"{self.system}-{self.machine}{release}"


_PLATFORM_WORDS = (
    *SYSTEMS,
    *("manylinux", "musllinux", "glibc", "musl", "gnu", "unknown"),
    *("mac", "macosx", "osx", "darwin", "apple", "win", "pc", "msvc"),
)


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: Version | None = None
    """NVIDIA's compute capability."""
    vendor: str = "nvidia"

    @property
    def is_nvidia(self) -> bool:
        return self.vendor == "nvidia"

    def __str__(self) -> str:
        """A form that `--gpu` reads back without a table of names."""
        if self.capability is None or self.name == str(self.capability):
            return self.name
        return f"{self.name} ({self.capability})"


@dataclass(frozen=True)
class Target:
    python: Version | None = None
    platform: Platform | None = None
    gpus: tuple[Gpu, ...] | None = None
    driver: Version | None = None
    free_threaded: bool = False
    why_no_gpus: str = field(default="no target GPU is set", compare=False)

    @property
    def nvidia_gpus(self) -> tuple[Gpu, ...]:
        return tuple(gpu for gpu in self.gpus or () if gpu.is_nvidia)

    def with_likely_platform(self) -> "Target":
        """An NVIDIA GPU with no platform means x86_64 Linux."""
        unsaid = self.nvidia_gpus and not self.platform
        return replace(self, platform=Platform.parse("linux")) if unsaid else self

    def overlaid_with(self, upper: "Target") -> "Target":
        """Return this target, with whatever the other one knows put in its place."""
        merged = replace(self, platform=upper.platform or self.platform)
        if upper.python:
            merged = replace(merged, python=upper.python, free_threaded=upper.free_threaded)
        if upper.gpus is not None:
            # A driver belongs to its GPUs, so it is not kept for others.
            merged = replace(merged, gpus=upper.gpus, driver=None)
        return replace(merged, driver=upper.driver or merged.driver)

    def as_settings(self, *, patch: bool = False) -> dict[str, str | list[str]]:
        """What is known, under the names of the flags that would describe it again."""
        settings: dict[str, str | list[str]] = {}
        if self.python:
            release = ".".join(map(str, self.python.release[: 3 if patch else 2]))
            settings["python-version"] = release + "t" * self.free_threaded
        if self.platform:
            settings["platform"] = str(self.platform)
        if self.gpus is not None:
            settings["gpu"] = [str(gpu) for gpu in self.gpus] or ["none"]
        if self.driver:
            settings["driver"] = driver_text(self.driver)
        return settings

    def __str__(self) -> str:
        known = self.as_settings()
        parts = [f"Python {known['python-version']}"] if self.python else []
        parts += [str(self.platform)] if self.platform else []
        if self.gpus is not None:
            parts.append(" + ".join(map(_gpu_text, self.gpus)) or "no GPU")
        parts += [f"driver {known['driver']}"] if self.driver else []
        return ", ".join(parts) or "not set"


ASSUMED_TARGET = Target(Version("3.11"), Platform.parse("linux"))
"""For an answer that needs some target, and must be the same on every machine."""


def _gpu_text(gpu: Gpu) -> str:
    return f"capability {gpu}" if gpu.name == str(gpu.capability) else str(gpu)


def driver_text(driver: Version) -> str:
    """NVIDIA pads every part after the first to two digits, as in 580.95.05."""
    return ".".join(f"{part:02}" for part in driver.release)
