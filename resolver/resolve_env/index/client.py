"""The indexes of a project, as one source of listings and metadata."""

import hashlib
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

from msgspec import Struct, msgpack
from packaging.utils import canonicalize_name, canonicalize_version
from packaging.version import Version

from resolve_env.index.connection import CONNECTIONS, Connection
from resolve_env.index.exchange import FORBIDDEN, NOT_FOUND
from resolve_env.index.finder import Finder
from resolve_env.index.listing import File, Listing, make_listing
from resolve_env.index.locations import Locations
from resolve_env.index.remote_zip import BadArchiveError, RemoteZip
from resolve_env.index.transport import Transport
from resolve_env.knowledge import Knowledge
from resolve_env.metadata.build_needs import BuildNeeds, build_needs
from resolve_env.metadata.core import UNREADABLE, Metadata, wheel_metadata
from resolve_env.model.lock import UrlSource
from resolve_env.model.sources import Sources
from resolve_env.model.torch_build import ARCHITECTURES_FILE, VERSION_FILE, TorchBuild, read_build
from resolve_env.model.url import Url
from resolve_env.system.cache import Cache
from resolve_env.system.files import sha256_of
from resolve_env.system.threads import Background, Once

T = TypeVar("T")
OFFERED = "offered:"
"""Starts the made-up URL of an offered source tree; the package's name follows."""


class _Offer(NamedTuple):
    """The only release of a package that comes from a URL or a path."""

    file: File
    metadata: Metadata
    source_files: dict[str, bytes]


class _StoredBuild(Struct, frozen=True):
    """A `TorchBuild` in types that the cache can hold."""

    backend: str
    cuda: str
    sm: tuple[int, ...]
    ptx: tuple[int, ...]


class Index:
    """Every package that a project can get: what is listed for it, and what its files hold.

    A package from a URL or a path is *offered* to it, and then no real index is asked for it.
    """

    def __init__(
        self,
        sources: Sources,
        default: Url,
        connection: Connection,
        knowledge: Knowledge,
        *,
        refresh: bool = False,
        on_fetch: Callable[[str], None] = lambda what: None,
        build: Callable[[Path], Metadata] | None = None,
    ) -> None:
        """`on_fetch` is told the name of each package or file that is not found in the cache."""
        locations = Locations(sources, default, knowledge)
        self.transport = Transport(connection, locations.urls)
        self.default_url = default
        self.build = build
        """Runs a project's build code for its metadata, if the user allows that."""
        self.url_sources: dict[str, UrlSource] = {}
        """Where each offered package came from."""
        self.listing = Once(self._find_listing)
        """Call it with a name to get that package's listing."""
        self.metadata = Once(self._find_metadata)
        """Call it with a file to get that file's metadata."""
        self._finder = Finder(locations, self.transport, refresh=refresh, on_fetch=on_fetch)
        self._sources = sources
        self._promises: dict[str, Callable[[], object]] = {}
        self._offers: dict[str, _Offer] = {}
        self._on_fetch = on_fetch
        self._metadata_cache = Cache("core-metadata")
        self._background = Background(CONNECTIONS)

    def close(self) -> None:
        """Drop the background jobs that have not started."""
        self._background.close()

    def in_background(self, job: Callable[[], object]) -> None:
        """Run a job that fetches ahead of need.

        It is dropped while all has come from the cache, since threads would not pay.
        """
        if self.transport.used:
            self._background.submit(job)

    def index_of(self, name: str, file: File | None = None) -> Url | None:
        """Return the index that lists a package, or one file of it. None if no index does."""
        self.listing(name)
        return self._finder.index_of(name, file)

    def is_pytorchs(self, index: Url) -> bool:
        """Return whether an index is PyTorch's or a mirror of it. This may need a fetch."""
        return self._finder.is_pytorchs(index)

    def promise(self, name: str, make_offer: Callable[[], object]) -> None:
        """Have a package offered when it is first asked for, so that no index is asked for it."""
        self._promises.setdefault(name, make_offer)

    def is_routed(self, name: str) -> bool:
        """Return whether the project names the one place from which a package comes."""
        is_located = name in self._offers or name in self._promises
        return is_located or self._sources.pinned_index(name) is not None

    def stated_metadata(self, name: str, version: str) -> Metadata | None:
        """Return what the project says of a release in place of its metadata, if it does.

        The version is empty if only a build would tell it.
        """
        fitting = [
            stated
            for stated in self._sources.stated_metadata
            if stated.name == canonicalize_name(name)
            and (
                not (stated.version and version)
                or canonicalize_version(stated.version) == canonicalize_version(version)
            )
        ]
        if not fitting:
            return None
        stated = max(fitting, key=lambda stated: bool(stated.version))
        version = version or stated.version
        return Metadata(name, version, stated.requires, stated.requires_python, stated.extras)

    def offer(
        self,
        name: str,
        source: UrlSource,
        metadata: Metadata,
        files: dict[str, bytes],
        archive: File | None,
    ) -> None:
        """Make this the only release of its name. `files` are its source, unless it is a wheel."""
        if archive is None or not archive.is_wheel:
            digest = hashlib.sha256(msgpack.encode(files)).hexdigest()
            archive = File(f"{name}-{metadata.version}.tar.gz", OFFERED + name, digest)
        self._offers[name] = _Offer(archive, metadata, files)
        self.url_sources[name] = source

    def is_offered(self, name: str) -> bool:
        """Return whether a package comes from a URL or a path."""
        return name in self._offers

    def offered_metadata(self, name: str) -> Metadata:
        """Return the metadata of an offered package."""
        return self._offers[name].metadata

    def offered_files(self, name: str) -> dict[str, bytes]:
        """Return the source of an offered package; nothing for a wheel."""
        return self._offers[name].source_files

    def download(self, file: File) -> IO[bytes]:
        """Open all of a file, checked against its listed hash. A large one is kept on disk."""
        self._on_fetch(file.filename)
        reply = self.transport.get(file.url, span=slice(None), sha256=file.sha256)
        return reply.whole or io.BytesIO(reply.body)

    def sha256(self, file: File) -> str:
        """Return the listed hash, or else that of the file itself."""
        return file.sha256 or self._cached(Cache("hashes"), file, str, self._hash)

    def source_files(self, file: File) -> dict[str, bytes]:
        """Return an sdist's Python files, and those that declare it, by path."""
        from resolve_env.index.sdist import archive_files, is_source_file

        if file.url.startswith(OFFERED):
            return self._offers[file.url.removeprefix(OFFERED)].source_files
        with self.download(file) as data, self.blaming(file):
            return dict(archive_files(data, file.filename, is_source_file))

    def build_needs(self, sdist: File) -> BuildNeeds:
        """Return what it takes to build a source tree."""
        if sdist.url.startswith(OFFERED):
            return build_needs(self.source_files(sdist))
        return self._cached(Cache("build-needs"), sdist, BuildNeeds, self._read_build_needs)

    def torch_build(self, wheel: File) -> TorchBuild:
        """Return what a wheel of torch was built for."""
        stored = self._cached(Cache("torch-builds"), wheel, _StoredBuild, self._read_torch_build)
        cuda = Version(stored.cuda) if stored.cuda else None
        return TorchBuild(stored.backend, cuda, stored.sm, stored.ptx)

    @contextmanager
    def blaming(self, file: File) -> Iterator[None]:
        """Report a damaged archive as a failed fetch, never a reason to choose another release."""
        try:
            yield
        except BadArchiveError as error:
            raise self.transport.failure(file.url, str(error)) from error

    def _find_listing(self, name: str) -> Listing:
        if name in self._promises and name not in self._offers:
            self._promises[name]()
        if name in self._offers:
            return make_listing(name, [self._offers[name].file])
        return self._finder.listing(name)

    def _find_metadata(self, file: File) -> Metadata:
        if file.url.startswith(OFFERED):
            return self.offered_metadata(file.url.removeprefix(OFFERED))
        metadata = self._cached(self._metadata_cache, file, Metadata, self._read_metadata)
        if self.build and not file.is_wheel and metadata.remark == UNREADABLE:
            return self._cached(Cache("built-metadata"), file, Metadata, self._build_metadata)
        return metadata

    def _cached(self, cache: Cache, file: File, kind: type[T], read: Callable[[File], T]) -> T:
        """Return what `read` makes of a file, from the cache if it is there."""
        # A local file with no listed hash may be replaced at any time.
        cached = cache.get(file.key, kind) if file.is_stable else None
        if cached is not None:
            return cached
        self._on_fetch(file.filename)
        with self.blaming(file):
            value = read(file)
        if file.is_stable:
            cache.put(file.key, value)
        return value

    def _read_metadata(self, file: File) -> Metadata:
        if not file.is_wheel:
            from resolve_env.index.sdist import sdist_metadata

            with self.download(file) as archive:
                return sdist_metadata(archive, file.filename)
        if data := self._metadata_file(file):
            return wheel_metadata(data)
        wheel = RemoteZip(self.transport, file.url, file.sha256)
        member = wheel.top_level_ending(".dist-info/METADATA")
        if not member:
            raise BadArchiveError("the wheel has no METADATA")
        return wheel_metadata(wheel.read(member))

    def _metadata_file(self, wheel: File) -> bytes:
        """Return the `.metadata` file beside a wheel (PEP 658); nothing if there is none."""
        if wheel.metadata is None:
            return b""
        path, question_mark, query = wheel.url.partition("?")
        address = f"{path}.metadata{question_mark}{query}"
        reply = self.transport.get(address, allow=(FORBIDDEN, NOT_FOUND), sha256=wheel.metadata)
        return reply.body if reply.is_success else b""

    def _build_metadata(self, file: File) -> Metadata:
        from resolve_env.index.sdist import unpacked

        assert self.build
        with self.download(file) as data, unpacked(data, file.filename) as folder:
            return self.build(folder)

    def _read_build_needs(self, sdist: File) -> BuildNeeds:
        return build_needs(self.source_files(sdist))

    def _read_torch_build(self, file: File) -> _StoredBuild:
        wheel = RemoteZip(self.transport, file.url, file.sha256)
        version_file = wheel.members.get(VERSION_FILE)
        if version_file is None:
            return _StoredBuild("unknown", "", (), ())
        text = wheel.read(version_file).decode(errors="replace")
        library = wheel.members.get(ARCHITECTURES_FILE)
        build = read_build(text, wheel.stream(library) if library else ())
        return _StoredBuild(build.backend, str(build.cuda or ""), build.sm, build.ptx)

    def _hash(self, file: File) -> str:
        with self.download(file) as data:
            return sha256_of(data)
