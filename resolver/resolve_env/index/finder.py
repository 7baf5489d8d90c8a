"""Finding a package's listing among a project's indexes and `--find-links` pages."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from resolve_env.index.exchange import FORBIDDEN, NOT_FOUND
from resolve_env.index.listing import File, Listing, make_listing
from resolve_env.index.locations import Locations
from resolve_env.index.transport import Transport
from resolve_env.model.copies import replace
from resolve_env.model.sources import ProjectIndex, Sources
from resolve_env.model.torch_build import TORCH, variant_of_label
from resolve_env.model.url import Url, local_path
from resolve_env.system.cache import Cache
from resolve_env.system.errors import InputError
from resolve_env.system.threads import Once

LISTING_SECONDS = 600
"""How long a cached listing is used without asking the index again."""
# The `cu121` of `torch-2.4.0+cu121-...`.
_LOCAL_LABEL = re.compile(r"\+([\w.]+)")
_PLATFORMS_WITH_LABELS = re.compile(r"linux[^-]*x86_64|win_amd64")


class Finder:
    """Reads listings from a project's locations, or from the cache."""

    def __init__(
        self,
        locations: Locations,
        transport: Transport,
        *,
        refresh: bool,
        on_fetch: Callable[[str], None],
    ) -> None:
        for url in locations.urls:
            _check_exists(url, locations.sources)
        self._locations = locations
        self._transport = transport
        self._on_fetch = on_fetch
        self._cache = Cache("listings")
        self._max_age: int | None = 0 if refresh else LISTING_SECONDS
        if transport.offline:
            self._max_age = None
        self._linked_files = Once(self._read_links)
        self.is_pytorchs = Once(self._is_pytorchs)
        """Whether an index is PyTorch's or a mirror of it."""
        self._answers: dict[str, dict[Url, Listing]] = {}
        """For each package, the indexes that its releases are taken from."""

    def listing(self, name: str) -> Listing:
        """Return a package's releases on its index, together with those in `--find-links`."""
        sources = self._locations.sources
        self._answers[name] = answers = self._ask_indexes(name)
        links = () if sources.pinned_index(name) else sources.find_links
        files = [file for url in links for file in self._linked_files(url)]
        variants = self._locations.torch_variants(name, self.is_pytorchs)
        if len(answers) == 1 and not (files or variants):
            return next(iter(answers.values()))
        # A release comes whole from the first index that has it.
        taken: set[str] = set()
        for listing in answers.values():
            for position, version in enumerate(listing.versions):
                if version not in taken:
                    taken.add(version)
                    files += listing.files(position)
        if variants:
            files = [file for file in files if _is_build(file, variants)]
        return make_listing(name, files)

    def index_of(self, name: str, file: File | None = None) -> Url | None:
        """Return the index from which `listing` took a package, or one file of it."""
        for index, listing in self._answers.get(name, {}).items():
            if file is None or file in listing.all_files():
                return index
        return None

    def _is_pytorchs(self, index: Url) -> bool:
        if self._locations.is_surely_pytorchs(index):
            return True
        if not index.may_be_pytorchs:
            return False
        # Other projects copy its layout, as in /whl/cu124, so an unknown one must also list torch.
        return bool(self._listing_at(index, TORCH, forbidden_is_missing=True).versions)

    def _ask_indexes(self, name: str) -> dict[Url, Listing]:
        """Return the first index that has a name, as a guard against look-alikes.

        Later ones follow only where the project, or what is known of torch, asks for that.
        """
        answers: dict[Url, Listing] = {}
        for index in self._locations.indexes_for(name, self.is_pytorchs):
            if answers and not self._locations.merges(name, index, self.is_pytorchs):
                continue
            listing = self._listing_at(index, name, forbidden_is_missing=self.is_pytorchs(index))
            if listing.versions:
                answers[index] = listing
        return answers

    def _listing_at(self, index: Url, name: str, *, forbidden_is_missing: bool) -> Listing:
        """Return what one index lists for a package; an empty listing if it has no such page."""
        missing: tuple[int, ...] = (FORBIDDEN, NOT_FOUND) if forbidden_is_missing else (NOT_FOUND,)
        if isinstance(index, ProjectIndex):
            if index.needs_credentials:
                self._transport.require_credentials(index)
            if index.is_flat:
                return make_listing(name, self._linked_files(index))
            missing += index.missing_statuses
        address = f"{_address(index).rstrip('/')}/{name}/"
        is_remote = not address.startswith("file:")
        key = self._transport.cache_key(address)
        if missing != (NOT_FOUND,):
            key += f" {missing}"  # A refusal that counts as absence here may not count elsewhere.
        cached = self._cache.get(key, Listing, self._max_age) if is_remote else None
        if cached is not None:
            return cached
        self._on_fetch(name)
        listing = make_listing(name, self._read_page(address, missing, name))
        if is_remote:
            self._cache.put(key, listing)
        return listing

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

    def _read_page(self, address: str, missing: tuple[int, ...] = (), name: str = "") -> list[File]:
        """Return the files on a page or in a folder; none if the status is among `missing`.

        `name` is that of the package, if the page is for one.
        """
        from resolve_env.index.pages import ACCEPT, check_not_sent_to_sign_in, parse_page

        is_local = address.startswith("file:")
        if is_local:
            folder = local_path(address)
            if folder.is_dir() and not (folder / "index.html").exists():
                return [File(path.name, path.as_uri()) for path in sorted(folder.iterdir())]
        reply = self._transport.get(address, accept=ACCEPT, allow=missing)
        try:
            if reply.status in missing:
                check_not_sent_to_sign_in(reply)
                return []
            files = parse_page(reply, name)
        except ValueError as error:
            raise self._transport.failure(address, f"not a package listing: {error}") from error
        if is_local or self._transport.masked(address) == address:
            return files
        # The links may repeat the value of a variable in the address, and they are cached.
        return [replace(file, url=self._transport.masked(file.url)) for file in files]


def _is_build(file: File, variants: set[str]) -> bool:
    """Return whether a file is one of these builds of torch, or made for one.

    Old wheels with no label show under every build. Those for macOS and Arm never have one.
    """
    if label := _LOCAL_LABEL.search(file.filename):
        return variant_of_label(label[1]) in variants
    return not _PLATFORMS_WITH_LABELS.search(file.filename)


def _check_exists(url: Url, sources: Sources) -> None:
    """Refuse a local source that is not there. It may be a mistyped URL, with a password in it."""
    address = _address(url)
    if not address.startswith("file:"):
        return
    is_page = url in sources.find_links or (isinstance(url, ProjectIndex) and url.is_flat)
    shown = url.shown_as_mistyped
    hint = "a URL begins with https:// or http://"
    if is_page and not local_path(address).exists():
        raise InputError(f"the links at {shown} are neither a URL, a folder nor a page", hint)
    if not (is_page or sources.no_index or local_path(address).is_dir()):
        raise InputError(f"the index {shown} is neither a URL nor a folder", hint)


def _address(url: Url) -> str:
    """Return a URL's address, with a plain path turned into a `file:` one."""
    address = url.address
    if address.startswith(("http://", "https://", "file:")):
        return address
    return Path(os.path.abspath(os.path.expanduser(address))).as_uri()
