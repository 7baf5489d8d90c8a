"""Pages of the simple API, in JSON (PEP 691) and HTML (PEP 503)."""

import re
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit

import msgspec
from packaging.utils import canonicalize_name

from resolve_env.index.exchange import Reply, without_credentials
from resolve_env.index.listing import File

ACCEPT = (
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, "
    "text/html;q=0.1"
)
"""The Accept header for a listing, which prefers JSON."""
_SHA256_OPTION = re.compile(r"(?:^|&)sha256=([^&]*)")
_HEXADECIMAL = re.compile(r"[0-9a-fA-F]*")
# The titles that index servers, and web servers for a folder, give their pages.
_LISTING_TITLE = re.compile(
    r"(links for|index of|directory listing for|simple index)\b|\S+ ?: links for\b"
)
_SIGN_IN = re.compile(
    r"\b((sign|log)[ _-]?(in|on)|sso|saml|o?auth(2|entic\w+|ori[sz]\w+)?)\b", re.I
)
_SIGN_IN_PROBLEM = "it looks like a sign-in page"
_ACTIVE_TAGS = ("form", "input", "button", "script", "iframe")
_OLD_FORMATS = (".egg", ".exe", ".msi", ".rpm")
_MOST_TEXTS = 200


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


def parse_page(reply: Reply, name: str = "") -> list[File]:
    """Return the files that a page lists. Raises ValueError unless it is a whole listing.

    `name` is that of the package, if the page is for one.
    """
    if "json" in reply.content_type:
        return _parse_json(reply)
    if "html" in reply.content_type:
        return _parse_html(reply, name)
    raise ValueError(f"its type is {reply.content_type or 'not given'}")


def check_not_sent_to_sign_in(reply: Reply) -> None:
    """Raise ValueError if a reply that seems to say "not here" came from a sign-in address."""
    if reply.diverted and _SIGN_IN.search(reply.url.partition("://")[2]):
        raise ValueError(_SIGN_IN_PROBLEM)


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


def _parse_html(reply: Reply, name: str) -> list[File]:
    page = _HtmlPage(reply.url)
    try:
        page.feed(reply.body.decode(errors="replace"))
        page.close()
    except AssertionError:  # How html.parser refuses a marked section that it does not know.
        raise ValueError("it is not valid HTML") from None
    # Taken for an empty listing, a sign-in page would hand the name to the next index.
    if any(_is_file_of(name, file) for file in page.files):
        return page.files
    if reply.diverted or page.asks_password or not _is_empty_listing(page, name):
        raise ValueError(_SIGN_IN_PROBLEM)
    return page.files


def _is_file_of(name: str, file: File) -> bool:
    """Whether a link leads to a release of this package; with no name, of any."""
    is_release = file.is_archive or file.filename.endswith(_OLD_FORMATS)
    return is_release and canonicalize_name(file.filename).startswith(name)


def _is_empty_listing(page: "_HtmlPage", name: str) -> bool:
    """Whether a page with no release on it is an index's own way to say so."""
    text = " ".join(page.texts).lower()
    if page.names_the_api or _LISTING_TITLE.match(text):
        return True
    if not name:
        # A page of links may be any page, such as one that lists only folders.
        is_blank_app = page.is_active and not page.files
        return not (is_blank_app or _SIGN_IN.search(text))
    says_more = any(canonicalize_name(part) != name for part in page.texts)
    return not (says_more or page.is_active or page.files)


class _HtmlPage(HTMLParser):
    """Collects the links of the HTML that it is fed."""

    def __init__(self, base: str) -> None:
        super().__init__()
        self._base = base
        self.files: list[File] = []
        self.texts: list[str] = []
        """The start of what it says. Of a page with no release, only that is looked at."""
        self.asks_password = False
        self.names_the_api = False
        self.is_active = False
        """Whether it has anything that takes input, runs, or sends a browser elsewhere."""

    def handle_data(self, data: str) -> None:
        if len(self.texts) < _MOST_TEXTS and data.strip():
            self.texts.append(data.strip())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        if tag in _ACTIVE_TAGS or attributes.get("http-equiv", "").lower() == "refresh":
            self.is_active = True
        if tag == "base" and "href" in attributes:
            self._base = _absolute(self._base, attributes["href"])
        elif tag == "meta" and attributes.get("name") == "pypi:repository-version":
            _check_api_version(attributes.get("content", ""))
            self.names_the_api = True
        elif tag == "input" and attributes.get("type", "").lower() == "password":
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
