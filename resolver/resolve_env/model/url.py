"""Addresses that may hold secrets, and so print without them."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

TORCH_INDEX = "https://download.pytorch.org/whl"
_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
_USERINFO = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s#]*")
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
        return _USERINFO.sub("", expand_variables(self.typed), count=1)

    @property
    def credentials(self) -> tuple[str, str] | None:
        found = _USERINFO.search(expand_variables(self.typed))
        if not found:
            return None
        user, _, password = found[0][:-1].partition(":")
        return unquote(user), unquote(password)

    @property
    def variables(self) -> dict[str, str]:
        """The values of the variables outside the credentials, by how each was written."""
        found = _VARIABLE.finditer(_USERINFO.sub("", self.typed))
        return {match[0]: value for match in found if (value := os.environ.get(match[1]))}

    @property
    def for_lock(self) -> str:
        """Fit to commit: variables stay, literal credentials go."""
        return _USERINFO.sub(lambda x: x[0] if _ONLY_VARIABLES.fullmatch(x[0]) else "", self.typed)

    @property
    def torch_variant(self) -> str:
        """The build, such as cu118, if this is PyTorch's index or a mirror of it."""
        found = _TORCH_INDEX.search(urlsplit(self.address).path)
        return found[1] if found else ""
