"""What one build of torch can run on, and how to read that from its files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.version import Version

TORCH = "torch"
"""The package whose builds the rule format and --torch-backend describe."""

VERSION_FILE = "torch/version.py"
# It holds the text that torch.cuda.get_arch_list() returns.
ARCHITECTURES_FILE = "torch/lib/libtorch_python.so"

_TOKEN = rb"(?:sm|compute)_\d{2,3}[af]?"
_ARCHITECTURES = re.compile(rb"\0(%s(?: %s)+) ?\0" % (_TOKEN, _TOKEN))
# Tegra chips run only code that was built for them, not that of a lower minor version.
_TEGRA = {53, 62, 72, 87, 101}
_TEGRA_ADMITTED_FROM_CUDA_13_2 = {72, 87}


@dataclass(frozen=True)
class TorchBuild:
    backend: str
    """cuda, rocm, xpu or cpu."""
    cuda: Version | None = None
    sm: tuple[int, ...] = ()
    """Architectures with machine code; empty where they are not known."""
    ptx: tuple[int, ...] = ()

    def has_kernels_for(self, capability: Version) -> bool:
        """Machine code for X.y runs on X.z when z >= y; PTX runs on anything newer."""
        chip = capability.major * 10 + capability.minor
        admitted = chip in _TEGRA_ADMITTED_FROM_CUDA_13_2 and self.cuda is not None
        if chip in _TEGRA and not (admitted and self.cuda and self.cuda >= Version("13.2")):
            return chip in self.sm
        same_family = (sm for sm in self.sm if sm // 10 == capability.major and sm not in _TEGRA)
        return any(sm <= chip for sm in (*same_family, *self.ptx))

    def __str__(self) -> str:
        return f"CUDA {self.cuda}" if self.cuda else self.backend.upper()


def read_build(version_file: str, library: Iterable[bytes]) -> TorchBuild:
    """From the text of VERSION_FILE and as many chunks of ARCHITECTURES_FILE as it takes."""
    values = dict(re.findall(r"^(cuda|hip|xpu)\b[^=\n]*= *['\"]([\d.]+)", version_file, re.M))
    if "cuda" not in values:
        return TorchBuild("rocm" if "hip" in values else "xpu" if "xpu" in values else "cpu")
    cuda, window = Version(values["cuda"].strip(".")), b""
    for chunk in library:
        window = window[-512:] + chunk
        if found := _ARCHITECTURES.search(window):
            sm, ptx = (re.findall(kind + rb"_(\d+)", found[1]) for kind in (b"sm", b"compute"))
            return TorchBuild("cuda", cuda, tuple(map(int, sm)), tuple(map(int, ptx)))
    return TorchBuild("cuda", cuda)
