"""Telling from the strings in a compiled module which NumPy it was built for."""

from collections.abc import Collection
from typing import Literal

NumpyUse = Literal["none", "numpy1", "numpy1-pybind11", "numpy2"]
"""Which NumPy a binary was built for, if any."""

NUMPY = "numpy"
ARRAY_API = b"_ARRAY_API"
"""A binary without this does not use NumPy."""
_IMPORT_ARRAY_MESSAGE = b"_ARRAY_API is not PyCapsule"
_NUMPY1_MODULE = b"numpy.core.multiarray\0"
_NUMPY2_MODULE = b"numpy._core._multiarray_umath"
_NUMPY2_PACKAGE = b"numpy._core"
_VERSION_CHECK = b"NumpyVersion"
_PYBIND11 = b"pybind11"
VERSION_MARKS = (
    _IMPORT_ARRAY_MESSAGE,
    _NUMPY1_MODULE,
    _NUMPY2_MODULE,
    _NUMPY2_PACKAGE,
    _VERSION_CHECK,
    _PYBIND11,
)


def numpy_use(marks: Collection[bytes]) -> NumpyUse:
    """Judge a binary that uses NumPy by those of VERSION_MARKS that it holds.

    Only positive signs of NumPy 1 count, since binding libraries build the names at run time.
    """
    if _NUMPY2_MODULE in marks:
        return "numpy2"
    # This message comes with `import_array`, and so with C, Cython, f2py and SWIG modules.
    if _IMPORT_ARRAY_MESSAGE in marks:
        return "numpy1"
    # pybind11 2.12 and later ask for NumPy's version, and then choose the module.
    if _NUMPY2_PACKAGE in marks or _VERSION_CHECK in marks:
        return "numpy2"
    if _PYBIND11 in marks and _NUMPY1_MODULE in marks:
        return "numpy1-pybind11"
    # That leaves out old rust-numpy: its users, such as tokenizers, mostly work with NumPy 2.
    return "none"
