"""The commands of pip and uv that a user is advised to run on an environment."""

from resolve_env.machine.interpreter import Environment
from resolve_env.model.repair import PackageRange, Repair
from resolve_env.system.files import shown

INSTALLERS = frozenset({"pip", "setuptools", "wheel", "uv"})
"""The packages that may be in an environment although its lock does not list them."""


def pip_command(environment: Environment, action: str, *flags: str) -> tuple[str, ...]:
    """Return the start of a command for the user: the environment's own pip, or else uv."""
    python = shown(environment.executable)
    if _has_pip(environment):
        return python, "-m", "pip", action, *flags
    return "uv", "pip", action, "--python", python, *flags


def install_repair(environment: Environment, requirement: PackageRange, *flags: str) -> Repair:
    """Return the repair that installs a requirement into an environment."""
    return Repair(pip_command(environment, "install", *flags), requirement)


def reinstall_repair(
    environment: Environment, requirement: PackageRange, *, has_record: bool = True
) -> Repair:
    """Return the repair that installs one package again."""
    # pip cannot uninstall a package that has no RECORD, but it can write over it.
    writes_over = _has_pip(environment) and not has_record
    flag = "--ignore-installed" if writes_over else "--force-reinstall"
    return install_repair(environment, requirement, flag, "--no-deps")


def _has_pip(environment: Environment) -> bool:
    return any((site / "pip").is_dir() for site in environment.sites)
