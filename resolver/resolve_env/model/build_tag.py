"""The label of a wheel that was compiled against one torch, such as +cu12torch2.8 or +pt24cu121."""

import re

from msgspec import Struct
from packaging.version import Version

# With a dot, as in torch2.4.0; or without, as in pt24, pt113 and torch230.
_DOTTED_TORCH = re.compile(r"(?:torch|pt)([12])\.(\d{1,2})")
_SHORT_TORCH = re.compile(r"pt([12])(\d{1,2})(?![\d.])|torch([12])(\d{1,2})\d(?![\d.])")
_CUDA = re.compile(r"cu(?:da)?(1\d)\.?(\d)?")
_ABI = re.compile(r"cxx11abi(true|false)")


class BuildTag(Struct, frozen=True):
    """What a label says of the torch that a wheel needs."""

    torch: tuple[int, int]
    """Its major and minor version."""
    backend: str = ""
    """cuda, rocm or cpu; empty if the label does not say."""
    cuda: tuple[int, ...] = ()
    """The major version, and the minor one if the label has it."""
    cxx11_abi: bool | None = None

    @staticmethod
    def of(version: Version) -> "BuildTag | None":
        """Return the tag in a version's label, or None if it names no torch."""
        label = version.local or ""
        torch = _DOTTED_TORCH.search(label) or _SHORT_TORCH.search(label)
        if torch is None:
            return None
        major, minor = map(int, filter(None, torch.groups()))
        cuda, abi = _CUDA.search(label), _ABI.search(label)
        other = next((backend for backend in ("rocm", "cpu") if backend in label), "")
        return BuildTag(
            (major, minor),
            backend="cuda" if cuda else other,
            cuda=tuple(map(int, filter(None, cuda.groups()))) if cuda else (),
            cxx11_abi=abi[1] == "true" if abi else None,
        )

    @property
    def torch_text(self) -> str:
        """The version of torch, as in "2.8"."""
        return "{}.{}".format(*self.torch)
