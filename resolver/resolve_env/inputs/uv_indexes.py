"""uv's indexes: `[[tool.uv.index]]`, and the limits on upload times that they may have."""

import re
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

from resolve_env.inputs.demands import parse_url
from resolve_env.inputs.routes import path_from_here
from resolve_env.model.sources import ProjectIndex, Sources, UploadLimit
from resolve_env.model.url import Url
from resolve_env.system.table import Table

# `1 week 2 days`, `24h`, or ISO 8601's `P7D` and `PT24H`.
_SPAN_PART = re.compile(r"(\d{1,6}) ?(w|d|h|m(?!o)|s)[a-z]*?[ ,]*(?=\d|t\d|ago$|$)")
_SPAN = re.compile(rf"(pt?)?({_SPAN_PART.pattern}t?)+(ago)?")
_UNITS = {"w": "weeks", "d": "days", "h": "hours", "m": "minutes", "s": "seconds"}


def read_index(table: Table, folder: Path) -> ProjectIndex:
    """Read one `[[index]]` of a file in this folder."""
    table.require("url")
    name = table.text("name")
    statuses = table.data.get("ignore-error-codes", [])
    if not (isinstance(statuses, list) and all(isinstance(each, int) for each in statuses)):
        raise table.error("ignore-error-codes", "expected a list of numbers, such as [403]")
    return ProjectIndex(
        address_from(table, "url", table.text("url"), folder).typed,
        variable_prefix=f"UV_INDEX_{variable_part(name)}" if name else "",
        is_flat=table.choice("format", ("", "simple", "flat")) == "flat",
        needs_credentials=table.text("authenticate") == "always",
        missing_statuses=tuple(statuses),
        upload_limit=upload_limit(table, "exclude-newer") if "exclude-newer" in table else None,
    )


def add_indexes(settings: Table, folder: Path, sources: Sources) -> None:
    """Add the indexes that may serve any package, in the order in which uv asks them."""
    has_default = False
    for table in settings.tables("index"):
        index = read_index(table, folder)
        is_explicit = is_on(table, "explicit")
        is_default = is_on(table, "default")
        if is_default and not has_default:
            has_default = True
            if is_explicit:
                sources.no_default_index = True
            else:
                sources.index_url = sources.index_url or index
        elif not (is_default or is_explicit):
            sources.extra_index_urls.append(index)

    def addresses(key: str) -> list[str]:
        return [address_from(settings, key, text, folder).typed for text in settings.texts(key)]

    sources.extra_index_urls += map(ProjectIndex, addresses("extra-index-url"))
    sources.find_links += map(Url, addresses("find-links"))
    if "index-url" in settings and not (has_default or sources.index_url):
        settings.require("index-url")
        sources.index_url = ProjectIndex(addresses("index-url")[0])


def address_from(table: Table, key: str, text: str, folder: Path) -> Url:
    """Return a key's URL, or its path, which starts from this folder."""
    url = table.convert(key, parse_url, text)
    # What prints otherwise than it is typed holds a secret, so it is a mistyped URL and no path.
    is_path = not text.startswith(("${", "file:")) and str(url) == text
    return Url(path_from_here(folder, text)) if is_path else url


def variable_part(name: str) -> str:
    """Return an index's name as it stands in the names of variables."""
    return re.sub(r"[^A-Z0-9]", "_", name.upper())


def is_on(table: Table, key: str) -> bool:
    """Return a switch, which is off if the key is missing."""
    return key in table and bool(table.value(key, bool))


def upload_limit(table: Table, key: str) -> UploadLimit:
    """Read a value of `exclude-newer`: a date, a time, a span back from now, or false."""
    value = table.data[key]
    if value is False:
        return UploadLimit("false", "")
    text = value.isoformat() if isinstance(value, date) else table.text(key)
    try:
        return UploadLimit(text, _cutoff(text).strftime("%Y-%m-%dT%H:%M:%S"))
    except (ValueError, OverflowError):
        raise table.error(key, "expected a date, a time, or a span such as `7 days`") from None


def _cutoff(text: str) -> datetime:
    """Return the first instant that is too new. A day is included whole, in UTC."""
    if _SPAN.fullmatch(text.lower()):
        parts = _SPAN_PART.findall(text.lower())
        span = timedelta(**{_UNITS[unit]: int(number) for number, unit in parts})
        return datetime.now(timezone.utc) - span
    moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        return moment + timedelta(days=1)
    return moment.astimezone(timezone.utc) if moment.tzinfo else moment
