"""What an ELF shared object asks of the loader and offers to it.

The layouts are those of the System V gABI, chapters 4 (object files) and 5 (dynamic linking).
"""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

MAGIC = b"\x7fELF"
_EI_NIDENT = 16
_SHT_PROGBITS, _SHT_STRTAB, _SHT_DYNAMIC, _SHT_DYNSYM = 1, 3, 6, 11
_SHF_WRITE, _SHF_ALLOC, _SHF_EXECINSTR = 1, 2, 4
_STB_LOCAL, _STB_GLOBAL = 0, 1
_SHN_UNDEF = 0
_DT_NULL, _DT_NEEDED = 0, 1


class DamagedError(ValueError):
    """The file's tables cannot be trusted."""


@dataclass(frozen=True)
class _Layout:
    """Formats for `struct`, which skip the fields that we do not use."""

    header: str
    """e_shoff, e_shentsize, e_shnum"""
    section: str
    """sh_type, sh_flags, sh_offset, sh_size, sh_link"""
    symbol: str
    """st_name, st_info, st_shndx"""
    dynamic: str
    """d_tag, d_val"""


_BY_CLASS = {
    b"\1": _Layout("16xI10xHH2x", "4xII4xIII12x", "I8xBxH", "iI"),
    b"\2": _Layout("24xQ10xHH2x", "4xIQ8xQQI20x", "IBxH16x", "qQ"),
}
_BY_DATA = {b"\1": "<", b"\2": ">"}


@dataclass(frozen=True)
class _Section:
    kind: int
    flags: int
    offset: int
    size: int
    link: int


@contextmanager
def mapped(path: Path) -> Iterator[mmap.mmap]:
    # Opening a pipe would wait for ever, and an empty file cannot be mapped.
    if not path.is_file() or not path.stat().st_size:
        raise DamagedError("it is empty or not a file")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


class Elf:
    """Touches only the tables asked for. Any method may raise `DamagedError`."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        if data[:4] != MAGIC or data[4:5] not in _BY_CLASS or data[5:6] not in _BY_DATA:
            raise DamagedError("it is not an ELF file")
        self._layout, self._order = _BY_CLASS[data[4:5]], _BY_DATA[data[5:6]]
        header = self._bytes(_EI_NIDENT, struct.calcsize(self._order + self._layout.header))
        offset, each, number = next(self._rows(self._layout.header, header))
        if not offset or not number or each != struct.calcsize(self._order + self._layout.section):
            raise DamagedError("it has no usable section table")
        table = self._bytes(offset, each * number)
        self._sections = [_Section(*row) for row in self._rows(self._layout.section, table)]

    def needed(self) -> list[str]:
        """The libraries that must load before it can."""
        table, strings = self._table(_SHT_DYNAMIC)
        names = []
        for tag, value in self._rows(self._layout.dynamic, table):
            if tag == _DT_NULL:
                break
            if tag == _DT_NEEDED:
                names.append(self._string(strings, value))
        return names

    def imports(self) -> list[str]:
        """The symbols that another file must define. A weak one may stay undefined."""
        table, strings = self._table(_SHT_DYNSYM)
        return [
            self._string(strings, name)
            for name, info, index in self._rows(self._layout.symbol, table)
            if index == _SHN_UNDEF and info >> 4 == _STB_GLOBAL
        ]

    def exports(self) -> Iterator[str]:
        table, strings = self._table(_SHT_DYNSYM)
        for name, info, index in self._rows(self._layout.symbol, table):
            if index != _SHN_UNDEF and info >> 4 != _STB_LOCAL:
                yield self._string(strings, name)

    def constants(self) -> list[range]:
        """Where string literals can be: the loaded sections that are neither code nor variables."""
        flags = _SHF_WRITE | _SHF_ALLOC | _SHF_EXECINSTR
        return [
            range(x.offset, min(x.offset + x.size, len(self._data)))
            for x in self._sections
            if x.kind == _SHT_PROGBITS and x.flags & flags == _SHF_ALLOC and not self._is_gpu(x)
        ]

    def _is_gpu(self, section: _Section) -> bool:
        """GPU kernels can take gigabytes; they start with nvcc's or clang's container magic."""
        start = self._data[section.offset : section.offset + 15]
        return start.startswith((b"\x50\xed\x55\xba", b"__CLANG_OFFLOAD", b"CCOB"))

    def _table(self, kind: int) -> tuple[bytes, range]:
        """A table, and where its strings are; TensorFlow's are too many to copy."""
        found = next((x for x in self._sections if x.kind == kind), None)
        if found is None:
            return b"", range(0)
        if found.link >= len(self._sections) or self._sections[found.link].kind != _SHT_STRTAB:
            raise DamagedError("a table has no strings")
        strings = self._sections[found.link]
        end = min(strings.offset + strings.size, len(self._data))
        return self._bytes(found.offset, found.size), range(strings.offset, end)

    def _string(self, strings: range, index: int) -> str:
        start = strings.start + index
        end = self._data.find(b"\0", start, strings.stop) if start < strings.stop else -1
        if end < 0:
            raise DamagedError("a name lies outside its table")
        return self._data[start:end].decode("latin-1")

    def _bytes(self, offset: int, size: int) -> bytes:
        if offset + size > len(self._data):
            raise DamagedError("it is cut short")
        return self._data[offset : offset + size]

    def _rows(self, layout: str, table: bytes) -> Iterator[tuple[int, ...]]:
        if len(table) % struct.calcsize(self._order + layout):
            raise DamagedError("a table ends within an entry")
        return struct.iter_unpack(self._order + layout, table)
