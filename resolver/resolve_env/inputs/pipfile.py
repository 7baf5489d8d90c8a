"""Reading Pipenv's Pipfile, and the entries that its lock has in common with it."""

from pathlib import Path

from packaging.version import Version

from resolve_env.inputs.demands import note_all_ignores, parse_demand, parse_url
from resolve_env.inputs.places import Places
from resolve_env.inputs.routes import Route, git_url, path_from_here, routed, with_subdirectory
from resolve_env.inputs.selection import Selection
from resolve_env.inputs.uv_indexes import address_from, is_on
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.sources import ProjectIndex
from resolve_env.model.torch_build import TORCH
from resolve_env.model.url import Url
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.files import parse_toml, read_text, shown
from resolve_env.system.table import Table

_MAIN, _DEV = "packages", "dev-packages"
_NO_PACKAGES = ("source", "requires", "scripts", "pipenv", "pipfile", "build-system")
# Each may be a key of an entry, as in `sys_platform = "== 'win32'"`.
_MARKER_KEYS = (
    *("os_name", "sys_platform", "platform_machine", "platform_system", "platform_release"),
    *("platform_version", "platform_python_implementation", "python_version"),
    *("python_full_version", "implementation_name", "implementation_version"),
)


class Pipfile:
    """One Pipfile. Its categories of packages are taken as groups."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._text = read_text(path)
        self._root = Table(parse_toml(self._text, shown(path)), shown(path))
        self._places = Places(path, self._text)

    @property
    def groups(self) -> list[str]:
        """The categories besides `packages`. `dev-packages` is called `dev`."""
        keys = [key for key in self._root if key not in (_MAIN, *_NO_PACKAGES)]
        return ["dev" if key == _DEV else key for key in keys]

    def read(self, inputs: Inputs, selection: Selection) -> None:
        """Add the packages, and those of the selected categories, to `inputs`."""
        inputs.files.append(self._path)
        inputs.python = python_of(self._root.table("requires"))
        inputs.sources.pre |= is_on(self._root.table("pipenv"), "allow_prereleases")
        # Pipenv asks the first source alone, unless an entry names another.
        for source in self._root.tables("source")[:1]:
            inputs.sources.index_url = self._index(source)
        for category in (_MAIN, *map(self._category, selection.groups)):
            self._read_category(category, inputs)
        note_all_ignores(inputs, self._path, self._text)

    def _category(self, group: str) -> str:
        if group not in self.groups:
            problem = f"{shown(self._path)} has no category {group!r}"
            raise InputError(problem, did_you_mean(group, self.groups))
        return group if group in self._root else _DEV

    def _read_category(self, category: str, inputs: Inputs) -> None:
        table, start = self._root.table(category), self._places.of_table(category).line
        for name in table:
            for entry in table.entries(name, short_for="version"):
                demand = entry_demand(name, entry, self._places.of_key(name, start))
                place = place_of(entry, self._path.parent) or self._named_index(entry)
                routes = {demand.name: [Route(place, is_on(entry, "editable"))]} if place else {}
                inputs.demands += routed([demand], routes, inputs)
                inputs.torch_elsewhere |= TORCH in routes

    def _named_index(self, entry: Table) -> ProjectIndex | None:
        name, sources = entry.text("index"), self._root.tables("source")
        if not name or not sources or name == sources[0].text("name"):
            return None
        for source in sources:
            if source.text("name") == name:
                return self._index(source)
        raise entry.error("index", "no [[source]] has this name")

    def _index(self, source: Table) -> ProjectIndex:
        source.require("url")
        return ProjectIndex(
            address_from(source, "url", source.text("url"), self._path.parent).typed
        )


def python_of(requires: Table) -> Version | None:
    """Return the Python that a `requires` table names, unless it gives only the major version."""
    key = "python_full_version" if "python_full_version" in requires else "python_version"
    python = requires.parsed(key, Version)
    return python if python and len(python.release) > 1 else None


def entry_demand(name: str, entry: Table, origin: Origin) -> Demand:
    """Return what an entry asks for, wherever that comes from."""
    version = entry.text("version").strip()
    demand = parse_demand(f"{name}{'' if version == '*' else version}", origin)
    conditions = [f"{key} {entry.text(key)}" for key in _MARKER_KEYS if key in entry]
    conditions += [f"({marker})" for marker in entry.texts("markers") if marker]
    rest = f"any[{','.join(entry.texts('extras'))}]"
    more = parse_demand(f"{rest}; {' and '.join(conditions)}" if conditions else rest, origin)
    return replace(demand, extras=demand.extras | more.extras, marker=more.marker)


def place_of(entry: Table, folder: Path) -> Url | None:
    """Return the repository, file or folder that an entry names, as Pipenv and pixi write them."""
    subdirectory = entry.text("subdirectory")
    if "git" in entry:
        ref = next((entry.text(key) for key in ("ref", "rev", "tag", "branch") if key in entry), "")
        return git_url(entry.convert("git", parse_url, entry.text("git")).typed, ref, subdirectory)
    for key in ("file", "url", "path"):
        if key in entry:
            typed = entry.convert(key, parse_url, entry.text(key)).typed
            return with_subdirectory(path_from_here(folder, typed), subdirectory)
    return None
