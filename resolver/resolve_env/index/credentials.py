"""Which credentials a request may carry."""

import netrc
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from resolve_env.model.url import Url
from resolve_env.system.errors import InputError
from resolve_env.system.files import read_text

_KEYRING_SECONDS = 60
_HTTP_PORT = 80
_HTTPS_PORT = 443


class Credentials(NamedTuple):
    """What HTTP basic authentication sends. Either part may be empty."""

    user: str
    password: str


class _Origin(NamedTuple):
    """The parts of an address that say which server it is on (RFC 6454)."""

    scheme: str
    host: str
    port: int


def credentials_for(address: str, urls: Sequence[Url]) -> Credentials | None:
    """Return the credentials to send to an address, given the URLs that the user named.

    They are the address's own, or those of the closest URL on its origin, or netrc's for the host.
    """
    named = closest(address, [url for url in urls if url.credentials])
    in_url = Url(address).credentials or (named.credentials if named else None)
    if not in_url:
        return _from_netrc(address, urls)
    typed = Credentials(*in_url)
    if typed.password:
        return typed
    stored = _from_netrc(address, urls)
    return stored if stored and stored.user == typed.user else typed


def closest(address: str, urls: Sequence[Url]) -> Url | None:
    """Return, of the URLs on an address's origin, the longest that it starts with, or else any."""
    origin = _origin(address)
    origins = [origin]
    if origin.scheme == "https" and origin.port == _HTTPS_PORT:
        # An index named with http:// often redirects to https://.
        origins.append(_Origin("http", origin.host, _HTTP_PORT))

    def closeness(url: Url) -> tuple[int, bool]:
        prefix_length = len(url.address) if address.startswith(url.address) else 0
        return prefix_length, bool(url.credentials)

    on_origin = (url for url in urls if _origin(url.address) in origins)
    return max(on_origin, key=closeness, default=None)


def from_keyring(index: Url) -> Credentials | None:
    """Return what keyring has for an index. As by pip, it is asked for the URL, then the host."""
    keyring = _keyring_command()
    if not keyring:
        return None
    user = index.credentials[0] if index.credentials else ""
    # Other users can read a command line, so a path that came from a variable stays off it.
    services = [] if index.variables else [index.address]
    for service in (*services, urlsplit(index.address).netloc):
        if user:
            answer = [user, *_output_lines([*keyring, "get", "--", service, user])]
        else:
            answer = _output_lines([*keyring, "--mode=creds", "get", "--", service])
        if len(answer) == len(Credentials._fields):
            return Credentials(*answer)
    return None


def _keyring_command() -> list[str]:
    if find_spec("keyring"):
        return [sys.executable, "-m", "keyring"]
    program = shutil.which("keyring")
    return [os.path.abspath(program)] if program else []


def _output_lines(command: list[str]) -> list[str]:
    """Return what a keyring command prints, or nothing if it fails."""
    try:
        done = subprocess.run(
            command,
            # With no input and no terminal, a backend cannot prompt.
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            # `python -m` would run a keyring.py of the project's.
            cwd=sys.prefix,
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            capture_output=True,
            timeout=_KEYRING_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return done.stdout.decode(errors="replace").splitlines()


@cache
def _origin(address: str) -> _Origin:
    """Return an address's origin. One that cannot be parsed shares its origin with no other."""
    try:
        parts = urlsplit(address)
        port = parts.port or (_HTTPS_PORT if parts.scheme == "https" else _HTTP_PORT)
    except ValueError:
        return _Origin(address, "", 0)
    return _Origin(parts.scheme, parts.hostname or "", port)


def _from_netrc(address: str, urls: Sequence[Url]) -> Credentials | None:
    origin = _origin(address)
    named_origins = {_origin(url.address) for url in urls}
    is_named_host = any(named.host == origin.host for named in named_origins)
    # An entry names no scheme or port. An index's password must not follow a link to plain HTTP.
    if origin.scheme != "https" and is_named_host and origin not in named_origins:
        return None
    # A `default` entry would go to every host that a listing links to, so it is not used.
    if origin.host == "default":
        return None
    entry = _netrc_entry(_netrc_path(), origin.host)
    if not entry:
        return None
    login, account, password = entry
    return Credentials(login or account or "", password or "")


def _netrc_path() -> str:
    """Return the file that pip would read."""
    if chosen := os.environ.get("NETRC"):
        return os.path.expanduser(chosen)
    usual, on_windows = map(os.path.expanduser, ("~/.netrc", "~/_netrc"))
    return usual if os.path.exists(usual) else on_windows


@cache
def _netrc_entry(path: str, host: str) -> tuple[str, str | None, str | None] | None:
    try:
        return netrc.netrc(path).hosts.get(host)
    except OSError:
        return None
    except (netrc.NetrcParseError, UnicodeError) as error:
        # Other programs allow more in this file. That matters only if it has this host's password.
        if host not in read_text(Path(path)).split():
            return None
        line = f", near line {error.lineno}" if isinstance(error, netrc.NetrcParseError) else ""
        hint = "pip reads only the words machine, default, login, account, password and macdef"
        raise InputError(f"{path} is not a valid netrc file{line}", hint) from None
