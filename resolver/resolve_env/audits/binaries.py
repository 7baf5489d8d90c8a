"""The binaries of one distribution that use NumPy or torch: read once, then remembered."""

import mmap
import os
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from resolve_env.audits.elf import MAGIC, DamagedError, Elf, mapped
from resolve_env.machine.installed import Distribution
from resolve_env.machine.interpreter import Environment
from resolve_env.model.side_code import SIDE_FOLDERS
from resolve_env.system.cache import Cache

NumpyUse = Literal["none", "numpy1", "numpy1-pybind11", "numpy2"]

TORCH_LIBRARY = re.compile(
    r"lib(c10(_cuda|_hip|_xpu)?|torch(_(cpu|python|hip|xpu|cuda(_cu|_cpp|_linalg)?))?)\.so$"
)
# Itanium C++ ABI 5.1: a nested name, or its vtable, typeinfo, thunk or guard; then torch's C API.
TORCH_SYMBOL = re.compile(
    r"_Z(T[VIST]|GV|Thn?\d+_)?N[rVK]*[RO]?(2at|3c10|4c10d|5torch|6caffe2)|aoti_torch_"
)
_STABLE_SYMBOL = "torch_"
_BINARY = re.compile(r"^([^,\n]*\.(?:so(?:\.\d+)*|pyd|dll|dylib)),", re.M)
_TEST = re.compile(rf"(^|[/_])(lib)?({SIDE_FOLDERS}|testing|testdata)[/_.]")
_PYTHON_TAG = re.compile(r"\.(?:cpython-|cp)(3\d+)")
_MARKS = (
    b"_ARRAY_API",
    b"_ARRAY_API is not PyCapsule",
    b"numpy._core",
    b"numpy._core._multiarray_umath",
    b"numpy.core.multiarray\0",
    b"NumpyVersion",
    b"pybind11",
)
_STEP = 4 << 20


@dataclass(frozen=True)
class Binary:
    path: str
    """As the distribution's record gives it."""
    stamp: str
    numpy: NumpyUse
    needed: tuple[str, ...] = ()
    torch_symbols: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def uses_torch(self) -> bool:
        return bool(self.torch_symbols) or any(map(TORCH_LIBRARY.match, self.needed))


@dataclass(frozen=True)
class Contents:
    binaries: tuple[Binary, ...] = ()
    unreadable: tuple[str, ...] = ()


def binary_paths(owner: Distribution) -> list[str]:
    return _BINARY.findall(owner.record)


def file_stamp(path: Path) -> str:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{found.st_size}:{found.st_mtime_ns}"


def install_stamp(owner: Distribution) -> str:
    """Changes at a reinstall; through the record's hashes, even where images reset file times."""
    listed = zlib.crc32(owner.record.encode())
    return f"{owner.path}:{file_stamp(owner.path / 'RECORD')}:{listed}"


def contents_of(owner: Distribution, environment: Environment) -> Contents:
    if not any(suffix in owner.record for suffix in (".so", ".pyd", ".dylib")):
        return Contents()
    python = f"{environment.python.major}{environment.python.minor}"
    cache, key = Cache("native-contents-1"), f"{install_stamp(owner)}:{python}"
    site = owner.path.parent
    known = cache.get(key, Contents)
    # A file that could be blamed may have been rebuilt in place, or replaced by another package.
    if known is not None and all(
        x.stamp == file_stamp(site / x.path) for x in known.binaries if x.numpy != "numpy2"
    ):
        return known
    contents = _read_all(site, (x for x in binary_paths(owner) if _is_loadable(x, python)))
    if not contents.unreadable:
        cache.put(key, contents)
    return contents


def _is_loadable(path: str, python: str) -> bool:
    tag = _PYTHON_TAG.search(path)
    return not _TEST.search(path) and (tag is None or tag[1] == python)


def _read_all(site: Path, paths: Iterable[str]) -> Contents:
    binaries, unreadable = [], []
    for path in paths:
        # Slimmed images delete or empty the libraries that they do not use.
        if (stamp := file_stamp(site / path)).partition(":")[0] in ("", "0"):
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
    if data[:4] != MAGIC:
        # Mach-O and PE files hold the same strings; the vendors' large libraries hold none.
        is_python = path.endswith((".so", ".pyd")) or "python" in path.rpartition("/")[2]
        return Binary(path, stamp, _numpy_use(data, [range(len(data))] if is_python else []))
    elf = Elf(data)
    imports, needed = elf.imports(), elf.needed()
    linked = any(map(TORCH_LIBRARY.match, needed))
    symbols = [
        x for x in imports if TORCH_SYMBOL.match(x) or (linked and x.startswith(_STABLE_SYMBOL))
    ]
    is_python = any(x.startswith("PyImport_Import") for x in imports)
    numpy = _numpy_use(data, elf.constants() if is_python else [])
    return Binary(path, stamp, numpy, tuple(needed), tuple(sorted(symbols)))


def _numpy_use(data: mmap.mmap, spans: list[range]) -> NumpyUse:
    """Only positive signs of NumPy 1 count, since binding libraries build the names at run time."""
    if not _marks_in(data, spans, _MARKS[:1]):
        return "none"
    found = _marks_in(data, spans, _MARKS[1:])
    if b"numpy._core._multiarray_umath" in found:
        return "numpy2"
    # This message comes with `import_array`, and so with C, Cython, f2py and SWIG modules.
    if b"_ARRAY_API is not PyCapsule" in found:
        return "numpy1"
    # pybind11 2.12 and later ask for NumPy's version, and then choose the module.
    if found & {b"numpy._core", b"NumpyVersion"}:
        return "numpy2"
    # That leaves out old rust-numpy: its users, such as tokenizers, mostly work with NumPy 2.
    return "numpy1-pybind11" if found >= {b"pybind11", b"numpy.core.multiarray\0"} else "none"


def _marks_in(data: mmap.mmap, spans: list[range], marks: tuple[bytes, ...]) -> set[bytes]:
    found: set[bytes] = set()
    overlap = max(map(len, marks))
    for span in spans:
        for start in span[::_STEP]:
            piece = data[start : min(start + _STEP + overlap, span.stop)]
            found.update([mark for mark in marks if mark not in found and mark in piece])
            if hasattr(mmap, "MADV_DONTNEED"):
                # Otherwise every page that was searched counts as our memory.
                data.madvise(mmap.MADV_DONTNEED)
            if len(found) == len(marks):
                return found
    return found
