"""How the robots' kernels are compiled.

numba's cache watches only a kernel's own file, so none may call a kernel of another.
"""

from typing import TypeVar

import numba

F = TypeVar("F")
# Infinity stands for "nothing there", so of the fast-maths licences "ninf" is not given.
_FAST_MATHS = {"nnan", "nsz", "arcp", "contract", "reassoc"}


def kernel(function: F) -> F:
    return numba.njit(cache=True, error_model="numpy", fastmath=_FAST_MATHS)(function)
