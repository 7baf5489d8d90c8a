"""Fetching over HTTP and from files, with bounded retries. Every failure is an IncompleteError."""

import hashlib
import os
import re
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import unquote, urljoin, urlsplit

from resolve_env.model.url import Url, mask, redact, unmask
from resolve_env.system.errors import IncompleteError, InputError
from resolve_env.system.threads import Once

if TYPE_CHECKING:
    import urllib3

    from resolve_env.index.download import Download

CONNECTIONS = 16
MAX_BODY_BYTES = 4 << 30
MAX_LISTING_BYTES = 256 << 20
_ATTEMPTS = 4
_MAX_REDIRECTS = 10
_RETRIED = {408, 429, *range(500, 600)} - {501}
_WRONG_HASH = "its hash is not the one that the index lists"
_CUT = "the connection was cut"
_HINTS = {
    401: "give credentials in the index URL, in ~/.netrc or in keyring",
    403: "give credentials in the index URL or in ~/.netrc",
    407: "give credentials in the proxy's URL",
}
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
    whole: IO[bytes] | None = None
    """In place of a body, where a server ignored the span. The caller closes it."""
    diverted: bool = False
    """Whether redirects ended at something with another name."""


@dataclass(frozen=True)
class _Request:
    address: str
    accept: str
    span: slice | None
    sha256: str


class Transport:
    def __init__(self, connection: Connection, urls: Iterable[Url] = ()) -> None:
        self.offline = connection.offline
        self.used = False
        """Whether anything has had to come from the network."""
        self._connection = connection
        self._urls = list(urls)
        self._pools: dict[tuple[str, bool], urllib3.PoolManager] = {}
        self._lock = threading.Lock()
        self._keyring = Once(_from_keyring)
        self._unlocked: dict[Url, tuple[str, str]] = {}

    def shown(self, address: str) -> str:
        """An address fit to print, even if part of it came from a variable."""
        return redact(self.masked(address))

    def masked(self, address: str) -> str:
        """Fit to keep: a variable's value is its name again, and `get` puts the value back."""
        return mask(address, self._urls)

    def cache_key(self, address: str) -> str:
        """A listing holds the names of variables, and may differ for a caller who signed in."""
        from resolve_env.index.credentials import credentials_for

        signed_in = " signed in" if credentials_for(address, self._urls) else ""
        return " ".join(dict.fromkeys((address, self.masked(address)))) + signed_in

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
        sha256: str = "",
    ) -> Reply:
        """Fetch a file, or a span of it; a negative start counts from its end.

        Statuses other than success and `allow` are errors. The hash is checked if all of it comes.
        """
        address, sha256 = unmask(address, self._urls), sha256.lower()
        if address.startswith("file:"):
            reply = self._read_file(address, span)
            checkable = sha256 and reply.status == 200 and len(reply.body) == reply.size
            if checkable and hashlib.sha256(reply.body).hexdigest() != sha256:
                raise self.failure(address, _WRONG_HASH)
        else:
            reply = self._request(_Request(address, accept, span, sha256))
        if reply.status not in (200, 206, *allow):
            raise self.failure(address, f"HTTP {reply.status}", _HINTS.get(reply.status, ""))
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

    def _request(self, request: _Request) -> Reply:
        address = request.address
        if self.offline:
            raise IncompleteError(
                f"{self.shown(address)} is needed, and is not in the cache", "run without --offline"
            )
        self.used = True
        from urllib3.exceptions import HTTPError

        from resolve_env.index.download import RefusedError

        self._require_variables(address)
        problem = hint = ""
        for attempt in range(_ATTEMPTS):
            pause = _FIRST_PAUSE_SECONDS * 2**attempt
            try:
                final, download = self._follow(request)
            except RefusedError as error:
                raise self.failure(address, str(error)) from None
            except ValueError:
                # The parser's own message quotes the address, which may hold a secret.
                raise self.failure(address, "it, a redirect or the proxy is no HTTP URL") from None
            except (HTTPError, OSError) as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    hint = "name your CA bundle with --cert"
                    raise self.failure(address, _network_problem(error), hint) from None
                problem = _network_problem(error)
                hint = _HINTS[407] if "failed: 407" in str(error) else ""
            else:
                reply, hint = _reply(request, final, download), ""
                if not (problem := _flaw(request, reply, download)):
                    return reply
                download.content.close()
                if (asked := download.response.headers.get("Retry-After", "")).isdecimal():
                    pause = min(float(asked), _LONGEST_PAUSE_SECONDS)
            if attempt + 1 < _ATTEMPTS:
                time.sleep(pause)
        raise self.failure(address, f"{problem}, {_ATTEMPTS} times", hint)

    def _require_variables(self, address: str) -> None:
        """Without its token an index may answer 404, and its names would go to the next one."""
        for url in self._urls:
            if url.unset and address.startswith(url.address.rstrip("/")):
                name = url.unset[0]
                raise InputError(f"{url} needs the variable {name}, which is not set")

    def _follow(self, request: _Request) -> tuple[str, "Download"]:
        """Redirects are followed here, so that each origin gets only its own credentials."""
        from resolve_env.index.credentials import closest, credentials_for
        from resolve_env.index.download import RefusedError

        address = request.address
        for _ in range(_MAX_REDIRECTS + 1):
            named = closest(address, self._urls)
            unlocked = self._unlocked.get(named) if named else None
            sent = unlocked or credentials_for(address, self._urls)
            download = self._download(address, request, sent)
            denied = download.response.status == 401 and not (sent and sent[1])
            if denied and named and (found := self._keyring(named)):
                self._unlocked[named] = found
                download = self._download(address, request, found)
            if not (location := download.response.get_redirect_location()):
                return address, download
            address = urljoin(address, location)
        raise RefusedError("too many redirects")

    def _download(
        self, address: str, request: _Request, credentials: tuple[str, str] | None
    ) -> "Download":
        from urllib3.util import make_headers

        from resolve_env.index.download import Download

        headers = _headers(request.accept, request.span)
        if credentials:
            headers |= make_headers(basic_auth=":".join(credentials), basic_auth_encoding="utf-8")
        send = partial(
            self._pool(address).request,
            "GET",
            _without_credentials(address),
            headers=headers,
            redirect=False,
            retries=False,
            preload_content=False,
        )
        limit = MAX_LISTING_BYTES if request.accept else MAX_BODY_BYTES
        download = Download(send, limit, ranged=request.span is not None)
        # Long enough for connecting and for the first byte each to time out by themselves.
        download.finish(patience=3 * self._connection.timeout)
        return download

    def _pool(self, address: str) -> "urllib3.PoolManager":
        parts = urlsplit(_without_credentials(address))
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
    if span and span.start is not None:
        wanted = str(span.start) if span.start < 0 else f"{span.start}-{span.stop - 1}"
        headers["Range"] = f"bytes={wanted}"
    return headers


def _from_keyring(index: Url) -> tuple[str, str] | None:
    from resolve_env.index.credentials import from_keyring

    return from_keyring(index)


def _without_credentials(address: str) -> str:
    parts = urlsplit(address)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def _reply(request: _Request, address: str, download: "Download") -> Reply:
    status, headers = download.response.status, download.response.headers
    names = {urlsplit(x).path.rstrip("/").rpartition("/")[2] for x in (request.address, address)}
    reply = Reply(
        status,
        _without_credentials(address),
        content_type=headers.get("Content-Type", ""),
        size=download.size,
        diverted=len(names) > 1,
    )
    if request.span and status == 200:
        return replace(reply, whole=download.content)
    found = re.fullmatch(r"bytes (\d{1,18})-\d+/(\d{1,18})", headers.get("Content-Range", ""))
    if status == 206:
        start, size = map(int, found.groups()) if found else (0, 0)
        reply = replace(reply, start=start, size=size)
    with download.content as content:
        content.seek(0)
        return replace(reply, body=content.read())


def _flaw(request: _Request, reply: Reply, download: "Download") -> str:
    """Why a reply is worth asking for again, if it is."""
    if reply.status not in (200, 206):
        return f"HTTP {reply.status}" if reply.status in _RETRIED else ""
    if reply.status == 206:
        start, stop, _ = (request.span or slice(None)).indices(reply.size)
        if not reply.start <= start < stop <= reply.start + download.size <= reply.size:
            return "the server sent the wrong part of it"
    if request.sha256 and download.size == reply.size:
        return "" if download.hash.hexdigest() == request.sha256 else _WRONG_HASH
    # RFC 9112, section 8: with neither header, a cut looks like the end of the reply.
    framed = any(x in download.response.headers for x in ("Content-Length", "Transfer-Encoding"))
    return _CUT if request.accept and not framed and _looks_cut(reply) else ""


def _looks_cut(reply: Reply) -> bool:
    page = reply.body.strip().lower()
    if "json" in reply.content_type:
        return not page.endswith(b"}")
    if b"<html" in page or page.startswith(b"<!doctype"):
        return b"</html>" not in page and b"</body>" not in page
    return not page.endswith(b">")


def _proxy_for(scheme: str, host: str) -> str:
    if not any(key.lower().endswith("_proxy") for key in os.environ):
        return ""
    from urllib.request import getproxies, proxy_bypass

    proxies = {} if proxy_bypass(host) else getproxies()
    return proxies.get(scheme) or proxies.get("all", "")


def _new_pool(connection: Connection, proxy: str, trusted: bool) -> "urllib3.PoolManager":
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


def _network_problem(error: Exception) -> str:
    words = {
        "NameResolutionError": "the host name was not found",
        "NewConnectionError": "no connection could be made",
        "ConnectTimeoutError": "no answer in time",
        "ReadTimeoutError": "no answer in time",
        "TooSlowError": "the reply came too slowly",
        "ProtocolError": _CUT,
        "SSLError": f"TLS failed: {error}",
        "ProxyError": "the proxy failed",
        "DecodeError": "the reply was damaged",
    }
    return words.get(type(error).__name__, type(error).__name__)
