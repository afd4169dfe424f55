"""bfloat16, for which NumPy has a dtype only with the package ml_dtypes."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

bfloat16: np.dtype[Any]
try:
    import ml_dtypes
except ImportError:
    # NumPy can copy its elements, but not compute with them.
    bfloat16 = np.dtype([("bfloat16", "V2")])
else:
    bfloat16 = np.dtype(ml_dtypes.bfloat16)

IS_KNOWN_TO_NUMPY = bfloat16.names is None


def holds_bfloat16(obj: object) -> bool:
    """Whether it is NumPy's array or scalar of that type, which has no buffer format."""
    return isinstance(obj, np.ndarray | np.generic) and obj.dtype == bfloat16


def widened(host: "NDArray[Any]") -> "NDArray[Any]":
    """The same numbers, in a type that NumPy can always compute with."""
    if host.dtype != bfloat16:
        return host
    return np.asarray(host.view(np.uint16).astype(np.uint32) << np.uint32(16)).view(np.float32)


def rounded(numbers: Any) -> "NDArray[Any]":
    """A new array of the bfloat16s nearest to those float64s, with ties to even."""
    exact = np.array(numbers, np.float64, order="C")
    # A bfloat16 has 8 binary digits, and none is worth less than 2 ** -133.
    unit = np.ldexp(1.0, np.maximum(np.frexp(exact)[1] - 8, -133))
    bits = np.array(np.rint(exact / unit) * unit, np.float32).view(np.uint32)
    return np.array(bits >> np.uint32(16), np.uint16).view(bfloat16)
