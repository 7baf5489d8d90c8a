"""The torch that is installed, and whether its companions were built to go with it."""

import re
from collections.abc import Iterator
from pathlib import Path

from resolve_env.machine.installed import Distribution, Installed
from resolve_env.machine.installer import pip_text
from resolve_env.machine.interpreter import Environment
from resolve_env.model.finding import Finding
from resolve_env.model.torch_build import ARCHITECTURES_FILE, VERSION_FILE, TorchBuild, read_build
from resolve_env.model.url import TORCH_INDEX

_VARIANT = re.compile(r"__version__ *= *['\"][^+'\"]*\+(cpu|cu\d+)")


def installed_build(torch: Distribution, *, architectures: bool) -> TorchBuild | None:
    """From its own files, since conda and source builds differ from the index's."""
    site = torch.path.parent
    if not (text := _text(site / VERSION_FILE)):
        return None
    return read_build(text, _chunks(site / ARCHITECTURES_FILE) if architectures else ())


def mixed_builds(installed: Installed, environment: Environment) -> Iterator[Finding]:
    torch = installed.distributions.get("torch")
    if not (torch and (ours := _variant(torch))):
        return
    for name in ("torchvision", "torchaudio"):
        companion = installed.distributions.get(name)
        if not (companion and (theirs := _variant(companion))) or theirs == ours:
            continue
        both_cuda = "cpu" not in (ours, theirs)
        # At import, torchvision compares the major versions of CUDA, and torchaudio the minor too.
        if (
            both_cuda
            and ours[:4] == theirs[:4]
            and (name == "torchvision" or _is_lenient(companion))
        ):
            continue
        wanted = f"{name}=={companion.version.public}+{ours}"
        yield Finding(
            id="mixed-cuda",
            severity="error" if both_cuda else "warning",
            packages={"torch": str(torch.version), name: str(companion.version)},
            summary=f"torch is a {ours} build, but {name} is a {theirs} build",
            remedy=f"Install torch and {name} in one command, from one index.",
            cause=f"{name} is compiled for one build of torch, and its metadata names none.",
            symptom="PyTorch and its companion were compiled with different CUDA versions"
            * both_cuda,
            sources=(VERSION_FILE, f"{name}/version.py"),
            fix=pip_text(
                environment, "install", "--no-deps", wanted, "-i", f"{TORCH_INDEX}/{ours}"
            ),
        )


def _is_lenient(torchaudio: Distribution) -> bool:
    return torchaudio.version.release > (2, 11, 0)


def _variant(distribution: Distribution) -> str:
    found = _VARIANT.search(_text(distribution.path.parent / distribution.name / "version.py"))
    return found[1] if found else ""


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _chunks(path: Path) -> Iterator[bytes]:
    if path.is_file():
        with path.open("rb") as file:
            yield from iter(lambda: file.read(4 << 20), b"")
