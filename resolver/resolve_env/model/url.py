"""Addresses that may hold secrets, and so print without them."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

TORCH_INDEX = "https://download.pytorch.org/whl"
_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
# The `user:password@` of an address. In the second form the password has an unescaped slash.
_USERINFO = re.compile(r"(?<=://)(?:[^/\s]*|[^/\s:\[]+:(?!(?:\d*|\$\{\w+\})/)[^\s@]*)@")
# The same in an address whose `://` was mistyped or left out.
_STRAY_USERINFO = re.compile(r"""(?<![^\s/'"=(])[^\s/@:'"=(]{1,200}:[^\s/@]{1,2000}@(?=[\w$[])""")
_WINDOWS_DRIVE = re.compile(r"/[A-Za-z]:")
# The query of anything that looks like an address.
_QUERY = re.compile(r"((?:://|\$\{\w+\})[^\s?]*)\?[^\s#]*")
# The names of query parameters that usually hold a secret.
_SECRET_PARAMETER = re.compile(
    r"token|secret|passw|pwd|credential|signature|jwt|session|^x-(amz|goog)-|auth(?!or$)"
    r"|(key|keyid|key-pair-id)$|(^|[-_.])(sig|pass|pat|code|hmac|policy)$",
    re.I,
)
_SSH_ACCOUNT = re.compile(r"ssh://[^:@/]+@")
# A variable's value that is shorter than this turns up in addresses by chance.
_DISTINCTIVE_LENGTH = 8
# Credentials whose secret part is a variable, as in `me:${TOKEN}@`.
_ONLY_VARIABLES = re.compile(r"(?:[^:@/]+:(?=\$))?\$\{\w+\}@")
# The path of one build on PyTorch's index, or on a mirror of it.
_TORCH_INDEX = re.compile(
    r"/(?:whl|pytorch-wheels)(?:/nightly|/test)?/(cpu|xpu|cu\d+|rocm[\d.]+)\b"
)
# The path of that index's root, which has every build.
_TORCH_ROOT = re.compile(r"/(?:whl|pytorch-wheels)(?:/nightly|/test)?/?$")
_TORCH_MIRROR = re.compile(r"/pytorch(/whl|-wheels)\b")


def expand_variables(text: str) -> str:
    """Replace each `${UPPER_CASE}` with its value. As in pip, an unset or empty one stays."""
    return _VARIABLE.sub(lambda found: os.environ.get(found[1]) or found[0], text)


def redact(text: str) -> str:
    """Hide the credentials and queries of every URL in a text."""
    text = _STRAY_USERINFO.sub("****@", _USERINFO.sub("****@", text))
    return _QUERY.sub(r"\1?****", text)


def local_path(address: str) -> Path:
    """Return the path that a `file:` address names. One with a server is a share, as on Windows."""
    parts = urlsplit(address)
    path = unquote(parts.path)
    if parts.netloc not in ("", "localhost"):
        path = f"/{parts.netloc}{path}"
        return Path(path[1:] if _WINDOWS_DRIVE.match(path) else f"/{path}")
    return Path(path.removeprefix("/") if _WINDOWS_DRIVE.match(path) else path)


@dataclass(frozen=True)
class Url:
    """An address from a user's file or settings. Printing it never shows a secret."""

    typed: str = field(repr=False)
    """As the user wrote it, with variables unexpanded."""

    def __str__(self) -> str:
        return redact(self.typed)

    @property
    def shown_as_mistyped(self) -> str:
        """For what is neither a URL nor a path that exists: all that may be a secret is hidden."""
        if self.typed.startswith((".", "/", "~")):
            return str(self)
        return re.sub(r"\?.*", "?****", re.sub(r"^(\w+://)?.*@", r"\1****@", str(self)))

    @property
    def address(self) -> str:
        """The address to fetch, with its variables expanded and without credentials."""
        return _USERINFO.sub("", expand_variables(self._without_credentials), count=1)

    @property
    def credentials(self) -> tuple[str, str] | None:
        """The user name and the password, if it has any."""
        # Found before expansion where possible, since a variable's value may hold any character.
        found = _USERINFO.search(self.typed) or _USERINFO.search(expand_variables(self.typed))
        if not found:
            return None
        user, _, password = expand_variables(found[0][:-1]).partition(":")
        return unquote(user), unquote(password)

    @property
    def variables(self) -> dict[str, str]:
        """The values of the variables outside the credentials, by how each was written."""
        uses = _VARIABLE.finditer(self._without_credentials)
        values = {use[0]: os.environ.get(use[1]) for use in uses}
        return {written: _USERINFO.sub("", value) for written, value in values.items() if value}

    @property
    def unset(self) -> list[str]:
        """The names of its variables that have no value."""
        return [name for name in _VARIABLE.findall(self.typed) if not os.environ.get(name)]

    @property
    def for_lock(self) -> str:
        """The address as it may be committed: variables stay, and literal secrets go."""
        text = self.typed
        # The `git` of `ssh://git@host` is part of the address; the secret is a key file.
        if not _SSH_ACCOUNT.search(text):
            text = _USERINFO.sub(_unless_literal, text)
        if "://" not in text:
            text = _STRAY_USERINFO.sub(_unless_literal, text)
        text, mark, fragment = text.partition("#")
        path, _, query = text.partition("?")
        kept = "&".join(parameter for parameter in query.split("&") if not _is_secret(parameter))
        return f"{path}{'?' if kept else ''}{kept}{mark}{fragment}"

    @property
    def torch_variant(self) -> str:
        """The build, such as cu118, if this is laid out as PyTorch's index is."""
        found = _TORCH_INDEX.search(urlsplit(self.address).path)
        return found[1] if found else ""

    @property
    def may_be_pytorchs(self) -> bool:
        """Whether it is laid out as PyTorch's index is. Other projects' indexes are too."""
        return bool(self.torch_variant or _TORCH_ROOT.search(urlsplit(self.address).path))

    @property
    def is_surely_pytorchs(self) -> bool:
        """Whether it is PyTorch's own index, or a mirror whose path says so."""
        parts = urlsplit(self.address)
        is_own = parts.hostname == urlsplit(TORCH_INDEX).hostname
        return self.may_be_pytorchs and (is_own or bool(_TORCH_MIRROR.search(parts.path)))

    @property
    def has_torch_builds(self) -> bool:
        """Whether it may be PyTorch's index, or its old page that lists every build."""
        return self.may_be_pytorchs or "torch_stable" in self.typed

    @property
    def _without_credentials(self) -> str:
        return _USERINFO.sub("", self.typed, count=1)


def mask(text: str, urls: Iterable[Url]) -> str:
    """Return a text with the names of these URLs' variables in place of their values."""
    names: dict[str, str] = {}
    for url in urls:
        values = url.variables
        for written, value in values.items():
            if len(value) >= _DISTINCTIVE_LENGTH:
                names[value] = written
        # However short a value is, it is known by what comes before it in the address.
        typed = url._without_credentials
        for use in _VARIABLE.finditer(typed):
            if use[0] in values:
                start = typed[: use.end()]
                names[Url(start).address] = start
    if not names:
        return text
    # One pass, so that no value is looked for inside a name.
    choices = [_VARIABLE.pattern, *map(re.escape, sorted(names, key=len, reverse=True))]
    return re.sub("|".join(choices), lambda found: names.get(found[0], found[0]), text)


def unmask(text: str, urls: Iterable[Url]) -> str:
    """Undo `mask`: put the values of these URLs' variables back."""
    if "${" not in text:
        return text
    values = {written: value for url in urls for written, value in url.variables.items()}
    return _VARIABLE.sub(lambda found: values.get(found[0], found[0]), text)


def _unless_literal(credentials: re.Match[str]) -> str:
    return credentials[0] if _ONLY_VARIABLES.fullmatch(credentials[0]) else ""


def _is_secret(parameter: str) -> bool:
    name, _, value = parameter.partition("=")
    return bool(_SECRET_PARAMETER.search(unquote(name))) and not _VARIABLE.fullmatch(value)
