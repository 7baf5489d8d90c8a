"""The indexes of a project, as one source of listings and metadata."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from msgspec import msgpack, structs

from resolve_env.index.connection import CONNECTIONS, Connection
from resolve_env.index.listing import File, Listing, make_listing
from resolve_env.index.remote_zip import BadArchiveError, RemoteZip
from resolve_env.index.transport import Transport, local_path
from resolve_env.knowledge import Knowledge
from resolve_env.metadata.core import UNREADABLE, Metadata, wheel_metadata
from resolve_env.model.lock import UrlSource
from resolve_env.model.sources import Sources
from resolve_env.model.torch_build import (
    ARCHITECTURES_FILE,
    VERSION_FILE,
    TorchBuild,
    read_build,
    variant_of_label,
)
from resolve_env.model.url import Url
from resolve_env.system.cache import Cache
from resolve_env.system.errors import InputError
from resolve_env.system.threads import Background, Once

T = TypeVar("T")
LISTING_SECONDS = 600
OFFERED = "offered:"


@dataclass(frozen=True)
class _StoredBuild:
    backend: str
    cuda: str
    sm: tuple[int, ...]
    ptx: tuple[int, ...]


class Index:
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
        named = [*sources.extra_index_urls, sources.index_url or default]
        named += [default] if named[-1].torch_variant else []
        self._variants = {url: url.torch_variant for url in named if url.torch_variant}
        if sources.torch_index:
            self._variants[sources.torch_index] = sources.torch_variant
        self._indexes = [] if sources.no_index else [*dict.fromkeys((*self._variants, *named))]
        self.default_url = default
        self.build = build
        """Runs a project's build code for its metadata, if the user allows that."""
        self.url_sources: dict[str, UrlSource] = {}
        """Where each offered package came from."""
        self._knowledge = knowledge
        self._variant = sources.torch_variant
        self._offers: dict[str, tuple[File, Metadata, dict[str, bytes]]] = {}
        self._links = sources.find_links
        self.transport = Transport(connection, (*self._indexes, *self._links))
        self._max_age = None if connection.offline else 0 if refresh else LISTING_SECONDS
        self._on_fetch = on_fetch
        self._listings, self._metadata = Cache("listings"), Cache("core-metadata")
        self._background = Background(CONNECTIONS)
        self._linked = Once(self._read_links)
        self.listing = Once(self._find_listing)
        self.metadata = Once(self._find_metadata)
        for url in self._indexes:
            if _address(url).startswith("file:") and not local_path(_address(url)).is_dir():
                raise InputError(f"the index {url} is neither a URL nor a folder")

    def close(self) -> None:
        self._background.close()

    def in_background(self, job: Callable[[], object]) -> None:
        """Threads pay only once the cache has been found wanting."""
        if self.transport.used:
            self._background.submit(job)

    def sha256(self, file: File) -> str:
        """The listed hash, or else that of the file itself."""
        return file.sha256 or self._kept(Cache("hashes"), file, str, self._hash)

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
        self._offers[name] = archive, metadata, files
        self.url_sources[name] = source

    def serves(self, index: Url, name: str) -> bool:
        return bool(self._listing_at(index, name).versions)

    def offered(self, name: str) -> Metadata:
        return self._offers[name][1]

    def is_offered(self, name: str) -> bool:
        return name in self._offers

    def source_files(self, file: File) -> dict[str, bytes]:
        """Of an sdist: its Python files, and those that declare it."""
        from resolve_env.index.sdist import SOURCE_FILES, archive_files

        if file.url.startswith(OFFERED):
            return self._offers[file.url.removeprefix(OFFERED)][2]
        data = self.download(file)
        with self.reading(file):
            return dict(
                archive_files(data, file.filename, lambda x: bool(SOURCE_FILES.fullmatch(x)))
            )

    def torch_build(self, wheel: File) -> TorchBuild:
        from packaging.version import Version

        found = self._kept(Cache("torch-builds"), wheel, _StoredBuild, self._read_build)
        cuda = Version(found.cuda) if found.cuda else None
        return TorchBuild(found.backend, cuda, found.sm, found.ptx)

    def download(self, file: File) -> bytes:
        self._on_fetch(file.filename)
        return self._verified(file.url, file.sha256)

    @contextmanager
    def reading(self, file: File) -> Iterator[None]:
        """A damaged archive is a failed fetch, never a reason to choose another release."""
        try:
            yield
        except BadArchiveError as error:
            raise self.transport.failure(file.url, str(error)) from error

    def _find_listing(self, name: str) -> Listing:
        """A name belongs to the first index that has it, as a guard against look-alikes."""
        if name in self._offers:
            return make_listing(name, [self._offers[name][0]])
        serving = [
            x
            for x in self._indexes
            if name in self._knowledge.torch_family or x not in self._variants
        ]
        if name in self._knowledge.built_with_torch and self._variants:
            # The default build of one of these does not load beside another build of the others.
            serving = [url for url in serving if url in self._variants]
        listings = (self._listing_at(url, name) for url in serving)
        listing = next((found for found in listings if found.versions), Listing())
        linked = [file for url in self._links for file in self._linked(url)]
        variants = {self._variant} if self._variant else set(self._variants.values())
        if name in self._knowledge.built_with_torch and variants:
            files = (*linked, *listing.all_files())
            return make_listing(name, (file for file in files if _is_build(file, variants)))
        return make_listing(name, (*linked, *listing.all_files())) if linked else listing

    def _listing_at(self, index: Url, name: str) -> Listing:
        address = f"{_address(index).rstrip('/')}/{name}/"
        local = address.startswith("file:")
        key = self.transport.cache_key(address)
        if not local and (kept := self._listings.get(key, Listing, self._max_age)):
            return kept
        self._on_fetch(name)
        missing = (403, 404) if index in self._variants else (404,)
        listing = make_listing(name, self._page(address, missing))
        if not local:
            self._listings.put(key, listing)
        return listing

    def _read_links(self, url: Url) -> list[File]:
        address = _address(url)
        if address.startswith("file:"):
            return self._page(address, ())
        key = self.transport.cache_key(address)
        kept = self._listings.get(key, list[File], self._max_age)
        if kept is None:
            self._listings.put(key, kept := self._page(address, ()))
        return kept

    def _page(self, address: str, missing: tuple[int, ...]) -> list[File]:
        from resolve_env.index.pages import ACCEPT, parse_page

        folder = local_path(address) if address.startswith("file:") else None
        if folder and folder.is_dir() and not (folder / "index.html").exists():
            return [File(path.name, path.as_uri()) for path in sorted(folder.iterdir())]
        reply = self.transport.get(address, accept=ACCEPT, allow=missing)
        try:
            files = [] if reply.status in missing else parse_page(reply)
        except ValueError as error:
            raise self.transport.failure(address, f"not a package listing: {error}") from error
        if self.transport.masked(address) == address or address.startswith("file:"):
            return files
        return [structs.replace(file, url=self.transport.masked(file.url)) for file in files]

    def _find_metadata(self, file: File) -> Metadata:
        if file.url.startswith(OFFERED):
            return self.offered(file.url.removeprefix(OFFERED))
        found = self._kept(self._metadata, file, Metadata, self._read_metadata)
        if self.build and not file.is_wheel and found.remark == UNREADABLE:
            return self._kept(Cache("built-metadata"), file, Metadata, self._build_metadata)
        return found

    def _build_metadata(self, file: File) -> Metadata:
        from resolve_env.index.sdist import unpacked

        assert self.build
        with unpacked(self.download(file), file.filename) as folder:
            return self.build(folder)

    def _kept(self, cache: Cache, file: File, shape: type[T], read: Callable[[File], T]) -> T:
        # A local file with no listed hash may be replaced at any time.
        stable = bool(file.sha256) or not file.url.startswith("file:")
        if stable and (kept := cache.get(file.key, shape)) is not None:
            return kept
        self._on_fetch(file.filename)
        with self.reading(file):
            value = read(file)
        if stable:
            cache.put(file.key, value)
        return value

    def _read_metadata(self, file: File) -> Metadata:
        if not file.is_wheel:
            from resolve_env.index.sdist import sdist_metadata

            return sdist_metadata(self.download(file), file.filename)
        if file.metadata is not None:
            path, mark, query = file.url.partition("?")
            if data := self._verified(f"{path}.metadata{mark}{query}", file.metadata, (403, 404)):
                return wheel_metadata(data)
        wheel = RemoteZip(self.transport, file.url, file.sha256)
        if not (member := wheel.top_level_ending(".dist-info/METADATA")):
            raise BadArchiveError("the wheel has no METADATA")
        return wheel_metadata(wheel.read(member))

    def _read_build(self, file: File) -> _StoredBuild:
        wheel = RemoteZip(self.transport, file.url, file.sha256)
        version, library = map(wheel.members.get, (VERSION_FILE, ARCHITECTURES_FILE))
        if version is None:
            return _StoredBuild("unknown", "", (), ())
        text = wheel.read(version).decode(errors="replace")
        build = read_build(text, wheel.stream(library) if library else ())
        return _StoredBuild(build.backend, str(build.cuda or ""), build.sm, build.ptx)

    def _hash(self, file: File) -> str:
        return hashlib.sha256(self.download(file)).hexdigest()

    def _verified(self, address: str, sha256: str, missing: tuple[int, ...] = ()) -> bytes:
        reply = self.transport.get(address, allow=missing, sha256=sha256)
        return b"" if reply.status in missing else reply.body


def _is_build(file: File, variants: set[str]) -> bool:
    """Old wheels with no label show under every build. Those for macOS and Arm never have one."""
    if label := re.search(r"\+([\w.]+)", file.filename):
        return variant_of_label(label[1]) in variants
    return not re.search("linux[^-]*x86_64|win_amd64", file.filename)


def _address(url: Url) -> str:
    address = url.address
    if address.startswith(("http://", "https://", "file:")):
        return address
    return Path(os.path.abspath(os.path.expanduser(address))).as_uri()
