"""A known reason why an sdist does not build. builds.toml in the knowledge base has them."""

from msgspec import Struct
from packaging.version import Version

from resolve_env.model.bounds import Bounds


class BuildFault(Struct, frozen=True, forbid_unknown_fields=True):
    """One way in which builds fail, and what mends it."""

    symptom: str
    cause: str
    remedy: str = ""
    constraints: tuple[str, ...] = ()
    python: str = "*"
    releases: dict[str, str] = {}

    def affects(self, name: str, version: Version, python: Version) -> bool:
        """Whether the sdist of a release is known to have this fault on a Python."""
        if name not in self.releases or python not in Bounds.parse(self.python):
            return False
        return version in Bounds.parse(self.releases[name])

    @property
    def advice(self) -> str:
        """What mends it, in a sentence or two."""
        if not self.constraints:
            return " ".join(self.remedy.split())
        constraints = " and ".join(self.constraints)
        return f"It builds with the build constraint {constraints}, which `resolve-env sync` uses."
