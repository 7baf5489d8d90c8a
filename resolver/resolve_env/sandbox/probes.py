"""The probes that `verify` runs: small programs that do real work with the installed packages."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
from packaging.version import Version

from resolve_env.knowledge import Knowledge
from resolve_env.model.target import Gpu, Target
from resolve_env.system.files import read_text, read_toml

_NO_TARGET_GPU = "the target has no NVIDIA GPU; name one with --gpu"


@dataclass(frozen=True)
class ProbeScript:
    """A program to run in an environment. It passes if it exits with status 0."""

    name: str
    package: str
    """The package that it tries out."""
    code: str
    arguments: tuple[str, ...] = ()
    obstacle: str = ""
    """Why it cannot run, if that is known beforehand."""


class _Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """One probe in probes.toml, which describes these keys."""

    name: str
    script: str
    when: tuple[str, ...]
    needs: tuple[str, ...] = ()
    gpu: Literal["", "machine", "target", "both"] = ""
    meant_by: tuple[str, ...] = ()
    least_capability: str = "0"

    def is_planned(
        self, installed: Collection[str], direct: Collection[str], target: Target
    ) -> bool:
        is_meant = not self.meant_by or any(name in direct for name in self.meant_by)
        has_its_target = self.gpu != "both" or bool(target.nvidia_gpus)
        return is_meant and has_its_target and all(name in installed for name in self.when)

    def supports(self, gpu: Gpu) -> bool:
        return gpu.capability is None or gpu.capability >= Version(self.least_capability)


class BuiltInProbes:
    """The probes of the knowledge base."""

    def __init__(self, knowledge: Knowledge) -> None:
        self._folder = knowledge.probes_folder / "verify"
        data = read_toml(self._folder / "probes.toml")
        self._entries = msgspec.convert(data["probe"], list[_Entry])
        self._no_gpu_errors: list[str] = data["no-gpu-errors"]

    def scripts_for(
        self,
        installed: Collection[str],
        direct: Collection[str],
        target: Target,
        gpus_here: Sequence[Gpu],
    ) -> Iterator[ProbeScript]:
        """Yield the probes that these packages call for, including those that cannot run."""
        for entry in self._entries:
            if not entry.is_planned(installed, direct, target):
                continue
            targeted = [gpu for gpu in target.nvidia_gpus if gpu.capability]
            supported = filter(entry.supports, targeted)
            capabilities = tuple(dict.fromkeys(str(gpu.capability) for gpu in supported))
            too_old = f"{entry.when[0]} never supported a GPU below {entry.least_capability}"
            obstacle = ""
            if lacking := [name for name in entry.needs if name not in installed]:
                obstacle = f"{' and '.join(lacking)} is not installed"
            elif entry.gpu == "machine" and not any(map(entry.supports, gpus_here)):
                obstacle = too_old if gpus_here else "this machine has no GPU"
            elif entry.gpu == "both" and not any(gpu.is_nvidia for gpu in gpus_here):
                obstacle = "this machine has no NVIDIA GPU"
            elif entry.gpu == "target" and not capabilities:
                obstacle = too_old if targeted else _NO_TARGET_GPU
            yield ProbeScript(
                name=entry.name.format(capabilities=" and ".join(capabilities) or "the GPU"),
                package=entry.when[0],
                code=read_text(self._folder / entry.script),
                arguments={"target": capabilities, "both": ("gpu",)}.get(entry.gpu, ()),
                obstacle=obstacle,
            )

    def asks_for_a_gpu(self, error: str) -> bool:
        """Whether an error says only that the package will not start without a GPU."""
        return any(text in error for text in self._no_gpu_errors)
