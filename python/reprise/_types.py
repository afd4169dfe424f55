"""Element types, and the names that signatures use."""

import operator
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias

import numpy as np

from reprise import _core
from reprise._bfloat16 import bfloat16
from reprise._errors import ArgumentError, Error, TypeMismatchError
from reprise._records import record_code, record_dtype

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

# An Array, or anything else with DLPack or the buffer protocol.
ArrayLike: TypeAlias = Any
# An int or a Size.
SizeLike: TypeAlias = SupportsIndex
# A size for each axis, or one size for one axis.
ShapeLike: TypeAlias = SizeLike | Sequence[SizeLike]
PathLike: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]

NUMPY_ARRAY, NUMPY_SCALAR = np.ndarray, np.generic
# NumPy's letter for each rp_type_category but the last, which is bfloat16's.
_LETTERS = "biuf"


class _Dtypes(dict[int, np.dtype[Any]]):
    def __missing__(self, code: int) -> np.dtype[Any]:
        return self.setdefault(code, record_dtype(code, self))


class _Codes(dict[np.dtype[Any], int]):
    def __missing__(self, dtype: np.dtype[Any]) -> int:
        if dtype.names is None:
            raise KeyError(dtype)
        return self.setdefault(dtype, record_code(dtype, type_code))


# By rp_type. Records are added as they are met.
DTYPES = _Dtypes(
    (code, np.dtype(f"{_LETTERS[category]}{size}") if category < len(_LETTERS) else bfloat16)
    for code, (category, size) in enumerate(_core.element_types())
)
_CODES = _Codes((dtype, code) for code, dtype in DTYPES.items())


def code_without_format(obj: object) -> int:
    """The rp_type of a NumPy array or scalar that its buffer format does not tell, or -1."""
    if isinstance(obj, np.ndarray | np.generic) and (obj.dtype.names or obj.dtype == bfloat16):
        return _CODES[obj.dtype]
    return -1


def type_code(dtype: "DTypeLike") -> int:
    """The rp_type of a dtype of NumPy's or PyTorch's."""
    if type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.")
    try:
        return _CODES[bfloat16 if type(dtype) is str and dtype == "bfloat16" else np.dtype(dtype)]
    except Error:
        raise
    except (KeyError, TypeError, ValueError):
        raise TypeMismatchError(
            f"{dtype!r} is not the NumPy dtype of bool, an 8- to 64-bit integer, "
            "a 16- to 64-bit float, bfloat16 or a record of those"
        ) from None


def choice_code(what: str, choice: str, choices: Sequence[str]) -> int:
    """The value of a C enumeration that lists `choices` in order."""
    if choice not in choices:
        raise ArgumentError(f"{what} is {choice!r} but must be one of {', '.join(choices)}")
    return choices.index(choice)


def in_range(what: str, number: SupportsIndex, least: int = 0, most: int = 2**64 - 1) -> int:
    """An integer option as an int."""
    try:
        value = operator.index(number)
    except TypeError:
        raise TypeMismatchError(f"{what} must be an integer but is {number!r}") from None
    if not least <= value <= most:
        bound = f"at least {least}" if value < least else f"at most {most}"
        raise ArgumentError(f"{what} is {value} but must be {bound}")
    return value


def checked_text(what: str, text: str) -> str:
    """For C, which would stop at a null character."""
    if not isinstance(text, str):
        raise TypeMismatchError(f"{what} must be a string but is {type(text).__name__}")
    if "\0" in text:
        raise ArgumentError(f"{what} cannot hold a null character")
    return text


def encode_path(path: PathLike) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ArgumentError(f"the path {path!r} holds a null character")
    return encoded
