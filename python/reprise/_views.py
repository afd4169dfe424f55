"""NumPy's rules for an Array's views. No size is compared, so a recording gains no guard."""

import functools
import operator
from typing import Any

import numpy as np

from reprise import _core
from reprise._arrays import asarray, copy_on_device
from reprise._core import Array
from reprise._errors import ArgumentError, TypeMismatchError
from reprise._kernel import Kernel
from reprise._numbers import Size, ceil_div, is_tracked, maximum, minimum, require
from reprise._ops import fill
from reprise._types import type_code

_ASSIGN = "template <class T> void assign(T value, rp::Out<T> element) { element = value; }"
# By rp_type.
_KERNEL_TYPES = """
    bool int8_t uint8_t int16_t uint16_t int32_t uint32_t int64_t uint64_t rp::half float double
    rp::bfloat16
""".split()


def is_integer(value: Any) -> bool:
    """To NumPy, a bool in an index is a mask."""
    cls = type(value)
    return cls is Size or (issubclass(cls, int | np.integer) and cls is not bool)


def _integer(value: Any) -> Any:
    """An int that sums cannot overflow with, or a Size whose class does not wrap."""
    if type(value) is Size:
        return Size(value)
    try:
        return max(-(2**62), min(operator.index(value), 2**62))
    except TypeError:
        raise TypeMismatchError(
            "an index is made of integers, slices, None and ..., not of a "
            f"{type(value).__name__}; gather other elements in a kernel"
        ) from None


def _is_constant(size: Any, number: int) -> bool:
    return type(size) is int and size == number


def _is_negative(size: Any) -> Any:
    """1 or 0."""
    return minimum(maximum(-size, 0), 1)


def _position(bound: Any, extent: Any, lowest: Any, highest: Any) -> Any:
    """Where Python's slicing puts a bound."""
    if type(bound) is Size:
        return minimum(maximum(bound + _is_negative(bound) * extent, lowest), highest)
    if bound < 0:
        return maximum(extent + bound, lowest)
    return 0 if bound == 0 and _is_constant(lowest, 0) else minimum(bound, highest)


def _range(extent: Any, part: slice) -> tuple[Any, Any, Any]:
    """The first index, the count and the step."""
    start, stop = (None if each is None else _integer(each) for each in (part.start, part.stop))
    step = 1 if part.step is None else _integer(part.step)
    if type(step) is Size:
        require(step, "!=", 0)
        back = _is_negative(step)
        lowest, highest = -back, extent - back
        first, end = back * (extent - 1), extent - back * (extent + 1)
    elif step > 0:
        lowest, highest, first, end = 0, extent, 0, extent
    elif step < 0:
        lowest, highest, first, end = -1, extent - 1, extent - 1, -1
    else:
        raise ArgumentError("a slice's step cannot be 0")
    first = first if start is None else _position(start, extent, lowest, highest)
    end = end if stop is None else _position(stop, extent, lowest, highest)
    if not _is_constant(step, 1):
        return first, maximum(ceil_div(end - first, step), 0), step
    if _is_constant(first, 0):
        return 0, end, 1
    return first, end - first if stop is None else maximum(end - first, 0), 1


def _slice(array: Array, axis: int, extent: Any, part: slice) -> Array:
    has_unit_step = part.step is None or _is_constant(part.step, 1)
    if has_unit_step and part.start is None and part.stop is None:
        return array
    if has_unit_step and type(extent) is int:
        try:
            first, end, _ = part.indices(extent)
        except TypeError:
            pass  # `_range` says what is wrong.
        else:
            return _core.slice_axis(array, axis, first, max(end - first, 0), 1)
    return _core.slice_axis(array, axis, *_range(extent, part))


def _select(array: Array, axis: int, extent: Any, index: Any, given_axis: int) -> Array:
    if isinstance(index, bool | np.bool_):
        raise TypeMismatchError("an index cannot be a bool; rp.compress takes a mask")
    index = _integer(index)
    if type(extent) is int and not -extent <= operator.index(index) < extent:
        raise IndexError(f"index {index} is out of range for axis {given_axis} of extent {extent}")
    if type(index) is Size:
        index = index + _is_negative(index) * extent
    elif index < 0:
        index = extent + index
    return _core.select(array, axis, index)


def subscript(array: Array, index: Any) -> Array:
    shape = array.shape
    if type(index) is slice and shape and (view := _slice(array, 0, shape[0], index)) is not array:
        return view
    parts = index if isinstance(index, tuple) else (index,)
    indexed = sum(part is not None and part is not Ellipsis for part in parts)
    if indexed > len(shape):
        raise IndexError(f"the array has {len(shape)} axes, but the index has {indexed}")
    if sum(part is Ellipsis for part in parts) > 1:
        raise IndexError("an index can have only one ...")
    # The next axis of the array, and its place in the view.
    view, given, axis = array, 0, 0
    new_axes: list[int] = []
    for part in parts:
        if part is None:
            new_axes.append(axis + len(new_axes))
        elif part is Ellipsis:
            given, axis = given + len(shape) - indexed, axis + len(shape) - indexed
        elif type(part) is slice:
            view = _slice(view, axis, shape[given], part)
            given, axis = given + 1, axis + 1
        else:
            view = _select(view, axis, shape[given], part, given)
            given += 1
    view = functools.reduce(_core.add_axis, new_axes, view)
    return _core.permute(array, range(len(shape))) if view is array else view


def unpacked(args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Extents or axes come one by one, or as a sequence."""
    return tuple(args[0]) if len(args) == 1 and isinstance(args[0], tuple | list) else args


def reshape(array: Array, args: tuple[Any, ...]) -> Array:
    return _core.reshape(array, unpacked(args))


def ravel(array: Array) -> Array:
    return _core.reshape(array, -1)


def transpose(array: Array) -> Array:
    return _core.permute(array, range(array.ndim)[::-1])


def permute(array: Array, args: tuple[Any, ...]) -> Array:
    rank, axes = array.ndim, [operator.index(each) for each in unpacked(args)]
    order = [axis + rank if axis < 0 else axis for axis in axes]
    if sorted(order) != list(range(rank)):
        raise ArgumentError(f"{tuple(axes)} does not name each of {rank} axes once")
    return _core.permute(array, order)


@functools.cache
def _assignment(code: int, device: str) -> Kernel:
    return Kernel(_ASSIGN, f"assign<{_KERNEL_TYPES[code]}>", device=device)


def assign(array: Array, index: Any, value: Any) -> None:
    view, code = subscript(array, index), type_code(array.dtype)
    holds_records = code >= len(_KERNEL_TYPES)
    if is_tracked(value) or isinstance(value, int | float | np.generic) and not holds_records:
        fill(view, value)
        return
    source = asarray(value, view.dtype, device=view.device)
    while source.ndim > view.ndim:
        require(source.shape[0], "==", 1)
        source = _core.select(source, 0, 0)
    if holds_records:  # No kernel can name the type.
        if source.ndim != view.ndim:
            raise ArgumentError("records are not broadcast, so the value needs the view's shape")
        for given, needed in zip(source.shape, view.shape, strict=True):
            require(given, "==", needed)
        copy_on_device(source, view)
    elif not _core.is_recording() and source.shape == view.shape:
        copy_on_device(source, view)
    else:
        # The value may overlap the view. Where it cannot, a recording drops the copy.
        kernel = _assignment(code, view.device)
        kernel(copy_on_device(source), view, shape=view.shape)
