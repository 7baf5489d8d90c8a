"""What the CUDA code in packages other than torch can run on."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, convert
from packaging.version import Version

from resolve_env.model.bounds import Bounds
from resolve_env.model.copies import replace
from resolve_env.model.target import Platform
from resolve_env.model.torch_build import TorchBuild, architecture_of

READ_PLATFORM = "linux-x86_64"
"""The platform whose wheels are read. The others are taken to have the same CUDA version."""


class CudaPackage(Struct, frozen=True, forbid_unknown_fields=True):
    """One entry of hardware/cuda-packages.toml, which describes the keys."""

    names: tuple[str, ...]
    releases: str = "*"
    cuda: str = ""
    least: str = ""
    read: str = ""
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

    entries: tuple[CudaPackage, ...]
    rows: dict[str, tuple[WheelRow, ...]]
    """For each package that is read, oldest first."""

    @staticmethod
    def from_toml(stated: Mapping[str, Any], read: Mapping[str, Any]) -> "CudaTable":
        entries = convert(stated["package"], tuple[CudaPackage, ...])
        return CudaTable(entries, convert(read, dict[str, tuple[WheelRow, ...]]))

    def build(self, name: str, version: Version, platform: Platform | None) -> TorchBuild | None:
        """Return what a release was built for, or None if that is not known."""
        own = (each for each in self.entries if name in each.names)
        entry = next((each for each in own if version in Bounds(each.releases)), None)
        if entry is None or version.local:
            return None
        if entry.read:
            return self._as_read(name, version, platform, entry.cuda)
        # These can compile their kernels for any later GPU, as if from PTX.
        lowest = architecture_of(Version(entry.least))
        return TorchBuild("cuda", Version(entry.cuda), (lowest,), (lowest,), least=lowest)

    def is_before_the_table(self, name: str, version: Version) -> bool:
        """Whether a release is older than any whose wheel was read."""
        return name in self.rows and all(version < Version(row.first) for row in self.rows[name])

    def edges(self, name: str) -> list[str]:
        """Return ranges whose bounds are the releases at which a package's build changes."""
        stated = (each.releases for each in self.entries if name in each.names)
        return [*stated, *(f">={row.first},<={row.last}" for row in self.rows.get(name, ()))]

    def _as_read(
        self, name: str, version: Version, platform: Platform | None, stated_cuda: str
    ) -> TorchBuild | None:
        begun = [row for row in self.rows.get(name, ()) if version in Bounds(f">={row.first}")]
        if not begun:
            return None
        row = begun[-1]
        cuda = row.cuda or stated_cuda
        if not cuda:
            return None  # The file that was read does not say.
        build = TorchBuild("cuda", Version(cuda), row.sm, row.ptx)
        if not (platform and platform.is_one_of((READ_PLATFORM,))):
            return replace(build, sm=(), ptx=())
        if row is self.rows[name][-1] and version not in Bounds(f"<={row.last}"):
            # A later release may add GPUs, but is not expected to take back old ones.
            return replace(build, sm=(), ptx=(), least=min((*row.sm, *row.ptx), default=0))
        return build
