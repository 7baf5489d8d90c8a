"""Extensions that were built for NumPy 1, beside NumPy 2."""

import re

from packaging.version import Version

from resolve_env.audits.binaries import MOST_PATHS_SHOWN, Contents
from resolve_env.machine.installed import Distribution
from resolve_env.machine.installer import install_repair
from resolve_env.machine.interpreter import Environment
from resolve_env.model.finding import Finding
from resolve_env.model.repair import PackageRange
from resolve_env.model.rule import Severity
from resolve_env.system.text import count

NUMPY1_EXTENSION = "numpy1-extension"
_BEFORE_NUMPY2 = PackageRange("numpy", "<2")
_FIRST_PYTHON_WITHOUT_NUMPY1 = Version("3.13")
# A requirement on numpy itself, and not on numpydoc or numpy-financial.
_NUMPY_REQUIREMENT = re.compile(r"numpy(?![\w.-])", re.I)
_REFUSED_SYMPTOM = "A module that was compiled using NumPy 1.x cannot be run in NumPy 2"
_REFUSED_CAUSE = "NumPy 2 changed its binary interface, and refuses code compiled against NumPy 1."
_MISREADING_CAUSE = (
    "pybind11 before 2.12 misreads NumPy 2's dtypes. The import works, but arrays "
    "that pass through the extension may come out wrong."
)


def numpy_finding(
    owner: Distribution, contents: Contents, numpy: Distribution, environment: Environment
) -> Finding | None:
    """Return a finding if a distribution has extensions that do not work with NumPy 2."""
    refused = [binary.path for binary in contents.binaries if binary.numpy == "numpy1"]
    misreading = [binary.path for binary in contents.binaries if binary.numpy == "numpy1-pybind11"]
    paths = refused or misreading
    if not paths:
        return None
    # A build for NumPy 2 in the same wheel means that its makers ran it with NumPy 2.
    is_ported = any(binary.numpy == "numpy2" for binary in contents.binaries)
    severity: Severity = "note"
    if refused and not is_ported:
        # Where NumPy is optional, so is the code that uses it.
        severity = "error" if _always_requires_numpy(owner) else "warning"
    has_numpy1 = environment.python < _FIRST_PYTHON_WITHOUT_NUMPY1
    return Finding(
        id=NUMPY1_EXTENSION,
        severity=severity,
        packages={owner.name: str(owner.version), "numpy": str(numpy.version)},
        summary=f"{owner.name} has {count(len(paths), 'extension')} built for NumPy 1 only",
        remedy=f"Upgrade or rebuild {owner.name}, or hold numpy below 2.",
        cause=_REFUSED_CAUSE if refused else _MISREADING_CAUSE,
        symptom=_REFUSED_SYMPTOM if refused else "",
        sources=tuple(sorted(paths)[:MOST_PATHS_SHOWN]),
    ).with_repair(install_repair(environment, _BEFORE_NUMPY2) if has_numpy1 else None)


def _always_requires_numpy(owner: Distribution) -> bool:
    lines = owner.metadata.requires
    return any(_NUMPY_REQUIREMENT.match(line) and "extra" not in line for line in lines)
