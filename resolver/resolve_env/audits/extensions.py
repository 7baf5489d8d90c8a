"""Whether the installed extensions fit the installed NumPy and torch."""

from resolve_env.audits.binaries import contents_of
from resolve_env.audits.elf import DamagedError
from resolve_env.audits.numpy_abi import numpy_finding
from resolve_env.audits.torch_abi import Torch, torch_finding
from resolve_env.knowledge import Knowledge
from resolve_env.machine.installed import Installed
from resolve_env.machine.interpreter import Environment
from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.results import PartialReport
from resolve_env.model.torch_build import TORCH


def extension_findings(
    installed: Installed, environment: Environment, knowledge: Knowledge
) -> PartialReport:
    """Return a report of the extensions that were built for another NumPy or another torch."""
    findings: list[Finding | None] = []
    unchecked: list[Unchecked] = []
    numpy = installed.distributions.get("numpy")
    numpy2 = numpy if numpy and numpy.version.major >= 2 else None
    torch = None
    if TORCH in installed.distributions:
        if environment.platform.system == "linux":
            torch = Torch(installed.distributions[TORCH], environment.prefix)
        else:
            why = "symbols are read only on Linux"
            unchecked.append(Unchecked("Whether extensions fit this torch", why))
    if not (numpy2 or torch):
        return PartialReport(unchecked=tuple(unchecked))

    for owner in installed.distributions.values():
        if owner.name == "numpy":
            continue
        contents = contents_of(owner, environment)
        if contents.unreadable:
            why = f"{contents.unreadable[0]} is damaged or cannot be read"
            unchecked.append(Unchecked(f"Some binaries of {owner.name}", why))
        if numpy2:
            findings.append(numpy_finding(owner, contents, numpy2, environment))
        if torch and owner.name != TORCH:
            try:
                findings.append(torch_finding(owner, contents, torch, installed, knowledge))
            except (OSError, DamagedError) as error:
                unchecked.append(Unchecked(f"Whether {owner.name} fits this torch", str(error)))
    return PartialReport(tuple(filter(None, findings)), unchecked=tuple(unchecked))
