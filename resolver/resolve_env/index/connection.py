"""Connections to servers: certificates, proxies and pools.

ssl and urllib3 are imported only when a pool is made, so a run that is fully cached loads neither.
"""

import os
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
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
        self._system_proxy = cache(_system_proxy)

    def for_address(self, address: str) -> "urllib3.PoolManager":
        """Return the pool through which to fetch an address, which must hold no credentials."""
        parts = urlsplit(address)
        trusted_hosts = self._connection.trusted_hosts
        is_trusted = parts.hostname in trusted_hosts or parts.netloc in trusted_hosts
        proxy = self._connection.proxy or self._system_proxy(parts.scheme, parts.netloc)
        with self._lock:
            if (proxy, is_trusted) not in self._pools:
                self._pools[proxy, is_trusted] = _new_pool(self._connection, proxy, is_trusted)
            return self._pools[proxy, is_trusted]


def _system_proxy(scheme: str, server: str) -> str:
    """Return the proxy that variables, or the settings of macOS or Windows, give for a server."""
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all", "")
    if not proxy or proxy_bypass(server) or _is_in_a_network(server, proxies.get("no", "")):
        return ""
    return proxy


def _is_in_a_network(server: str, no_proxy: str) -> bool:
    """Whether a server's address is in one of the networks, such as 10.0.0.0/8, of a list."""
    from ipaddress import ip_address, ip_network

    for entry in no_proxy.split(","):
        with suppress(ValueError):
            address = ip_address(urlsplit(f"//{server}").hostname or "")
            if address in ip_network(entry.strip(), strict=False):
                return True
    return False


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
    """Trust what pip does: the system's authorities, certifi's, and any that the user names."""
    import ssl

    import certifi
    import truststore

    context: ssl.SSLContext = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if sys.platform == "linux" and ssl.get_default_verify_paths().cafile:
        # truststore would trust the same, but parse that file again for every connection.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_default_verify_paths()
    try:
        context.load_verify_locations(certifi.where())
        if connection.cert and os.path.isdir(connection.cert):
            context.load_verify_locations(capath=connection.cert)
        elif connection.cert:
            context.load_verify_locations(connection.cert)
        if connection.client_cert:
            context.load_cert_chain(connection.client_cert)
    except OSError as error:
        files = " or ".join(filter(None, (connection.cert, connection.client_cert)))
        raise IncompleteError(f"cannot load the certificates in {files}: {error}") from error
    return context
