"""`resolve-env cache`."""

from collections import Counter

from resolve_env.cli import console, status
from resolve_env.cli.arguments import Invocation
from resolve_env.config.load import load_config
from resolve_env.report.findings import SCHEMA
from resolve_env.system import cache
from resolve_env.system.errors import IncompleteError
from resolve_env.system.text import count, one_line, size_text


def run(invocation: Invocation) -> int:
    """Run one of the actions."""
    if invocation.command == "cache clean":
        _clean()
    else:
        _info(as_json=load_config(invocation.command, invocation.flags).settings.format == "json")
    return status.CLEAN


def _info(*, as_json: bool) -> None:
    entries = list(cache.entries())
    sizes: Counter[str] = Counter()
    for entry in entries:
        sizes[entry.kind] += entry.size
    folder = str(cache.cache_folder().absolute())
    if as_json:
        console.print_json(
            {
                "schema": SCHEMA,
                "folder": folder,
                "files": len(entries),
                "bytes": sizes.total(),
                "limit": cache.MAX_CACHE_BYTES,
                "kinds": dict(sizes.most_common()),
            }
        )
        return
    console.print_result(
        [
            f"Folder: {one_line(folder)}",
            f"Limit: {size_text(cache.MAX_CACHE_BYTES)}",
            f"Size: {size_text(sizes.total())} in {count(len(entries), 'file')}",
            *(f"  {size_text(size):>9}  {one_line(kind)}" for kind, size in sizes.most_common()),
        ]
    )


def _clean() -> None:
    try:
        removed = [entry for entry in cache.entries() if cache.remove(entry)]
    except OSError as error:
        raise IncompleteError(f"cannot remove {error.filename}: {error.strerror}") from error
    freed = size_text(sum(entry.size for entry in removed))
    folder = one_line(str(cache.cache_folder().absolute()))
    console.print_messages([f"Removed {count(len(removed), 'file')} ({freed}) from {folder}"])
