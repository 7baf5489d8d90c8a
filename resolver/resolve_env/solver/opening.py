"""Connecting to a project's indexes, to get the catalog that the solver searches."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache, partial

from resolve_env.index.client import Index
from resolve_env.index.connection import Connection
from resolve_env.knowledge import Knowledge
from resolve_env.machine.installed import Distribution
from resolve_env.machine.pip_config import PipConfig
from resolve_env.model.index_access import IndexAccess
from resolve_env.model.markers import applicable_sources, marker_environment
from resolve_env.model.sources import Sources
from resolve_env.model.target import Target
from resolve_env.solver.catalog import Catalog
from resolve_env.system.progress import Progress, no_progress

_POSITIVE_NUMBER = re.compile(r"\d*\.?\d*[1-9]\d*")


@contextmanager
def open_catalog(
    access: IndexAccess,
    sources: Sources,
    target: Target,
    knowledge: Knowledge,
    progress: Progress = no_progress,
    installed: Mapping[str, Distribution] | None = None,
) -> Iterator[Catalog]:
    """Give the catalog of these sources. It also offers whatever is named in `installed`."""
    assert target.python and target.platform
    if sources.index_pins:
        sources = applicable_sources(sources, marker_environment(target.python, target.platform))
    pip = PipConfig.load(access.environment_prefix)
    build = None
    if access.allow_build:
        from resolve_env.metadata.building import built_metadata

        build = cache(built_metadata)
    make_index: Callable[..., Index] = Index
    if installed is not None:
        from resolve_env.index.with_installed import IndexWithInstalled

        make_index = partial(IndexWithInstalled, installed)
    index = make_index(
        sources,
        pip.index_url,
        _connection(access, pip, sources),
        knowledge,
        refresh=access.refresh,
        on_fetch=progress,
        build=build,
    )
    with closing(index):
        yield Catalog(index, target, sources, knowledge, access.cutoff)


def _connection(access: IndexAccess, pip: PipConfig, sources: Sources) -> Connection:
    """Return how to reach the indexes: by our own options, and failing those by pip's."""
    timeout = pip.values.get("timeout") or pip.values.get("default-timeout", "")
    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    return Connection(
        offline=access.offline,
        cert=access.cert or pip.values.get("cert") or bundle,
        client_cert=access.client_cert or pip.values.get("client-cert"),
        proxy=pip.values.get("proxy"),
        trusted_hosts=(*sources.trusted_hosts, *pip.values.get("trusted-host", "").split()),
        timeout=float(timeout) if _POSITIVE_NUMBER.fullmatch(timeout) else Connection.timeout,
    )
