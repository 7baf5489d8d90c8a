"""Finding a package's listing among a project's indexes and `--find-links` pages."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from resolve_env.index.exchange import FORBIDDEN, NOT_FOUND
from resolve_env.index.listing import File, Listing, make_listing
from resolve_env.index.transport import Transport, local_path
from resolve_env.knowledge import Knowledge
from resolve_env.model.sources import Sources
from resolve_env.model.torch_build import variant_of_label
from resolve_env.model.url import Url
from resolve_env.system.cache import Cache
from resolve_env.system.errors import InputError
from resolve_env.system.threads import Once

LISTING_SECONDS = 600
"""How long a cached listing is used without asking the index again."""
# The `cu121` of `torch-2.4.0+cu121-...`.
_LOCAL_LABEL = re.compile(r"\+([\w.]+)")
_PLATFORMS_WITH_LABELS = re.compile(r"linux[^-]*x86_64|win_amd64")


@dataclass(frozen=True)
class Locations:
    """Where a project's packages may come from."""

    indexes: tuple[Url, ...]
    """In the order in which they are asked."""
    torch_indexes: dict[Url, str]
    """The indexes that serve one build of torch, each with its variant, such as `cu121`."""
    torch_variants: frozenset[str]
    """The builds of torch that may be chosen; empty for the default one."""
    find_links: tuple[Url, ...]

    @classmethod
    def from_sources(cls, sources: Sources, default: Url) -> "Locations":
        """Return the locations that the sources name, with `default` as the usual index."""
        main = sources.index_url or default
        named = [*sources.extra_index_urls, main]
        if main.torch_variant:
            # It is asked only for torch's family, so the rest must come from elsewhere.
            named.append(default)
        torch_indexes = {url: url.torch_variant for url in named if url.torch_variant}
        if sources.torch_index:
            torch_indexes[sources.torch_index] = sources.torch_variant
        indexes = () if sources.no_index else tuple(dict.fromkeys((*torch_indexes, *named)))
        variants = [sources.torch_variant] if sources.torch_variant else torch_indexes.values()
        return cls(indexes, torch_indexes, frozenset(variants), tuple(sources.find_links))


class Finder:
    """Reads listings from a project's locations, or from the cache."""

    def __init__(
        self,
        locations: Locations,
        transport: Transport,
        knowledge: Knowledge,
        *,
        refresh: bool,
        on_fetch: Callable[[str], None],
    ) -> None:
        for index in locations.indexes:
            address = _address(index)
            if address.startswith("file:") and not local_path(address).is_dir():
                raise InputError(f"the index {index} is neither a URL nor a folder")
        self._locations = locations
        self._transport = transport
        self._knowledge = knowledge
        self._on_fetch = on_fetch
        self._cache = Cache("listings")
        self._max_age: int | None = 0 if refresh else LISTING_SECONDS
        if transport.offline:
            self._max_age = None
        self._linked_files = Once(self._read_links)

    def listing(self, name: str) -> Listing:
        """Return a package's releases on its index, together with those in `--find-links`."""
        listing = self._first_listing(name)
        linked = [file for url in self._locations.find_links for file in self._linked_files(url)]
        variants = self._locations.torch_variants
        if name in self._knowledge.built_with_torch and variants:
            files = (*linked, *listing.all_files())
            return make_listing(name, (file for file in files if _is_build(file, variants)))
        return make_listing(name, (*linked, *listing.all_files())) if linked else listing

    def listing_at(self, index: Url, name: str) -> Listing:
        """Return what one index lists for a package; an empty listing if it has no such page."""
        address = f"{_address(index).rstrip('/')}/{name}/"
        is_remote = not address.startswith("file:")
        key = self._transport.cache_key(address)
        cached = self._cache.get(key, Listing, self._max_age) if is_remote else None
        if cached is not None:
            return cached
        self._on_fetch(name)
        is_for_torch = index in self._locations.torch_indexes
        missing = (FORBIDDEN, NOT_FOUND) if is_for_torch else (NOT_FOUND,)
        listing = make_listing(name, self._read_page(address, missing))
        if is_remote:
            self._cache.put(key, listing)
        return listing

    def _first_listing(self, name: str) -> Listing:
        """Return the listing of the first index that has a name, as a guard against look-alikes."""
        for index in self._indexes_for(name):
            listing = self.listing_at(index, name)
            if listing.versions:
                return listing
        return Listing()

    def _indexes_for(self, name: str) -> list[Url]:
        indexes = list(self._locations.indexes)
        torch_indexes = self._locations.torch_indexes
        if name not in self._knowledge.torch_family:
            indexes = [index for index in indexes if index not in torch_indexes]
        if name in self._knowledge.built_with_torch and torch_indexes:
            # The default build of one of these does not load beside another build of the others.
            indexes = [index for index in indexes if index in torch_indexes]
        return indexes

    def _read_links(self, url: Url) -> list[File]:
        address = _address(url)
        if address.startswith("file:"):
            return self._read_page(address)
        key = self._transport.cache_key(address)
        files = self._cache.get(key, list[File], self._max_age)
        if files is None:
            files = self._read_page(address)
            self._cache.put(key, files)
        return files

    def _read_page(self, address: str, missing: tuple[int, ...] = ()) -> list[File]:
        """Return the files on a page or in a folder; none if the status is among `missing`."""
        from resolve_env.index.pages import ACCEPT, parse_page

        is_local = address.startswith("file:")
        if is_local:
            folder = local_path(address)
            if folder.is_dir() and not (folder / "index.html").exists():
                return [File(path.name, path.as_uri()) for path in sorted(folder.iterdir())]
        reply = self._transport.get(address, accept=ACCEPT, allow=missing)
        if reply.status in missing:
            return []
        try:
            files = parse_page(reply)
        except ValueError as error:
            raise self._transport.failure(address, f"not a package listing: {error}") from error
        if is_local or self._transport.masked(address) == address:
            return files
        # The links may repeat the value of a variable in the address, and they are cached.
        return [structs.replace(file, url=self._transport.masked(file.url)) for file in files]


def _is_build(file: File, variants: frozenset[str]) -> bool:
    """Return whether a file is one of these builds of torch, or made for one.

    Old wheels with no label show under every build. Those for macOS and Arm never have one.
    """
    if label := _LOCAL_LABEL.search(file.filename):
        return variant_of_label(label[1]) in variants
    return not _PLATFORMS_WITH_LABELS.search(file.filename)


def _address(url: Url) -> str:
    """Return a URL's address, with a plain path turned into a `file:` one."""
    address = url.address
    if address.startswith(("http://", "https://", "file:")):
        return address
    return Path(os.path.abspath(os.path.expanduser(address))).as_uri()
