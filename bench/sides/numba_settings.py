"""How Numba compiles its side: with fast math and no checks, unless the case says otherwise.

A case's name may have the suffixes ":checked" and ":prange". Indices are unsigned where that saves
a test for wrapping.
"""

import sys
from collections.abc import Callable
from typing import Any

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
Function = Callable[..., Any]

IS_PARALLEL = ":prange" in sys.argv[1]
# Whether indices that come from the data are checked by hand. Numba compiles it in.
IS_CHECKED = ":checked" in sys.argv[1]
# The parts of a loop whose threads each need memory or a sum of their own.
BLOCKS = 2 if IS_PARALLEL else 1
prange: Any = numba.prange
# OpenMP's threads spin, and so start soonest.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]


def compiled(function: Function, fastmath: Any = True) -> Function:
    # The cache tells functions apart by name, and not by their options.
    function.__qualname__ += "_prange" * IS_PARALLEL + "_checked" * IS_CHECKED
    options = {"fastmath": fastmath, "error_model": "numpy", "parallel": IS_PARALLEL, "cache": True}
    jitted: Function = numba.njit(**options)(function)
    return jitted


def contracted(function: Function) -> Function:
    """Uses FMAs but keeps the order, where fast math would fold the work away."""
    return compiled(function, {"contract"})


def inlined(function: Function, fastmath: Any = True) -> Function:
    options = {"fastmath": fastmath, "error_model": "numpy", "forceinline": True}
    jitted: Function = numba.njit(**options)(function)
    return jitted


@inlined
def block(part: Any, count: int) -> Any:
    """The unsigned bounds of one of the BLOCKS parts."""
    first = numba.int64(part) * count
    return numba.uint64(first // BLOCKS), numba.uint64((first + count) // BLOCKS)


def inlined_in_order(function: Function) -> Function:
    return inlined(function, {"contract"})
