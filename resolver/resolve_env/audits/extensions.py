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


def native_findings(
    installed: Installed, environment: Environment, knowledge: Knowledge
) -> PartialReport:
    findings: list[Finding | None] = []
    unchecked: list[Unchecked] = []
    numpy = installed.distributions.get("numpy")
    if numpy and numpy.version.major < 2:
        numpy = None
    torch = None
    if found := installed.distributions.get(TORCH):
        if environment.platform.system == "linux":
            torch = Torch(found, environment.prefix)
        else:
            why = "symbols are read only on Linux"
            unchecked.append(Unchecked("Whether extensions fit this torch", why))
    if not (numpy or torch):
        return PartialReport(unchecked=tuple(unchecked))
    for owner in installed.distributions.values():
        if owner.name == "numpy":
            continue
        contents = contents_of(owner, environment)
        if contents.unreadable:
            why = f"{contents.unreadable[0]} is damaged or cannot be read"
            unchecked.append(Unchecked(f"Some binaries of {owner.name}", why))
        if numpy:
            findings.append(numpy_finding(owner, contents, numpy))
        if torch and owner.name != TORCH:
            users = [x for x in contents.binaries if x.uses_torch]
            try:
                findings.append(
                    torch_finding(owner, users, torch, installed, knowledge) if users else None
                )
            except (OSError, DamagedError) as error:
                unchecked.append(Unchecked(f"Whether {owner.name} fits this torch", str(error)))
    return PartialReport(tuple(filter(None, findings)), unchecked=tuple(unchecked))
