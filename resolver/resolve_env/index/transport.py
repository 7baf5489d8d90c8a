"""Fetching over HTTP and from files, with bounded retries. Every failure is an IncompleteError."""

import os
import re
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urljoin, urlsplit

from resolve_env.model.errors import IncompleteError
from resolve_env.model.url import Url, redact

if TYPE_CHECKING:
    import urllib3

CONNECTIONS = 16
MAX_BODY_BYTES = 4 << 30
_ATTEMPTS = 4
_MAX_REDIRECTS = 10
_RETRIED = {408, 429, 500, 502, 503, 504, 520, 527}
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 20


@dataclass(frozen=True)
class Connection:
    """How to reach indexes, as the project and pip's settings say."""

    offline: bool = False
    cert: str | None = None
    client_cert: str | None = None
    proxy: str | None = field(default=None, repr=False)
    trusted_hosts: tuple[str, ...] = ()
    timeout: float = 30


@dataclass(frozen=True)
class Reply:
    status: int
    url: str
    """After any redirects."""
    body: bytes = b""
    content_type: str = ""
    start: int = 0
    """Where the body begins in the file."""
    size: int = 0
    """Of the whole file."""


class Transport:
    def __init__(self, connection: Connection, urls: Iterable[Url] = ()) -> None:
        self.offline = connection.offline
        self.used = False
        """Whether anything has had to come from the network."""
        self._connection = connection
        self._urls = list(urls)
        self._pools: dict[tuple[str, bool], urllib3.PoolManager] = {}
        self._lock = threading.Lock()

    def shown(self, address: str) -> str:
        """An address fit to print, even if part of it came from a variable."""
        return redact(self.masked(address))

    def masked(self, address: str) -> str:
        """Fit to keep: a variable's value is its name again, and `get` puts the value back."""
        for url in self._urls:
            for written, value in url.variables.items():
                address = address.replace(value, written)
        return address

    def know(self, url: Url) -> None:
        """Another address whose credentials may be used, and whose variables are secret."""
        self._urls.append(url)

    def failure(self, address: str, problem: str, hint: str = "") -> IncompleteError:
        return IncompleteError(self.shown(f"cannot fetch {address} ({problem})"), hint)

    def get(
        self,
        address: str,
        *,
        accept: str = "",
        span: slice | None = None,
        allow: Iterable[int] = (),
    ) -> Reply:
        """Fetch a file, or a span of it; a negative start counts from its end.

        A server may ignore the span. Statuses other than success and `allow` are errors.
        """
        for url in self._urls if "${" in address else ():
            for written, value in url.variables.items():
                address = address.replace(written, value)
        if address.startswith("file:"):
            reply = self._read_file(address, span)
        else:
            reply = self._request(address, _headers(accept, span))
        if reply.status not in (200, 206, *allow):
            denied = reply.status in (401, 403)
            hint = "give credentials in the index URL or in ~/.netrc" if denied else ""
            raise self.failure(address, f"HTTP {reply.status}", hint)
        return reply

    def _read_file(self, address: str, span: slice | None) -> Reply:
        path = local_path(address)
        path = path / "index.html" if path.is_dir() else path
        try:
            with path.open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                start, stop, _ = (span or slice(None)).indices(size)
                file.seek(start)
                return Reply(200, address, file.read(stop - start), "text/html", start, size)
        except FileNotFoundError:
            return Reply(404, address)
        except OSError as error:
            raise self.failure(address, str(error.strerror)) from error

    def _request(self, address: str, headers: dict[str, str]) -> Reply:
        if self.offline:
            raise IncompleteError(
                f"{self.shown(address)} is needed, and is not in the cache", "run without --offline"
            )
        self.used = True
        import urllib3

        problem = ""
        for attempt in range(_ATTEMPTS):
            pause = _FIRST_PAUSE_SECONDS * 2**attempt
            try:
                reply, asked = self._follow(address, headers)
            except (urllib3.exceptions.SSLError, urllib3.exceptions.LocationValueError) as error:
                hint = "name your CA bundle with --cert" if "CERT" in str(error) else ""
                raise self.failure(address, str(error), hint) from None
            except (urllib3.exceptions.HTTPError, OSError) as error:
                problem = _network_problem(error)
            else:
                if reply.status not in _RETRIED:
                    return reply
                problem = f"HTTP {reply.status}"
                pause = min(int(asked), _LONGEST_PAUSE_SECONDS) if asked.isdecimal() else pause
            if attempt + 1 < _ATTEMPTS:
                time.sleep(pause)
        raise self.failure(address, f"{problem}, {_ATTEMPTS} times")

    def _follow(self, address: str, headers: dict[str, str]) -> tuple[Reply, str]:
        """Redirects are followed here, so that each origin gets only its own credentials."""
        for _ in range(_MAX_REDIRECTS):
            response = self._pool(address).request(
                "GET",
                address,
                headers=headers | self._authorization(address),
                redirect=False,
                retries=False,
                preload_content=False,
            )
            body = bytearray()
            for chunk in response.stream(1 << 20):
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    response.close()
                    raise self.failure(address, f"larger than {MAX_BODY_BYTES >> 30} GiB")
            if not (location := response.get_redirect_location()):
                reply = _reply(response.status, address, bytes(body), response.headers)
                return reply, response.headers.get("Retry-After", "")
            address = urljoin(address, location)
        raise self.failure(address, "too many redirects")

    def _authorization(self, address: str) -> dict[str, str]:
        from urllib3.util import make_headers

        from resolve_env.index.credentials import credentials_for

        found = credentials_for(address, tuple(self._urls))
        return (
            make_headers(basic_auth=":".join(found), basic_auth_encoding="utf-8") if found else {}
        )

    def _pool(self, address: str) -> "urllib3.PoolManager":
        parts = urlsplit(address)
        trusted = not {parts.hostname, parts.netloc}.isdisjoint(self._connection.trusted_hosts)
        proxy = self._connection.proxy or _proxy_for(parts.scheme, parts.netloc)
        with self._lock:
            if (proxy, trusted) not in self._pools:
                self._pools[proxy, trusted] = _new_pool(self._connection, proxy, trusted)
            return self._pools[proxy, trusted]


def local_path(address: str) -> Path:
    path = unquote(urlsplit(address).path)
    return Path(path[1:] if re.match(r"/[A-Za-z]:", path) else path)


def _headers(accept: str, span: slice | None) -> dict[str, str]:
    # Ranges and hashes refer to the file itself, so only listings may be compressed.
    headers = {"User-Agent": "resolve-env", "Accept-Encoding": "gzip" if accept else "identity"}
    if accept:
        headers["Accept"] = accept
    if span:
        wanted = str(span.start) if span.start < 0 else f"{span.start}-{span.stop - 1}"
        headers["Range"] = f"bytes={wanted}"
    return headers


def _reply(status: int, address: str, body: bytes, headers: Mapping[str, str]) -> Reply:
    found = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", ""))
    start, size = map(int, found.groups()) if found and status == 206 else (0, len(body))
    return Reply(status, address, body, headers.get("Content-Type", ""), start, size)


def _proxy_for(scheme: str, host: str) -> str:
    if not any(key.lower().endswith("_proxy") for key in os.environ):
        return ""
    from urllib.request import getproxies, proxy_bypass

    return "" if proxy_bypass(host) else getproxies().get(scheme, "")


def _new_pool(connection: Connection, proxy: str, trusted: bool) -> "urllib3.PoolManager":
    import ssl

    import urllib3

    options: dict[str, Any] = {"maxsize": CONNECTIONS + 1, "timeout": connection.timeout}
    # One context for every connection: loading the certificates costs more than a request.
    try:
        context = ssl.create_default_context(cafile=connection.cert)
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


def _network_problem(error: Exception) -> str:
    words = {
        "NameResolutionError": "the host name was not found",
        "NewConnectionError": "no connection could be made",
        "ConnectTimeoutError": "no answer in time",
        "ReadTimeoutError": "no answer in time",
        "ProtocolError": "the connection was cut",
        "ProxyError": "the proxy failed",
        "DecodeError": "the reply was damaged",
    }
    return words.get(type(error).__name__, type(error).__name__)
