"""Explaining the log of an install in which a build failed."""

import re

from resolve_env.install.build_log import failed_build
from resolve_env.knowledge import Knowledge
from resolve_env.model.finding import BUILD_PREFIX, Finding
from resolve_env.model.url import redact

_MENTIONS = ("Failed to build", "Failed to download and", "Failed building", "subprocess-exited")
_PREFER_A_WHEEL = (
    "Use a release or a Python for which it has a wheel; `resolve-env lock` looks for one."
)


def explain_build(log: str, knowledge: Knowledge) -> Finding | None:
    """Return the finding for a log in which a package did not build."""
    build = failed_build(log, knowledge.build_faults)
    if build is None:
        return None
    name, fault = build.package, build.fault
    spelling = "[-_.]".join(map(re.escape, name.split("-")))
    numbered = re.search(rf"\b{spelling}(?:==|-)(\d+(?:\.(?!tar|zip)\w+)*)", log, re.I)
    advice = [] if fault and fault.constraints else [_PREFER_A_WHEEL]
    return Finding(
        id=BUILD_PREFIX + name,
        severity="error",
        packages={name: numbered[1] if numbered else None},
        summary=f"{name} does not build: {fault.cause}" if fault else f"{name} does not build",
        remedy=" ".join([*advice, fault.advice] if fault else advice),
        cause="The installer found no wheel of this release for this Python and platform.",
        symptom=redact(build.error),
        evidence="reported",
        confidence="high" if fault else "medium",
        basis="the installer names the package" + (", and the error is known" if fault else ""),
    )


def after_the_install(log: str) -> str:
    """Return a log from the first traceback on that follows its last failed build."""
    last_mention = max(map(log.rfind, _MENTIONS))
    # An installer indents what a build prints.
    start = log.find("\nTraceback (most recent", max(last_mention, 0))
    return log[start:] if start >= 0 else ""
