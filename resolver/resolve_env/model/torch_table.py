"""Which CUDA version, architectures and driver each torch build has."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from packaging.version import Version

from resolve_env.model.bounds import Bounds
from resolve_env.model.target import Platform
from resolve_env.model.torch_build import TorchBuild
from resolve_env.system.files import KNOWLEDGE, read_toml

BuildOf = Callable[[Version], TorchBuild | None]
"""The build behind a version of torch, or None where it is not known."""


@dataclass(frozen=True)
class _Row:
    torch: Bounds
    platforms: tuple[str, ...]
    variants: tuple[str, ...]
    build: TorchBuild


@dataclass(frozen=True)
class _Facts:
    releases: tuple[Version, ...]
    rows: tuple[_Row, ...]
    floors: dict[str, dict[str, str]]
    variants: tuple[str, ...]


def known_releases() -> tuple[Version, ...]:
    """Every torch release that the table covers, oldest first."""
    return _facts().releases


def known_variants() -> tuple[str, ...]:
    """The GPU builds on PyTorch's index, newest first."""
    return _facts().variants


def tabled_build(
    version: Version, platform: Platform | None, variant: str = ""
) -> TorchBuild | None:
    """The build that the local version names, or else `variant`, or else the default index's."""
    variant = (version.local or variant).removesuffix(".pypi.cudnn").removesuffix(".with")
    if variant.startswith(("cpu", "xpu", "rocm")):
        return TorchBuild("rocm" if variant.startswith("rocm") else variant[:3])
    if platform and platform.system == "macos":
        return TorchBuild("cpu")
    if platform and Version(version.public) in known_releases():
        for row in _facts().rows:
            if (
                variant in row.variants
                and version in row.torch
                and platform.is_one_of(row.platforms)
            ):
                return row.build
    digits = variant.removeprefix("cu")
    if variant.startswith("cu") and digits.isdigit() and len(digits) > 1:
        return TorchBuild("cuda", Version(f"{digits[:-1]}.{digits[-1]}"))
    return None


def driver_floor(cuda: Version, platform: Platform | None) -> Version | None:
    """The oldest driver that runs machine code built with this CUDA version."""
    floors = _facts().floors
    floor = floors.get(f"{cuda.major}.{cuda.minor}") or floors.get(str(cuda.major))
    system = "windows" if platform and platform.system == "windows" else "linux"
    return Version(floor[system]) if floor else None


def is_below(driver: Version, floor: Version) -> bool:
    """A bare branch, such as 525, stands for its current release."""
    return driver.release < floor.release[: len(driver.release)]


def newest_floor() -> Version:
    """A CUDA version past the table needs at least the driver that the newest one in it does."""
    return max(Version(floor["linux"]) for floor in _facts().floors.values())


@cache
def _facts() -> _Facts:
    data = read_toml(KNOWLEDGE / "hardware" / "torch.toml")
    rows = tuple(
        _Row(
            Bounds.parse(row["torch"]),
            tuple(row["platforms"]),
            tuple(row.get("variants", [""])),
            TorchBuild("cuda", Version(row["cuda"]), tuple(row["sm"]), tuple(row.get("ptx", ())))
            if "cuda" in row
            else TorchBuild("cpu"),
        )
        for row in data["build"]
    )
    return _Facts(
        tuple(map(Version, data["releases"])), rows, data["driver-floor"], tuple(data["variants"])
    )
