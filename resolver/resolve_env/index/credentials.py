"""Which credentials a request may carry."""

import netrc
import os
from functools import cache
from urllib.parse import urlsplit

from resolve_env.model.errors import InputError
from resolve_env.model.url import Url


def credentials_for(address: str, urls: tuple[Url, ...]) -> tuple[str, str] | None:
    """Those of the closest index URL on the same origin, or else netrc's for the host."""
    wanted = urlsplit(address)
    same_origin = [x for x in urls if x.credentials and urlsplit(x.address)[:2] == wanted[:2]]
    if same_origin:
        closest = max(same_origin, key=lambda x: address.startswith(x.address) * len(x.address))
        return closest.credentials
    # A `default` entry would go to every host that a listing links to, so it is not used.
    entry = _netrc_hosts(os.environ.get("NETRC", "")).get(wanted.hostname or "")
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
