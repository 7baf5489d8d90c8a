"""What one build of torch can run on, and how to read that from its files."""

import re
from collections.abc import Iterable

from msgspec import Struct
from packaging.version import Version

TORCH = "torch"
"""The package whose builds the rule format and --torch-backend describe."""
VARIANT = re.compile(r"cpu|xpu|cu\d{2,3}|rocm\d+(\.\d+)+")
"""The name of a build, as in the label of 2.8.0+cu128."""

VERSION_FILE = "torch/version.py"
ARCHITECTURES_FILE = "torch/lib/libtorch_python.so"
"""It holds the text that torch.cuda.get_arch_list() returns."""

_ARCHITECTURE = rb"(?:sm|compute)_\d{2,3}[af]?"
_ARCHITECTURE_LIST = re.compile(rb"\0(%s(?: %s)+) ?\0" % (_ARCHITECTURE, _ARCHITECTURE))
_LONGEST_ARCHITECTURE_LIST = 512
# Tegra chips run only code that was built for them, not that of a lower minor version.
_TEGRA = {53, 62, 72, 87, 101}
_ORDINARY_FROM_CUDA_13_2 = {72, 87}


class TorchBuild(Struct, frozen=True):
    """One build of torch, or of another package that carries CUDA code.

    An architecture is a compute capability times ten, so 7.5 is 75.
    """

    backend: str
    """cuda, rocm, xpu or cpu."""
    cuda: Version | None = None
    sm: tuple[int, ...] = ()
    """The architectures that have machine code; empty where they are not known."""
    ptx: tuple[int, ...] = ()
    """The architectures that have PTX, which the driver can compile for newer GPUs."""
    least: int = 0
    """The lowest architecture that it supports, where that is known apart from the lists."""

    @property
    def is_fully_known(self) -> bool:
        """Whether there is nothing more to learn: only a CUDA build needs its architectures."""
        return bool(self.sm) or not self.cuda

    def has_kernels_for(self, capability: Version) -> bool:
        """Whether it runs on a GPU. Machine code for X.y runs on X.z if z >= y, and PTX on any."""
        chip = architecture_of(capability)
        is_recent = self.cuda is not None and self.cuda >= Version("13.2")
        if self.least:
            return chip >= self.least
        if chip in _TEGRA and not (is_recent and chip in _ORDINARY_FROM_CUDA_13_2):
            return chip in self.sm
        same_family = [sm for sm in self.sm if sm // 10 == capability.major and sm not in _TEGRA]
        return any(architecture <= chip for architecture in (*same_family, *self.ptx))

    def __str__(self) -> str:
        return f"CUDA {self.cuda}" if self.cuda else self.backend.upper()


def architecture_of(capability: Version) -> int:
    """Return 75 for the compute capability 7.5."""
    return capability.major * 10 + capability.minor


def variant_of_label(label: str) -> str:
    """Return the build that a local version names. Some old labels add a remark on cuDNN."""
    return label.removesuffix(".pypi.cudnn").removesuffix(".with")


def read_build(version_file: str, library: Iterable[bytes]) -> TorchBuild:
    """Return a build, from the text of VERSION_FILE and the chunks of ARCHITECTURES_FILE.

    Chunks are taken only until the architectures have been found.
    """
    toolkits = dict(re.findall(r"^(cuda|hip|xpu)\b[^=\n]*= *['\"]([\d.]+)", version_file, re.M))
    if "cuda" not in toolkits:
        if "hip" in toolkits:
            return TorchBuild("rocm")
        return TorchBuild("xpu" if "xpu" in toolkits else "cpu")
    cuda = Version(toolkits["cuda"].strip("."))
    window = b""
    for chunk in library:
        window = window[-_LONGEST_ARCHITECTURE_LIST:] + chunk
        if found := _ARCHITECTURE_LIST.search(window):
            sm = tuple(map(int, re.findall(rb"sm_(\d+)", found[1])))
            ptx = tuple(map(int, re.findall(rb"compute_(\d+)", found[1])))
            return TorchBuild("cuda", cuda, sm, ptx)
    return TorchBuild("cuda", cuda)
