"""A zip file on a server, read by range requests."""

import struct
import threading
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO, TypeVar

from resolve_env.index.exchange import Reply
from resolve_env.index.transport import Transport

T = TypeVar("T")
MAX_MEMBER_BYTES = 512 << 20
_ATTEMPTS = 3
_TAIL = 1 << 16
_SLACK = 1 << 10
_MERGE_GAP = 256 << 10
# The records of PKWARE's APPNOTE.TXT, sections 4.3.7 to 4.3.16.
_CENTRAL = struct.Struct("<4s6xH4xLLLHHH8xL")
_CENTRAL_MAGIC, _END_MAGIC, _END64_MAGIC = b"PK\1\2", b"PK\5\6", b"PK\6\6"
_NEEDS_64_BITS = 0xFFFFFFFF


class BadArchiveError(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    method: int
    crc: int
    packed_size: int
    size: int
    offset: int

    @property
    def end(self) -> int:
        """A safe guess: the local header's extra field has a length of its own."""
        return self.offset + 30 + len(self.name.encode()) + self.packed_size + _SLACK


class RemoteZip:
    """zipfile would parse all 12,000 entries of a torch wheel to find one; this searches."""

    def __init__(self, transport: Transport, url: str, sha256: str = "") -> None:
        self._transport = transport
        self._url, self._sha256 = url, sha256
        self._size = 0
        self._held: list[tuple[int, bytes]] = []
        self._whole: IO[bytes] | None = None
        self._seeking = threading.Lock()
        self._start, self._stop = self._retrying(self._find_directory)

    @cached_property
    def members(self) -> dict[str, Member]:
        return self._retrying(self._list)

    def top_level_ending(self, ending: str) -> Member | None:
        """The member `<folder><ending>`. It is usually near the end, which is already here."""
        if found := self._retrying(lambda: self._search(ending)):
            return found
        # Only a directory that parses shows that the member is absent, and not lost on the way.
        return next((x for x in self.members.values() if _is_top_level(x, ending)), None)

    def prefetch(self, members: Iterable[Member]) -> None:
        """Fetch these in as few requests as is sensible."""
        spans: list[list[int]] = []
        for member in sorted(members, key=lambda member: member.offset):
            if spans and member.offset - spans[-1][1] < _MERGE_GAP:
                spans[-1][1] = member.end
            else:
                spans.append([member.offset, member.end])
        for start, stop in spans:
            self._hold(start, stop)

    def read(self, member: Member) -> bytes:
        _check_readable(member)

        def attempt() -> bytes:
            self._hold(member.offset, member.end)
            return b"".join(self.stream(member))

        return self._retrying(attempt)

    def stream(self, member: Member, step: int = 2 << 20) -> Iterator[bytes]:
        _check_readable(member)
        header = self._bytes(member.offset, member.offset + 30)
        start = member.offset + 30 + sum(_unpack("<26xHH", header))
        stop, room, crc = start + member.packed_size, member.size, 0
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        for position in range(start, stop, step):
            chunk = self._bytes(position, min(position + step, stop))
            try:
                chunk = inflater.decompress(chunk, room + 1) if member.method else chunk
            except zlib.error as error:
                raise BadArchiveError(f"{member.name} is damaged") from error
            if (room := room - len(chunk)) < 0:
                raise BadArchiveError(f"{member.name} is larger than it claims")
            crc = zlib.crc32(chunk, crc)
            yield chunk
        if crc != member.crc:
            raise BadArchiveError(f"{member.name} is damaged")

    def _retrying(self, action: Callable[[], T]) -> T:
        """Damage may have happened on the way, so what was fetched is fetched again."""
        for _ in range(_ATTEMPTS - 1):
            try:
                return action()
            except BadArchiveError:
                if self._whole and self._sha256:
                    raise
                self._held, self._whole = [], None
        return action()

    def _find_directory(self) -> tuple[int, int]:
        # Some servers refuse a range that counts from the end.
        reply = self._fetch(slice(-_TAIL, None), allow=(400, 405, 416, 501))
        if reply.status >= 300:
            reply = self._fetch(slice(0, 1), allow=(400, 405, 416, 501))
        if reply.status >= 300:
            reply = self._fetch(slice(None))
        self._size = reply.size
        return _directory_span(self._bytes(max(self._size - _TAIL, 0), self._size))

    def _list(self) -> dict[str, Member]:
        directory = self._bytes(self._start, self._stop)
        found, position = {}, 0
        while position < len(directory):
            member, position = _member(directory, position)
            found[member.name] = member
        return found

    def _search(self, ending: str) -> Member | None:
        for start in (max(self._start, self._size - _TAIL), self._start):
            directory = self._bytes(start, self._stop)
            hit = len(directory)
            while (hit := directory.rfind(ending.encode(), 0, hit)) >= 0:
                if (position := directory.rfind(_CENTRAL_MAGIC, 0, hit)) >= 0:
                    member = _member(directory, position)[0]
                    if _is_top_level(member, ending):
                        return member
        return None

    def _bytes(self, start: int, stop: int) -> bytes:
        offset, source = self._hold(start, stop)
        if isinstance(source, bytes):
            return source[start - offset : stop - offset]
        with self._seeking:
            source.seek(start)
            return source.read(min(stop, self._size) - start)

    def _hold(self, start: int, stop: int) -> tuple[int, bytes | IO[bytes]]:
        stop = min(stop, self._size)
        if start > stop:
            raise BadArchiveError("it is cut short")
        if start == stop:
            return start, b""
        if whole := self._whole:
            return 0, whole
        for offset, data in self._held:
            if offset <= start and stop <= offset + len(data):
                return offset, data
        reply = self._fetch(slice(start, stop))
        if reply.size != self._size:
            raise BadArchiveError("it changed while it was being read")
        return reply.start, reply.whole or reply.body

    def _fetch(self, span: slice, allow: tuple[int, ...] = ()) -> Reply:
        reply = self._transport.get(self._url, span=span, allow=allow, sha256=self._sha256)
        if reply.whole:
            self._whole = reply.whole
            weakref.finalize(self, reply.whole.close)
        elif reply.status < 300:
            self._held.append((reply.start, reply.body))
        return reply


def _is_top_level(member: Member, ending: str) -> bool:
    return member.name.endswith(ending) and member.name.count("/") == 1


def _check_readable(member: Member) -> None:
    if member.size > MAX_MEMBER_BYTES:
        raise BadArchiveError(f"{member.name} expands to over {MAX_MEMBER_BYTES >> 20} MiB")
    if member.method not in (0, 8):
        raise BadArchiveError(f"{member.name} is packed in an unusual way")


def _directory_span(tail: bytes) -> tuple[int, int]:
    if (end := tail.rfind(_END_MAGIC)) < 0:
        raise BadArchiveError("it is not a zip file")
    length, start = _unpack("<12xLL", tail, end)
    if _NEEDS_64_BITS in (length, start):
        length, start = _unpack("<40xQQ", tail, tail.rfind(_END64_MAGIC, 0, end))
    return start, start + length


def _member(directory: bytes, position: int) -> tuple[Member, int]:
    """The entry at a position, and the position of the next."""
    try:
        magic, method, crc, packed, size, *lengths, offset = _CENTRAL.unpack_from(
            directory, position
        )
    except struct.error:
        magic = b""
    if magic != _CENTRAL_MAGIC:
        raise BadArchiveError("its directory is damaged")
    name_at = position + _CENTRAL.size
    extra_at = name_at + lengths[0]
    if _NEEDS_64_BITS in (size, packed, offset):
        extra = directory[extra_at : extra_at + lengths[1]]
        size, packed, offset = _widened(extra, [size, packed, offset])
    name = directory[name_at:extra_at].decode(errors="replace")
    return Member(name, method, crc, packed, size, offset), name_at + sum(lengths)


def _widened(extra: bytes, fields: list[int]) -> list[int]:
    position = 0
    while (header := _unpack("<HH", extra, position))[0] != 1:
        position += 4 + header[1]
    wide = iter(_unpack(f"<{fields.count(_NEEDS_64_BITS)}Q", extra, position + 4))
    return [next(wide) if field == _NEEDS_64_BITS else field for field in fields]


def _unpack(layout: str, data: bytes, position: int = 0) -> tuple[int, ...]:
    try:
        return struct.unpack_from(layout, data, position)
    except struct.error as error:
        raise BadArchiveError("it is cut short") from error
