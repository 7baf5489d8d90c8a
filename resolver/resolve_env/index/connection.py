"""Connections to servers: certificates, proxies and pools."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from resolve_env.model.url import Url
from resolve_env.system.errors import IncompleteError

if TYPE_CHECKING:
    import urllib3

CONNECTIONS = 16


@dataclass(frozen=True)
class Connection:
    """How to reach indexes, as the project and pip's settings say."""

    offline: bool = False
    cert: str | None = None
    client_cert: str | None = None
    proxy: str | None = field(default=None, repr=False)
    trusted_hosts: tuple[str, ...] = ()
    timeout: float = 30


def proxy_for(scheme: str, host: str) -> str:
    if not any(key.lower().endswith("_proxy") for key in os.environ):
        return ""
    from urllib.request import getproxies, proxy_bypass

    proxies = {} if proxy_bypass(host) else getproxies()
    return proxies.get(scheme) or proxies.get("all", "")


def new_pool(connection: Connection, proxy: str, trusted: bool) -> "urllib3.PoolManager":
    import ssl

    import urllib3

    options: dict[str, Any] = {"maxsize": CONNECTIONS + 1, "timeout": connection.timeout}
    # One context for every connection: loading the certificates costs more than a request.
    try:
        folder = connection.cert if os.path.isdir(connection.cert or "") else None
        context = ssl.create_default_context(
            cafile=None if folder else connection.cert, capath=folder
        )
        if connection.client_cert:
            context.load_cert_chain(connection.client_cert)
    except OSError as error:
        files = " or ".join(filter(None, (connection.cert, connection.client_cert)))
        raise IncompleteError(f"cannot load the certificates in {files}: {error}") from error
    if trusted:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        options["cert_reqs"] = "CERT_NONE"
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    if not proxy:
        return urllib3.PoolManager(ssl_context=context, **options)
    url = Url(proxy if "://" in proxy else f"http://{proxy}")
    if url.credentials:
        options["proxy_headers"] = urllib3.make_headers(proxy_basic_auth=":".join(url.credentials))
    return urllib3.ProxyManager(url.address, ssl_context=context, **options)
