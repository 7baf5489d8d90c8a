"""Requirements that name a module, Python itself or a placeholder, and not the package meant."""

import sys
from collections.abc import Iterable, Sequence

from packaging.utils import canonicalize_name

from resolve_env.knowledge import Knowledge
from resolve_env.model.demand import Demand
from resolve_env.model.finding import Finding

WRONG_NAME = "wrong-package-name"


def misnamed(demands: Sequence[Demand], knowledge: Knowledge) -> list[Finding]:
    """Return a warning for each requirement that is known to name no working package."""
    facts = knowledge.misnamed
    no_packages = set(map(canonicalize_name, facts.python | facts.standard_library | facts.modules))
    findings = []
    for demand in demands:
        if demand.is_from_index and demand.name in no_packages:
            summary, remedy = _explanation(demand.name, knowledge)
            symptom = f"No matching distribution found for {demand.name}"
            findings.append(_finding(demand, summary, remedy, symptom))
    return findings + placeholders(demands, knowledge)


def placeholders(demands: Iterable[Demand], knowledge: Knowledge) -> list[Finding]:
    """Return a warning for each requirement that allows a release which only points elsewhere."""
    findings = []
    for demand in demands:
        placeholder = knowledge.misnamed.placeholders.get(demand.name)
        if not (placeholder and demand.is_from_index):
            continue
        if not (demand.specifier & f">={placeholder.since}").is_unsatisfiable():
            summary = f"{demand.name} is only a placeholder for {placeholder.meant}"
            findings.append(_finding(demand, summary, f"Ask for {placeholder.meant} instead."))
    return findings


def what_was_meant(name: str, knowledge: Knowledge) -> str:
    """Return what a name is and what to do, given that the index lacks it; "" if it is unknown."""
    summary, remedy = _explanation(name, knowledge)
    return f"{summary}. {remedy}" if summary else ""


def _explanation(name: str, knowledge: Knowledge) -> tuple[str, str]:
    """Return the summary and the remedy for a name that is no package; empty if it is unknown."""
    if name in knowledge.misnamed.python:
        remedy = "Remove it. To choose a version, use --python-version or requires-python."
        return f"{name} is Python itself, and not a package", remedy
    for module, providers in knowledge.module_providers.items():
        if canonicalize_name(module) == name and name not in providers:
            choices = " or ".join(providers[:2])
            return f"{module} is a module of {choices}, and not a package", f"Ask for {choices}."
    standard = knowledge.misnamed.standard_library | sys.stdlib_module_names
    if any(canonicalize_name(module) == name for module in standard):
        return f"{name} is a module of the standard library, and not a package", "Remove it."
    return "", ""


def _finding(demand: Demand, summary: str, remedy: str, symptom: str = "") -> Finding:
    return Finding(
        id=WRONG_NAME,
        severity="warning",
        packages={demand.name: str(demand.pinned) if demand.pinned else None},
        summary=summary,
        remedy=remedy,
        symptom=symptom,
        locations=(demand.origin,) if demand.origin else (),
    )
