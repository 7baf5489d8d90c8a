"""`resolve-env --version`."""

from importlib.metadata import version

from resolve_env.cli import status
from resolve_env.cli.arguments import Invocation


def run(invocation: Invocation) -> int:
    """Print the version."""
    print(f"resolve-env {version('resolve-env')}")
    return status.CLEAN
