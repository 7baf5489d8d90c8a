"""What a lock must say so that an installer takes each pin from where it was found.

pip takes a release from any index that has its name and version. So where the project says which
index is meant, the lock also gives the address of the file.
"""

from collections.abc import Iterator, Sequence

from resolve_env.config.schema import Settings
from resolve_env.index.listing import File
from resolve_env.inputs.routes import path_from_here
from resolve_env.model.copies import replace
from resolve_env.model.lock import Pin
from resolve_env.model.sources import ProjectIndex, Sources
from resolve_env.model.url import Url, local_path
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.release import find_release


def with_file_addresses(pins: Sequence[Pin], catalog: Catalog, settings: Settings) -> list[Pin]:
    """Return the pins, with the address of each file that another index's could be taken for."""
    if not (settings.emit_options and settings.emit_index_url):
        return list(pins)
    return [replace(pin, file_address=_file_address(pin, catalog)) for pin in pins]


def emitted_sources(pins: Sequence[Pin], catalog: Catalog, settings: Settings) -> Sources:
    """Return the index options that the lock must repeat, so that an installer finds its pins."""
    sources = catalog.sources
    if not settings.emit_options:
        return Sources()
    main, extra = _emitted_indexes(catalog)
    has_no_index = sources.no_index or (_hides_the_default(sources) and not main)
    links = list(sources.find_links)
    for pin in pins:
        found = _index_and_file(pin, catalog)
        if found and not pin.file_address and found[0] not in (main, *extra):
            # As an extra index it would serve other packages too, such as PyTorch's stale copies.
            index = found[0]
            page = index.typed if _is_flat(index) else f"{index.typed.rstrip('/')}/{pin.name}/"
            if settings.emit_index_url or index == sources.torch_index:
                links.append(Url(page))
    if not settings.emit_index_url:
        main, extra, has_no_index = None, [], sources.no_index
    return replace(
        sources,
        index_url=main,
        extra_index_urls=extra,
        no_index=has_no_index,
        find_links=links if settings.emit_find_links else [],
        trusted_hosts=sources.trusted_hosts if settings.emit_trusted_host else [],
    )


def unaddressed_notices(pins: Sequence[Pin], catalog: Catalog) -> Iterator[str]:
    """Yield a notice for the pins that need the address of their file, but cannot have it."""
    names = [
        pin.name for pin in pins if _needs_address(pin, catalog) and not _file_address(pin, catalog)
    ]
    if names:
        yield (
            f"the links to {', '.join(names)} are signed, so the lock cannot hold them; "
            "with --generate-hashes no installer takes another index's file in their place"
        )


def _emitted_indexes(catalog: Catalog) -> tuple[Url | None, list[Url]]:
    """Return the main index and the extra ones, as far as pip's options can give them."""
    sources = catalog.sources
    main = sources.index_url
    extra = [url for url in (*sources.extra_index_urls, *sources.last_indexes) if not _is_flat(url)]
    if main and not sources.no_index and catalog.index.is_pytorchs(main):
        # Only the torch family came from there, so the installer needs its default index too.
        return None, [main, *extra]
    if _hides_the_default(sources):
        return (extra[-1], extra[:-1]) if extra else (None, [])
    return main, extra


def _hides_the_default(sources: Sources) -> bool:
    """Whether the default index is not used, although no index of pip's kind takes its place."""
    return _is_flat(sources.index_url) if sources.index_url else sources.no_default_index


def _file_address(pin: Pin, catalog: Catalog) -> str:
    """Return the address that a lock gives for a pin's file; "" if none is needed or fit for it."""
    found = _needs_address(pin, catalog)
    if not found:
        return ""
    index, file = found
    if file.url.startswith("file:"):
        is_relative = index.typed.startswith(".")
        return path_from_here(local_path(file.url), ".") if is_relative else file.url
    if "?" in file.url:
        return ""
    # Credentials that the index has as variables are needed for its files too.
    start = "/".join(index.for_lock.split("/")[:3])
    origin = "/".join(Url(start).address.split("/")[:3])
    address = (
        start + file.url.removeprefix(origin) if file.url.startswith(f"{origin}/") else file.url
    )
    address = Url(address).for_lock
    return f"{address}#sha256={file.sha256}" if file.sha256 else address


def _needs_address(pin: Pin, catalog: Catalog) -> tuple[Url, File] | None:
    """Return a pin's index and file, if its name and version would not lead an installer there."""
    found = _index_and_file(pin, catalog)
    if not found:
        return None
    index = found[0]
    # No public index has a version with a label, such as 2.8.0+cu128.
    is_unique = pin.version.local and not _is_flat(index)
    return None if is_unique else found


def _index_and_file(pin: Pin, catalog: Catalog) -> tuple[Url, File] | None:
    """Return a pin's index and file, if the project or a build of torch chose that index for it."""
    sources = catalog.sources
    may_choose = any(
        isinstance(url, ProjectIndex) or url.may_be_pytorchs for url in sources.all_urls
    )
    if pin.url_source or not (may_choose or sources.torch_index):
        return None
    release = find_release(catalog, pin.name, pin.version)
    index = catalog.index.index_of(pin.name, release.file) if release and release.file else None
    if not (index and release and release.file):
        return None
    main, extra = _emitted_indexes(catalog)
    if index == main and not (extra and sources.pinned_index(pin.name)):
        return None
    is_chosen = isinstance(index, ProjectIndex) or catalog.index.is_pytorchs(index)
    return (index, release.file) if is_chosen else None


def _is_flat(index: Url) -> bool:
    return isinstance(index, ProjectIndex) and index.is_flat
