"""Making a pin fit for pylock.toml, which has no variables and whose paths start from the lock."""

import re
from pathlib import Path

from resolve_env.index.client import Index
from resolve_env.model.copies import replace
from resolve_env.model.lock import Pin
from resolve_env.model.url import local_path
from resolve_env.system.errors import InputError
from resolve_env.system.files import relative

_TOKEN = re.compile(r"(?=[\w-]*\d)[\w-]{16,}")


def portable_pin(pin: Pin, folder: Path, index: Index, *, index_is_named: bool) -> Pin:
    """Return a pin for a lock in this folder. Raises InputError if it would record a secret."""
    source = pin.url_source
    addresses = [source.url] if source else [artifact.url for artifact in pin.artifacts]
    for address in addresses:
        if not index_is_named:
            _refuse_pip_token(address, index)
        without_secrets = index.transport.shown(address)
        if "${" in address or (not source and without_secrets != address):
            problem = f"pylock.toml would have to record the address {without_secrets}"
            raise InputError(f"{problem}, which may hold a secret", "write requirements.txt")
    if source is None or source.kind == "vcs" or source.url.startswith(("http:", "https:")):
        return pin
    path = local_path(source.url) if source.url.startswith("file:") else Path(source.url)
    return replace(pin, url_source=replace(source, url=relative(path, folder)))


def _refuse_pip_token(address: str, index: Index) -> None:
    """pip's own index-url is not the project's, so a token in its path must not be committed."""
    index_path = index.default_url.address.partition("//")[2].partition("/")[2]
    if address.startswith("http") and any(token in address for token in _TOKEN.findall(index_path)):
        problem = "pylock.toml would record what looks like a token in pip's index-url"
        raise InputError(problem, "write requirements.txt, or allow it by naming the index with -i")
