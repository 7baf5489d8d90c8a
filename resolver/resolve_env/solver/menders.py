"""The choice between the packages that would mend a rule, as a node of the search.

PubGrub branches only on the versions of a node. So a rule with `unless` calls for a made-up node,
each version of which depends on one of the packages that mend it.
"""

from collections.abc import Mapping

from msgspec import Struct

from resolve_env.model.bounds import Bounds
from resolve_env.model.rule import Conditions
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.release_set import includes, older_than

# No package's name can begin with this.
NODE_PREFIX = "?"
_ANY_VERSION = Bounds.parse("*")


def menders_of(when: Conditions) -> list[tuple[str, Bounds]]:
    """Return each package that mends these conditions, with the range in which it does."""
    return [*((name, _ANY_VERSION) for name in when.absent), *when.unless.items()]


class MenderChoice(Struct, frozen=True):
    """The made-up node of one set of conditions. Its versions are places in `options`."""

    options: list[tuple[str, Bounds]]
    catalog: Catalog

    @classmethod
    def of(cls, when: Conditions, catalog: Catalog) -> "MenderChoice":
        """Of the absent packages, only the first is ever added."""
        first_absent = [(name, _ANY_VERSION) for name in when.absent[:1]]
        return cls([*first_absent, *when.unless.items()], catalog)

    @property
    def versions(self) -> int:
        """The mask of all its versions."""
        return older_than(len(self.options))

    def choose(self, allowed: int, decided: Mapping[str, int]) -> int:
        """Return an allowed option that is met already, or else the first that is allowed."""
        places = [place for place in range(len(self.options)) if includes(allowed, place)]
        for place in places:
            name, _ = self.options[place]
            if name in decided and includes(self.needs(place)[name], decided[name]):
                return place
        return places[0]

    def needs(self, place: int) -> dict[str, int]:
        """Return the package of one option, with the mask of its releases that mend."""
        name, bounds = self.options[place]
        return {name: self.catalog.releases(name).within(bounds)}
