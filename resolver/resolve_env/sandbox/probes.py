"""The probes that `verify` runs: small programs that do real work with the installed packages."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

import msgspec

from resolve_env.knowledge import Knowledge
from resolve_env.model.target import Target
from resolve_env.system.files import read_text, read_toml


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


class _Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One probe in probes.toml, which describes these keys."""

    name: str
    script: str
    when: tuple[str, ...]
    needs: tuple[str, ...] = ()
    gpu: Literal["", "machine", "target"] = ""


class BuiltInProbes:
    """The probes of the knowledge base."""

    def __init__(self, knowledge: Knowledge) -> None:
        self._folder = knowledge.probes_folder / "verify"
        data = read_toml(self._folder / "probes.toml")
        self._entries = msgspec.convert(data["probe"], list[_Entry])
        self._no_gpu_errors: list[str] = data["no-gpu-errors"]

    def scripts_for(
        self, installed: Collection[str], target: Target, *, has_gpu: bool
    ) -> Iterator[ProbeScript]:
        """Yield the probes that these packages call for, including those that cannot run."""
        known = [str(gpu.capability) for gpu in target.nvidia_gpus if gpu.capability]
        capabilities = tuple(dict.fromkeys(known))
        for entry in self._entries:
            if not all(name in installed for name in entry.when):
                continue
            obstacle = ""
            if lacking := [name for name in entry.needs if name not in installed]:
                obstacle = f"{' and '.join(lacking)} is not installed"
            elif entry.gpu == "machine" and not has_gpu:
                obstacle = "this machine has no GPU"
            elif entry.gpu == "target" and not capabilities:
                obstacle = "the target has no NVIDIA GPU; name one with --gpu"
            yield ProbeScript(
                name=entry.name.format(capabilities=" and ".join(capabilities) or "the GPU"),
                package=entry.when[0],
                code=read_text(self._folder / entry.script),
                arguments=capabilities if entry.gpu == "target" else (),
                obstacle=obstacle,
            )

    def asks_for_a_gpu(self, error: str) -> bool:
        """Whether an error says only that the package will not start without a GPU."""
        return any(text in error for text in self._no_gpu_errors)
