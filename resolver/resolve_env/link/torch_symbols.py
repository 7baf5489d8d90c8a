"""Whether a wheel's extension asks torch for a function in a form that it does not have.

torch's main libraries are too large to fetch, so only its core, c10, is read. If c10 has a function
of the wanted name, but not with the wanted parameters, then no other library has that either.
"""

import re
from collections.abc import Iterable

from resolve_env.audits.elf import DamagedError, Elf
from resolve_env.audits.extension_names import family, is_main
from resolve_env.link.distributions.published import WheelTree
from resolve_env.link.distributions.tree import Tree
from resolve_env.system.cache import Cache

_CORE_LIBRARIES = ("torch/lib/libc10.so", "torch/lib/libc10_cuda.so")
# Names are mangled as in the Itanium C++ ABI, section 5.1.
_IN_C10 = re.compile(r"_ZNK?3c10")
_LENGTH = re.compile(r"[1-9]\d{0,2}")
# What follows the last part of a function's name: a constructor's mark or a tag, and the end.
_END_OF_NAME = re.compile(r"(?P<constructor>C[12])?(B5cxx11)?E")
# A function directly in the namespace may have overloads in other libraries.
_FEWEST_PARTS = 3


def unmet_symbol(tree: Tree, torch: Tree) -> str:
    """Return a symbol for lack of which a wheel's main extension cannot load, if there is one."""
    if not isinstance(tree, WheelTree):
        return ""  # `audit` reads installed binaries by itself.
    binaries = (path for path in tree.files() if path.endswith(".so") and is_main(path, tree.name))
    by_family: dict[object, list[str]] = {}
    for path in sorted(binaries, key=tree.packed_size):
        by_family.setdefault(family(path), []).append(path)
    for paths in by_family.values():
        # Of several builds of one extension, only one has to load.
        if all(_first_unmet(tree, path, torch) for path in paths):
            return _first_unmet(tree, paths[0], torch)
    return ""


def has_symbol(torch: Tree, symbol: str) -> bool | None:
    """Whether torch's core has a symbol; None if its core cannot be read."""
    exports = _core_exports(torch)
    return symbol in exports if exports else None


def function_name(symbol: str) -> str:
    """Return "c10::Error::what" for its symbol; "" for a template, an operator or the like."""
    start = _IN_C10.match(symbol)
    if not start:
        return ""
    parts, position = ["c10"], start.end()
    while length := _LENGTH.match(symbol, position):
        position = length.end() + int(length[0])
        parts.append(symbol[length.end() : position])
    end = _END_OF_NAME.match(symbol, position)
    if end and end["constructor"]:
        parts.append(parts[-1])
    return "::".join(parts) if end and len(parts) >= _FEWEST_PARTS else ""


def _first_unmet(tree: WheelTree, path: str, torch: Tree) -> str:
    wanted = _symbols(tree, path, "imports") if tree.is_small(path) else []
    if not wanted:
        return ""
    exports = _core_exports(torch)
    functions = set(map(function_name, exports))
    unmet = (each for each in wanted if each not in exports and function_name(each) in functions)
    return next(unmet, "")


def _core_exports(torch: Tree) -> set[str]:
    libraries = (path for path in _CORE_LIBRARIES if path in torch.files())
    return {symbol for path in libraries for symbol in _symbols(torch, path, "exports")}


def _symbols(tree: Tree, path: str, which: str) -> list[str]:
    """Return the functions of c10 among a binary's "imports" or its "exports"."""
    cache, key = Cache("c10-symbols"), f"{tree.key} {path} {which}"
    symbols = cache.get(key, list[str])
    if symbols is None:
        symbols = sorted(filter(function_name, _read_symbols(tree.read(path), which)))
        cache.put(key, symbols)
    return symbols


def _read_symbols(binary: bytes, which: str) -> Iterable[str]:
    try:
        return Elf(binary).imports() if which == "imports" else list(Elf(binary).exports())
    except DamagedError:
        return ()
