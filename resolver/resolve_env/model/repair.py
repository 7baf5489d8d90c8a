"""What would mend a finding, as data. The command that users see is rendered from it."""

from dataclasses import dataclass

from resolve_env.system.shell import shell_text


@dataclass(frozen=True)
class PackageRange:
    """A requirement in plain strings, so that a finding that holds one can be written as JSON."""

    name: str
    specifier: str = ""
    """Empty where any version will do."""
    extras: tuple[str, ...] = ()
    url: str = ""

    def __str__(self) -> str:
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        if self.url:
            return f"{self.name}{extras} @ {self.url}" if self.name else self.url
        return f"{self.name}{extras}{self.specifier}"


@dataclass(frozen=True)
class Repair:
    """What to remove, what to pin or add, and the command that does it."""

    command: tuple[str, ...]
    """The program to run, with its flags. It is given the requirement, if there is one."""
    requirement: PackageRange | None = None
    """The package to add, or the range to move it to."""
    index_url: str = ""
    """Where the requirement must come from, if not from the usual index."""
    remove: tuple[str, ...] = ()
    """The packages to uninstall first."""
    remove_command: tuple[str, ...] = ()

    def as_shell_text(self) -> str:
        """Return the repair as a line that a user can paste into a shell."""
        words = list(self.command)
        if self.requirement:
            words.append(str(self.requirement))
        if self.index_url:
            words += ["-i", self.index_url]
        if self.remove:
            return shell_text([*self.remove_command, *self.remove], words)
        return shell_text(words)


def pip_install(requirement: PackageRange) -> Repair:
    """Return the repair for an environment that we know nothing about."""
    return Repair(("python", "-m", "pip", "install"), requirement)


def run_resolve_env(*words: str) -> Repair:
    """Return a repair that is left to another of our own commands."""
    return Repair(("resolve-env", *words))
