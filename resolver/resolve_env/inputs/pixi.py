"""Reading pixi's manifest: pixi.toml, or the `[tool.pixi]` of a pyproject.toml."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from resolve_env.inputs.conda import add_conda_package
from resolve_env.inputs.conda_files import platform_marker
from resolve_env.inputs.demands import note_all_ignores, parse_demand, parse_marker
from resolve_env.inputs.pipfile import place_of
from resolve_env.inputs.places import Places
from resolve_env.inputs.pyproject import Pyproject
from resolve_env.inputs.routes import Route, joined_marker, routed
from resolve_env.inputs.selection import Selection
from resolve_env.inputs.uv_indexes import address_from, is_on
from resolve_env.knowledge import Knowledge
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.sources import ProjectIndex
from resolve_env.model.torch_build import TORCH
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.files import parse_toml, read_text, shown
from resolve_env.system.table import Table

DEFAULT_ENVIRONMENT = "default"
_CONDA, _INDEX = "dependencies", "pypi-dependencies"
_USUAL_PLATFORMS = ("linux-64", "linux-aarch64", "osx-64", "osx-arm64", "win-64")


class PixiManifest:
    """One manifest, from which any of its environments can be read."""

    def __init__(self, path: Path, knowledge: Knowledge) -> None:
        self._path = path
        self._knowledge = knowledge
        self._text = read_text(path)
        self._places = Places(path, self._text)
        root = Table(parse_toml(self._text, shown(path)), shown(path))
        self.prefix = "tool.pixi." if path.name == "pyproject.toml" else ""
        """What stands before the name of each of pixi's tables."""
        self._root = root.table("tool").table("pixi") if self.prefix else root
        self._workspace = self._root.table("workspace" if "workspace" in self._root else "project")

    @property
    def environments(self) -> list[str]:
        """The names of the environments; none for a pyproject.toml that is not pixi's."""
        if self.prefix and not self._workspace.data:
            return []
        return list(dict.fromkeys([DEFAULT_ENVIRONMENT, *self._root.table("environments")]))

    @property
    def platforms(self) -> list[str]:
        """The platforms that it is for, by conda's names."""
        listed = self._workspace.data.get("platforms", [])
        if not isinstance(listed, list):
            raise self._workspace.error("platforms", "expected a list")
        names = (each.get("platform") if isinstance(each, dict) else each for each in listed)
        return [name for name in names if isinstance(name, str)] or list(_USUAL_PLATFORMS)

    def features_of(self, environment: str) -> list[str]:
        """Return the names of an environment's features. The default feature's is ""."""
        if environment not in self.environments:
            problem = f"{shown(self._path)} has no environment {environment!r}"
            raise InputError(problem, did_you_mean(environment, self.environments))
        environments = self._root.table("environments")
        if not isinstance(environments.data.get(environment), dict):
            return ["", *environments.texts(environment)]
        table = environments.table(environment)
        return [*([] if is_on(table, "no-default-feature") else [""]), *table.texts("features")]

    def whole(self, environment: str) -> Inputs:
        """Return an environment's packages, with those of `[project]` in a pyproject.toml."""
        inputs = Inputs()
        project = Pyproject(self._path) if self.prefix else None
        if project and project.declares_dependencies:
            # To pixi, each extra and each group is a feature too.
            features = list(map(canonicalize_name, self.features_of(environment)))
            extras = [name for name in project.extras if name in features]
            groups = [name for name in project.groups if canonicalize_name(name) in features]
            if "" in features:
                project.read(inputs, Selection(extras, groups=groups))
        self.read(inputs, environment)
        return inputs

    def read(self, inputs: Inputs, environment: str) -> None:
        """Add one environment's packages to `inputs`."""
        inputs.files.append(self._path)
        for name in self.features_of(environment):
            feature = self._root.table("feature").table(name) if name else self._root
            heading = f"{self.prefix}feature.{name}." if name else self.prefix
            self._read_options(feature.table("pypi-options"), inputs)
            for kind in (_CONDA, _INDEX):
                for table, key, origin, marker in self._entries(feature, heading, kind):
                    add = self._add_from_conda if kind == _CONDA else self._add_from_index
                    add(table, key, origin, marker, inputs)
        self._read_options(self._workspace.table("pypi-options"), inputs)
        note_all_ignores(inputs, self._path, self._text)

    def _entries(
        self, feature: Table, heading: str, kind: str
    ) -> Iterator[tuple[Table, str, Origin, Marker | None]]:
        """Yield each entry with its platforms. A later target's replaces one of the same name."""
        targets = feature.table("target")
        platforms = [each for each in self.platforms if platform_marker(each)]
        winners: dict[tuple[str, str], tuple[str, str]] = {}
        for selector in ("", *targets):
            table = (targets.table(selector) if selector else feature).table(kind)
            for platform in filter(partial(_selects, selector), platforms):
                winners |= {(canonicalize_name(key), platform): (selector, key) for key in table}
        for selector, key in dict.fromkeys(winners.values()):
            own = [platform for (_, platform), won in winners.items() if won == (selector, key)]
            either = " or ".join(f"({platform_marker(platform)})" for platform in own)
            table = (targets.table(selector) if selector else feature).table(kind)
            title = f"{heading}target.{selector}.{kind}" if selector else f"{heading}{kind}"
            origin = self._places.of_key(key, self._places.of_table(title).line)
            yield table, key, origin, None if own == platforms else Marker(either)

    def _add_from_conda(
        self, table: Table, name: str, origin: Origin, marker: Marker | None, inputs: Inputs
    ) -> None:
        for entry in table.entries(name, short_for="version"):
            text = f"{name} {entry.text('version') or '*'}"
            add_conda_package(text, origin, inputs, self._knowledge, marker)

    def _add_from_index(
        self, table: Table, name: str, origin: Origin, marker: Marker | None, inputs: Inputs
    ) -> None:
        for entry in table.entries(name, short_for="version"):
            marker = joined_marker(marker, entry.parsed("env-markers", parse_marker), origin)
            demand = replace(_index_demand(name, entry, origin), marker=marker)
            place = place_of(entry, self._path.parent)
            if "index" in entry:
                place = self._index(entry, "index", entry.text("index"))
            routes = {demand.name: [Route(place, is_on(entry, "editable"))]} if place else {}
            inputs.demands += routed([demand], routes, inputs)
            inputs.torch_elsewhere |= TORCH in routes

    def _read_options(self, options: Table, inputs: Inputs) -> None:
        sources = inputs.sources
        if "index-url" in options:
            sources.index_url = self._index(options, "index-url", options.text("index-url"))
        for text in options.texts("extra-index-urls"):
            sources.extra_index_urls.append(self._index(options, "extra-index-urls", text))
        for link in options.tables("find-links"):
            key = "path" if "path" in link else "url"
            sources.find_links.append(address_from(link, key, link.text(key), self._path.parent))
        overrides = options.table("dependency-overrides")
        for name in overrides:
            for entry in overrides.entries(name, short_for="version"):
                start = self._places.of_key("dependency-overrides").line
                override = _index_demand(name, entry, self._places.of_key(name, start))
                inputs.overrides.append(override)
                inputs.constraints.append(override)
                inputs.demands = [
                    override if each.name == override.name and not each.conda else each
                    for each in inputs.demands
                ]

    def _index(self, table: Table, key: str, text: str) -> ProjectIndex:
        return ProjectIndex(address_from(table, key, text, self._path.parent).typed)


def _index_demand(name: str, entry: Table, origin: Origin) -> Demand:
    version = entry.text("version").strip()
    extras = ",".join(entry.texts("extras"))
    return parse_demand(f"{name}[{extras}]{'' if version == '*' else version}", origin)


def _selects(selector: str, platform: str) -> bool:
    """Whether the name of a target, such as `unix` or `osx-arm64`, covers a platform."""
    system = platform.partition("-")[0]
    families = ("win",) if system == "win" else (system, "unix")
    return selector.replace("macos", "osx") in ("", platform, *families)
