"""resolve-env writes the newest lock that runs.

The names in `__all__` are the public API. Every module below this package is internal.
"""

from resolve_env.api import audit, check, diagnose, lock
from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.results import LockResult, NoSolutionError, Report
from resolve_env.system.errors import IncompleteError, InputError, ResolveEnvError

__all__ = [
    "Finding",
    "IncompleteError",
    "InputError",
    "LockResult",
    "NoSolutionError",
    "Report",
    "ResolveEnvError",
    "Unchecked",
    "audit",
    "check",
    "diagnose",
    "lock",
]
