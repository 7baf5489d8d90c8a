"""Connections to servers: certificates, proxies and pools.

ssl and urllib3 are imported only when a pool is made, so a run that is fully cached loads neither.
"""

import os
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from resolve_env.model.url import Url
from resolve_env.system.errors import IncompleteError

if TYPE_CHECKING:
    import ssl

    import urllib3

CONNECTIONS = 16
"""How many fetches may run in the background at once."""


@dataclass(frozen=True)
class Connection:
    """How to reach indexes, as the project and pip's settings say."""

    offline: bool = False
    cert: str | None = None
    client_cert: str | None = None
    proxy: str | None = field(default=None, repr=False)
    trusted_hosts: tuple[str, ...] = ()
    timeout: float = 30


class Pools:
    """Pools of open connections, shared by the addresses that have the same proxy and trust."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._pools: dict[tuple[str, bool], urllib3.PoolManager] = {}
        self._lock = threading.Lock()

    def for_address(self, address: str) -> "urllib3.PoolManager":
        """Return the pool through which to fetch an address, which must hold no credentials."""
        parts = urlsplit(address)
        trusted_hosts = self._connection.trusted_hosts
        is_trusted = parts.hostname in trusted_hosts or parts.netloc in trusted_hosts
        proxy = self._connection.proxy or _proxy_from_environment(parts.scheme, parts.netloc)
        with self._lock:
            if (proxy, is_trusted) not in self._pools:
                self._pools[proxy, is_trusted] = _new_pool(self._connection, proxy, is_trusted)
            return self._pools[proxy, is_trusted]


def _proxy_from_environment(scheme: str, host: str) -> str:
    if not any(variable.lower().endswith("_proxy") for variable in os.environ):
        return ""
    from urllib.request import getproxies, proxy_bypass

    proxies = {} if proxy_bypass(host) else getproxies()
    return proxies.get(scheme) or proxies.get("all", "")


def _new_pool(connection: Connection, proxy: str, is_trusted: bool) -> "urllib3.PoolManager":
    import ssl

    import urllib3

    # One context for every connection: loading the certificates costs more than a request.
    context = _tls_context(connection)
    options: dict[str, Any] = {
        "ssl_context": context,
        # The main thread fetches too.
        "maxsize": CONNECTIONS + 1,
        "timeout": connection.timeout,
    }
    if is_trusted:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        options["cert_reqs"] = "CERT_NONE"
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    if not proxy:
        return urllib3.PoolManager(**options)
    url = Url(proxy if "://" in proxy else f"http://{proxy}")
    if url.credentials:
        options["proxy_headers"] = urllib3.make_headers(proxy_basic_auth=":".join(url.credentials))
    return urllib3.ProxyManager(url.address, **options)


def _tls_context(connection: Connection) -> "ssl.SSLContext":
    import ssl

    try:
        if connection.cert and os.path.isdir(connection.cert):
            context = ssl.create_default_context(capath=connection.cert)
        else:
            context = ssl.create_default_context(cafile=connection.cert)
        if connection.client_cert:
            context.load_cert_chain(connection.client_cert)
    except OSError as error:
        files = " or ".join(filter(None, (connection.cert, connection.client_cert)))
        raise IncompleteError(f"cannot load the certificates in {files}: {error}") from error
    return context
