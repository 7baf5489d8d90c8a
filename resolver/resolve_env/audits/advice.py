"""Keeping a finding from advising pip where another package manager is in charge."""

from resolve_env.machine.conda import CondaRecords
from resolve_env.machine.installed import Installed, metadata_file
from resolve_env.machine.interpreter import Environment
from resolve_env.model.copies import replace
from resolve_env.model.finding import Finding
from resolve_env.model.repair import PackageRange, Repair
from resolve_env.system.files import shown

_FOR_A_MANAGED_PYTHON = "pip must not change this Python: use its own package manager, or a venv."
_FOR_CONDA = "conda installed {}, so make the change with conda."


def with_fitting_repair(
    finding: Finding, installed: Installed, environment: Environment
) -> Finding:
    """Return a finding whose fix, if it has one, replaces nothing of another package manager's."""
    repair = finding.repair
    if repair is None:
        return finding
    if environment.is_externally_managed:
        return _without_repair(finding, _FOR_A_MANAGED_PYTHON)
    wanted = repair.requirement
    touched = {*repair.remove, *([wanted.name] if wanted else [])}
    condas = sorted(touched & installed.from_conda)
    if not condas:
        return finding
    if wanted and not (repair.remove or repair.index_url):
        record = installed.distributions[wanted.name].path
        if package := CondaRecords(record.parent).owner_of(metadata_file(record)):
            flags = ["--force-reinstall"] if "--force-reinstall" in repair.command else []
            command = ("conda", "install", "--prefix", shown(environment.prefix), *flags)
            return finding.with_repair(
                Repair(command, PackageRange(package.name, wanted.specifier))
            )
    return _without_repair(finding, _FOR_CONDA.format(" and ".join(condas)))


def _without_repair(finding: Finding, advice: str) -> Finding:
    return replace(finding, remedy=f"{finding.remedy} {advice}").with_repair(None)
