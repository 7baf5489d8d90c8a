"""One request, its reply, and whether that reply can be trusted."""

import re
from dataclasses import dataclass, replace
from typing import IO, TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from resolve_env.index.download import Download

_RETRIED = {408, 429, *range(500, 600)} - {501}
WRONG_HASH = "its hash is not the one that the index lists"
CUT = "the connection was cut"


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
class Request:
    address: str
    accept: str
    span: slice | None
    sha256: str


def request_headers(accept: str, span: slice | None) -> dict[str, str]:
    # Ranges and hashes refer to the file itself, so only listings may be compressed.
    headers = {"User-Agent": "resolve-env", "Accept-Encoding": "gzip" if accept else "identity"}
    if accept:
        headers["Accept"] = accept
    if span and span.start is not None:
        wanted = str(span.start) if span.start < 0 else f"{span.start}-{span.stop - 1}"
        headers["Range"] = f"bytes={wanted}"
    return headers


def without_credentials(address: str) -> str:
    parts = urlsplit(address)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def make_reply(request: Request, address: str, download: "Download") -> Reply:
    status, headers = download.response.status, download.response.headers
    names = {urlsplit(x).path.rstrip("/").rpartition("/")[2] for x in (request.address, address)}
    reply = Reply(
        status,
        without_credentials(address),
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


def reason_to_retry(request: Request, reply: Reply, download: "Download") -> str:
    """Why a reply is worth asking for again, if it is."""
    if reply.status not in (200, 206):
        return f"HTTP {reply.status}" if reply.status in _RETRIED else ""
    if reply.status == 206:
        start, stop, _ = (request.span or slice(None)).indices(reply.size)
        if not reply.start <= start < stop <= reply.start + download.size <= reply.size:
            return "the server sent the wrong part of it"
    if request.sha256 and download.size == reply.size:
        return "" if download.hash.hexdigest() == request.sha256 else WRONG_HASH
    # RFC 9112, section 8: with neither header, a cut looks like the end of the reply.
    framed = any(x in download.response.headers for x in ("Content-Length", "Transfer-Encoding"))
    return CUT if request.accept and not framed and _looks_cut(reply) else ""


def _looks_cut(reply: Reply) -> bool:
    page = reply.body.strip().lower()
    if "json" in reply.content_type:
        return not page.endswith(b"}")
    if b"<html" in page or page.startswith(b"<!doctype"):
        return b"</html>" not in page and b"</body>" not in page
    return not page.endswith(b">")
