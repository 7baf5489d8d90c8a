"""Reading an installer's output for a build that failed: whose it was, and why."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from resolve_env.model.build_fault import BuildFault

_NAME = r"([A-Za-z0-9][\w.-]*?)"
# How uv and pip name the package, in their several releases.
_FAILED_PACKAGE = re.compile(
    rf"Failed to (?:download and )?build:? [`']{_NAME}(?:[=@ `'\[]|$)"
    rf"|(?:Failed building wheel for|Could not build wheels for|Failed to build) {_NAME}(?:,|$)",
    re.M,
)
# An older pip names no package. The last one that it began on is the one.
_UNNAMED_FAILURE = re.compile(
    r"subprocess-exited-with-error|metadata-generation-failed|BackendUnavailable"
)
_COLLECTING = re.compile(
    rf"^Collecting {_NAME}(?:[=<>!~@ \[]|$)|^Processing .*[/\\]{_NAME}-\d[^/\\\s]*\.tar\.gz", re.M
)
_ERROR_LINE = re.compile(r"^\W*((?:[\w.]*(?:Error|Exception):|.*fatal error:|error in ).*)", re.M)


@dataclass(frozen=True)
class FailedBuild:
    """What a log says of a build."""

    package: str
    error: str
    """The line that tells most; empty if none stands out."""
    fault: BuildFault | None


def failed_build(log: str, faults: Iterable[BuildFault]) -> FailedBuild | None:
    """Return the build that failed in a log, if one did."""
    package = _failed_package(log)
    if not package:
        return None
    fault = next((each for each in faults if each.symptom in log), None)
    with_symptom = [line for line in log.splitlines() if fault and fault.symptom in line]
    lines = with_symptom or _ERROR_LINE.findall(log)
    return FailedBuild(canonicalize_name(package), lines[-1].strip() if lines else "", fault)


def _failed_package(log: str) -> str:
    if named := _FAILED_PACKAGE.search(log):
        return named[1] or named[2]
    failure = _UNNAMED_FAILURE.search(log)
    begun = _COLLECTING.findall(log[: failure.start()]) if failure else []
    return "".join(begun[-1]) if begun else ""
