"""What holding a pin back costs: the vulnerabilities that a later release has fixed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from packaging.version import InvalidVersion, Version

from resolve_env.index.advisories import Advisory, advisories_of
from resolve_env.index.client import Index
from resolve_env.model.finding import HELD_BELOW_A_FIX, Finding, Unchecked
from resolve_env.model.results import Adjustment, PartialReport
from resolve_env.system.errors import IncompleteError
from resolve_env.system.text import count

_MOST_NAMED = 5


def cost_of_holding(held: Sequence[Adjustment], index: Index) -> PartialReport:
    """Return a note for each pin that is held below a fix, and say which could not be looked up."""
    findings = []
    unknown: dict[str, list[str]] = {}
    for pin in held:
        found = _look_up(pin, index)
        if isinstance(found, str):
            unknown.setdefault(found, []).append(pin.name)
        elif fixes := dict(_fixes(pin, found)):
            findings.append(_note(pin, fixes))
    gaps = (
        Unchecked(f"Vulnerabilities that later releases of {', '.join(names)} have fixed", why)
        for why, names in unknown.items()
    )
    return PartialReport(tuple(findings), unchecked=tuple(gaps))


def _look_up(pin: Adjustment, index: Index) -> list[Advisory] | str:
    """Return a pin's advisories, or why they are not known.

    Only the index that a package came from is asked, so a private name goes nowhere new.
    """
    if index.transport.offline:
        return "--offline is set"
    try:
        home = index.index_of(pin.name)
        if home and home.is_surely_pytorchs:
            home = index.default_url
        found = home and advisories_of(pin.name, Version(pin.version), home, index.transport)
    except IncompleteError as error:
        return error.message
    return found if isinstance(found, list) else "the index offers no advisories"


def _fixes(pin: Adjustment, advisories: Sequence[Advisory]) -> Iterator[tuple[str, Version]]:
    """Yield each vulnerability that a later release fixes, with the first such release."""
    held = Version(Version(pin.version).public)
    for advisory in advisories:
        later = [each for each in _versions(advisory.fixed_in) if each > held]
        if later and not advisory.withdrawn:
            # Two databases often list the same one, and only its CVE number shows that.
            names = (each for each in advisory.aliases if each.startswith("CVE-"))
            yield next(names, advisory.id), min(later)


def _versions(texts: Sequence[str]) -> Iterator[Version]:
    for text in texts:
        # Some name a commit instead.
        with suppress(InvalidVersion):
            yield Version(text)


def _note(pin: Adjustment, fixes: dict[str, Version]) -> Finding:
    names = sorted(fixes, reverse=True)
    listed = [f"{name} (fixed in {fixes[name]})" for name in names[:_MOST_NAMED]]
    listed += [f"{len(names) - _MOST_NAMED} more"] if names[_MOST_NAMED:] else []
    rules = ", ".join(reason.rule for reason in pin.reasons)
    return Finding(
        id=HELD_BELOW_A_FIX,
        severity="note",
        packages={pin.name: pin.version},
        summary=f"held below the fix for {count(len(fixes), 'security flaw')}: {', '.join(listed)}",
        cause=f"{pin.name} is held back by {rules}.",
        remedy=f"{pin.name} {max(fixes.values())} has every fix. See `resolve-env why {pin.name}`.",
        evidence="reported",
    )
