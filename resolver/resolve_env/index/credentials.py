"""Which credentials a request may carry."""

import netrc
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from urllib.parse import urlsplit

from resolve_env.model.url import Url
from resolve_env.system.errors import InputError

_KEYRING_SECONDS = 60


def credentials_for(address: str, urls: Sequence[Url]) -> tuple[str, str] | None:
    """The address's own, or those of the closest URL on its origin, or netrc's for the host."""
    named = closest(address, [url for url in urls if url.credentials])
    given = Url(address).credentials or (named.credentials if named else None)
    if given and given[1]:
        return given
    stored = _from_netrc(address, urls)
    return stored if stored and (not given or given[0] == stored[0]) else given


def closest(address: str, urls: Sequence[Url]) -> Url | None:
    """Of the URLs on an address's origin, the longest that it starts with, or else any."""
    wanted = _origin(address)
    # An index named with http:// often redirects to https://.
    origins = (wanted, ("http", wanted[1], 80)) if wanted[::2] == ("https", 443) else (wanted,)
    return max(
        (url for url in urls if _origin(url.address) in origins),
        key=lambda url: (address.startswith(url.address) * len(url.address), bool(url.credentials)),
        default=None,
    )


def from_keyring(index: Url) -> tuple[str, str] | None:
    """Asked as pip asks: for the index's URL, then for its host."""
    command = [sys.executable, "-m", "keyring"] if find_spec("keyring") else []
    if not command and (program := shutil.which("keyring")):
        command = [os.path.abspath(program)]
    if not command:
        return None
    user = index.credentials[0] if index.credentials else ""
    # Other users can read a command line, so a path that came from a variable stays off it.
    services = [] if index.variables else [index.address]
    for service in (*services, urlsplit(index.address).netloc):
        if user:
            answer = [user, *_lines_of([*command, "get", "--", service, user])]
        else:
            answer = _lines_of([*command, "--mode=creds", "get", "--", service])
        if len(answer) == 2:
            return answer[0], answer[1]
    return None


def _lines_of(command: list[str]) -> list[str]:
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


def _origin(address: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(address)
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return address, "", 0
    return parts.scheme, parts.hostname or "", port


def _from_netrc(address: str, urls: Sequence[Url]) -> tuple[str, str] | None:
    scheme, host, _ = origin = _origin(address)
    named = {_origin(url.address) for url in urls}
    # An entry names no scheme or port. An index's password must not follow a link to plain HTTP.
    if scheme != "https" and origin not in named and any(x[1] == host for x in named):
        return None
    # A `default` entry would go to every host that a listing links to, so it is not used.
    entry = _netrc_hosts(os.environ.get("NETRC", "")).get(host) if host != "default" else None
    return (entry[0] or entry[1] or "", entry[2] or "") if entry else None


@cache
def _netrc_hosts(chosen: str) -> dict[str, tuple[str, str | None, str | None]]:
    path = os.path.expanduser(chosen or "~/.netrc")
    try:
        return dict(netrc.netrc(path).hosts)
    except OSError:
        return {}
    except (netrc.NetrcParseError, UnicodeError):
        raise InputError(f"{path} is not a valid netrc file") from None
