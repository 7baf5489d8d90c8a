"""Fetching over HTTP and from files, with bounded retries. Every failure is an IncompleteError."""

import hashlib
import os
import re
import threading
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urljoin, urlsplit

from resolve_env.index.connection import Connection, new_pool, proxy_for
from resolve_env.index.exchange import (
    CUT,
    WRONG_HASH,
    Reply,
    Request,
    make_reply,
    reason_to_retry,
    request_headers,
    without_credentials,
)
from resolve_env.model.url import Url, mask, redact, unmask
from resolve_env.system.errors import IncompleteError, InputError
from resolve_env.system.threads import Once

if TYPE_CHECKING:
    import urllib3

    from resolve_env.index.download import Download

MAX_BODY_BYTES = 4 << 30
MAX_LISTING_BYTES = 256 << 20
_ATTEMPTS = 4
_MAX_REDIRECTS = 10
_HINTS = {
    401: "give credentials in the index URL, in ~/.netrc or in keyring",
    403: "give credentials in the index URL or in ~/.netrc",
    407: "give credentials in the proxy's URL",
}
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 20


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
                raise self.failure(address, WRONG_HASH)
        else:
            reply = self._request(Request(address, accept, span, sha256))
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

    def _request(self, request: Request) -> Reply:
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
                reply, hint = make_reply(request, final, download), ""
                if not (problem := reason_to_retry(request, reply, download)):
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

    def _follow(self, request: Request) -> tuple[str, "Download"]:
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
        self, address: str, request: Request, credentials: tuple[str, str] | None
    ) -> "Download":
        from urllib3.util import make_headers

        from resolve_env.index.download import Download

        headers = request_headers(request.accept, request.span)
        if credentials:
            headers |= make_headers(basic_auth=":".join(credentials), basic_auth_encoding="utf-8")
        send = partial(
            self._pool(address).request,
            "GET",
            without_credentials(address),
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
        parts = urlsplit(without_credentials(address))
        trusted = not {parts.hostname, parts.netloc}.isdisjoint(self._connection.trusted_hosts)
        proxy = self._connection.proxy or proxy_for(parts.scheme, parts.netloc)
        with self._lock:
            if (proxy, trusted) not in self._pools:
                self._pools[proxy, trusted] = new_pool(self._connection, proxy, trusted)
            return self._pools[proxy, trusted]


def local_path(address: str) -> Path:
    path = unquote(urlsplit(address).path)
    return Path(path[1:] if re.match(r"/[A-Za-z]:", path) else path)


def _from_keyring(index: Url) -> tuple[str, str] | None:
    from resolve_env.index.credentials import from_keyring

    return from_keyring(index)


def _network_problem(error: Exception) -> str:
    words = {
        "NameResolutionError": "the host name was not found",
        "NewConnectionError": "no connection could be made",
        "ConnectTimeoutError": "no answer in time",
        "ReadTimeoutError": "no answer in time",
        "TooSlowError": "the reply came too slowly",
        "ProtocolError": CUT,
        "SSLError": f"TLS failed: {error}",
        "ProxyError": "the proxy failed",
        "DecodeError": "the reply was damaged",
    }
    return words.get(type(error).__name__, type(error).__name__)
