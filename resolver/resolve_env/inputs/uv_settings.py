"""uv's settings that change a resolution, from `[tool.uv]` or from uv.toml."""

import os

from packaging.utils import canonicalize_name

from resolve_env.inputs.uv_indexes import add_indexes, is_on, upload_limit
from resolve_env.inputs.uv_workspace import UvProject
from resolve_env.model.demand import Inputs
from resolve_env.model.sources import ALL_PACKAGES, Sources, StatedMetadata
from resolve_env.model.torch_build import VARIANT
from resolve_env.system.errors import did_you_mean
from resolve_env.system.files import parse_toml, read_text, shown
from resolve_env.system.table import Table

_INDEX_KEYS = ("index", "index-url", "extra-index-url", "find-links")
_HONOURED = (
    *_INDEX_KEYS,
    *("no-index", "index-strategy", "allow-insecure-host", "torch-backend"),
    *("sources", "no-sources", "no-sources-package", "workspace", "dev-dependencies"),
    *("constraint-dependencies", "override-dependencies", "exclude-dependencies"),
    *("no-build", "no-build-package", "no-binary", "no-binary-package", "dependency-metadata"),
    *("exclude-newer", "exclude-newer-package", "prerelease", "prerelease-package", "resolution"),
)
# Keys that resemble those above, but cannot change a lock for one target.
_LOOK_ALIKES = (
    *("build-constraint-dependencies", "extra-build-dependencies", "dependency-groups"),
    *("no-build-isolation", "no-build-isolation-package", "fork-strategy"),
    *("upgrade-package", "reinstall-package", "config-settings-package", "build-backend"),
)
# The values that we can honour, for the keys that have others.
_CHOICES = {
    "resolution": ("highest",),
    "prerelease": ("allow", "if-necessary", "if-necessary-or-explicit"),
    "index-strategy": ("first-index", "unsafe-best-match"),
}
_MISSPELT_FROM = 0.85


def uv_settings(top: UvProject, inputs: Inputs) -> list[Table]:
    """Return the tables of settings, the stronger first.

    As for uv, a uv.toml takes the place of `[tool.uv]`, and the `pip` table outranks the rest.
    """
    settings = top.uv
    own_file = top.path.with_name("uv.toml")
    if top.path.suffix == ".toml" and os.path.isfile(own_file):
        if hidden := [key for key in _INDEX_KEYS if key in settings]:
            notice = f"{shown(own_file)} takes the place of [tool.uv], so its `{hidden[0]}`"
            inputs.notices.append(f"{notice} serves only the packages that name it as their source")
        settings = Table(parse_toml(read_text(own_file), shown(own_file)), shown(own_file))
    return [settings.table("pip"), settings]


def setting(settings: list[Table], key: str) -> Table:
    """Return the strongest table that has a key, or else the weakest."""
    return next((table for table in settings if key in table), settings[-1])


def apply_settings(settings: list[Table], top: UvProject, inputs: Inputs) -> None:
    """Add what the settings say to `inputs`, with a refusal for each that we cannot honour."""
    sources = inputs.sources
    for table in settings:
        add_indexes(table, top.folder, sources)
        sources.trusted_hosts += map(_host_of, table.texts("allow-insecure-host"))
        sources.stated_metadata += map(_stated_metadata, table.tables("dependency-metadata"))
    for table in reversed(settings):
        _restrict_formats(table, sources)
        _limit_uploads(table, sources)

    def text(key: str) -> str:
        return setting(settings, key).text(key)

    sources.no_index |= is_on(setting(settings, "no-index"), "no-index")
    sources.pre |= text("prerelease") == "allow"
    sources.merges_indexes |= text("index-strategy") == "unsafe-best-match"
    if backend := text("torch-backend"):
        if backend != "auto" and not VARIANT.fullmatch(backend):
            problem = "expected auto, cpu, or a build such as cu128"
            raise setting(settings, "torch-backend").error("torch-backend", problem)
        inputs.torch_backend = backend
        inputs.torch_elsewhere = True
    _refuse_the_rest(settings, inputs)
    refuse_misspelt_keys(settings[-1], inputs)


def refuse_misspelt_keys(table: Table, inputs: Inputs) -> None:
    """Add a refusal for a key that is nearly one of ours. uv gains others with every release."""
    for key in table:
        if key in _HONOURED or key in _LOOK_ALIKES:
            continue
        from difflib import get_close_matches

        if get_close_matches(key, _HONOURED, cutoff=_MISSPELT_FROM):
            inputs.refusals.append(table.error(key, "unknown key", did_you_mean(key, _HONOURED)))


def _refuse_the_rest(settings: list[Table], inputs: Inputs) -> None:
    for key, choices in _CHOICES.items():
        table = setting(settings, key)
        has_no_effect = key == "index-strategy" and not inputs.sources.extra_index_urls
        if key in table and table.text(key) not in choices and not has_no_effect:
            problem = f"resolve-env cannot honour {table.text(key)!r}"
            inputs.refusals.append(table.error(key, problem, f"use {' or '.join(choices)}"))
    table = setting(settings, "prerelease-package")
    if table.data.get("prerelease-package"):
        hint = "give the package a bound that names a pre-release, such as >=2.0a0"
        refusal = table.error("prerelease-package", "resolve-env cannot honour this key", hint)
        inputs.refusals.append(refusal)


def _restrict_formats(table: Table, sources: Sources) -> None:
    if is_on(table, "no-build"):
        sources.restrict(ALL_PACKAGES, binary=True)
    # `no-binary` is a switch, but a list of packages in the `pip` table.
    if isinstance(table.data.get("no-binary"), list):
        sources.restrict(",".join(table.texts("no-binary")), binary=False)
    elif is_on(table, "no-binary"):
        sources.restrict(ALL_PACKAGES, binary=False)
    for key in ("only-binary", "no-build-package"):
        sources.restrict(",".join(table.texts(key)), binary=True)
    sources.restrict(",".join(table.texts("no-binary-package")), binary=False)


def _limit_uploads(table: Table, sources: Sources) -> None:
    if "exclude-newer" in table:
        sources.upload_limits[ALL_PACKAGES] = upload_limit(table, "exclude-newer")
    by_package = table.table("exclude-newer-package")
    for name in by_package:
        sources.upload_limits[canonicalize_name(name)] = upload_limit(by_package, name)


def _stated_metadata(table: Table) -> StatedMetadata:
    table.require("name")
    return StatedMetadata(
        canonicalize_name(table.text("name")),
        table.text("version"),
        table.texts("requires-dist"),
        table.text("requires-python"),
        table.texts("provides-extra") or table.texts("provides-extras"),
    )


def _host_of(text: str) -> str:
    """Return the host and any port of what may be a whole URL."""
    return text.rpartition("://")[2].rpartition("@")[2].partition("/")[0]
