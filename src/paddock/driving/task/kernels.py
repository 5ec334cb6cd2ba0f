"""How the simulator's functions are compiled.

None of them allocates, so they are compiled without numba's reference counting. With it, every
call that passes a tuple of arrays spends atomic operations on each, which outweigh the work.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

from paddock.files import hash_file, hash_json

Record = Any
"""One element of a structured array. Writing to its attributes writes to the array."""

F = TypeVar("F", bound=Callable[..., Any])
# Infinity stands for "nothing there", so of the fast-maths licences "ninf" is not given.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"nnan", "nsz", "arcp", "contract"}}
_DRIVING = Path(__file__).parents[1]
_FOUNDATIONS = ("maps/town.py", "routes/course.py", "task/*.py", "sim/*.py")


def routine(function: F) -> F:
    """Compiled when a kernel calls it, and plain Python when a test or debugger does."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def view(function: F) -> F:
    """A routine that returns part of an array. Without reference counts, it must be inlined."""
    return numba.njit(inline="always")(function)


def bind(compiled: Any, *arguments: Any) -> Callable[..., Any]:
    """A kernel for arguments of these types, which it then takes on trust.

    Working out the types of nested tuples at every call takes as long as stepping five worlds.
    """
    if not hasattr(compiled, "compile"):  # NUMBA_DISABLE_JIT=1
        return compiled
    return compiled.compile(tuple(map(numba.typeof, arguments)))


def kernel(function: F) -> F:
    """An entry point from Python, compiled once and cached on disk."""
    # numba names its cache after the function and watches only that file, not the routines.
    function.__qualname__ += f"_{_hash_with(Path(function.__code__.co_filename).parent)}"
    return numba.njit(cache=True, **_OPTIONS)(function)


@functools.cache
def _hash_with(folder: Path) -> str:
    files = {*folder.glob("*.py"), *(file for each in _FOUNDATIONS for file in _DRIVING.glob(each))}
    return hash_json([hash_file(file) for file in sorted(files)])[:10]
