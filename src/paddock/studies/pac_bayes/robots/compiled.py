"""How the robots' kernels are compiled.

numba's cache watches only a kernel's own file, so none may call a routine of another.
"""

from typing import TypeVar

import numba
from numba.extending import register_jitable

F = TypeVar("F")
# Infinity stands for "nothing there", so of the fast-maths licences "ninf" is not given.
_OPTIONS = {"error_model": "numpy", "fastmath": {"nnan", "nsz", "arcp", "contract", "reassoc"}}


def kernel(function: F) -> F:
    """An entry point from Python, compiled once and cached on disk."""
    return numba.njit(cache=True, **_OPTIONS)(function)


def routine(function: F) -> F:
    """What a kernel calls. It is inlined, or fresh and cached kernels would round differently.

    A fresh kernel calls the function as it was first optimised. A cached one calls its own copy,
    which was optimised again, with its sums in another order.
    """
    return register_jitable(forceinline=True, **_OPTIONS)(function)
