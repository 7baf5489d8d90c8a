"""Pages of the simple API, in JSON (PEP 691) and HTML (PEP 503)."""

import re
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit

import msgspec

from resolve_env.index.exchange import Reply, without_credentials
from resolve_env.index.listing import File

ACCEPT = (
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, "
    "text/html;q=0.1"
)
"""The Accept header for a listing, which prefers JSON."""
_SHA256_OPTION = re.compile(r"(?:^|&)sha256=([^&]*)")
_HEXADECIMAL = re.compile(r"[0-9a-fA-F]*")


class _JsonFile(msgspec.Struct, rename="kebab"):
    """One entry of a page's `files`."""

    filename: str
    url: str
    hashes: dict[str, str] = {}
    requires_python: str | None = None
    upload_time: str | None = None
    yanked: bool | str | None = False
    core_metadata: bool | dict[str, str] | None = None
    dist_info_metadata: bool | dict[str, str] | None = None


class _JsonMeta(msgspec.Struct, rename="kebab"):
    """A page's `meta`."""

    api_version: str = "1.0"


class _JsonPage(msgspec.Struct):
    """The parts of a JSON page that we use."""

    files: list[_JsonFile]
    meta: _JsonMeta = msgspec.field(default_factory=_JsonMeta)


def parse_page(reply: Reply) -> list[File]:
    """Return the files that a page lists. Raises ValueError unless it is a whole listing."""
    if "json" in reply.content_type:
        return _parse_json(reply)
    if "html" in reply.content_type:
        return _parse_html(reply)
    raise ValueError(f"its type is {reply.content_type or 'not given'}")


def _parse_json(reply: Reply) -> list[File]:
    try:
        page = msgspec.json.decode(reply.body, type=_JsonPage)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    _check_api_version(page.meta.api_version)
    return [_file_from_json(entry, reply.url) for entry in page.files]


def _file_from_json(entry: _JsonFile, base: str) -> File:
    return File(
        filename=entry.filename,
        url=_absolute(base, entry.url.partition("#")[0]),
        sha256=_checked_hash(entry.hashes.get("sha256", "")),
        requires_python=entry.requires_python or "",
        uploaded=entry.upload_time or "",
        yanked=entry.yanked not in (False, None),
        metadata=_metadata_hash(entry),
    )


def _metadata_hash(entry: _JsonFile) -> str | None:
    """Return the value for `File.metadata`. PEP 714 renamed the key, so either may be there."""
    metadata = entry.dist_info_metadata if entry.core_metadata is None else entry.core_metadata
    if isinstance(metadata, dict):
        return metadata.get("sha256", "")
    return "" if metadata else None


def _parse_html(reply: Reply) -> list[File]:
    page = _HtmlPage(reply.url)
    try:
        page.feed(reply.body.decode(errors="replace"))
    except AssertionError:  # How html.parser refuses a marked section that it does not know.
        raise ValueError("it is not valid HTML") from None
    # Taken for an empty listing, a sign-in page would hand the name to the next index.
    if (reply.diverted or page.asks_password) and not any(file.is_archive for file in page.files):
        raise ValueError("it looks like a sign-in page")
    return page.files


class _HtmlPage(HTMLParser):
    """Collects the links of the HTML that it is fed."""

    def __init__(self, base: str) -> None:
        super().__init__()
        self._base = base
        self.files: list[File] = []
        self.asks_password = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        if tag == "base" and "href" in attributes:
            self._base = _absolute(self._base, attributes["href"])
        elif tag == "meta" and attributes.get("name") == "pypi:repository-version":
            _check_api_version(attributes.get("content", ""))
        elif tag == "input" and attributes.get("type") == "password":
            self.asks_password = True
        elif tag == "a" and "href" in attributes:
            self.files.append(_file_from_link(attributes, self._base))


def _file_from_link(attributes: dict[str, str], base: str) -> File:
    address, _, fragment = attributes["href"].partition("#")
    path = address.partition("?")[0]
    metadata = attributes.get("data-core-metadata", attributes.get("data-dist-info-metadata"))
    return File(
        filename=unquote(path.rpartition("/")[2]),
        url=_absolute(base, address),
        sha256=_sha256_in(fragment),
        requires_python=attributes.get("data-requires-python", ""),
        uploaded=attributes.get("data-upload-time", ""),
        yanked="data-yanked" in attributes,
        metadata=None if metadata is None or metadata == "false" else _sha256_in(metadata),
    )


def _sha256_in(options: str) -> str:
    """Return the hash in a text such as `sha256=0f3a&egg=name`; "" if it has none."""
    option = _SHA256_OPTION.search(options)
    return _checked_hash(option[1]) if option else ""


def _checked_hash(text: str) -> str:
    """Return a hash in lower case. It goes into locks, where other text could pass for a flag."""
    if not _HEXADECIMAL.fullmatch(text):
        raise ValueError("it lists a hash that is not hexadecimal")
    return text.lower()


def _absolute(base: str, link: str) -> str:
    """Return a link as a whole address that is safe to fetch and to cache."""
    address = link if link.startswith("https://") else urljoin(base, link)
    # Only our own masking may write `${NAME}`, or a page could have a secret sent anywhere.
    address = address.replace("{", "%7B")
    if address.startswith("file:") and not base.startswith("file:"):
        raise ValueError("it links to a local file")
    if "@" in address:
        # Some indexes repeat the caller's credentials in each link, and links are cached.
        host = urlsplit(address).netloc.rpartition("@")[2]
        if host == urlsplit(base).netloc:
            return without_credentials(address)
    return address


def _check_api_version(version: str) -> None:
    if version.partition(".")[0] != "1":
        raise ValueError(f"it uses version {version} of the simple API")
