"""The repair for a broken lock: the command with which its own tool writes it again."""

from resolve_env.lockfile.existing import ExistingLock
from resolve_env.model.repair import PackageRange, Repair, run_resolve_env
from resolve_env.system.files import shown


def relock_repair(lock: ExistingLock, requirement: PackageRange | None) -> Repair | None:
    """Return how to mend a lock. Another tool must be told which requirement would do."""
    if lock.record:
        return run_resolve_env("lock", "--refresh", shown(lock.path), "--relax")
    if requirement is None:
        return None
    if lock.generator == "poetry" or lock.path.name == "uv.lock":
        return Repair((lock.generator, "add"), requirement)
    tool = ["pip-compile"] if lock.generator == "pip-compile" else ["uv", "pip", "compile"]
    beside = lock.path.with_suffix(".in")
    source = shown(beside) if beside.is_file() else "pyproject.toml"
    return Repair((*tool, source, "-o", shown(lock.path), "--upgrade-package"), requirement)
