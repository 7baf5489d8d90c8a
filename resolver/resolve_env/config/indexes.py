"""The package indexes, as the options name them."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from copy import deepcopy

from resolve_env.config.access import index_access
from resolve_env.config.load import Config
from resolve_env.config.machine import Machine
from resolve_env.config.schema import Settings
from resolve_env.machine.installed import Distribution
from resolve_env.model.sources import ALL_PACKAGES, Sources
from resolve_env.model.url import Url
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.opening import open_catalog
from resolve_env.system.progress import Progress, no_progress


def sources_for(settings: Settings, from_files: Sources | None = None) -> Sources:
    """Return the sources that the options name, added to any that the input files name."""
    sources = deepcopy(from_files) if from_files else Sources()
    if settings.index_url:
        sources.index_url = Url(settings.index_url)
    sources.extra_index_urls += map(Url, settings.extra_index_url)
    sources.find_links += map(Url, settings.find_links)
    sources.trusted_hosts += settings.trusted_host
    sources.no_index |= settings.no_index
    sources.pre |= settings.pre
    limits = [(name, True) for name in settings.only_binary]
    limits += [(name, False) for name in settings.no_binary]
    # :all: clears the opposite list, so it must be applied before the exceptions to it.
    for name, binary in sorted(limits, key=lambda limit: limit[0] != ALL_PACKAGES):
        sources.restrict(name, binary=binary)
    return sources


def catalog_for(
    config: Config,
    machine: Machine,
    sources: Sources,
    progress: Progress = no_progress,
    installed: Mapping[str, Distribution] | None = None,
) -> AbstractContextManager[Catalog]:
    """Open the catalog of these sources for a machine, in the way that the options allow."""
    access = index_access(config.settings, machine.environment)
    return open_catalog(access, sources, machine.target, config.knowledge, progress, installed)
