"""Trees for the wheels and sdists of an index."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from resolve_env.index.client import Index
from resolve_env.index.listing import File
from resolve_env.index.remote_zip import Member, RemoteZip
from resolve_env.link.distributions.tree import IMPORTABLE, Tree, top_level_name
from resolve_env.model.numpy_marks import ARRAY_API, NUMPY, VERSION_MARKS, numpy_use
from resolve_env.model.overlap import CODE_ENDING
from resolve_env.model.side_code import SIDE_FOLDERS
from resolve_env.system.cache import Cache
from resolve_env.system.threads import Once

# The modules that start within one such stretch of a wheel are fetched together.
_BLOCK_BYTES = 512 * 1024
# What a wheel has in these folders is installed beside the rest of it.
_DATA_FOLDER = re.compile(r"^[^/]+\.data/(?:pure|plat)lib/")
# Reading a wheel's extensions is slow, and wheels from this day on hardly ever lack NumPy 2.
_ALL_BUILT_FOR_NUMPY2_FROM = "2025-07"
_NONE_BUILT_FOR_NUMPY2_BEFORE = "2024-03"
_LARGEST_EXTENSION_READ = 16 << 20
_DTYPE_CHECK = b"size changed, may indicate binary incompatibility"
_NOT_INSTALLED = re.compile(rf"({SIDE_FOLDERS}|scripts|setup|conftest)\b")
_CODE = re.compile(f"{CODE_ENDING}$")


class _Listing(NamedTuple):
    """The members of a wheel that matter, by the paths that they are installed at."""

    importable: dict[str, Member]
    libraries: dict[str, Member]


class PublishedTree(Tree):
    """The code in one of an index's files."""

    def __init__(self, name: str, version: str, file: File, index: Index) -> None:
        super().__init__(name, version)
        self._file = file
        self._index = index
        self._key = file.key if file.is_stable else f"{file.key} {index.sha256(file)}"

    @property
    def key(self) -> str:
        """A text that identifies the published file."""
        return self._key

    def warm(self) -> None:
        """Fetch the list of files."""
        self.files()


class WheelTree(PublishedTree):
    """A wheel, of which only the parts that are read are downloaded."""

    def __init__(self, name: str, version: str, file: File, index: Index) -> None:
        super().__init__(name, version, file, index)
        self._zip = Once[None, RemoteZip](
            lambda _: RemoteZip(index.transport, file.url, file.sha256)
        )
        self._listing = Once[None, _Listing](self._list_members)
        self._fetch_block_once = Once[int, None](self._fetch_block)

    @property
    def _members(self) -> dict[str, Member]:
        return self._listing(None).importable

    def files(self) -> Collection[str]:
        """Return the paths that its importable files would be installed at."""
        return self._members

    def code_files(self) -> Collection[str]:
        """Return its modules and shared libraries, from the wheel's directory."""
        return [*filter(_CODE.search, self._members), *self._listing(None).libraries]

    def checksum(self, path: str) -> str:
        """Return a file's checksum from the wheel's directory, without fetching the file."""
        member = self._members.get(path) or self._listing(None).libraries[path]
        return f"{member.crc} {member.size}"

    def read(self, path: str) -> bytes:
        """Return the content of a file."""
        self.fetch_around(path)
        with self._index.blaming(self._file):
            return self._zip(None).read(self._members[path])

    def is_at_hand(self, path: str) -> bool:
        """Whether a module's block has been fetched."""
        return self._members[path].offset // _BLOCK_BYTES in self._fetch_block_once

    def fetch_around(self, path: str) -> None:
        """Fetch a module's block."""
        self._fetch_block_once(self._members[path].offset // _BLOCK_BYTES)

    def packed_size(self, path: str) -> int:
        """Return how many bytes it takes to fetch a file."""
        return self._members[path].packed_size

    def is_small(self, path: str) -> bool:
        """Whether a binary is quick enough to fetch for what it was built against."""
        return self.packed_size(path) <= _LARGEST_EXTENSION_READ

    def built_for(self, path: str, others: Mapping[str, Tree]) -> list[tuple[str, str]]:
        """Return NumPy, if it is NumPy 2 and the module was compiled against NumPy 1."""
        numpy = others.get(NUMPY)
        if not numpy or numpy is self or numpy.version.startswith(("0.", "1.")):
            return []
        if self._file.uploaded >= _ALL_BUILT_FOR_NUMPY2_FROM or not self.is_small(path):
            return []
        return [(NUMPY, "<2")] if self._is_for_numpy1(path) else []

    def _is_for_numpy1(self, path: str) -> bool:
        cache, key = Cache("numpy-use"), f"{self.key} {path}"
        use = cache.get(key, str)
        if use is None:
            with self._index.blaming(self._file):
                content = self._zip(None).read(self._members[path])
            marks = [mark for mark in VERSION_MARKS if mark in content]
            use = numpy_use(marks) if ARRAY_API in content else "none"
            # A Cython module that only declares NumPy's types checks their sizes instead.
            if use == "none" and _DTYPE_CHECK in content and self._file.uploaded:
                is_early = self._file.uploaded < _NONE_BUILT_FOR_NUMPY2_BEFORE
                use = "numpy1" if is_early and b"\0flatiter\0" in content else use
            cache.put(key, use)
        return use == "numpy1"

    def prefetch(self, paths: Iterable[str]) -> None:
        """Fetch several files in few requests."""
        with self._index.blaming(self._file):
            self._zip(None).prefetch(self._members[path] for path in paths)

    def _list_members(self, _: None) -> _Listing:
        cache = Cache("wheel-files")
        listing = cache.get(self.key, _Listing)
        if listing is None:
            listing = _Listing({}, {})
            with self._index.blaming(self._file):
                for name, member in self._zip(None).members.items():
                    if IMPORTABLE.search(name):
                        listing.importable[_DATA_FOLDER.sub("", name)] = member
                    elif _CODE.search(name):
                        listing.libraries[_DATA_FOLDER.sub("", name)] = member
            cache.put(self.key, listing)
        return listing

    def _fetch_block(self, block: int) -> None:
        """Fetch all the modules in a block, since a module's neighbours are usually wanted next."""
        members = self._members.values()
        with self._index.blaming(self._file):
            self._zip(None).prefetch(
                member
                for member in members
                if member.offset // _BLOCK_BYTES == block and member.name.endswith(".py")
            )


class SdistTree(PublishedTree):
    """The code that an sdist would probably install.

    Its build may add modules, and decides which folders are installed.
    """

    complete = False

    def __init__(self, name: str, version: str, file: File, index: Index) -> None:
        super().__init__(name, version, file, index)
        self._sources = Once[None, dict[str, bytes]](self._unpack)

    def files(self) -> Collection[str]:
        """Return the paths that its importable files would be installed at."""
        return self._sources(None)

    def read(self, path: str) -> bytes:
        """Return the content of a file."""
        return self._sources(None)[path]

    def _unpack(self, _: None) -> dict[str, bytes]:
        cache = Cache("sdist-sources")
        sources = cache.get(self.key, dict[str, bytes])
        if sources is None:
            sources = _installed_part(self._index.source_files(self._file))
            cache.put(self.key, sources)
        return sources


def published_tree(name: str, version: str, file: File, index: Index) -> Tree:
    """Return the tree of a wheel or an sdist."""
    tree_class = WheelTree if file.is_wheel else SdistTree
    return tree_class(name, version, file, index)


def _installed_part(files: dict[str, bytes]) -> dict[str, bytes]:
    """Return the files of an sdist that would be installed, by their paths once they are."""
    root, listed_tops = _layout(files)
    installed = {}
    for full_path, content in files.items():
        if not full_path.startswith(root):
            continue
        path = full_path.removeprefix(root)
        top = top_level_name(path)
        is_installed = not _NOT_INSTALLED.match(top) if listed_tops is None else top in listed_tops
        if top and is_installed and IMPORTABLE.search(path):
            installed[path] = content
    return installed


def _layout(files: dict[str, bytes]) -> tuple[str, set[str] | None]:
    """Return the folder that holds an sdist's packages, and their names if it lists them."""
    listings = [path for path in files if path.endswith(".egg-info/top_level.txt")]
    if listings:
        listing = min(listings, key=len)
        egg_info = listing.rpartition("/")[0]
        parent, slash, _ = egg_info.rpartition("/")
        return parent + slash, set(files[listing].decode(errors="replace").split())
    has_src = any(path.startswith("src/") and path.endswith("/__init__.py") for path in files)
    return ("src/" if has_src else ""), None
