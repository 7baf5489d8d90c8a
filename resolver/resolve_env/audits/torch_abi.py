"""Extensions that ask for what the installed torch does not have."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from resolve_env.audits.binaries import (
    TORCH_LIBRARY,
    Binary,
    binary_paths,
    file_stamp,
    install_stamp,
)
from resolve_env.audits.elf import DamagedError, Elf, mapped
from resolve_env.knowledge import Knowledge
from resolve_env.machine.installed import Distribution, Installed
from resolve_env.model.finding import Finding
from resolve_env.model.rule import Severity
from resolve_env.model.torch_build import TORCH
from resolve_env.system.cache import Cache
from resolve_env.system.text import count

# What tells apart alternative builds of one thing: a version or a backend.
_VARIANT = re.compile(r"\d+|(?<![a-z])(cpu|cuda|cu|gpu|rocm|hip|xpu|pt|torch|sm)(?![a-z])")
_MAIN_WORDS = frozenset({"c", "ext", "core", "ops", "lib"})


@dataclass(frozen=True)
class Failure:
    path: str
    libraries: tuple[str, ...]
    symbols: tuple[str, ...]


@dataclass(frozen=True)
class Torch:
    distribution: Distribution
    prefix: Path

    @cached_property
    def libraries(self) -> list[Path]:
        own = sorted((self.distribution.path.parent / "torch/lib").glob("*.so"))
        # conda keeps them with the environment's other libraries.
        shared = [
            x for x in (self.prefix / "lib").glob("lib[ct]*.so") if TORCH_LIBRARY.match(x.name)
        ]
        return [x for x in (*own, *sorted(shared)) if x.is_file()]

    @cached_property
    def stamp(self) -> str:
        files = [(x.name, file_stamp(x)) for x in self.libraries]
        return f"{install_stamp(self.distribution)}:{files}"


def torch_finding(
    owner: Distribution,
    binaries: Sequence[Binary],
    torch: Torch,
    installed: Installed,
    knowledge: Knowledge,
) -> Finding | None:
    """Raises `DamagedError` or `OSError` if a library that might define a symbol is unreadable."""
    cache = Cache("native-torch-1")
    key = f"{install_stamp(owner)}:{[x.stamp for x in binaries]}:{torch.stamp}"
    failures = cache.get(key, tuple[Failure, ...])
    if failures is None:
        failures = _failures(owner, binaries, torch)
        cache.put(key, failures)
    failures = _without_alternatives(_beyond_others(failures, binaries, installed), binaries)
    if not failures:
        return None
    main = [x for x in failures if _is_main(x.path, owner)]
    severity: Severity = (
        "error" if main else "warning" if len(failures) == len(binaries) else "note"
    )
    if owner.name in knowledge.optional_kernels:
        severity = "note"
    return _finding(owner, torch.distribution, [*dict.fromkeys([*main, *failures])], severity)


def _failures(owner: Distribution, binaries: Sequence[Binary], torch: Torch) -> tuple[Failure, ...]:
    if not {"libc10.so", "libtorch.so"} <= {x.name for x in torch.libraries}:
        raise DamagedError("torch's libraries were not found")
    own = [owner.path.parent / path for path in binary_paths(owner)]
    providers = [*torch.libraries, *(x for x in own if x.is_file())]
    absent = _undefined({name for x in binaries for name in x.torch_symbols}, providers)
    present = {x.name for x in providers}
    found = (
        Failure(
            x.path,
            tuple(name for name in x.needed if TORCH_LIBRARY.match(name) and name not in present),
            tuple(name for name in x.torch_symbols if name in absent),
        )
        for x in binaries
    )
    return tuple(x for x in found if x.libraries or x.symbols)


def _undefined(symbols: set[str], libraries: Iterable[Path]) -> set[str]:
    left = set(symbols)
    for path in libraries:
        if not left:
            break
        try:
            with mapped(path) as data:
                left.difference_update(Elf(data).exports())
        except DamagedError as error:
            raise DamagedError(f"{path.name} cannot be read: {error}") from error
    return left


def _beyond_others(
    failures: Sequence[Failure], binaries: Sequence[Binary], installed: Installed
) -> list[Failure]:
    """Backends for other devices add to torch's namespaces, and extensions link to them."""
    failed = {x.path for x in failures if x.symbols}
    names = {name for x in binaries if x.path in failed for name in x.needed}
    others = [
        owner.path.parent / path
        for owner in installed.distributions.values()
        if owner.name != TORCH and any(f"/{name}," in owner.record for name in names)
        for path in binary_paths(owner)
        if path.rpartition("/")[2] in names
    ]
    absent = _undefined(
        {name for x in failures for name in x.symbols}, filter(Path.is_file, others)
    )
    left = (
        Failure(x.path, x.libraries, tuple(y for y in x.symbols if y in absent)) for x in failures
    )
    return [x for x in left if x.libraries or x.symbols]


def _without_alternatives(
    failures: Sequence[Failure], binaries: Sequence[Binary]
) -> tuple[Failure, ...]:
    """A package with a build for each CUDA, FFmpeg or torch needs only one of them to load."""
    failed = {x.path for x in failures}
    working = {_family(x.path) for x in binaries if x.path not in failed}
    return tuple(x for x in failures if _family(x.path) not in working)


def _family(path: str) -> tuple[object, ...]:
    # `_torchaudio.so` wraps `libtorchaudio.so`, and cannot stand in for it.
    return path.rpartition("/")[2].startswith("lib"), *_words(path)


def _words(path: str) -> tuple[str, ...]:
    folder, _, name = path.lower().rpartition("/")
    stem = name.partition(".")[0].removeprefix("lib")
    return tuple(re.findall("[a-z]+", _VARIANT.sub(" ", f"{folder}/{stem}")))


def _is_main(path: str, owner: Distribution) -> bool:
    """Named `_C` or the like, or after the package, and not within one of its subpackages."""
    package = path[: path.find("/") + 1]
    return set(_words(path)) <= {*_MAIN_WORDS, *_words(owner.name), *_words(package)}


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
        sources=tuple(x.path for x in failures[:5]),
    )
