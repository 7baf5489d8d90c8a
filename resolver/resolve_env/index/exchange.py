"""One request, its reply, and whether that reply can be trusted."""

import re
from typing import IO, TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec import Struct

from resolve_env.model.copies import replace

if TYPE_CHECKING:
    from resolve_env.index.download import Download

# `http.HTTPStatus` has these too, but building it would slow down every start.
OK = 200
PARTIAL_CONTENT = 206
UNAUTHORIZED = 401
FORBIDDEN = 403
NOT_FOUND = 404
PROXY_AUTHENTICATION_REQUIRED = 407
# A timeout, too many requests, and every server error but "not implemented".
_PASSING_FAILURES = {408, 429, *range(500, 600)} - {501}

_SNIFFED_BYTES = 1024

WRONG_HASH = "its hash is not the one that the index lists"
CUT = "the connection was cut"
# Such as `bytes 0-99/1234`. The digits are bounded so that each number fits in 64 bits.
_CONTENT_RANGE = re.compile(r"bytes (?P<start>\d{1,18})-\d+/(?P<size>\d{1,18})")


class Request(Struct, frozen=True):
    """What is asked of a server."""

    address: str
    accept: str
    """The content types that will do for a listing; empty for any other file."""
    span: slice | None
    """The bytes that are wanted, if not all. A negative start counts from the end."""
    sha256: str
    """The hash that the whole file must have, if it is known."""

    @property
    def is_for_listing(self) -> bool:
        """Whether it asks for a page of an index, and not for a package's file."""
        return bool(self.accept)

    def headers(self) -> dict[str, str]:
        """Return the headers to send, apart from credentials."""
        # Ranges and hashes refer to the file itself, so only listings may be compressed.
        encoding = "gzip" if self.is_for_listing else "identity"
        headers = {"User-Agent": "resolve-env", "Accept-Encoding": encoding}
        if self.accept:
            headers["Accept"] = self.accept
        span = self.span
        if span and span.start is not None:
            wanted = str(span.start) if span.start < 0 else f"{span.start}-{span.stop - 1}"
            headers["Range"] = f"bytes={wanted}"
        return headers


class Reply(Struct, frozen=True):
    """What came back for a request: a file, a part of one, or just a status."""

    status: int
    url: str
    """Where it came from, after any redirects."""
    body: bytes = b""
    content_type: str = ""
    start: int = 0
    """Where the body begins in the file."""
    size: int = 0
    """The size of the whole file."""
    whole: IO[bytes] | None = None
    """The whole file in place of a body, where that came for a span. The caller closes it."""
    diverted: bool = False
    """Whether redirects ended at something with another name."""

    @property
    def is_web_page(self) -> bool:
        """Whether it is HTML, as no file of a package is. Some servers give that type to all."""
        if self.status != OK or "html" not in self.content_type:
            return False
        if self.whole:
            self.whole.seek(0)
        beginning = self.whole.read(_SNIFFED_BYTES) if self.whole else self.body[:_SNIFFED_BYTES]
        return beginning.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")

    @property
    def is_success(self) -> bool:
        """Whether it has the file or a part of it."""
        return self.status in (OK, PARTIAL_CONTENT)


def without_credentials(address: str) -> str:
    """Return an address without its user name and password."""
    parts = urlsplit(address)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def make_reply(request: Request, final_address: str, download: "Download") -> Reply:
    """Return the reply that a finished download holds."""
    response = download.response
    reply = Reply(
        response.status,
        without_credentials(final_address),
        content_type=response.headers.get("Content-Type", ""),
        size=download.size,
        diverted=_last_name(request.address) != _last_name(final_address),
    )
    if request.span and reply.status == OK:
        return replace(reply, whole=download.content)
    if reply.status == PARTIAL_CONTENT:
        part = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
        start, size = map(int, part.group("start", "size")) if part else (0, 0)
        reply = replace(reply, start=start, size=size)
    with download.content as content:
        content.seek(0)
        return replace(reply, body=content.read())


def reason_to_retry(request: Request, reply: Reply, download: "Download") -> str:
    """Return why a reply is worth asking for again; "" if it is not."""
    if not reply.is_success:
        return f"HTTP {reply.status}" if reply.status in _PASSING_FAILURES else ""
    if reply.status == PARTIAL_CONTENT:
        wanted_start, wanted_stop, _ = (request.span or slice(None)).indices(reply.size)
        sent_stop = reply.start + download.size
        if not reply.start <= wanted_start < wanted_stop <= sent_stop <= reply.size:
            return "the server sent the wrong part of it"
    if request.sha256 and download.size == reply.size:
        return "" if download.hash.hexdigest() == request.sha256 else WRONG_HASH
    # RFC 9112, section 8: with neither header, a cut looks like the end of the reply.
    headers = download.response.headers
    is_framed = "Content-Length" in headers or "Transfer-Encoding" in headers
    if request.is_for_listing and not is_framed and _looks_cut(reply):
        return CUT
    return ""


def _last_name(address: str) -> str:
    """Return `torch` for `https://host/simple/torch/`."""
    return urlsplit(address).path.rstrip("/").rpartition("/")[2]


def _looks_cut(reply: Reply) -> bool:
    """Return whether a listing lacks the ending that its kind of page has."""
    page = reply.body.strip().lower()
    if "json" in reply.content_type:
        return not page.endswith(b"}")
    if b"<html" in page or page.startswith(b"<!doctype"):
        return b"</html>" not in page and b"</body>" not in page
    return not page.endswith(b">")
