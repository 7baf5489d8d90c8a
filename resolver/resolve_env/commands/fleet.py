"""`lock` for several targets: one lock each, and where they differ."""

from collections.abc import Iterator, Mapping, Sequence

from resolve_env.config.fleet import PLACEHOLDER, for_target
from resolve_env.config.layers import Flags
from resolve_env.model.results import FleetRow, LockResult
from resolve_env.planner.request import Request, new_request
from resolve_env.system.errors import InputError
from resolve_env.system.files import STDIO


def fleet_requests(flags: Flags, names: Sequence[str]) -> dict[str, Request]:
    """Return each target's request. Bad input for any of them is found before a lock is written."""
    if any(text == str(STDIO) for text in flags.get("inputs", ())):
        raise InputError("stdin can be locked for only one target", "put the input in a file")
    requests = {name: new_request(for_target(flags, name), in_a_fleet=True) for name in names}
    if len({request.output for request in requests.values()}) < len(names):
        hint = f'put {PLACEHOLDER} in the name of the output, as in -o "locks/{PLACEHOLDER}.txt"'
        raise InputError("each target needs a lock of its own", hint)
    return requests


def differences(results: Mapping[str, LockResult], direct: set[str]) -> Iterator[FleetRow]:
    """Yield a row for each package that the locks do not agree on."""
    for package in sorted({package for result in results.values() for package in result.pins}):
        versions = {name: result.pins.get(package) for name, result in results.items()}
        if len(set(versions.values())) > 1:
            reasons = {
                name: adjustment.reasons
                for name, result in results.items()
                for adjustment in result.adjustments
                if adjustment.name == package
            }
            # A reason that every lock has explains no difference between them.
            is_common = len(reasons) == len(results) and len(set(reasons.values())) == 1
            yield FleetRow(package, versions, {} if is_common else reasons, package in direct)
