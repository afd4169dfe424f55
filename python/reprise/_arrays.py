"""Making arrays, and the methods of Array that are not on the replay path."""

import functools
import numbers
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from reprise import _core
from reprise._bfloat16 import IS_KNOWN_TO_NUMPY, bfloat16, rounded, widened
from reprise._core import Array, Op, Role
from reprise._errors import ArgumentError, TypeMismatchError, UnavailableError
from reprise._frameworks import on_device_of
from reprise._runtime import device_or_default, paused
from reprise._types import DTYPES, ArrayLike, type_code

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_COPY: "Op[Array]" = Op("memcpy", (Role.DESTINATION, Role.ARRAY))


def _is_array(obj: Any) -> bool:
    return _core.can_import(obj) and not isinstance(obj, np.generic)


def _convert_to_host(obj: Any, dtype: "DTypeLike | None") -> "NDArray[Any]":
    if dtype is not None and DTYPES[type_code(dtype)] is bfloat16:
        return rounded(_convert_to_host(obj, np.float64))
    try:
        return np.array(obj, dtype, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ArgumentError(f"cannot make an array of the {type(obj).__name__}: {error}") from None


def asarray(obj: Any, dtype: "DTypeLike | None" = None, *, device: str | None = None) -> Array:
    """Sees `obj` as an Array of the same shape.

    An object with DLPack or the buffer protocol is wrapped without a copy, whatever its strides.
    Anything else, such as a list, goes through `numpy.array`. A number, or another library's array
    of no axes, gives the shape (1,).

    Args:
        obj: The array, list or number.
        dtype: The element type of a list or number. An array must have this type already.
        device: Where the result must be, which may take a copy. None leaves an array where it is.
    """
    if not _is_array(obj):
        return upload(_convert_to_host(obj, dtype), device_or_default(device))
    array = _core.import_array(obj)
    if dtype is not None and array.dtype != DTYPES[type_code(dtype)]:
        raise TypeMismatchError(f"the array holds {array.dtype}, not {DTYPES[type_code(dtype)]}")
    if device is None or str(device) == array.device:
        return array
    host = to_numpy(array)
    moved = _core.import_array(host) if str(device) == "cpu" else upload(host, str(device))
    return moved if array.ndim else moved.reshape()


def constant(obj: Any, dtype: "DTypeLike | None" = None, *, device: str | None = None) -> Array:
    """A read-only copy of `obj` as it is now, or in a frozen function as it is while that records.

    Recordings hold it by value, and so do their files. The arguments are those of `asarray`.
    """
    if isinstance(obj, Array) and _core.is_recording():
        # This captures nothing if the recording made the array or has it as an input.
        _core.capture(obj)
        return copy_on_device(asarray(obj, dtype, device=device))
    if not _is_array(obj):
        # Any Size in it must be read while that still adds a guard.
        obj, device = _convert_to_host(obj, dtype), device_or_default(device)
    if device is None and _core.is_recording():
        device = _core.default_device()
    with paused():
        copy = copy_on_device(asarray(obj, dtype, device=device))
        copy.wait()
        array = _core.read_only_alias(copy, type_code(copy.dtype))
    _core.mark_constant(array, True)
    return array


def copy_on_device(source: ArrayLike, out: Array | None = None, label: str | None = None) -> Array:
    return _COPY.issue((), (out, source), label)


def upload(host: "NDArray[Any]", device: str, label: str | None = None) -> Array:
    host = np.ascontiguousarray(host)  # It has at least one axis.
    return _core.upload(_core.empty(host.shape, type_code(host.dtype), device), host, label)


def to_numpy(array: Array) -> "NDArray[Any]":
    if _core.lends_buffer(array):
        return np.asarray(array)
    if array.device == "cpu":
        # The buffer protocol has no name for its type.
        return np.asarray(_core.Bits(array)).view(array.dtype)
    host = np.empty(array.shape, array.dtype)
    _core.read_into(array, host)
    return host


def numpy(array: Array) -> "NDArray[Any]":
    if _core.lends_buffer(array):
        return np.asarray(array)
    if not IS_KNOWN_TO_NUMPY and array.dtype is bfloat16:
        raise UnavailableError(
            "NumPy has bfloat16 only with the package ml_dtypes; install that, or pass the array "
            "to PyTorch or JAX with from_dlpack"
        )
    return to_numpy(array)


def convert(array: Array, dtype: Any, copy: bool | None) -> "NDArray[Any]":
    if copy is False and array.device != "cpu":
        raise ValueError(f"an array on {array.device} cannot become a NumPy array without a copy")
    # NumPy comes here if the buffer protocol fails, so asking it again would never end.
    host = memoryview(array) if _core.lends_buffer(array) else numpy(array)  # type: ignore[arg-type]
    return np.array(host, dtype, copy=copy)


def item(array: Array) -> Any:
    host = to_numpy(array)
    if host.size != 1:
        raise ArgumentError(f"the array has width {host.size}, so it is not one number")
    return widened(host).item()


def compare(array: Array, other: object) -> Any:
    if isinstance(other, Array | numbers.Number):
        raise TypeMismatchError(
            "an Array has no operators; compare its elements in a kernel, or those of array.numpy()"
        )
    return NotImplemented


def describe(array: Array) -> str:
    with paused():
        elements = np.array2string(widened(to_numpy(array)), separator=", ", prefix="Array(")
    dtype = "bfloat16" if array.dtype is bfloat16 else array.dtype
    return f"Array({elements}, dtype={dtype}, device={array.device!r})"


def pickle(array: Array) -> tuple[Any, ...]:
    if array.ndim == 0:
        return operator.itemgetter(0), (array[None],)
    remake = constant if _core.is_constant(array) else asarray
    return functools.partial(remake, device=array.device), (to_numpy(array).copy(),)


def aligned(elements: Array, code: int) -> Array:
    """A read-only copy of misaligned elements, whose bytes are along the last axis."""
    with paused():
        return _core.read_only_alias(copy_on_device(elements), code)


def negated(tensor: Any) -> Array:
    """A read-only copy of a tensor that PyTorch has yet to negate."""
    with paused():
        copy = _core.import_array(tensor.detach().resolve_neg())
        return _core.read_only_alias(copy, type_code(copy.dtype))


def dlpack_capsule(obj: ArrayLike, stream: int | None) -> object:
    options = {} if stream is None else {"stream": stream}
    try:
        with on_device_of(obj):
            try:
                return obj.__dlpack__(max_version=(1, 0), **options)
            except TypeError:  # The producer predates DLPack 1.0.
                return obj.__dlpack__(**options)
    except BufferError as error:
        raise TypeMismatchError(f"cannot use the {type(obj).__name__}: {error}") from None
