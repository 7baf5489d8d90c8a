"""Fetching over HTTP and from files, with bounded retries. Every failure is an IncompleteError.

What only the network needs is imported late, so that a run that is fully cached starts quickly.
"""

import hashlib
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from resolve_env.index.connection import Connection, Pools
from resolve_env.index.exchange import (
    CUT,
    FORBIDDEN,
    NOT_FOUND,
    OK,
    PROXY_AUTHENTICATION_REQUIRED,
    UNAUTHORIZED,
    WRONG_HASH,
    Reply,
    Request,
    make_reply,
    reason_to_retry,
    without_credentials,
)
from resolve_env.model.url import Url, local_path, mask, redact, unmask
from resolve_env.system.errors import IncompleteError, InputError
from resolve_env.system.threads import Once

if TYPE_CHECKING:
    from resolve_env.index.credentials import Credentials
    from resolve_env.index.download import Download

MAX_BODY_BYTES = 4 << 30
MAX_LISTING_BYTES = 256 << 20
_ATTEMPTS = 4
_MAX_REDIRECTS = 10
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 20
# Long enough for connecting and for the first byte each to time out by themselves.
_TIMEOUTS_OF_PATIENCE = 3
_HINTS = {
    UNAUTHORIZED: "give credentials in the index URL, in ~/.netrc or in keyring",
    FORBIDDEN: "give credentials in the index URL or in ~/.netrc",
    PROXY_AUTHENTICATION_REQUIRED: "give credentials in the proxy's URL",
}


class _RetryError(Exception):
    """One attempt failed, and another may not."""

    def __init__(self, problem: str, hint: str = "", retry_after: str = "") -> None:
        self.problem = problem
        self.hint = hint
        self.retry_after = retry_after
        """The server's Retry-After header."""

    def pause_seconds(self, attempt: int) -> float:
        """Return how long to wait: as the server asks, or else twice as long each time."""
        if self.retry_after.isdecimal():
            return min(float(self.retry_after), _LONGEST_PAUSE_SECONDS)
        return _FIRST_PAUSE_SECONDS * 2.0**attempt


class Transport:
    """Fetches addresses with the right credentials, and keeps secrets out of what it reports."""

    def __init__(self, connection: Connection, urls: Iterable[Url] = ()) -> None:
        """`urls` are those that the user named; see `add_url`."""
        self.offline = connection.offline
        self.used = False
        """Whether anything has had to come from the network."""
        self._timeout = connection.timeout
        self._urls = list(urls)
        self._pools = Pools(connection)
        self._ask_keyring = Once(_from_keyring)
        self._keyring_credentials: dict[Url, Credentials] = {}
        self._servers_without_tails: set[str] = set()

    def add_url(self, url: Url) -> None:
        """Take in another URL whose credentials may be used, and whose variables are secret."""
        self._urls.append(url)

    def require_credentials(self, index: Url) -> None:
        """Refuse to ask an index as a stranger. Some then pass the question on to a public one."""
        from resolve_env.index.credentials import credentials_for

        found = credentials_for(index.address, self._urls)
        if found and found.password:
            return
        if not (found := self._ask_keyring(index)):
            problem = "the project says that it needs credentials, and none were found"
            raise self.failure(index.address, problem, _HINTS[UNAUTHORIZED])
        self._keyring_credentials[index] = found

    def shown(self, address: str) -> str:
        """Return an address fit to print, even if part of it came from a variable."""
        return redact(self.masked(address))

    def masked(self, address: str) -> str:
        """Return an address fit to store, with each variable's name in place of its value.

        `get` puts the value back.
        """
        return mask(address, self._urls)

    def cache_key(self, address: str) -> str:
        """Return the key under which to cache the listing at an address.

        A listing holds the names of variables, and may differ for a caller who signed in.
        """
        from resolve_env.index.credentials import credentials_for

        masked = self.masked(address)
        key = address if masked == address else f"{address} {masked}"
        return f"{key} signed in" if credentials_for(address, self._urls) else key

    def failure(self, address: str, problem: str, hint: str = "") -> IncompleteError:
        """Return the error for an address that cannot be fetched, with no secret in it."""
        return IncompleteError(self.shown(f"cannot fetch {address} ({problem})"), hint)

    def offline_failure(self, address: str) -> IncompleteError:
        """Return the error for an address that --offline keeps from being fetched."""
        problem = f"{self.shown(address)} is needed, and is not in the cache"
        return IncompleteError(problem, "run without --offline")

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
        request = Request(unmask(address, self._urls), accept, span, sha256.lower())
        if request.address.startswith("file:"):
            reply = self._read_file(request)
        else:
            reply = self._fetch(request)
        if not reply.is_success and reply.status not in allow:
            hint = _HINTS.get(reply.status, "")
            raise self.failure(request.address, f"HTTP {reply.status}", hint)
        return reply

    def get_tail(self, address: str, length: int, sha256: str = "") -> Reply | None:
        """Try once for the end of a file of unknown size. Return None if that does not work.

        Servers get such a range wrong in many ways, so one that has is not asked for it again.
        """
        request = Request(unmask(address, self._urls), "", slice(-length, None), sha256.lower())
        if request.address.startswith("file:"):
            return self.get(address, span=request.span, sha256=sha256)
        self._begin_fetch(request.address)
        server = "/".join(request.address.split("/")[:3])
        if server in self._servers_without_tails:
            return None
        with suppress(_RetryError):
            if (reply := self._attempt(request)).is_success:
                return reply
        self._servers_without_tails.add(server)
        return None

    def _read_file(self, request: Request) -> Reply:
        """Answer for a local file as a server would."""
        address = request.address
        path = local_path(address)
        if path.is_dir():
            path /= "index.html"
        try:
            with path.open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                start, stop, _ = (request.span or slice(None)).indices(size)
                file.seek(start)
                body = file.read(stop - start)
        except FileNotFoundError:
            return Reply(NOT_FOUND, address)
        except OSError as error:
            raise self.failure(address, str(error.strerror)) from error
        can_check = request.sha256 and len(body) == size
        if can_check and hashlib.sha256(body).hexdigest() != request.sha256:
            raise self.failure(address, WRONG_HASH)
        return Reply(OK, address, body, "text/html", start, size)

    def _fetch(self, request: Request) -> Reply:
        """Fetch from the network, trying again after failures that may pass."""
        self._begin_fetch(request.address)
        for attempt in range(_ATTEMPTS - 1):
            try:
                return self._attempt(request)
            except _RetryError as error:
                time.sleep(error.pause_seconds(attempt))
        try:
            return self._attempt(request)
        except _RetryError as error:
            problem = f"{error.problem}, {_ATTEMPTS} times"
            raise self.failure(request.address, problem, error.hint) from None

    def _attempt(self, request: Request) -> Reply:
        """Fetch once. Raises _RetryError where another attempt may do better."""
        from urllib3.exceptions import HTTPError

        from resolve_env.index.download import RefusedError

        address = request.address
        try:
            final_address, download = self._follow_redirects(request)
        except RefusedError as error:
            raise self.failure(address, str(error)) from None
        except ValueError:
            # The parser's own message quotes the address, which may hold a secret.
            raise self.failure(address, "it, a redirect or the proxy is no HTTP URL") from None
        except (HTTPError, OSError) as error:
            problem = _network_problem(error)
            if "SSLCertVerificationError" in repr(error):
                raise self.failure(address, problem, "name your CA bundle with --cert") from None
            proxy_refused = f"failed: {PROXY_AUTHENTICATION_REQUIRED}" in str(error)
            hint = _HINTS[PROXY_AUTHENTICATION_REQUIRED] if proxy_refused else ""
            raise _RetryError(problem, hint) from None
        reply = make_reply(request, final_address, download)
        if reply.is_web_page and not request.is_for_listing:
            download.content.close()
            problem = "a web page came in its place, perhaps to sign in"
            raise self.failure(address, problem, _HINTS[UNAUTHORIZED])
        if problem := reason_to_retry(request, reply, download):
            download.content.close()
            raise _RetryError(problem, retry_after=download.response.headers.get("Retry-After", ""))
        return reply

    def _begin_fetch(self, address: str) -> None:
        """Refuse a fetch when offline, or if its URL names a variable that is not set.

        Without its token an index may answer 404, and its names would go to the next one.
        """
        if self.offline:
            raise self.offline_failure(address)
        self.used = True
        for url in self._urls:
            if url.unset and address.startswith(url.address.rstrip("/")):
                raise InputError(f"{url} needs the variable {url.unset[0]}, which is not set")

    def _follow_redirects(self, request: Request) -> tuple[str, "Download"]:
        """Return the address at which the redirects end, and what is there.

        They are followed here and not by urllib3, so each origin gets only its own credentials.
        """
        from resolve_env.index.download import RefusedError

        address = request.address
        for _ in range(_MAX_REDIRECTS + 1):
            download = self._download_signed_in(address, request)
            location = download.response.get_redirect_location()
            if not location:
                return address, download
            address = urljoin(address, location)
        raise RefusedError("too many redirects")

    def _download_signed_in(self, address: str, request: Request) -> "Download":
        """Download with the credentials at hand. Ask keyring only if a password is missed."""
        from resolve_env.index.credentials import closest, credentials_for

        index = closest(address, self._urls)
        credentials = self._keyring_credentials.get(index) if index else None
        credentials = credentials or credentials_for(address, self._urls)
        download = self._download(address, request, credentials)
        sent_password = credentials and credentials.password
        if download.response.status != UNAUTHORIZED or sent_password or not index:
            return download
        if credentials := self._ask_keyring(index):
            self._keyring_credentials[index] = credentials
            return self._download(address, request, credentials)
        return download

    def _download(
        self, address: str, request: Request, credentials: "Credentials | None"
    ) -> "Download":
        from urllib3.util import make_headers

        from resolve_env.index.download import Download

        headers = request.headers()
        if credentials:
            headers |= make_headers(basic_auth=":".join(credentials), basic_auth_encoding="utf-8")
        address = without_credentials(address)
        send = partial(
            self._pools.for_address(address).request,
            "GET",
            address,
            headers=headers,
            redirect=False,
            retries=False,
            preload_content=False,
        )
        limit = MAX_LISTING_BYTES if request.is_for_listing else MAX_BODY_BYTES
        download = Download(send, limit, ranged=request.span is not None)
        download.finish(patience=_TIMEOUTS_OF_PATIENCE * self._timeout)
        return download


def _from_keyring(index: Url) -> "Credentials | None":
    from resolve_env.index.credentials import from_keyring

    return from_keyring(index)


def _network_problem(error: Exception) -> str:
    """Return what went wrong in plain words."""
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
    kind = type(error).__name__
    return words.get(kind, kind)
