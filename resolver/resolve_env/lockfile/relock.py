"""The repair for a broken lock: the command with which its own tool writes it again."""

from collections.abc import Sequence

from packaging.specifiers import SpecifierSet

from resolve_env.lockfile.existing import ExistingLock
from resolve_env.lockfile.foreign import owner_of
from resolve_env.model.demand import specifier_text
from resolve_env.model.repair import PackageRange, Repair, run_resolve_env
from resolve_env.rules.requirements import Fault
from resolve_env.system.files import shown

_ADDS_A_REQUIREMENT = {"uv": "add", "poetry": "add", "pdm": "add", "pipenv": "install"}


def relock_repair(lock: ExistingLock, faults: Sequence[Fault]) -> Repair | None:
    """Return how to mend all these faults. Another tool must be told which ranges would do."""
    if lock.record:
        return _own_repair(lock, faults)
    ranges = _joined([fault.way_out for fault in faults if fault.way_out])
    if not ranges:
        return None
    *others, last = ranges
    if owner_of(lock.path) or lock.generator == "conda":
        # conda's tools know packages under other names, so no command is offered for them.
        verb = _ADDS_A_REQUIREMENT.get(lock.generator)
        return Repair((lock.generator, verb, *map(str, others)), last) if verb else None
    tool = ["pip-compile"] if lock.generator == "pip-compile" else ["uv", "pip", "compile"]
    beside = lock.path.with_suffix(".in")
    source = shown(beside) if beside.is_file() else "pyproject.toml"
    upgrades = [word for each in others for word in ("--upgrade-package", str(each))]
    return Repair((*tool, source, "-o", shown(lock.path), *upgrades, "--upgrade-package"), last)


def _own_repair(lock: ExistingLock, faults: Sequence[Fault]) -> Repair:
    """Never offer --relax, which the lock would record, and apply to pins that are added later."""
    assert lock.record
    reasons = (reason for listed in lock.reasons.values() for reason in listed)
    warned_of = {reason.rule for reason in reasons if reason.effect == "warning"}
    inputs = lock.record.options.get("inputs")
    if isinstance(inputs, list) and warned_of >= {fault.rule.id for fault in faults}:
        # The lock was written in spite of these, so it is the inputs that force them.
        paths = (shown(lock.path.parent / name) for name in inputs)
        return run_resolve_env("check", "--fix", *paths)
    return run_resolve_env("lock", "--refresh", shown(lock.path))


def _joined(ranges: Sequence[PackageRange]) -> list[PackageRange]:
    """Return one range for each package. Of two that exclude each other, the first is kept."""
    allowed: dict[str, SpecifierSet] = {}
    for each in ranges:
        so_far = allowed.get(each.name, SpecifierSet())
        wanted = SpecifierSet(each.specifier)
        both = so_far.to_range() & wanted.to_range()
        if both == wanted.to_range():
            allowed[each.name] = wanted
        elif not both.is_empty and both != so_far.to_range():
            allowed[each.name] = so_far & wanted
    return [PackageRange(name, specifier_text(specifier)) for name, specifier in allowed.items()]
