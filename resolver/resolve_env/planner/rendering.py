"""From pins to the text of a lock, in the format and style that the job asks for."""

import os
import re
from dataclasses import replace
from pathlib import Path

from resolve_env.index.client import TORCH_FAMILY
from resolve_env.index.transport import local_path
from resolve_env.lockfile import pylock_format, requirements_format
from resolve_env.lockfile.existing import is_pylock
from resolve_env.model.demand import Sources
from resolve_env.model.lock import Lock, Pin
from resolve_env.model.url import Url
from resolve_env.planner.request import REFS, Job, relative
from resolve_env.solver.opening import Session
from resolve_env.system.errors import InputError

_TOKEN = re.compile(r"(?=[\w-]*\d)[\w-]{16,}")


def render(job: Job, pins: tuple[Pin, ...], session: Session) -> str:
    options, record = job.options, job.record
    if refs := [
        f"{x.url_source.url}@{x.url_source.ref}"
        for x in pins
        if x.url_source and x.url_source.commit
    ]:
        record = replace(record, options={**record.options, REFS: refs})
    lock = Lock(pins, record, job.command, _emitted(job, pins, session))
    if job.output and is_pylock(job.output):
        pins = tuple(_for_pylock(pin, job.output.parent, session) for pin in pins)
        text = pylock_format.render(replace(lock, pins=pins), session.catalog.environment)
    else:
        annotations = options.table("annotation-style")
        style = requirements_format.Style(
            header=options.flag("header", True),
            annotate=options.flag("annotate", True),
            one_line_via=annotations.text("annotation-style") == "line",
            hashes=options.flag("generate-hashes"),
            extras=not options.flag("strip-extras"),
            unsafe=options.flag("allow-unsafe", True),
        )
        text = requirements_format.render(lock, style)
    kept = "\r\n" if job.existing and "\r\n" in job.existing.text else "\n"
    newlines = {"lf": "\n", "crlf": "\r\n", "native": os.linesep}
    return text.replace("\n", newlines.get(options.text("newline").lower(), kept))


def _emitted(job: Job, pins: tuple[Pin, ...], session: Session) -> Sources:
    sources, options = session.catalog.sources, job.options
    if not options.flag("emit-options", True):
        return Sources()
    main, extra, links = sources.index_url, sources.extra_index_urls, sources.find_links
    if main and main.torch_variant:
        # Only the torch family came from there, so the installer needs its default index too.
        extra, main = [main, *extra], None
    if not options.flag("emit-index-url", True):
        main, extra = None, []
    if index := sources.torch_index:
        # As an extra index, its stale copies of other projects would hide the real ones from uv.
        served = (x.name for x in pins if x.name in TORCH_FAMILY and not x.url_source)
        served = (name for name in served if session.catalog.index.serves(index, name))
        links = [*links, *(Url(f"{index.typed}/{name}/") for name in served)]
    return replace(
        sources,
        index_url=main,
        extra_index_urls=extra,
        find_links=links if options.flag("emit-find-links", True) else [],
        trusted_hosts=sources.trusted_hosts if options.flag("emit-trusted-host", True) else [],
    )


def _for_pylock(pin: Pin, folder: Path, session: Session) -> Pin:
    """That format has no variables, and its paths start from the lock."""
    direct, transport = pin.url_source, session.catalog.index.transport
    tokens = _TOKEN.findall(session.default_index.address.partition("//")[2].partition("/")[2])
    for address in [direct.url] if direct else (file.url for file in pin.artifacts):
        if (
            address.startswith("http")
            and not session.catalog.sources.index_url
            and any(x in address for x in tokens)
        ):
            problem = "pylock.toml would record what looks like a token in pip's index-url"
            raise InputError(
                problem, "write requirements.txt, or allow it by naming the index with -i"
            )
        if "${" in address or (not direct and transport.shown(address) != address):
            problem = f"pylock.toml would have to record the address {transport.shown(address)}"
            raise InputError(f"{problem}, which may hold a secret", "write requirements.txt")
    if direct is None or direct.kind == "vcs" or direct.url.startswith(("http:", "https:")):
        return pin
    path = local_path(direct.url) if direct.url.startswith("file:") else Path(direct.url)
    return replace(pin, url_source=replace(direct, url=relative(path, folder)))
