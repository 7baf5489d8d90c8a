"""What every command that solves needs: an index, a catalog of it, and a matcher."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone
from functools import cache
from pathlib import Path

from packaging.version import Version

from resolve_env.config.load import Options
from resolve_env.config.target import Machine
from resolve_env.index.client import Index
from resolve_env.index.transport import Connection
from resolve_env.machine.pip_config import PipConfig
from resolve_env.metadata.core import Metadata
from resolve_env.model.demand import Sources
from resolve_env.model.lock import UrlSource
from resolve_env.model.torch_build import TorchBuild
from resolve_env.model.torch_table import known_releases, tabled_build
from resolve_env.model.url import Url
from resolve_env.rules.matcher import Matcher
from resolve_env.solver.catalog import Catalog

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Session:
    catalog: Catalog
    matcher: Matcher
    notices: tuple[str, ...]
    default_index: Url
    directs: dict[str, UrlSource] = field(default_factory=dict)
    """Filled in when the requirements are resolved."""


def no_progress(what: str) -> None:
    pass


def builder(options: Options) -> Callable[[Path], Metadata] | None:
    from resolve_env.metadata.building import built_metadata

    return cache(built_metadata) if options.flag("allow-build") else None


def add_source_options(options: Options, sources: Sources) -> None:
    if address := options.text("index-url"):
        sources.index_url = Url(address)
    sources.extra_index_urls += map(Url, options.texts("extra-index-url"))
    sources.find_links += map(Url, options.texts("find-links"))
    sources.trusted_hosts += options.texts("trusted-host")
    sources.no_index |= options.flag("no-index")
    sources.pre |= options.flag("pre")
    limits = [(x, key) for key in ("only-binary", "no-binary") for x in options.words(key)]
    for value, key in sorted(limits, key=lambda limit: limit[0] != ":all:"):
        sources.restrict(value, binary=key == "only-binary")


@contextmanager
def open_session(
    options: Options,
    machine: Machine,
    sources: Sources,
    progress: Progress,
    make_index: Callable[..., Index] = Index,
) -> Iterator[Session]:
    pip = PipConfig.load(machine.environment.prefix if machine.environment else None)
    index = make_index(
        sources,
        pip.index_url,
        _connection(options, pip, sources),
        refresh=options.flag("rebuild"),
        on_fetch=progress,
        build=builder(options),
    )
    with closing(index):
        # `git` is the date of a job's input, and stays unset in a command that has none.
        dated = options.text("exclude-newer") != "git"
        cutoff = options.table("exclude-newer").parsed("exclude-newer", _cutoff) if dated else ""
        catalog = Catalog(index, machine.target, sources, cutoff or "")

        @cache
        def build_of(version: Version) -> TorchBuild | None:
            known = tabled_build(version, machine.target.platform)
            if (known and (known.sm or not known.cuda)) or version < known_releases()[0]:
                return known
            return catalog.torch_build(version) or known

        unused = f"pip's own {', '.join(pip.not_used)} settings are not used for a lock"
        yield Session(
            catalog,
            Matcher(machine.target, build_of),
            (unused,) if pip.not_used else (),
            pip.index_url,
        )


def _connection(options: Options, pip: PipConfig, sources: Sources) -> Connection:
    timeout = pip.values.get("timeout") or pip.values.get("default-timeout", "")
    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    return Connection(
        offline=options.flag("offline"),
        cert=options.text("cert") or pip.values.get("cert") or bundle,
        client_cert=options.text("client-cert") or pip.values.get("client-cert"),
        proxy=pip.values.get("proxy"),
        trusted_hosts=(*sources.trusted_hosts, *pip.values.get("trusted-host", "").split()),
        timeout=float(timeout) if re.fullmatch(r"\d*\.?\d*[1-9]\d*", timeout) else 30,
    )


def _cutoff(text: str) -> str:
    """The first instant that is too new. A day alone is included whole, in UTC."""
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return (date.fromisoformat(text) + timedelta(days=1)).isoformat()
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a date such as 2024-11-26, or git") from None
    moment = moment.astimezone(timezone.utc) if moment.tzinfo else moment
    return moment.strftime("%Y-%m-%dT%H:%M:%S")
