"""resolve-env writes the newest lock that runs.

The names in `__all__` are the public API. Every module below this package is internal. Never give
one of those modules the name of a public function: importing it would replace the function.
"""

from resolve_env.api import audit, check, diagnose, lock
from resolve_env.model.demand import Origin
from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.lock import Change, Reason
from resolve_env.model.repair import PackageRange, Repair
from resolve_env.model.results import Adjustment, LockResult, NoSolutionError, Report
from resolve_env.model.target import Gpu, Platform, Target
from resolve_env.system.errors import IncompleteError, InputError, ResolveEnvError

__all__ = [
    "Adjustment",
    "Change",
    "Finding",
    "Gpu",
    "IncompleteError",
    "InputError",
    "LockResult",
    "NoSolutionError",
    "Origin",
    "PackageRange",
    "Platform",
    "Reason",
    "Repair",
    "Report",
    "ResolveEnvError",
    "Target",
    "Unchecked",
    "audit",
    "check",
    "diagnose",
    "lock",
]
