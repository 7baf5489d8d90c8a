"""What the CUDA code in packages other than torch can run on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from msgspec import Struct, convert
from packaging.version import Version

from resolve_env.model.bounds import Bounds
from resolve_env.model.target import Platform
from resolve_env.model.torch_build import TorchBuild, architecture_of

READ_PLATFORM = "linux-x86_64"
"""The platform whose wheels are read. The others are taken to have the same CUDA version."""


class CudaPackage(Struct, frozen=True, forbid_unknown_fields=True):
    """One entry of hardware/cuda-packages.toml, which describes the keys."""

    names: tuple[str, ...]
    cuda: str = ""
    least: dict[str, str] = {}
    read: str = ""
    since: str = "0"
    sources: tuple[str, ...] = ()


class WheelRow(Struct, frozen=True, forbid_unknown_fields=True):
    """What a run of releases was built for."""

    first: str
    last: str
    cuda: str
    sm: tuple[int, ...]
    ptx: tuple[int, ...]


class CudaTable(Struct, frozen=True):
    """The makers' own statements, and what was read from the wheels."""

    packages: dict[str, CudaPackage]
    rows: dict[str, tuple[WheelRow, ...]]
    """For each package that is read, oldest first."""

    @staticmethod
    def from_toml(stated: Mapping[str, Any], read: Mapping[str, Any]) -> "CudaTable":
        entries = convert(stated["package"], list[CudaPackage])
        packages = {name: entry for entry in entries for name in entry.names}
        return CudaTable(packages, convert(read, dict[str, tuple[WheelRow, ...]]))

    def build(self, name: str, version: Version, platform: Platform | None) -> TorchBuild | None:
        """Return what a release was built for, or None if that is not known."""
        if name not in self.packages or version.local:
            return None
        entry = self.packages[name]
        if entry.read:
            return self._as_read(name, version, platform)
        least = next(text for bounds, text in entry.least.items() if version in Bounds(bounds))
        # These can compile their kernels for any later GPU, as if from PTX.
        lowest = architecture_of(Version(least))
        return TorchBuild("cuda", Version(entry.cuda), (lowest,), (lowest,), least=lowest)

    def edges(self, name: str) -> list[str]:
        """Return ranges whose bounds are the releases at which a package's build changes."""
        stated = self.packages[name].least if name in self.packages else ()
        return [*stated, *(f">={row.first},<={row.last}" for row in self.rows.get(name, ()))]

    def _as_read(self, name: str, version: Version, platform: Platform | None) -> TorchBuild | None:
        begun = [row for row in self.rows.get(name, ()) if version in Bounds(f">={row.first}")]
        if not begun:
            return None
        row = begun[-1]
        if not row.cuda:
            return None  # The file that was read does not say.
        build = TorchBuild("cuda", Version(row.cuda), row.sm, row.ptx)
        if not (platform and platform.is_one_of((READ_PLATFORM,))):
            return replace(build, sm=(), ptx=())
        if row is self.rows[name][-1] and version not in Bounds(f"<={row.last}"):
            # A later release may add GPUs, but is not expected to take back old ones.
            return replace(build, sm=(), ptx=(), least=min((*row.sm, *row.ptx), default=0))
        return build
