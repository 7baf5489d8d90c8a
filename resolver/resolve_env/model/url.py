"""Addresses that may hold secrets, and so print without them."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

TORCH_INDEX = "https://download.pytorch.org/whl"
_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
# The second form is a password with an unescaped slash: what follows the colon is not a port.
_USERINFO = re.compile(r"(?<=://)(?:[^/\s]*|[^/\s:\[]+:(?!(?:\d*|\$\{\w+\})/)[^\s@]*)@")
_QUERY = re.compile(r"((?:://|\$\{\w+\})[^\s?]*)\?[^\s#]*")
_SECRET_PARAMETER = re.compile(
    r"token|secret|passw|pwd|credential|signature|jwt|session|^x-(amz|goog)-|auth(?!or$)"
    r"|(key|keyid|key-pair-id)$|(^|[-_.])(sig|pass|pat|code|hmac|policy)$",
    re.I,
)
_SSH_ACCOUNT = re.compile(r"ssh://[^:@/]+@")
# A shorter value turns up in addresses by chance.
_DISTINCTIVE_LENGTH = 8
_ONLY_VARIABLES = re.compile(r"(?:[^:@/]+:(?=\$))?\$\{\w+\}@")
_TORCH_INDEX = re.compile(
    r"/(?:whl|pytorch-wheels)(?:/nightly|/test)?/(cpu|xpu|cu\d+|rocm[\d.]+)\b"
)


def expand_variables(text: str) -> str:
    """As pip does: only `${UPPER_CASE}`, and an unset or empty variable stays as it is."""
    return _VARIABLE.sub(lambda found: os.environ.get(found[1]) or found[0], text)


def redact(text: str) -> str:
    """Hide the credentials and queries of every URL in a text."""
    return _QUERY.sub(r"\1?****", _USERINFO.sub("****@", text))


@dataclass(frozen=True)
class Url:
    typed: str = field(repr=False)
    """As the user wrote it, with variables unexpanded."""

    def __str__(self) -> str:
        return redact(self.typed)

    @property
    def address(self) -> str:
        """What to fetch: expanded, and without credentials."""
        return _USERINFO.sub("", expand_variables(self._bare), count=1)

    @property
    def credentials(self) -> tuple[str, str] | None:
        # Found before expansion where possible, since a variable's value may hold any character.
        found = _USERINFO.search(self.typed) or _USERINFO.search(expand_variables(self.typed))
        if not found:
            return None
        user, _, password = expand_variables(found[0][:-1]).partition(":")
        return unquote(user), unquote(password)

    @property
    def variables(self) -> dict[str, str]:
        """The values of the variables outside the credentials, by how each was written."""
        values = {x[0]: os.environ.get(x[1]) for x in _VARIABLE.finditer(self._bare)}
        return {written: _USERINFO.sub("", value) for written, value in values.items() if value}

    @property
    def unset(self) -> list[str]:
        return [name for name in _VARIABLE.findall(self.typed) if not os.environ.get(name)]

    @property
    def for_lock(self) -> str:
        """Fit to commit: variables stay, literal credentials go."""
        text = self.typed
        # The `git` of `ssh://git@host` is part of the address; the secret is a key file.
        if not _SSH_ACCOUNT.search(text):
            text = _USERINFO.sub(lambda x: x[0] if _ONLY_VARIABLES.fullmatch(x[0]) else "", text)
        text, mark, fragment = text.partition("#")
        path, _, query = text.partition("?")
        kept = "&".join(x for x in query.split("&") if not _is_secret(x))
        return f"{path}{'?' if kept else ''}{kept}{mark}{fragment}"

    @property
    def torch_variant(self) -> str:
        """The build, such as cu118, if this is PyTorch's index or a mirror of it."""
        found = _TORCH_INDEX.search(urlsplit(self.address).path)
        return found[1] if found else ""

    @property
    def has_torch_builds(self) -> bool:
        """Whether it is PyTorch's index, or its old page that lists every build."""
        return bool(self.torch_variant) or "torch_stable" in self.typed

    @property
    def _bare(self) -> str:
        return _USERINFO.sub("", self.typed, count=1)


def mask(text: str, urls: Iterable[Url]) -> str:
    """Put the names of these URLs' variables where their values are."""
    names: dict[str, str] = {}
    for url in urls:
        values = url.variables
        names |= {x: written for written, x in values.items() if len(x) >= _DISTINCTIVE_LENGTH}
        starts = (url._bare[: x.end()] for x in _VARIABLE.finditer(url._bare) if x[0] in values)
        names |= {Url(start).address: start for start in starts}
    if not names:
        return text
    # One pass, so that no value is looked for inside a name.
    choices = [_VARIABLE.pattern, *map(re.escape, sorted(names, key=len, reverse=True))]
    return re.sub("|".join(choices), lambda found: names.get(found[0], found[0]), text)


def unmask(text: str, urls: Iterable[Url]) -> str:
    if "${" not in text:
        return text
    values = {written: value for url in urls for written, value in url.variables.items()}
    return _VARIABLE.sub(lambda found: values.get(found[0], found[0]), text)


def _is_secret(parameter: str) -> bool:
    name, _, value = parameter.partition("=")
    return bool(_SECRET_PARAMETER.search(unquote(name))) and not _VARIABLE.fullmatch(value)
