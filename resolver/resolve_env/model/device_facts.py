"""Which packages would not use a GPU. hardware/devices.toml describes the keys."""

from msgspec import Struct

from resolve_env.model.rule import Severity


class CpuFallback(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """A framework that runs on the CPU of a machine with a GPU."""

    package: str
    wanted_by: tuple[str, ...]
    platforms: tuple[str, ...]
    severity: Severity
    cause: str
    remedy: str
    sources: tuple[str, ...]
    releases: str = "*"
    vendor: str = "nvidia"
    unless: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    symptom: str = ""


class DeviceFacts(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """The whole of that file."""

    needs_cuda: tuple[str, ...]
    cuda_unless_built_for_rocm: tuple[str, ...]
    cuda_or_rocm: tuple[str, ...]
    runs_on_cpu: tuple[CpuFallback, ...]

    @property
    def useless_on_a_mac(self) -> tuple[str, ...]:
        """The patterns of the names that need a GPU which no Mac has."""
        return (*self.needs_cuda, *self.cuda_or_rocm)
