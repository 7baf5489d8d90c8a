"""The binaries of one distribution that use NumPy or torch: read once, then remembered."""

import mmap
import os
import re
import zlib
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from resolve_env.audits.elf import DamagedError, Elf, is_elf, mapped
from resolve_env.machine.installed import Distribution
from resolve_env.machine.interpreter import Environment
from resolve_env.model.numpy_marks import ARRAY_API, VERSION_MARKS, NumpyUse, numpy_use
from resolve_env.model.side_code import SIDE_FOLDERS
from resolve_env.system.cache import Cache

MOST_PATHS_SHOWN = 5
"""How many binaries a finding lists as its sources."""

# Such as libc10.so, libc10_cuda.so, libtorch_python.so and libtorch_cuda_linalg.so.
TORCH_LIBRARY = re.compile(
    r"lib(c10(_cuda|_hip|_xpu)?|torch(_(cpu|python|hip|xpu|cuda(_cu|_cpp|_linalg)?))?)\.so$"
)
# Itanium C++ ABI 5.1: a nested name, or its vtable, typeinfo, thunk or guard; then torch's C API.
_TORCH_SYMBOL = re.compile(
    r"_Z(T[VIST]|GV|Thn?\d+_)?N[rVK]*[RO]?(2at|3c10|4c10d|5torch|6caffe2)|aoti_torch_"
)
# torch's stable interface. Anybody might use this prefix, so it counts only if torch is linked.
_STABLE_SYMBOL_PREFIX = "torch_"
# The path at the start of a line of a RECORD, if it is that of a shared library.
_BINARY_IN_RECORD = re.compile(r"^([^,\n]*\.(?:so(?:\.\d+)*|pyd|dll|dylib)),", re.M)
# A folder or a part of a file's name, as in `tests/`, `_test_ops.so` and `libtesting.so`.
_SIDE_CODE = re.compile(rf"(^|[/_])(lib)?({SIDE_FOLDERS}|testing|testdata)[/_.]")
# The `311` of `_C.cpython-311-x86_64-linux-gnu.so` or of `_C.cp311-win_amd64.pyd`.
_PYTHON_TAG = re.compile(r"\.(?:cpython-|cp)(3\d+)")

_CHUNK_BYTES = 4 << 20


class Binary(Struct, frozen=True):
    """One shared library, with what it needs of NumPy and torch."""

    path: str
    """As the distribution's record gives it."""
    stamp: str
    """Its `file_stamp` when it was read."""
    numpy: NumpyUse
    needed: tuple[str, ...] = ()
    """The libraries that it links to."""
    torch_symbols: tuple[str, ...] = ()
    """The symbols that it expects torch to define."""

    @property
    def uses_torch(self) -> bool:
        """Whether it needs any of torch's symbols or libraries."""
        return bool(self.torch_symbols) or any(map(TORCH_LIBRARY.match, self.needed))


class Contents(Struct, frozen=True):
    """A distribution's binaries that use NumPy or torch, and the paths that could not be read."""

    binaries: tuple[Binary, ...] = ()
    unreadable: tuple[str, ...] = ()


def binary_paths(owner: Distribution) -> list[str]:
    """Return the paths of the shared libraries in a distribution's record."""
    return _BINARY_IN_RECORD.findall(owner.record)


def file_name(path: str) -> str:
    """Return the last part of a path from a record."""
    return path.rpartition("/")[2]


def file_stamp(path: Path) -> str:
    """Return a text that changes when a file does, as `size:time`; "" if there is no such file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}"


def install_stamp(owner: Distribution) -> str:
    """Return a text that changes at a reinstall.

    It covers the record's hashes, so it changes even where images reset file times.
    """
    checksum = zlib.crc32(owner.record.encode())
    return f"{owner.path}:{file_stamp(owner.path / 'RECORD')}:{checksum}"


def contents_of(owner: Distribution, environment: Environment) -> Contents:
    """Return a distribution's binaries that use NumPy or torch, and that its Python may load."""
    if not any(suffix in owner.record for suffix in (".so", ".pyd", ".dylib")):
        return Contents()
    python = f"{environment.python.major}{environment.python.minor}"
    site = owner.path.parent
    cache = Cache("native-contents-1")
    key = f"{install_stamp(owner)}:{python}"
    cached = cache.get(key, Contents)
    if cached is not None and _is_current(cached, site):
        return cached
    loadable = (path for path in binary_paths(owner) if _is_loadable(path, python))
    contents = _read_all(site, loadable)
    if not contents.unreadable:
        cache.put(key, contents)
    return contents


def _is_current(contents: Contents, site: Path) -> bool:
    """Return whether the files that could be blamed are as they were.

    One may have been rebuilt in place, or replaced by another package.
    """
    return all(
        binary.stamp == file_stamp(site / binary.path)
        for binary in contents.binaries
        if binary.numpy != "numpy2"
    )


def _is_loadable(path: str, python: str) -> bool:
    """Return whether a binary is part of the package proper, and not for another Python."""
    tag = _PYTHON_TAG.search(path)
    return not _SIDE_CODE.search(path) and (tag is None or tag[1] == python)


def _read_all(site: Path, paths: Iterable[str]) -> Contents:
    binaries = []
    unreadable = []
    for path in paths:
        stamp = file_stamp(site / path)
        # Slimmed images delete or empty the libraries that they do not use.
        if not stamp or stamp.startswith("0:"):
            continue
        try:
            with mapped(site / path) as data:
                binary = _read(path, stamp, data)
        except (OSError, DamagedError):
            unreadable.append(path)
            continue
        if binary.numpy != "none" or binary.uses_torch:
            binaries.append(binary)
    return Contents(tuple(binaries), tuple(unreadable))


def _read(path: str, stamp: str, data: mmap.mmap) -> Binary:
    if not is_elf(data):
        # Mach-O and PE files hold the same strings; the vendors' large libraries hold none.
        uses_python = path.endswith((".so", ".pyd")) or "python" in file_name(path)
        return Binary(path, stamp, _numpy_use(data, [range(len(data))]) if uses_python else "none")
    elf = Elf(data)
    imports = elf.imports()
    needed = elf.needed()
    links_to_torch = any(map(TORCH_LIBRARY.match, needed))
    torch_symbols = [
        symbol
        for symbol in imports
        if _TORCH_SYMBOL.match(symbol)
        or (links_to_torch and symbol.startswith(_STABLE_SYMBOL_PREFIX))
    ]
    imports_modules = any(symbol.startswith("PyImport_Import") for symbol in imports)
    numpy = _numpy_use(data, elf.constants()) if imports_modules else "none"
    return Binary(path, stamp, numpy, tuple(needed), tuple(sorted(torch_symbols)))


def _numpy_use(data: mmap.mmap, spans: list[range]) -> NumpyUse:
    """Tell from the strings in these spans which NumPy a binary was built for."""
    if not _marks_in(data, spans, (ARRAY_API,)):
        return "none"
    return numpy_use(_marks_in(data, spans, VERSION_MARKS))


def _marks_in(data: mmap.mmap, spans: list[range], marks: tuple[bytes, ...]) -> set[bytes]:
    """Return the marks that occur in these spans, searching one chunk at a time."""
    present: set[bytes] = set()
    overlap = max(map(len, marks))
    for span in spans:
        for start in span[::_CHUNK_BYTES]:
            chunk = data[start : min(start + _CHUNK_BYTES + overlap, span.stop)]
            present |= {mark for mark in marks if mark not in present and mark in chunk}
            if hasattr(mmap, "MADV_DONTNEED"):
                # Otherwise every page that was searched counts as our memory.
                data.madvise(mmap.MADV_DONTNEED)
            if len(present) == len(marks):
                return present
    return present
