"""How an environment differs from what is ordered, as far as that can be told before fetching."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from resolve_env.install.guards import refuse_conda_packages
from resolve_env.install.order import Item, Order, location_of
from resolve_env.install.removal import is_ours_to_change
from resolve_env.machine.installed import Distribution, Installed, name_in_record
from resolve_env.machine.interpreter import Environment
from resolve_env.machine.lost_files import lost_files, lost_its_record

_HASH = re.compile(r"#sha256=\w+$")


@dataclass(frozen=True)
class Difference:
    """What has to be done to fill an order."""

    to_install: tuple[Item, ...]
    to_remove: tuple[Distribution, ...]


def difference(order: Order, environment: Environment, installed: Installed) -> Difference:
    """Compare an environment with an order. Raises InputError if conda's packages would change."""
    to_remove = _unwanted(order, environment, installed)
    in_doubt = _badly_recorded(installed)
    to_install = []
    for item in order.items:
        found = installed.distributions.get(item.demand.name)
        if not (found and _is_what_is_asked(found, item)):
            to_install.append(item)
        elif is_ours_to_change(found, environment):
            is_damaged = _is_damaged(found, environment, in_doubt)
            if is_damaged or _is_written_over(found, to_remove):
                to_install.append(item)
    refuse_conda_packages([item.demand.name for item in to_install], environment, installed)
    return Difference(tuple(to_install), tuple(to_remove))


def _unwanted(order: Order, environment: Environment, installed: Installed) -> list[Distribution]:
    if order.keep is None:
        return []
    names = order.keep | {item.demand.name for item in order.items}
    # A path in a lock names no package, but an installed package names its path.
    paths = {location_of(item.demand.url) for item in order.items if item.demand.url}
    return [
        found
        for found in installed.distributions.values()
        if found.name not in names and found.source not in paths
        if is_ours_to_change(found, environment)
    ]


def _is_what_is_asked(found: Distribution, item: Item) -> bool:
    url = item.demand.url
    if url is None:
        return item.demand.specifier.contains(found.version, prereleases=True)
    location = location_of(url)
    # What is on this disk may have changed under the same name.
    if location.startswith("file:") or found.url is None:
        return False
    is_same_address = _HASH.sub("", found.url.address) == _HASH.sub("", location)
    return is_same_address and found.editable == item.demand.editable


def _badly_recorded(installed: Installed) -> set[str]:
    """Return the packages that have a record that is damaged, or two that disagree."""
    versions = installed.versions
    twice = {each.name for each in installed.duplicates if each.version != versions[each.name]}
    return twice | {name_in_record(path) for path, _ in installed.damaged}


def _is_damaged(found: Distribution, environment: Environment, in_doubt: Collection[str]) -> bool:
    return found.name in in_doubt or lost_its_record(found, environment) or bool(lost_files(found))


def _is_written_over(found: Distribution, others: Sequence[Distribution]) -> bool:
    """Whether another package has different content for a file, as OpenCV's variants do."""
    for other in others:
        if found.top_level & other.top_level:
            ours, theirs = found.recorded_files, other.recorded_files
            if any(ours[path] != theirs[path] for path in ours.keys() & theirs.keys()):
                return True
    return False
