"""What `verify` tries in an environment."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from resolve_env.model.target import Target
from resolve_env.system.files import KNOWLEDGE, read_text

WANTS_A_GPU = re.compile(
    r"Found no NVIDIA driver|No CUDA GPUs|libcuda\.so\.1: cannot open|You need a GPU"
    r"|only works on NVIDIA|No NVIDIA GPU found|0 active drivers"
)
# Each script, what it shows, and the packages that it needs. The first of those calls for it.
_ON_THE_CPU = (
    ("torch_numpy", "a tensor to NumPy", ("torch", "numpy")),
    ("torch_adamw", "an AdamW step", ("torch",)),
    ("trainer_step", "a Trainer step", ("transformers", "torch")),
    ("lora_step", "a LoRA step", ("peft", "transformers", "torch")),
    ("local_dataset", "a local dataset", ("datasets",)),
    ("gradio_page", "a gradio page", ("gradio",)),
)


@dataclass(frozen=True)
class ProbeScript:
    name: str
    package: str
    code: str
    words: tuple[str, ...] = ()
    obstacle: str = ""
    """Why it cannot run, if that is known beforehand."""


def trials(installed: Collection[str], target: Target, *, has_gpu: bool) -> Iterator[ProbeScript]:
    for script, name, needs in _ON_THE_CPU:
        if needs[0] in installed:
            lacking = [package for package in needs if package not in installed]
            yield ProbeScript(name, needs[0], _code(script), (), _without(lacking))
    capabilities = tuple(
        dict.fromkeys(str(x.capability) for x in target.nvidia_gpus if x.capability)
    )
    no_gpu = "" if has_gpu else "this machine has no GPU"
    if "triton" in installed:
        name = f"compiling an fp16 dot kernel for {' and '.join(capabilities) or 'the GPU'}"
        unset = "" if capabilities else "the target has no NVIDIA GPU; name one with --gpu"
        yield ProbeScript(name, "triton", _code("triton_dot"), capabilities, unset)
    if "torch" in installed:
        yield ProbeScript("a matrix product on the GPU", "torch", _code("gpu_matmul"), (), no_gpu)
        if "triton" in installed:
            yield ProbeScript(
                "an fp16 dot kernel on the GPU", "triton", _code("triton_dot"), (), no_gpu
            )


def _code(script: str) -> str:
    return read_text(KNOWLEDGE / "probes" / "verify" / f"{script}.py")


def _without(packages: list[str]) -> str:
    return f"{' and '.join(packages)} is not installed" if packages else ""
