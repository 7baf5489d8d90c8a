"""What the name of a compiled file tells of its part in a package."""

import re

from resolve_env.audits.binaries import file_name

# What tells apart alternative builds of one thing: a version or a backend.
_VARIANT = re.compile(r"\d+|(?<![a-z])(cpu|cuda|cu|gpu|rocm|hip|xpu|pt|torch|sm)(?![a-z])")
# What a package's main extension is usually called.
_MAIN_WORDS = frozenset({"c", "ext", "core", "ops", "lib"})


def family(path: str) -> tuple[bool, tuple[str, ...]]:
    """Return what the alternative builds of one binary have in common."""
    # `_torchaudio.so` wraps `libtorchaudio.so`, and cannot stand in for it.
    return file_name(path).startswith("lib"), _words(path)


def is_main(path: str, distribution: str) -> bool:
    """Return whether a binary looks like its package's main extension.

    That is one named `_C` or the like, or after the package, and not within a subpackage.
    """
    top_folder, slash, _ = path.partition("/")
    package_words = _words(f"{top_folder}/") if slash else ()
    return set(_words(path)) <= {*_MAIN_WORDS, *_words(distribution), *package_words}


def _words(path: str) -> tuple[str, ...]:
    """Return the words of a path, without its suffixes and whatever marks a variant."""
    folder, _, name = path.lower().rpartition("/")
    stem = name.partition(".")[0].removeprefix("lib")
    return tuple(re.findall("[a-z]+", _VARIANT.sub(" ", f"{folder}/{stem}")))
