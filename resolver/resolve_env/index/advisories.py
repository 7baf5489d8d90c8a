"""The vulnerabilities that an index lists for a release, in the JSON API that Warehouse defines."""

from datetime import date
from urllib.parse import quote

import msgspec
from packaging.version import Version

from resolve_env.index.exchange import FORBIDDEN, NOT_FOUND, UNAUTHORIZED
from resolve_env.index.transport import Transport
from resolve_env.model.url import Url
from resolve_env.system.cache import Cache

_SIMPLE = "/simple"


class Advisory(msgspec.Struct, frozen=True):
    """One known vulnerability."""

    id: str
    aliases: tuple[str, ...] = ()
    fixed_in: tuple[str, ...] = ()
    withdrawn: str | None = None


class _Answer(msgspec.Struct, frozen=True):
    vulnerabilities: list[Advisory] | None = None
    """None where the index has no such data."""


def advisories_of(
    name: str, version: Version, index: Url, transport: Transport
) -> list[Advisory] | None:
    """Return what an index knows against a release; None if it offers no advisories.

    An answer is kept for the day. Raises IncompleteError if the index cannot be asked.
    """
    root = index.address.rstrip("/")
    if not (root.startswith("http") and root.endswith(_SIMPLE)):
        return None
    address = f"{root.removesuffix(_SIMPLE)}/pypi/{quote(name)}/{quote(version.public)}/json"
    cache, key = Cache("advisories"), f"{transport.cache_key(address)} {date.today()}"
    answer = cache.get(key, _Answer)
    if answer is None:
        reply = transport.get(address, allow=(UNAUTHORIZED, FORBIDDEN, NOT_FOUND))
        try:
            answer = (
                msgspec.json.decode(reply.body, type=_Answer) if reply.is_success else _Answer()
            )
        except msgspec.DecodeError:
            answer = _Answer()
        cache.put(key, answer)
    return answer.vulnerabilities
