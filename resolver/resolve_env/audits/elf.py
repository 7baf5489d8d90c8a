"""What an ELF shared object asks of the loader and offers to it.

The layouts are those of the System V gABI, chapters 4 (object files) and 5 (dynamic linking).
"""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

_MAGIC = b"\x7fELF"
# The names and values are the specification's.
_EI_CLASS, _EI_DATA, _EI_NIDENT = 4, 5, 16
_SHT_PROGBITS, _SHT_STRTAB, _SHT_DYNAMIC, _SHT_DYNSYM = 1, 3, 6, 11
_SHF_WRITE, _SHF_ALLOC, _SHF_EXECINSTR = 1, 2, 4
_STB_LOCAL, _STB_GLOBAL = 0, 1
_SHN_UNDEF = 0
_DT_NULL, _DT_NEEDED = 0, 1
# A symbol's binding is the upper half of its st_info.
_BINDING_SHIFT = 4
# How nvcc's container of GPU kernels starts, and clang's plain and compressed ones.
_GPU_MAGICS = (b"\x50\xed\x55\xba", b"__CLANG_OFFLOAD", b"CCOB")


class DamagedError(ValueError):
    """The file's tables cannot be trusted."""


class _Layout(Struct, frozen=True):
    """Formats for `struct`, which skip the fields that we do not use."""

    header: str
    """e_shoff, e_shentsize, e_shnum"""
    section: str
    """sh_type, sh_flags, sh_offset, sh_size, sh_link"""
    symbol: str
    """st_name, st_info, st_shndx"""
    dynamic: str
    """d_tag, d_val"""


_LAYOUT_BY_CLASS = {
    b"\1": _Layout("16xI10xHH2x", "4xII4xIII12x", "I8xBxH", "iI"),  # 32 bits
    b"\2": _Layout("24xQ10xHH2x", "4xIQ8xQQI20x", "IBxH16x", "qQ"),  # 64 bits
}
_BYTE_ORDER_BY_DATA = {b"\1": "<", b"\2": ">"}


class _Section(Struct, frozen=True):
    """One entry of the section table."""

    kind: int
    flags: int
    offset: int
    size: int
    link: int
    """For a table, the number of the section that has its strings."""

    @property
    def is_constant(self) -> bool:
        """Whether it is loaded, and is neither code nor variables."""
        if self.kind != _SHT_PROGBITS or self.flags & (_SHF_WRITE | _SHF_EXECINSTR):
            return False
        return bool(self.flags & _SHF_ALLOC)


@contextmanager
def mapped(path: Path) -> Iterator[mmap.mmap]:
    """Give a file's bytes, mapped into memory for reading."""
    # Opening a pipe would wait for ever, and an empty file cannot be mapped.
    if not path.is_file() or not path.stat().st_size:
        raise DamagedError("it is empty or not a file")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def is_elf(data: mmap.mmap | bytes) -> bool:
    """Return whether a file starts as an ELF file does."""
    return data[: len(_MAGIC)] == _MAGIC


class Elf:
    """Reads the dynamic tables of an ELF file.

    It touches only the tables asked for. Any method may raise `DamagedError`.
    """

    def __init__(self, data: mmap.mmap | bytes) -> None:
        layout = _LAYOUT_BY_CLASS.get(data[_EI_CLASS : _EI_CLASS + 1])
        byte_order = _BYTE_ORDER_BY_DATA.get(data[_EI_DATA : _EI_DATA + 1])
        if not (is_elf(data) and layout and byte_order):
            raise DamagedError("it is not an ELF file")
        self._data = data
        self._layout = layout
        self._byte_order = byte_order
        self._sections = self._read_sections()

    def needed(self) -> list[str]:
        """Return the libraries that must load before it can."""
        table, strings = self._table(_SHT_DYNAMIC)
        names = []
        for tag, value in self._rows(self._layout.dynamic, table):
            if tag == _DT_NULL:
                break
            if tag == _DT_NEEDED:
                names.append(self._string(strings, value))
        return names

    def imports(self) -> list[str]:
        """Return the symbols that another file must define. A weak one may stay undefined."""
        table, strings = self._table(_SHT_DYNSYM)
        return [
            self._string(strings, name)
            for name, info, section in self._rows(self._layout.symbol, table)
            if section == _SHN_UNDEF and info >> _BINDING_SHIFT == _STB_GLOBAL
        ]

    def exports(self) -> Iterator[str]:
        """Yield the symbols that it defines for other files."""
        table, strings = self._table(_SHT_DYNSYM)
        for name, info, section in self._rows(self._layout.symbol, table):
            if section != _SHN_UNDEF and info >> _BINDING_SHIFT != _STB_LOCAL:
                yield self._string(strings, name)

    def constants(self) -> list[range]:
        """Return the spans of the file in which string literals can be.

        GPU kernels are constants too, but can take gigabytes, and so are left out.
        """
        return [
            self._span(section)
            for section in self._sections
            if section.is_constant and not self._holds_gpu_kernels(section)
        ]

    def _read_sections(self) -> list[_Section]:
        header = self._bytes(_EI_NIDENT, self._row_size(self._layout.header))
        offset, row_size, count = next(self._rows(self._layout.header, header))
        if not offset or not count or row_size != self._row_size(self._layout.section):
            raise DamagedError("it has no usable section table")
        table = self._bytes(offset, row_size * count)
        return [_Section(*row) for row in self._rows(self._layout.section, table)]

    def _holds_gpu_kernels(self, section: _Section) -> bool:
        longest = max(map(len, _GPU_MAGICS))
        return self._data[section.offset : section.offset + longest].startswith(_GPU_MAGICS)

    def _table(self, kind: int) -> tuple[bytes, range]:
        """Return a table, and where its strings are; TensorFlow's are too many to copy."""
        table = next((section for section in self._sections if section.kind == kind), None)
        if table is None:
            return b"", range(0)
        if table.link >= len(self._sections) or self._sections[table.link].kind != _SHT_STRTAB:
            raise DamagedError("a table has no strings")
        return self._bytes(table.offset, table.size), self._span(self._sections[table.link])

    def _span(self, section: _Section) -> range:
        """Return where a section is, as far as the file goes."""
        return range(section.offset, min(section.offset + section.size, len(self._data)))

    def _string(self, strings: range, offset: int) -> str:
        start = strings.start + offset
        end = self._data.find(b"\0", start, strings.stop) if start < strings.stop else -1
        if end < 0:
            raise DamagedError("a name lies outside its table")
        return self._data[start:end].decode("latin-1")

    def _bytes(self, offset: int, size: int) -> bytes:
        if offset + size > len(self._data):
            raise DamagedError("it is cut short")
        return self._data[offset : offset + size]

    def _row_size(self, row_format: str) -> int:
        return struct.calcsize(self._byte_order + row_format)

    def _rows(self, row_format: str, table: bytes) -> Iterator[tuple[int, ...]]:
        if len(table) % self._row_size(row_format):
            raise DamagedError("a table ends within an entry")
        return struct.iter_unpack(self._byte_order + row_format, table)
