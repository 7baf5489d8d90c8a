"""What is to be installed, whichever kind of lock or plan asks for it."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name

from resolve_env.inputs.requirements import logical_lines, read_requirements
from resolve_env.knowledge import Knowledge
from resolve_env.machine.interpreter import Environment
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs
from resolve_env.model.index_access import IndexAccess
from resolve_env.model.markers import applicable
from resolve_env.model.sources import Sources
from resolve_env.model.torch_extension import TorchExtension
from resolve_env.model.url import Url
from resolve_env.system.files import read_text

# The space before the options that belong to one requirement.
_START_OF_OPTIONS = re.compile(r"\s(?=--hash|--config-settings|-C)")


@dataclass(frozen=True)
class Item:
    """One package to install, without its dependencies."""

    demand: Demand
    options: str = ""
    """What follows the requirement on a line of pip's, such as its hashes."""
    file: Url | None = None
    """The index's file of the release, if the lock has chosen it."""


@dataclass(frozen=True)
class Order:
    """The packages that an environment must have, and how to get them."""

    items: tuple[Item, ...]
    sources: Sources = field(default_factory=Sources)
    access: IndexAccess = field(default_factory=IndexAccess)
    signed_urls: tuple[Url, ...] = ()
    """Further addresses, whose credentials are for every address on the same server."""
    keep: frozenset[str] | None = None
    """If given, only these may stay besides the items. Otherwise nothing is removed."""
    knowledge: Knowledge | None = None
    """It tells why builds fail, and what they need. Without it, none is helped along."""
    built_with_torch: tuple[TorchExtension, ...] = ()
    """These are built after the rest is in place."""
    build_variables: Mapping[str, str] | None = None
    """If given, builds run in the environment itself, with these variables."""
    with_dependencies: bool = False
    """Whether the installer adds what the items need."""

    def extension(self, item: Item) -> TorchExtension | None:
        """Return the mark of an item that is built against torch."""
        path = item.demand.url.typed if item.demand.url else None
        marks = self.built_with_torch
        return next(
            (each for each in marks if each.name == item.demand.name or each.path == path), None
        )

    def with_options(self, sources: Sources, access: IndexAccess) -> "Order":
        """Add what the options know and a lock leaves out: credentials, and maybe its indexes."""
        own = self.sources
        merged = replace(
            own,
            index_url=own.index_url or sources.index_url,
            extra_index_urls=own.extra_index_urls or sources.extra_index_urls,
            find_links=own.find_links or sources.find_links,
            trusted_hosts=own.trusted_hosts or sources.trusted_hosts,
            no_index=own.no_index or sources.no_index,
        )
        signed_urls = (*self.signed_urls, *sources.all_urls)
        return replace(self, sources=merged, access=access, signed_urls=signed_urls)


def requirements_order(path: Path, text: str, environment: Environment) -> Order:
    """Return what a requirements file with this text would install into an environment."""
    inputs = Inputs()
    read_requirements(path, inputs, text=text)
    texts = {file: text if file == path else read_text(file) for file in inputs.files}
    options = dict(_options_by_line(texts))
    demands = applicable(inputs.demands, environment.markers)
    items = []
    for demand in demands:
        assert demand.origin
        if not demand.url and any(_is_file_of(demand, other) for other in demands if other.url):
            continue  # By its name alone, it could come from another index.
        items.append(Item(demand, options.get((demand.origin.path, demand.origin.line), "")))
    return Order(tuple(items), inputs.sources)


def location_of(url: Url) -> str:
    """Return an address without credentials, or the `file:` address of a path."""
    address = url.address
    if "://" in address or address.startswith("file:"):
        return address.replace(" ", "%20")
    path, mark, fragment = address.partition("#")
    if os.path.exists(address):
        path, mark, fragment = address, "", ""
    return Path(os.path.abspath(os.path.expanduser(path))).as_uri() + mark + fragment


def _is_file_of(pin: Demand, located: Demand) -> bool:
    """Whether a line with an address or a path gives the file of a pinned package."""
    if located.name:
        return located.name == pin.name
    assert located.url
    filename = canonicalize_name(os.path.basename(located.url.typed))
    return filename.startswith(canonicalize_name(f"{pin.name}-{pin.pinned}-"))


def _options_by_line(texts: dict[Path, str]) -> Iterator[tuple[tuple[Path, int], str]]:
    for path, text in texts.items():
        for line in logical_lines(text):
            if start := _START_OF_OPTIONS.search(line.text):
                yield (path, line.number), line.text[start.end() :]
