"""What the options allow a command to do with package indexes."""

from resolve_env.config.schema import Settings
from resolve_env.config.values import LAST_COMMIT, cutoff
from resolve_env.machine.interpreter import Environment
from resolve_env.model.index_access import IndexAccess


def index_access(settings: Settings, environment: Environment | None = None) -> IndexAccess:
    """Return how to use indexes. An environment may have pip settings of its own."""
    # A lock has replaced `git` with a time by now. Other commands have no input to date.
    is_dated = settings.exclude_newer not in ("", LAST_COMMIT)
    return IndexAccess(
        offline=settings.offline,
        refresh=settings.rebuild,
        allow_build=settings.allow_build,
        cert=settings.cert,
        client_cert=settings.client_cert,
        cutoff=cutoff(settings.exclude_newer) if is_dated else "",
        environment_prefix=environment.prefix if environment else None,
    )
