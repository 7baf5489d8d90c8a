"""Handing an installer addresses that hold secrets, by its environment alone.

Its arguments can be read by other users, its file may outlive a crash, and its output is shown.
"""

from collections.abc import Sequence
from urllib.parse import quote, urlsplit

from resolve_env.index.credentials import closest
from resolve_env.index.git import offer_credentials
from resolve_env.install.order import location_of
from resolve_env.model.copies import replace
from resolve_env.model.url import Url, mask, redact
from resolve_env.system.errors import InputError

# A shorter password would match ordinary words. Within an address it is hidden all the same.
_DISTINCTIVE_LENGTH = 6


class Secrets:
    """Collects the variables that one run of an installer needs, and hides them in its output."""

    def __init__(self, signed_urls: Sequence[Url]) -> None:
        """The credentials of these URLs are used for any address on their servers."""
        self.variables: dict[str, str] = {}
        self._signed_urls = [
            replace(url, typed=url.typed.removeprefix("git+"))
            for url in signed_urls
            if url.credentials and not url.unset
        ]
        self._urls = list(signed_urls)
        self._passwords: set[str] = set()

    def for_file(self, url: Url) -> str:
        """Return an address to write in a requirements file: any secret part is a variable."""
        address = self.in_full(url)
        is_plain = address == url.typed and not (url.credentials or "?" in address)
        if is_plain or address.startswith(("file:", "git+file:")):
            return address
        # With the scheme in sight, the installer knows the line for an address.
        scheme, _, rest = address.partition("://")
        name = f"RESOLVE_ENV_ADDRESS_{len(self.variables)}"
        self.variables[name] = rest
        return f"{scheme}://${{{name}}}"

    def in_full(self, url: Url) -> str:
        """Return an address with its variables filled in and its credentials escaped."""
        if url.unset:
            raise InputError(f"{url} needs the variable {url.unset[0]}, which is not set")
        self._urls.append(url)
        address = location_of(url)
        credentials = self._credentials_for(url)
        if credentials is None:
            return address
        user, password = credentials
        if address.startswith("git+http"):
            self._tell_git(address, user, password)
            return address
        userinfo = quote(user, safe="") + (f":{quote(password, safe='')}" if password else "")
        return address.replace("://", f"://{userinfo}@", 1)

    def hidden_in(self, text: str) -> str:
        """Return an installer's output without any of the secrets."""
        for password in sorted(self._passwords, key=len, reverse=True):
            text = text.replace(password, "****")
        return redact(mask(text, self._urls))

    def _credentials_for(self, url: Url) -> tuple[str, str] | None:
        same_server = closest(url.address.removeprefix("git+"), self._signed_urls)
        credentials = url.credentials or (same_server.credentials if same_server else None)
        if credentials:
            # A name with no password is a token.
            secret = credentials[1] or credentials[0]
            if len(secret) >= _DISTINCTIVE_LENGTH:
                self._passwords |= {secret, quote(secret, safe="")}
        return credentials

    def _tell_git(self, address: str, user: str, password: str) -> None:
        """Both installers would put the credentials among git's arguments. Use its settings."""
        parts = urlsplit(address.removeprefix("git+"))
        repository = f"{parts.scheme}://{parts.netloc}{parts.path.rsplit('@', 1)[0]}"
        offer_credentials(self.variables, repository, user, password)
