"""Extensions that ask for what the installed torch does not have."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from resolve_env.audits.binaries import (
    MOST_PATHS_SHOWN,
    TORCH_LIBRARY,
    Binary,
    Contents,
    binary_paths,
    file_name,
    file_stamp,
    install_stamp,
)
from resolve_env.audits.elf import DamagedError, Elf, mapped
from resolve_env.audits.extension_names import family, is_main
from resolve_env.knowledge import Knowledge
from resolve_env.machine.installed import Distribution, Installed
from resolve_env.model.copies import replace
from resolve_env.model.finding import Finding
from resolve_env.model.rule import Severity
from resolve_env.model.torch_build import TORCH
from resolve_env.system.cache import Cache
from resolve_env.system.text import count

_LIBRARIES_OF_EVERY_TORCH = frozenset({"libc10.so", "libtorch.so"})


@dataclass(frozen=True)
class Failure:
    """A binary, with the libraries and symbols of torch that it needs and would not find."""

    path: str
    libraries: tuple[str, ...]
    symbols: tuple[str, ...]

    @property
    def lacks_anything(self) -> bool:
        """Whether the binary would in fact fail to load."""
        return bool(self.libraries or self.symbols)


@dataclass(frozen=True)
class Torch:
    """The installed torch, in the environment at `prefix`."""

    distribution: Distribution
    prefix: Path

    @cached_property
    def libraries(self) -> list[Path]:
        """Its shared libraries."""
        own = sorted((self.distribution.path.parent / "torch/lib").glob("*.so"))
        # conda keeps them with the environment's other libraries.
        in_prefix = sorted((self.prefix / "lib").glob("lib[ct]*.so"))
        from_conda = [path for path in in_prefix if TORCH_LIBRARY.match(path.name)]
        return [path for path in (*own, *from_conda) if path.is_file()]

    @cached_property
    def stamp(self) -> str:
        """A text that changes when it is reinstalled, or when any of its libraries changes."""
        files = [(path.name, file_stamp(path)) for path in self.libraries]
        return f"{install_stamp(self.distribution)}:{files}"


def torch_finding(
    owner: Distribution,
    contents: Contents,
    torch: Torch,
    installed: Installed,
    knowledge: Knowledge,
) -> Finding | None:
    """Return a finding if a distribution has extensions that would not load beside this torch.

    Raises `DamagedError` or `OSError` if a library that might define a symbol is unreadable.
    """
    binaries = [binary for binary in contents.binaries if binary.uses_torch]
    if not binaries:
        return None
    failures = _cached_failures(owner, binaries, torch)
    failures = _not_met_by_other_packages(failures, binaries, installed)
    failures = _without_working_alternative(failures, binaries)
    if not failures:
        return None
    main_failures = [failure for failure in failures if is_main(failure.path, owner.name)]
    severity: Severity
    if owner.name in knowledge.optional_kernels:
        severity = "note"
    elif main_failures:
        severity = "error"
    elif len(failures) == len(binaries):
        severity = "warning"
    else:
        severity = "note"
    main_first = list(dict.fromkeys((*main_failures, *failures)))
    return _finding(owner, torch.distribution, main_first, severity)


def _cached_failures(
    owner: Distribution, binaries: Sequence[Binary], torch: Torch
) -> Sequence[Failure]:
    cache = Cache("native-torch-1")
    key = f"{install_stamp(owner)}:{[binary.stamp for binary in binaries]}:{torch.stamp}"
    failures = cache.get(key, tuple[Failure, ...])
    if failures is None:
        failures = _failures(owner, binaries, torch)
        cache.put(key, failures)
    return failures


def _failures(owner: Distribution, binaries: Sequence[Binary], torch: Torch) -> tuple[Failure, ...]:
    """Return what binaries need that neither torch nor their own distribution has."""
    if not _LIBRARIES_OF_EVERY_TORCH.issubset(path.name for path in torch.libraries):
        raise DamagedError("torch's libraries were not found")
    own = [owner.path.parent / path for path in binary_paths(owner)]
    providers = [*torch.libraries, *filter(Path.is_file, own)]
    provider_names = {path.name for path in providers}
    wanted = {symbol for binary in binaries for symbol in binary.torch_symbols}
    undefined = _undefined(wanted, providers)
    failures = []
    for binary in binaries:
        torch_libraries = filter(TORCH_LIBRARY.match, binary.needed)
        libraries = tuple(name for name in torch_libraries if name not in provider_names)
        symbols = tuple(symbol for symbol in binary.torch_symbols if symbol in undefined)
        failures.append(Failure(binary.path, libraries, symbols))
    return tuple(failure for failure in failures if failure.lacks_anything)


def _undefined(symbols: set[str], libraries: Iterable[Path]) -> set[str]:
    """Return the symbols that none of these libraries defines, reading no more than it takes."""
    undefined = set(symbols)
    for path in libraries:
        if not undefined:
            break
        try:
            with mapped(path) as data:
                undefined.difference_update(Elf(data).exports())
        except DamagedError as error:
            raise DamagedError(f"{path.name} cannot be read: {error}") from error
    return undefined


def _not_met_by_other_packages(
    failures: Sequence[Failure], binaries: Sequence[Binary], installed: Installed
) -> list[Failure]:
    """Return the failures without the symbols that other packages' libraries define.

    Backends for other devices add to torch's namespaces, and extensions link to them.
    """
    failed_paths = {failure.path for failure in failures if failure.symbols}
    linked = {name for binary in binaries if binary.path in failed_paths for name in binary.needed}
    wanted = {symbol for failure in failures for symbol in failure.symbols}
    undefined = _undefined(wanted, filter(Path.is_file, _libraries_named(linked, installed)))
    narrowed = (
        replace(failure, symbols=tuple(name for name in failure.symbols if name in undefined))
        for failure in failures
    )
    return [failure for failure in narrowed if failure.lacks_anything]


def _libraries_named(names: set[str], installed: Installed) -> list[Path]:
    """Return the libraries with these file names in every package but torch."""
    libraries = []
    for owner in installed.distributions.values():
        # A search of the record's text is far cheaper than listing its binaries.
        if owner.name != TORCH and any(f"/{name}," in owner.record for name in names):
            paths = [path for path in binary_paths(owner) if file_name(path) in names]
            libraries += [owner.path.parent / path for path in paths]
    return libraries


def _without_working_alternative(
    failures: Sequence[Failure], binaries: Sequence[Binary]
) -> list[Failure]:
    """Return the failures for which no other build of the same thing would load.

    A package with a build for each CUDA, FFmpeg or torch needs only one of them to load.
    """
    failed_paths = {failure.path for failure in failures}
    working = {family(binary.path) for binary in binaries if binary.path not in failed_paths}
    return [failure for failure in failures if family(failure.path) not in working]


def _finding(
    owner: Distribution, torch: Distribution, failures: Sequence[Failure], severity: Severity
) -> Finding:
    first = failures[0]
    if first.libraries:
        lacking = first.libraries[0]
        symptom = f"{lacking}: cannot open shared object file: No such file or directory"
        cause = f"{first.path} needs {lacking}, which this build of torch does not have."
    else:
        symptom = f"{first.path}: undefined symbol: {first.symbols[0]}"
        cause = (
            f"{first.path} needs {count(len(first.symbols), 'symbol')} that this torch does not "
            "export. torch's C++ interface differs between releases and between builds."
        )
    return Finding(
        id="torch-symbol-missing",
        severity=severity,
        packages={owner.name: str(owner.version), TORCH: str(torch.version)},
        summary=f"{owner.name} has {count(len(failures), 'extension')} built for another torch",
        remedy=f"Install the build of {owner.name} made for this torch, or rebuild it from source.",
        cause=cause,
        symptom=symptom,
        sources=tuple(failure.path for failure in failures[:MOST_PATHS_SHOWN]),
    )
