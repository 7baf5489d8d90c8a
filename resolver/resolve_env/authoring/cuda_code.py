"""Reading from a file of a wheel which CUDA version and which GPUs it was built for."""

import re
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# nvcc's container of kernels: a magic number, version 1, a header of 16 bytes, and the size.
_CONTAINER_START = b"\x50\xed\x55\xba\x01\x00\x10\x00"
_CONTAINER = struct.Struct("<8xQ")
_ENTRY = struct.Struct("<H2xIQ12xI")
"""Its kind, the sizes of its header and of its content, and its architecture."""
_PTX, _MACHINE_CODE = 1, 2
_CUDA_LIBRARY = re.compile(rb"libcu(?:dart|blas(?:Lt)?)\.so\.(\d\d)")
_STATED_CUDA = re.compile(rb"""['"]cuda_version['"][:,] *['"](\d+)""")
_STATED_ARCHITECTURE = re.compile(rb"\b(sm|compute)_(\d+)")
# How much of a chunk is searched again with the next, so that nothing is lost between the two.
_OVERLAP = 64


class CudaCode(NamedTuple):
    """A major version of CUDA, and the architectures that have machine code and PTX."""

    cuda: str
    sm: tuple[int, ...]
    ptx: tuple[int, ...]


def code_in_library(chunks: Iterable[bytes]) -> CudaCode:
    """Return what the kernels of a shared library are for. One kernel for a GPU is enough."""
    reader = _Reader(iter(chunks))
    found: dict[int, set[int]] = {_PTX: set(), _MACHINE_CODE: set()}
    while reader.skip_to(_CONTAINER_START):
        for kind, architecture in _entries(reader):
            found.setdefault(kind, set()).add(architecture)
    cuda = max(reader.cuda_versions, default=b"").decode()
    return CudaCode(cuda, tuple(sorted(found[_MACHINE_CODE])), tuple(sorted(found[_PTX])))


def code_in_build_info(text: bytes) -> CudaCode:
    """Return what a record of a build states. There, `compute_90` is machine code and PTX."""
    cuda = _STATED_CUDA.search(text)
    stated = [(kind, int(number)) for kind, number in _STATED_ARCHITECTURE.findall(text)]
    sm = sorted({number for _, number in stated})
    ptx = sorted({number for kind, number in stated if kind == b"compute"})
    return CudaCode(cuda[1].decode() if cuda else "", tuple(sm), tuple(ptx))


class _Reader:
    """Goes once through a file that is too large to hold, noting the CUDA libraries it names."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.cuda_versions: set[bytes] = set()
        self._chunks = chunks
        self._window = b""
        self._position = 0

    def skip_to(self, mark: bytes) -> bool:
        """Move to the next such bytes, and return whether there are any."""
        while (found := self._window.find(mark, self._position)) < 0:
            self._position = max(self._position, len(self._window) - len(mark))
            if not self._read_more():
                return False
        self._position = found
        return True

    def fields(self, layout: struct.Struct) -> tuple[int, ...] | None:
        """Return the fields that lie here, without moving; None at the end of the file."""
        while self._position + layout.size > len(self._window):
            if not self._read_more():
                return None
        return layout.unpack_from(self._window, self._position)

    def skip(self, size: int) -> None:
        """Move forwards."""
        self._position += size

    def _read_more(self) -> bool:
        chunk = next(self._chunks, None)
        if chunk is None:
            return False
        dropped = max(min(self._position, len(self._window) - _OVERLAP), 0)
        self._window = self._window[dropped:] + chunk
        self._position -= dropped
        self.cuda_versions.update(_CUDA_LIBRARY.findall(self._window))
        return True


def _entries(reader: _Reader) -> Iterator[tuple[int, int]]:
    """Yield the kind and the architecture of each entry in the container that starts here."""
    (left,) = reader.fields(_CONTAINER) or (0,)
    reader.skip(_CONTAINER.size)
    while left > 0 and (entry := reader.fields(_ENTRY)):
        kind, header_size, content_size, architecture = entry
        size = header_size + content_size
        if header_size < _ENTRY.size or size > left:
            return  # Other data had the container's first bytes by chance.
        yield kind, architecture
        reader.skip(size)
        left -= size
