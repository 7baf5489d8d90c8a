"""resolve-env writes the newest lock that runs.

The names in `__all__` are the public API. Every module below this package is internal.
"""

from resolve_env.api.public import audit, check, diagnose, lock
from resolve_env.model.errors import IncompleteError, InputError, ResolveEnvError
from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.results import LockResult, NoSolutionError, Report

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
