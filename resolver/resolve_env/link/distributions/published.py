"""Trees for the wheels and sdists of an index."""

import re
from collections.abc import Collection, Iterable

from resolve_env.index.client import Index
from resolve_env.index.listing import File
from resolve_env.index.remote_zip import Member, RemoteZip
from resolve_env.link.distributions.tree import IMPORTABLE, Tree
from resolve_env.link.summary.workers import Workers
from resolve_env.model.side_code import SIDE_FOLDERS
from resolve_env.system.cache import Cache
from resolve_env.system.threads import Once

_BLOCK = 512 << 10
_DATA = re.compile(r"^[^/]+\.data/(?:pure|plat)lib/")
_NOT_INSTALLED = re.compile(rf"({SIDE_FOLDERS}|scripts|setup|conftest)\b")


class PublishedTree(Tree):
    def __init__(self, name: str, version: str, file: File, index: Index, workers: Workers) -> None:
        super().__init__(name, version, workers)
        self._file = file
        self._index = index
        # A local file with no listed hash may be replaced at any time.
        stable = file.sha256 or not file.url.startswith("file:")
        self._key = file.key if stable else f"{file.key} {index.sha256(file)}"

    @property
    def key(self) -> str:
        return self._key

    def warm(self) -> None:
        self.files()


class WheelTree(PublishedTree):
    def __init__(self, name: str, version: str, file: File, index: Index, workers: Workers) -> None:
        super().__init__(name, version, file, index, workers)
        self._zip = Once[None, RemoteZip](
            lambda _: RemoteZip(index.transport, file.url, file.sha256)
        )
        self._members = Once[None, dict[str, Member]](self._list)
        self._fetched = Once[int, None](self._fetch_block)

    def files(self) -> Collection[str]:
        return self._members(None)

    def checksum(self, path: str) -> str:
        member = self._members(None)[path]
        return f"{member.crc} {member.size}"

    def read(self, path: str) -> bytes:
        member = self._members(None)[path]
        with self._index.reading(self._file):
            self._fetched(member.offset // _BLOCK)
            return self._zip(None).read(member)

    def prefetch(self, paths: Iterable[str]) -> None:
        with self._index.reading(self._file):
            self._zip(None).prefetch(self._members(None)[path] for path in paths)

    def _list(self, _: None) -> dict[str, Member]:
        cache = Cache("wheel-files")
        if (kept := cache.get(self.key, dict[str, Member])) is None:
            with self._index.reading(self._file):
                members = self._zip(None).members.values()
            kept = {_DATA.sub("", x.name): x for x in members if IMPORTABLE.search(x.name)}
            cache.put(self.key, kept)
        return kept

    def _fetch_block(self, block: int) -> None:
        """A module's neighbours in the file are usually wanted next."""
        members = self._members(None).values()
        near = (x for x in members if x.offset // _BLOCK == block and x.name.endswith(".py"))
        self._zip(None).prefetch(near)


class SdistTree(PublishedTree):
    """Its build may add modules, and decides which folders are installed."""

    complete = False

    def __init__(self, name: str, version: str, file: File, index: Index, workers: Workers) -> None:
        super().__init__(name, version, file, index, workers)
        self._sources = Once[None, dict[str, bytes]](self._unpack)

    def files(self) -> Collection[str]:
        return self._sources(None)

    def read(self, path: str) -> bytes:
        return self._sources(None)[path]

    def _unpack(self, _: None) -> dict[str, bytes]:
        cache = Cache("sdist-sources")
        if (kept := cache.get(self.key, dict[str, bytes])) is None:
            cache.put(self.key, kept := _installed_part(self._index.source_files(self._file)))
        return kept


def _installed_part(files: dict[str, bytes]) -> dict[str, bytes]:
    listing = min((x for x in files if x.endswith(".egg-info/top_level.txt")), key=len, default="")
    root = "src/" if any(x.startswith("src/") and x.endswith("/__init__.py") for x in files) else ""
    root = listing[: listing.rpartition("/")[0].rfind("/") + 1] if listing else root
    below = {x.removeprefix(root): data for x, data in files.items() if x.startswith(root)}
    tops = set(files[listing].decode(errors="replace").split()) if listing else None
    return {
        path: data
        for path, data in below.items()
        if (top := path.partition("/")[0].partition(".")[0]) and IMPORTABLE.search(path)
        if (top in tops if tops is not None else not _NOT_INSTALLED.match(top))
    }


def published_tree(name: str, version: str, file: File, index: Index, workers: Workers) -> Tree:
    return (WheelTree if file.is_wheel else SdistTree)(name, version, file, index, workers)
