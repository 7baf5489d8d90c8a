"""Pages of the simple API, in JSON (PEP 691) and HTML (PEP 503)."""

import re
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit

import msgspec

from resolve_env.index.exchange import Reply
from resolve_env.index.listing import File

ACCEPT = (
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, "
    "text/html;q=0.1"
)


class _JsonFile(msgspec.Struct, rename="kebab"):
    filename: str
    url: str
    hashes: dict[str, str] = {}
    requires_python: str | None = None
    upload_time: str | None = None
    yanked: bool | str | None = False
    core_metadata: bool | dict[str, str] | None = None
    dist_info_metadata: bool | dict[str, str] | None = None


class _JsonMeta(msgspec.Struct, rename="kebab"):
    api_version: str = "1.0"


class _JsonPage(msgspec.Struct):
    files: list[_JsonFile]
    meta: _JsonMeta = msgspec.field(default_factory=_JsonMeta)


def parse_page(reply: Reply) -> list[File]:
    """Raises ValueError for anything that is not a whole listing."""
    if "json" in reply.content_type:
        try:
            page = msgspec.json.decode(reply.body, type=_JsonPage)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        _check_version(page.meta.api_version)
        return [_from_json(entry, reply.url) for entry in page.files]
    if "html" not in reply.content_type:
        raise ValueError(f"its type is {reply.content_type or 'not given'}")
    links = _Links(reply.url)
    try:
        links.feed(reply.body.decode(errors="replace"))
    except AssertionError:  # How html.parser refuses a marked section that it does not know.
        raise ValueError("it is not valid HTML") from None
    # Taken for an empty listing, it would hand the name to the next index.
    if (reply.diverted or links.asks_password) and not any(x.is_archive for x in links.files):
        raise ValueError("it looks like a sign-in page")
    return links.files


def _from_json(entry: _JsonFile, base: str) -> File:
    metadata = entry.dist_info_metadata if entry.core_metadata is None else entry.core_metadata
    return File(
        entry.filename,
        _absolute(base, entry.url.partition("#")[0]),
        _digest(entry.hashes.get("sha256", "")),
        entry.requires_python or "",
        entry.upload_time or "",
        entry.yanked not in (False, None),
        metadata.get("sha256", "") if isinstance(metadata, dict) else "" if metadata else None,
    )


class _Links(HTMLParser):
    def __init__(self, base: str) -> None:
        super().__init__()
        self._base = base
        self.files: list[File] = []
        self.asks_password = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {key: value or "" for key, value in attrs}
        if tag == "base" and "href" in given:
            self._base = _absolute(self._base, given["href"])
        elif tag == "meta" and given.get("name") == "pypi:repository-version":
            _check_version(given.get("content", ""))
        elif tag == "input" and given.get("type") == "password":
            self.asks_password = True
        elif tag == "a" and "href" in given:
            address, _, fragment = given["href"].partition("#")
            metadata = given.get("data-core-metadata", given.get("data-dist-info-metadata"))
            self.files.append(
                File(
                    unquote(address.partition("?")[0].rpartition("/")[2]),
                    _absolute(self._base, address),
                    _sha256(fragment),
                    given.get("data-requires-python", ""),
                    given.get("data-upload-time", ""),
                    "data-yanked" in given,
                    None if metadata in (None, "false") else _sha256(metadata or ""),
                )
            )


def _sha256(text: str) -> str:
    found = re.search("(?:^|&)sha256=([^&]*)", text)
    return _digest(found[1]) if found else ""


def _digest(text: str) -> str:
    """It is copied into locks, where any other text could pass for an option."""
    if not re.fullmatch("[0-9a-fA-F]*", text):
        raise ValueError("it lists a hash that is not hexadecimal")
    return text.lower()


def _absolute(base: str, link: str) -> str:
    # Only our own masking may write `${NAME}`, or a page could have a secret sent anywhere.
    address = (link if link.startswith("https://") else urljoin(base, link)).replace("{", "%7B")
    if address.startswith("file:") and not base.startswith("file:"):
        raise ValueError("it links to a local file")
    if "@" in address:
        # Some indexes repeat the caller's credentials in each link, and links are cached.
        parts = urlsplit(address)
        if (host := parts.netloc.rpartition("@")[2]) == urlsplit(base).netloc:
            return parts._replace(netloc=host).geturl()
    return address


def _check_version(version: str) -> None:
    if version.partition(".")[0] != "1":
        raise ValueError(f"it uses version {version} of the simple API")
