"""Parsers for the options whose text has a form of its own. Each raises ValueError."""

import re
from datetime import date, datetime, timedelta, timezone

from resolve_env.model.torch_build import VARIANT

LAST_COMMIT = "git"
"""As a value of --exclude-newer: the time of the input's last commit."""


def seconds(text: str) -> float:
    """Return a positive number of seconds."""
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", text) or not float(text):
        raise ValueError(f"{text!r} is not a number of seconds")
    return float(text)


def steps(text: str) -> int:
    """Return a positive number of steps."""
    if not re.fullmatch(r"[1-9][\d,_]{0,14}", text):
        raise ValueError(f"{text!r} is not a number of steps, such as 500000")
    return int(re.sub("[,_]", "", text))


def runs(text: str) -> int:
    """Return a positive number of runs."""
    if not re.fullmatch(r"[1-9]\d{0,5}", text):
        raise ValueError(f"{text!r} is not a number of runs, such as 40")
    return int(text)


def torch_backend(text: str) -> str:
    """Check a value of --torch-backend. It is kept as typed, since a lock's digest covers it."""
    if text.lower() not in ("", "auto") and not VARIANT.fullmatch(text.lower()):
        raise ValueError(
            f"{text.lower()!r} is not auto, cpu, xpu, or a build such as cu128 or rocm6.4"
        )
    return text


def upload_limit(text: str) -> str:
    """Check a value of --exclude-newer. It is kept as typed, since a lock's digest covers it."""
    if text != LAST_COMMIT:
        cutoff(text)
    return text


def cutoff(text: str) -> str:
    """Return the first instant that a date makes too new. A day alone is included whole, in UTC."""
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return (date.fromisoformat(text) + timedelta(days=1)).isoformat()
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a date such as 2024-11-26, or git") from None
    if moment.tzinfo:
        moment = moment.astimezone(timezone.utc)
    return moment.strftime("%Y-%m-%dT%H:%M:%S")
