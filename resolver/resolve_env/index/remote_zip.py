"""A zip file on a server, read by range requests."""

import struct
import threading
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import IO, TypeVar

from msgspec import Struct

from resolve_env.index.exchange import Reply
from resolve_env.index.transport import Transport

T = TypeVar("T")
MAX_MEMBER_BYTES = 512 << 20
_ATTEMPTS = 3
# How much of the end is fetched first. It has the end record, and often all of the directory.
_TAIL_BYTES = 64 << 10
# Room for a local header's extra field, whose length the directory does not give.
_SLACK_BYTES = 1 << 10
# Members that are closer together than this are fetched in one request.
_MERGE_GAP_BYTES = 256 << 10
_STREAM_BYTES = 2 << 20
# The statuses with which servers refuse a range.
_RANGE_REFUSED = (400, 405, 416, 501)

# The records of PKWARE's APPNOTE.TXT, sections 4.3.7 to 4.3.16, without the fields we do not use.
_LOCAL_HEADER = struct.Struct("<26xHH")
"""The lengths of the name and of the extra field."""
_DIRECTORY_ENTRY = struct.Struct("<4s6xH4xLLLHHH8xL")
"""Magic; method; CRC; packed size; size; lengths of name, extra field and comment; offset."""
_END_RECORD = struct.Struct("<12xLL")
_END_RECORD_64 = struct.Struct("<40xQQ")
"""In both, the directory's length and offset."""
_EXTRA_BLOCK_HEADER = struct.Struct("<HH")
"""The block's id and length."""
_ENTRY_MAGIC = b"PK\1\2"
_END_MAGIC = b"PK\5\6"
_END_64_MAGIC = b"PK\6\6"
_ZIP64_BLOCK_ID = 1
_NEEDS_64_BITS = 0xFFFFFFFF
_STORED = 0
_DEFLATED = 8


class BadArchiveError(ValueError):
    """An archive is damaged, too large, or not what it should be."""


class Member(Struct, frozen=True):
    """One file in a zip, as the directory describes it."""

    name: str
    method: int
    crc: int
    packed_size: int
    size: int
    offset: int
    """Where its local header starts."""

    @property
    def end(self) -> int:
        """A safe guess at where its data ends."""
        header_size = _LOCAL_HEADER.size + len(self.name.encode()) + _SLACK_BYTES
        return self.offset + header_size + self.packed_size


class RemoteZip:
    """Reads members of a zip, fetching only the parts that hold them.

    zipfile would parse all 12,000 entries of a torch wheel to find one; this searches.
    """

    def __init__(self, transport: Transport, url: str, sha256: str = "") -> None:
        self._transport = transport
        self._url = url
        self._sha256 = sha256
        self._size = 0
        self._pieces: list[tuple[int, bytes]] = []
        """What has been fetched so far, each piece with its offset."""
        self._whole: IO[bytes] | None = None
        """All of the file, if the server ignores ranges."""
        self._seek_lock = threading.Lock()
        self._directory_start, self._directory_stop = self._retrying(self._find_directory)

    @cached_property
    def members(self) -> dict[str, Member]:
        """Every member, by name."""
        return self._retrying(self._read_directory)

    def top_level_ending(self, ending: str) -> Member | None:
        """Return the member `<folder><ending>`, such as a wheel's METADATA, if there is one."""
        if member := self._retrying(lambda: self._search_directory(ending)):
            return member
        # Only a directory that parses shows that the member is absent, and not lost on the way.
        return next((each for each in self.members.values() if _is_top_level(each, ending)), None)

    def prefetch(self, members: Iterable[Member]) -> None:
        """Fetch these in as few requests as is sensible."""
        spans: list[range] = []
        for member in sorted(members, key=lambda member: member.offset):
            if spans and member.offset - spans[-1].stop < _MERGE_GAP_BYTES:
                spans[-1] = range(spans[-1].start, member.end)
            else:
                spans.append(range(member.offset, member.end))
        for span in spans:
            self._piece_with(span.start, span.stop)

    def read(self, member: Member) -> bytes:
        """Return a member's content, fetched in one request."""
        _check_readable(member)

        def attempt() -> bytes:
            self._piece_with(member.offset, member.end)
            return b"".join(self.stream(member))

        return self._retrying(attempt)

    def stream(
        self, member: Member, step: int = _STREAM_BYTES, most_bytes: int | None = None
    ) -> Iterator[bytes]:
        """Yield a member's content as it is fetched, so that a caller can stop early.

        The checksum is compared only at the end.
        """
        _check_readable(member, most_bytes)
        header_stop = member.offset + _LOCAL_HEADER.size
        name_length, extra_length = _unpack(_LOCAL_HEADER, self._bytes(member.offset, header_stop))
        start = header_stop + name_length + extra_length
        stop = start + member.packed_size
        remaining = member.size
        crc = 0
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        for position in range(start, stop, step):
            chunk = self._bytes(position, min(position + step, stop))
            if member.method == _DEFLATED:
                try:
                    # One byte too many is enough to show that the size is false.
                    chunk = inflater.decompress(chunk, remaining + 1)
                except zlib.error as error:
                    raise BadArchiveError(f"{member.name} is damaged") from error
            remaining -= len(chunk)
            if remaining < 0:
                raise BadArchiveError(f"{member.name} is larger than it claims")
            crc = zlib.crc32(chunk, crc)
            yield chunk
        if crc != member.crc:
            raise BadArchiveError(f"{member.name} is damaged")

    def _retrying(self, action: Callable[[], T]) -> T:
        """Run an action. Damage may have happened on the way, so after any, fetch afresh."""
        for _ in range(_ATTEMPTS - 1):
            try:
                return action()
            except BadArchiveError:
                if self._whole and self._sha256:
                    # Its hash was right, so the damage is in the file itself.
                    raise
                self._pieces = []
                self._whole = None
        return action()

    def _find_directory(self) -> tuple[int, int]:
        """Learn the file's size, and return where its directory starts and stops."""
        tail = self._transport.get_tail(self._url, _TAIL_BYTES, self._sha256)
        reply = self._keep(tail) if tail else self._fetch(slice(0, 1), allow=_RANGE_REFUSED)
        if not reply.is_success:
            reply = self._fetch(slice(None))
        self._size = reply.size
        return _directory_span(self._bytes(max(self._size - _TAIL_BYTES, 0), self._size))

    def _read_directory(self) -> dict[str, Member]:
        directory = self._bytes(self._directory_start, self._directory_stop)
        members = {}
        position = 0
        while position < len(directory):
            member, position = _parse_entry(directory, position)
            members[member.name] = member
        return members

    def _search_directory(self, ending: str) -> Member | None:
        """Look for a name in the directory's bytes. It is usually in the tail, which is at hand."""
        tail_start = max(self._directory_start, self._size - _TAIL_BYTES)
        for start in (tail_start, self._directory_start):
            directory = self._bytes(start, self._directory_stop)
            for member in _entries_holding(ending.encode(), directory):
                if _is_top_level(member, ending):
                    return member
        return None

    def _bytes(self, start: int, stop: int) -> bytes:
        offset, piece = self._piece_with(start, stop)
        if isinstance(piece, bytes):
            return piece[start - offset : stop - offset]
        with self._seek_lock:
            piece.seek(start)
            return piece.read(min(stop, self._size) - start)

    def _piece_with(self, start: int, stop: int) -> tuple[int, bytes | IO[bytes]]:
        """Return the offset and content of a piece that covers a span, fetching one if need be."""
        stop = min(stop, self._size)
        if start > stop:
            raise BadArchiveError("it is cut short")
        if start == stop:
            return start, b""
        if whole := self._whole:
            return 0, whole
        for offset, piece in self._pieces:
            if offset <= start and stop <= offset + len(piece):
                return offset, piece
        reply = self._fetch(slice(start, stop))
        if reply.size != self._size:
            raise BadArchiveError("it changed while it was being read")
        return reply.start, reply.whole or reply.body

    def _fetch(self, span: slice, allow: tuple[int, ...] = ()) -> Reply:
        """Ask for a span, and keep whatever comes."""
        reply = self._transport.get(self._url, span=span, allow=allow, sha256=self._sha256)
        return self._keep(reply)

    def _keep(self, reply: Reply) -> Reply:
        if reply.whole:
            self._whole = reply.whole
            weakref.finalize(self, reply.whole.close)
        elif reply.is_success:
            self._pieces.append((reply.start, reply.body))
        return reply


def _is_top_level(member: Member, ending: str) -> bool:
    return member.name.endswith(ending) and member.name.count("/") == 1


def _check_readable(member: Member, most_bytes: int | None = None) -> None:
    most_bytes = most_bytes or MAX_MEMBER_BYTES
    if member.size > most_bytes:
        raise BadArchiveError(f"{member.name} expands to over {most_bytes >> 20} MiB")
    if member.method not in (_STORED, _DEFLATED):
        raise BadArchiveError(f"{member.name} is packed in an unusual way")


def _directory_span(tail: bytes) -> tuple[int, int]:
    """Return where the directory starts and stops, as the end record says."""
    end_record = tail.rfind(_END_MAGIC)
    if end_record < 0:
        raise BadArchiveError("it is not a zip file")
    length, start = _unpack(_END_RECORD, tail, end_record)
    if _NEEDS_64_BITS in (length, start):
        length, start = _unpack(_END_RECORD_64, tail, tail.rfind(_END_64_MAGIC, 0, end_record))
    return start, start + length


def _entries_holding(text: bytes, directory: bytes) -> Iterator[Member]:
    """Yield the entries in which some bytes occur, last first."""
    hit = directory.rfind(text)
    while hit >= 0:
        position = directory.rfind(_ENTRY_MAGIC, 0, hit)
        if position >= 0:
            member, _ = _parse_entry(directory, position)
            yield member
        hit = directory.rfind(text, 0, hit)


def _parse_entry(directory: bytes, position: int) -> tuple[Member, int]:
    """Return the entry at a position, and the position of the next."""
    try:
        fields = _DIRECTORY_ENTRY.unpack_from(directory, position)
    except struct.error:
        raise BadArchiveError("its directory is damaged") from None
    magic, method, crc, packed, size, name_length, extra_length, comment_length, offset = fields
    if magic != _ENTRY_MAGIC:
        raise BadArchiveError("its directory is damaged")
    name_start = position + _DIRECTORY_ENTRY.size
    extra_start = name_start + name_length
    comment_start = extra_start + extra_length
    if _NEEDS_64_BITS in (size, packed, offset):
        extra = directory[extra_start:comment_start]
        size, packed, offset = _widened(extra, [size, packed, offset])
    name = directory[name_start:extra_start].decode(errors="replace")
    return Member(name, method, crc, packed, size, offset), comment_start + comment_length


def _widened(extra: bytes, fields: list[int]) -> list[int]:
    """Return the fields, with each that overflowed taken from the extra field's Zip64 block."""
    position = 0
    while True:
        block_id, length = _unpack(_EXTRA_BLOCK_HEADER, extra, position)
        position += _EXTRA_BLOCK_HEADER.size
        if block_id == _ZIP64_BLOCK_ID:
            break
        position += length
    layout = struct.Struct(f"<{fields.count(_NEEDS_64_BITS)}Q")
    wide = iter(_unpack(layout, extra, position))
    return [next(wide) if field == _NEEDS_64_BITS else field for field in fields]


def _unpack(layout: struct.Struct, data: bytes, position: int = 0) -> tuple[int, ...]:
    try:
        return layout.unpack_from(data, position)
    except struct.error as error:
        raise BadArchiveError("it is cut short") from error
