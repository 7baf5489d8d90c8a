"""Writing a lock as pylock.toml (PEP 751)."""

from collections.abc import Mapping, Sequence
from typing import Any

from resolve_env.lockfile.record import OPENING_LINE, record_table
from resolve_env.model.lock import Artifact, Lock, Pin, UrlSource
from resolve_env.system.text import one_line

_PLATFORM_MARKERS = ("sys_platform", "platform_machine")


def render(lock: Lock, environment: Mapping[str, str]) -> str:
    """Return the text of a lock that installs only where the markers are as in `environment`."""
    import tomlkit
    from packaging.pylock import Pylock

    platform = " and ".join(f"{name} == '{environment[name]}'" for name in _PLATFORM_MARKERS)
    document = {
        "lock-version": "1.0",
        "created-by": "resolve-env",
        "requires-python": f"=={environment['python_version']}.*",
        "environments": [platform],
        "packages": [_package_table(pin) for pin in lock.pins],
        "tool": {"resolve-env": record_table(lock.record)},
    }
    Pylock.from_dict(document)  # Raises if the document is not valid.
    return f"{OPENING_LINE}\n#    {one_line(lock.command)}\n{tomlkit.dumps(document)}"


def _package_table(pin: Pin) -> dict[str, Any]:
    files = [file for file in pin.artifacts if file.installable]
    files.sort(key=lambda file: file.filename)
    source = pin.url_source
    package: dict[str, Any] = {"name": pin.name}
    # PEP 751 allows no version for a source tree.
    if source is None or source.kind == "archive":
        package["version"] = str(pin.version)
    if source is None:
        package |= _index_files(files)
    else:
        sha256 = source.sha256 or "".join(file.sha256 for file in files)
        package[source.kind] = _source_table(source, sha256)
    package["tool"] = {"resolve-env": _our_table(pin)}
    return package


def _index_files(files: Sequence[Artifact]) -> dict[str, Any]:
    """Return the `sdist` and `wheels` keys of a package from an index."""
    import tomlkit

    sdists = [file for file in files if not file.filename.endswith(".whl")]
    wheels = [file for file in files if file.filename.endswith(".whl")]
    keys = {}
    if sdists:
        keys["sdist"] = _file_table(sdists[0])
    if wheels:
        keys["wheels"] = tomlkit.array().multiline(True)
        keys["wheels"].extend(map(_file_table, wheels))
    return keys


def _file_table(file: Artifact) -> Any:
    import tomlkit

    table = tomlkit.inline_table()
    table.update(name=file.filename, url=file.url, hashes={"sha256": file.sha256})
    return table


def _source_table(source: UrlSource, sha256: str) -> dict[str, Any]:
    location_key = "url" if "://" in source.url else "path"
    table: dict[str, Any] = {location_key: source.url}
    if source.kind == "vcs":
        table |= {"type": "git", "requested-revision": source.ref, "commit-id": source.commit}
    elif source.kind == "archive":
        table["hashes"] = {"sha256": sha256}
    else:
        table["editable"] = source.editable
    table["subdirectory"] = source.subdirectory
    return _without_empty_values(table)


def _our_table(pin: Pin) -> dict[str, Any]:
    """Return what the other format says in the comments below a pin."""
    reasons = [
        {"effect": reason.effect, "rule": reason.rule, "summary": reason.summary}
        for reason in pin.reasons
    ]
    return _without_empty_values({"via": list(pin.via), "note": pin.remark, "reasons": reasons})


def _without_empty_values(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value}
