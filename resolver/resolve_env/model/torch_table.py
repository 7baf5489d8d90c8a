"""The table of torch builds: each one's CUDA version and architectures, and the driver it needs."""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec import Struct
from packaging.version import Version

from resolve_env.model.bounds import Bounds
from resolve_env.model.target import Platform
from resolve_env.model.torch_build import TorchBuild, variant_of_label


class _Row(Struct, frozen=True):
    """One build, and the releases, platforms and variants that have it."""

    releases: Bounds
    platforms: tuple[str, ...]
    variants: tuple[str, ...]
    """The default index's build is the variant ""."""
    build: TorchBuild


class TorchTable(Struct, frozen=True):
    """The content of hardware/torch.toml. A variant is the name of a build, such as cu128."""

    releases: tuple[Version, ...]
    """Every release that the table covers, oldest first."""
    variants: tuple[str, ...]
    """The GPU builds on PyTorch's index, newest first."""
    build_rules: tuple[str, ...]
    """The ids of the rules that another build of the same release may not break."""
    rows: tuple[_Row, ...]
    driver_floors: Mapping[str, Mapping[str, str]]
    cxx11_abi: Mapping[str, str]
    """The releases that have the C++11 ABI, by variant; "" stands for every other variant."""
    rocm_architectures: Mapping[str, list[str]]
    """The AMD GPUs that each variant has kernels for, where that is known."""

    @staticmethod
    def from_toml(data: Mapping[str, Any]) -> "TorchTable":
        return TorchTable(
            releases=tuple(map(Version, data["releases"])),
            variants=tuple(data["variants"]),
            build_rules=tuple(data["build-rules"]),
            rows=tuple(map(_read_row, data["build"])),
            driver_floors=data["driver-floor"],
            cxx11_abi=data["cxx11-abi"],
            rocm_architectures={key: text.split() for key, text in data["rocm"].items()},
        )

    def build(
        self, version: Version, platform: Platform | None, variant: str = ""
    ) -> TorchBuild | None:
        """Return the build behind a version of torch, or None if it is not known.

        The variant is that of the version's label, else the one given, else the default index's.
        """
        variant = variant_of_label(version.local or variant)
        for backend in ("cpu", "xpu", "rocm"):
            if variant.startswith(backend):
                return TorchBuild(backend)
        if platform and platform.system == "macos":
            return TorchBuild("cpu")
        if platform and Version(version.public) in self.releases:
            for row in self.rows:
                fits = variant in row.variants and platform.is_one_of(row.platforms)
                if fits and version in row.releases:
                    return row.build
        cuda = cuda_of_variant(variant)
        return TorchBuild("cuda", cuda) if cuda else None

    def may_run_on(self, variant: str, capability: Version) -> bool:
        """Whether a variant may have kernels for a GPU: some known build has, or none is known."""
        builds = [row.build for row in self.rows if variant in row.variants]
        return not builds or any(build.has_kernels_for(capability) for build in builds)

    def has_cxx11_abi(self, version: Version, platform: Platform | None) -> bool | None:
        """Whether a build has the C++11 ABI; None if that is not known."""
        variant = variant_of_label(version.local or "")
        is_known = not version.is_prerelease and (
            variant in ("", "cpu") or cuda_of_variant(variant)
        )
        if not (is_known and platform and platform.is_one_of(("linux-x86_64",))):
            return None
        return version in Bounds(self.cxx11_abi.get(variant, self.cxx11_abi[""]))

    def is_built_for(self, architecture: str) -> bool:
        """Whether any ROCm build has kernels for an AMD architecture."""
        return any(architecture in each for each in self.rocm_architectures.values())

    def rocm_variants_for(self, architectures: Collection[str]) -> list[str]:
        """Return the ROCm builds that have kernels for these GPUs, newest first; failing that, all.

        A build whose list is not known is taken to keep that of the one before it.
        """
        rocm = [variant for variant in self.variants if variant.startswith("rocm")]
        fitting = []
        built_for: list[str] = []
        for variant in reversed(rocm):
            built_for = self.rocm_architectures.get(variant, built_for)
            if set(built_for).issuperset(architectures):
                fitting.append(variant)
        return fitting[::-1] or rocm

    def driver_floor(self, cuda: Version, platform: Platform | None) -> Version | None:
        """Return the oldest driver that runs machine code built with this CUDA version."""
        exact = self.driver_floors.get(f"{cuda.major}.{cuda.minor}")
        floors = exact or self.driver_floors.get(str(cuda.major))
        system = "windows" if platform and platform.system == "windows" else "linux"
        return Version(floors[system]) if floors else None

    @property
    def highest_driver_floor(self) -> Version:
        """The driver that the table's newest CUDA needs. Any later CUDA needs at least that."""
        return max(Version(floors["linux"]) for floors in self.driver_floors.values())


def cuda_of_variant(variant: str) -> Version | None:
    """Return 12.8 for cu128, and None for a variant that is not for CUDA."""
    digits = variant.removeprefix("cu")
    if variant.startswith("cu") and digits.isdigit() and len(digits) > 1:
        return Version(f"{digits[:-1]}.{digits[-1]}")
    return None


def is_driver_below(driver: Version, floor: Version) -> bool:
    """Whether a driver is too old. A bare branch, such as 525, stands for its current release."""
    return driver.release < floor.release[: len(driver.release)]


def _read_row(row: Mapping[str, Any]) -> _Row:
    build = TorchBuild("cpu")
    if "cuda" in row:
        build = TorchBuild(
            "cuda", Version(row["cuda"]), tuple(row["sm"]), tuple(row.get("ptx", ()))
        )
    variants = tuple(row.get("variants", [""]))
    return _Row(Bounds.parse(row["torch"]), tuple(row["platforms"]), variants, build)
