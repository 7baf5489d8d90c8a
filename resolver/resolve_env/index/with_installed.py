"""An index that also offers what is already installed, which it may not have itself."""

from collections.abc import Mapping
from typing import Any

from resolve_env.index.client import Index
from resolve_env.index.listing import File, Listing, make_listing
from resolve_env.machine.installed import Distribution
from resolve_env.metadata.core import Metadata
from resolve_env.model.copies import replace

_INSTALLED = "installed:"


class IndexWithInstalled(Index):
    """An index in which each installed release is listed as one wheel that fits any target."""

    def __init__(self, installed: Mapping[str, Distribution], *args: Any, **kwargs: Any) -> None:
        """The other arguments are those of Index."""
        super().__init__(*args, **kwargs)
        self._installed = {
            name: replace(distribution.metadata, version=str(distribution.version))
            for name, distribution in installed.items()
        }
        # The index is not asked about these: its packages of the same names would be strangers.
        self._from_urls = {name for name, distribution in installed.items() if distribution.source}

    def _find_listing(self, name: str) -> Listing:
        if name not in self._installed:
            return super()._find_listing(name)
        version = self._installed[name].version
        listing = Listing() if name in self._from_urls else super()._find_listing(name)
        # The installed release takes the place of the listed one, but keeps its date.
        uploaded = ""
        other_files: list[File] = []
        for position, listed_version in enumerate(listing.versions):
            if listed_version == version:
                uploaded = listing.uploaded[position]
            else:
                other_files += listing.files(position)
        filename = f"{name.replace('-', '_')}-{version}-py3-none-any.whl"
        wheel = File(filename, _INSTALLED + name, uploaded=uploaded)
        return make_listing(name, (wheel, *other_files))

    def _find_metadata(self, file: File) -> Metadata:
        if file.url.startswith(_INSTALLED):
            return self._installed[file.url.removeprefix(_INSTALLED)]
        return super()._find_metadata(file)
