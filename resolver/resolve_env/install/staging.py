"""Having the installer download, build and unpack packages into a folder, away from the rest."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from resolve_env.install.build_log import failed_build
from resolve_env.install.order import Item, Order, location_of
from resolve_env.install.programs import InstallerError, run_installer, staging_command, uv_program
from resolve_env.install.secrets import Secrets
from resolve_env.install.transaction import Transaction
from resolve_env.machine.installed import SOURCE_FILE, Distribution, read_installed
from resolve_env.machine.interpreter import Environment
from resolve_env.machine.pip_config import PipConfig
from resolve_env.model.sources import ALL_PACKAGES
from resolve_env.model.url import Url
from resolve_env.system.errors import IncompleteError

# Below a prefix: Lib/site-packages, lib/python3.12/site-packages, and Debian's below local/.
_SITE_PATTERNS = ("*/*-packages", "*/*/*-packages", "local/*/*/*-packages")
# Before 25.3, pip has no build constraints, but passes its ordinary ones on to a build.
_BUILD_CONSTRAINT_VARIABLES = ("UV_BUILD_CONSTRAINT", "PIP_BUILD_CONSTRAINT", "PIP_CONSTRAINT")
_INSTALLER_VARIABLES = {
    # A constraints file in pip's settings could contradict the lock.
    "PIP_CONSTRAINT": os.devnull,
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_ROOT_USER_ACTION": "ignore",
    "PIP_NO_INPUT": "1",
    # uv would break a long address over lines, and a secret in it would not be recognised.
    "UV_NO_WRAP": "1",
    # An old pip would leave compiled files of its own in the environment.
    "PYTHONDONTWRITEBYTECODE": "1",
}


def stage(
    transaction: Transaction, order: Order, items: Sequence[Item], *, quiet: bool
) -> list[Distribution]:
    """Install items into the transaction's work folder, and return them as they lie there."""
    # One hash makes pip want one for everything, and a folder or a repository can have none.
    unhashable = [item for item in items if item.demand.url and "--hash" not in item.options]
    others = [item for item in items if item not in unhashable]
    staged = []
    for batch in filter(None, (others, unhashable)):
        staged += _stage_batch(transaction, order, batch, quiet=quiet)
    return staged


def _stage_batch(
    transaction: Transaction,
    order: Order,
    items: Sequence[Item],
    build_constraints: tuple[str, ...] = (),
    *,
    quiet: bool,
) -> list[Distribution]:
    """Stage items together. One whose build needs older tools is staged apart, with those."""
    folder = transaction.new_path()
    try:
        _run(transaction.environment, order, items, folder, build_constraints, quiet=quiet)
    except InstallerError as error:
        build = failed_build(error.log, order.knowledge.build_faults if order.knowledge else ())
        if not (build and build.fault):
            raise
        needed = tuple(each for each in build.fault.constraints if each not in build_constraints)
        apart = [item for item in items if item.demand.name == build.package]
        if not (needed and apart):
            problem = f"{build.package} does not build: {build.fault.cause}"
            advice = "" if build.fault.constraints else f"{build.fault.advice} "
            hint = f"{advice}`resolve-env lock --verify` looks for a release that installs."
            raise InstallerError(problem, hint, error.log) from error
        if not quiet:
            print(f"Building {build.package} again, with {' '.join(needed)}", file=sys.stderr)
        staged = _stage_batch(transaction, order, apart, build_constraints + needed, quiet=quiet)
        rest = [item for item in items if item not in apart]
        return staged + (_stage_batch(transaction, order, rest, quiet=quiet) if rest else [])
    return _check_staged(items, folder)


def _run(
    environment: Environment,
    order: Order,
    items: Sequence[Item],
    folder: Path,
    build_constraints: Sequence[str],
    *,
    quiet: bool,
) -> None:
    pip = PipConfig.load(environment.prefix)
    pips_index = pip.index_url if "index-url" in pip.values else None
    index = order.sources.index_url
    # A lock is made from pip's index, and uv does not read pip's settings.
    if index is None and not (uv_program() and "UV_DEFAULT_INDEX" in os.environ):
        index = pips_index
    secrets = Secrets([*order.sources.urls, *order.signed_urls, *filter(None, [pips_index])])
    lines = [
        *_source_lines(order, index, secrets),
        *(_line(item, order, secrets) for item in items),
    ]
    variables = os.environ | secrets.variables | _variables(order)
    if "keyring-provider" not in pip.values:
        # A pip that may not ask questions uses keyring only if it is told which way.
        variables["PIP_KEYRING_PROVIDER"] = "subprocess" if shutil.which("keyring") else "import"
    if index and not order.sources.no_index:
        # uv would put this variable, or its own settings, before the index that the file names.
        variables["UV_DEFAULT_INDEX"] = secrets.in_full(index)
    with TemporaryDirectory(prefix="resolve-env-", ignore_cleanup_errors=True) as temporary:
        # Whatever an installer that is stopped leaves behind goes with this folder.
        variables |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), temporary)
        file = Path(temporary, "requirements.txt")
        file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        if build_constraints:
            bounds = Path(temporary, "build-constraints.txt")
            bounds.write_text("\n".join(build_constraints), encoding="utf-8")
            # These variables hold lists that spaces part, and an address has no spaces.
            variables |= dict.fromkeys(_BUILD_CONSTRAINT_VARIABLES, bounds.as_uri())
        command = staging_command(order, environment, file, folder, bool(secrets.variables))
        run_installer(command, variables, secrets.hidden_in, quiet=quiet)


def _variables(order: Order) -> dict[str, str]:
    variables = {**_INSTALLER_VARIABLES, **(order.build_variables or {})}
    if "UV_INDEX_STRATEGY" not in os.environ:
        # Every version is pinned, so uv may look past an index that has only other releases.
        variables["UV_INDEX_STRATEGY"] = "unsafe-first-match"
    if order.access.offline:
        variables |= {"UV_OFFLINE": "1", "PIP_NO_INDEX": "1"}
    if cert := order.access.cert:
        variables |= {"PIP_CERT": cert, "SSL_CERT_FILE": cert}
    if client_cert := order.access.client_cert:
        variables |= {"PIP_CLIENT_CERT": client_cert, "SSL_CLIENT_CERT": client_cert}
    return variables


def _source_lines(order: Order, index: Url | None, secrets: Secrets) -> Iterator[str]:
    sources = order.sources
    if sources.no_index:
        yield "--no-index"
    else:
        if index:
            yield f"--index-url {secrets.for_file(index)}"
        for url in sources.extra_index_urls:
            yield f"--extra-index-url {secrets.for_file(url)}"
    for url in sources.find_links:
        if not _is_out_of_reach(url, order):
            yield f"--find-links {secrets.for_file(url)}"
    for host in sources.trusted_hosts:
        yield f"--trusted-host {shlex.quote(host)}"
    limits = [("--no-binary", name) for name in sources.no_binary]
    limits += [("--only-binary", name) for name in sources.only_binary]
    # :all: clears the opposite list, so it must come before the exceptions to it.
    for option, name in sorted(limits, key=lambda limit: limit[1] != ALL_PACKAGES):
        yield f"{option} {name}"


def _line(item: Item, order: Order, secrets: Secrets) -> str:
    """Return an item as a line of a requirements file. Extras add nothing without dependencies."""
    demand = item.demand
    url = item.file or demand.url
    if url is None:
        return f"{demand.name}{demand.specifier} {item.options}"
    if _is_out_of_reach(url, order):
        raise IncompleteError(f"pip would have to fetch {url}", "run without --offline")
    address = secrets.for_file(url)
    if demand.editable:
        return f"-e {address} {item.options}"
    return f"{demand.name} @ {address} {item.options}".removeprefix(" @ ")


def _is_out_of_reach(url: Url, order: Order) -> bool:
    """Whether --offline forbids an address. uv looks in its cache, but pip would go and fetch."""
    is_local = location_of(url).startswith(("file:", "git+file:"))
    return order.access.offline and not is_local and not uv_program()


def _check_staged(items: Sequence[Item], folder: Path) -> list[Distribution]:
    """Return what the installer made. Its own settings may have led it to do something else."""
    sites = {site.resolve() for pattern in _SITE_PATTERNS for site in folder.glob(pattern)}
    staged = {
        name: found
        for name, found in read_installed(sorted(sites)).distributions.items()
        if found.path.parent in sites
    }
    hint = "look for a setting of pip or uv that redirects it; the environment is as it was"
    if not staged:
        raise IncompleteError("the installer installed nothing", hint)
    for item in items:
        name, specifier = item.demand.name, item.demand.specifier
        found = staged.get(name)
        if name and not (found and specifier.contains(found.version, prereleases=True)):
            raise IncompleteError(f"the installer did not install {item.demand}", hint)
        if found and item.file:
            _forget_address(found)
    return list(staged.values())


def _forget_address(distribution: Distribution) -> None:
    """Make a file that was asked for by its address count as the index's release that it is."""
    (distribution.path / SOURCE_FILE).unlink(missing_ok=True)
    entry = f"{distribution.path.name}/{SOURCE_FILE},"
    lines = [line for line in distribution.record.splitlines() if not line.startswith(entry)]
    # uv's files may be links into its cache, so none is written in place.
    (distribution.path / "RECORD").unlink()
    (distribution.path / "RECORD").write_text("\n".join([*lines, ""]), encoding="utf-8")
