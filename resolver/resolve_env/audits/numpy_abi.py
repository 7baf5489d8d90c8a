"""Extensions that were built for NumPy 1, beside NumPy 2."""

import re

from resolve_env.audits.binaries import Contents
from resolve_env.machine.installed import Distribution
from resolve_env.model.finding import Finding
from resolve_env.model.rule import Severity
from resolve_env.system.text import count

_NUMPY = re.compile(r"numpy(?![\w.-])", re.I)


def numpy_finding(owner: Distribution, contents: Contents, numpy: Distribution) -> Finding | None:
    refused = [x.path for x in contents.binaries if x.numpy == "numpy1"]
    misled = [x.path for x in contents.binaries if x.numpy == "numpy1-pybind11"]
    if not (paths := refused or misled):
        return None
    # A build for NumPy 2 in the same wheel means that its makers ran it with NumPy 2.
    ported = any(x.numpy == "numpy2" for x in contents.binaries)
    severity: Severity = "note"
    if refused and not ported:
        severity = "error" if _requires_numpy(owner) else "warning"
    extensions = count(len(paths), "extension")
    return Finding(
        id="numpy1-extension",
        severity=severity,
        packages={owner.name: str(owner.version), "numpy": str(numpy.version)},
        summary=f"{owner.name} has {extensions} built for NumPy 1 only",
        remedy=f"Upgrade or rebuild {owner.name}, or hold numpy below 2.",
        cause=(
            "NumPy 2 changed its binary interface, and refuses code compiled against NumPy 1."
            if refused
            else "pybind11 before 2.12 misreads NumPy 2's dtypes. The import works, but arrays "
            "that pass through the extension may come out wrong."
        ),
        symptom="A module that was compiled using NumPy 1.x cannot be run in NumPy 2"
        * bool(refused),
        sources=tuple(sorted(paths)[:5]),
    )


def _requires_numpy(owner: Distribution) -> bool:
    """Where NumPy is optional, so is the code that uses it."""
    return any(_NUMPY.match(x) and "extra" not in x for x in map(str, owner.metadata.requires))
