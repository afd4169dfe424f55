"""The built-in ops.

Each takes Arrays or anything that `asarray` can wrap. `out` is written in place and returned; None
allocates it. `label` names the op in messages and profiles.
"""

import operator
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from reprise import _core
from reprise._arrays import copy_on_device, to_numpy
from reprise._core import Array, Op, Role
from reprise._errors import TypeMismatchError
from reprise._types import ArrayLike, ShapeLike, SizeLike, choice_code, type_code

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

# The package exports these, and a frozen function records them.
__all__ = [
    "argsort",
    "compress",
    "copy",
    "empty",
    "fill",
    "full",
    "matmul",
    "mkperm",
    "prefix_reduce",
    "reduce",
    "sort",
    "zeros",
]

_FILL: "Op[Array]" = Op("fill", (Role.WRITTEN, Role.NUMBER))
_REDUCE: "Op[Array]" = Op("reduce", (Role.DESTINATION, Role.ARRAY, Role.OPTIONAL_SIZE))
_PREFIX_REDUCE: "Op[Array]" = Op(
    "prefix reduce", (Role.DESTINATION, Role.ARRAY, Role.OPTIONAL_SIZE)
)
_COMPRESS: "Op[Array]" = Op("compress", (Role.ARRAY, Role.WRITTEN))
_MKPERM: "Op[tuple[Array, Array]]" = Op(
    "mkperm", (Role.DESTINATION, Role.DESTINATION, Role.ARRAY, Role.SIZE)
)
_SORT: "Op[Array]" = Op("sort", (Role.DESTINATION, Role.ARRAY))
_ARGSORT: "Op[Array]" = Op("argsort", (Role.DESTINATION, Role.ARRAY))

Operator: TypeAlias = Literal["add", "mul", "min", "max", "and", "or"]
_OPERATORS = ("add", "mul", "min", "max", "and", "or")
NanPolicy: TypeAlias = Literal["propagate", "ignore"]


def empty(width: ShapeLike, dtype: "DTypeLike", device: str | None = None) -> Array:
    """An array of that width or shape, whose contents are unspecified until an op writes them.

    A dtype that has a shape, as a vector's `Param.element` does, adds those axes, as in NumPy.
    """
    if isinstance(dtype, np.dtype) and dtype.subdtype is not None:
        extents = width if isinstance(width, tuple | list) else (width,)
        width, dtype = (*extents, *dtype.shape), dtype.base
    return _core.empty(width, type_code(dtype), None if device is None else str(device))


def fill(out: ArrayLike, value: Any, *, label: str | None = None) -> Array:
    """Sets every element of `out` to a number or a size, and returns it."""
    return _FILL.issue((), (out, value), label)


def full(
    width: ShapeLike,
    value: Any,
    dtype: "DTypeLike",
    device: str | None = None,
    *,
    label: str | None = None,
) -> Array:
    """A new array of that width or shape, with `value` in every element."""
    return fill(empty(width, dtype, device), value, label=label)


def zeros(
    width: ShapeLike, dtype: "DTypeLike", device: str | None = None, *, label: str | None = None
) -> Array:
    """A new array of that width or shape, with 0 or False in every element."""
    out = empty(width, dtype, device)
    return fill(out, False if out.dtype.kind == "b" else 0, label=label)


def copy(src: ArrayLike, out: ArrayLike | None = None, *, label: str | None = None) -> Array:
    """Copies `src` to `out`, which may overlap it or be on another device."""
    if out is None:
        return copy_on_device(src, None, label)
    source, destination = _core.import_array(src), _core.import_array(out)
    if destination.device == source.device:
        return copy_on_device(source, destination, label)
    host = to_numpy(source)
    if destination.dtype != host.dtype:
        raise TypeMismatchError(f"cannot copy {host.dtype} to an array of {destination.dtype}")
    return _core.upload(destination, np.ascontiguousarray(host), label)


def _reducer(
    op: Operator, axis: int | None, dtype: "DTypeLike | None", nan: NanPolicy
) -> tuple[int, ...]:
    """The attributes that a reduction and a scan share."""
    always = (choice_code("op", op, _OPERATORS), choice_code("nan", nan, ("propagate", "ignore")))
    if axis is None:
        return (*always, 0) if dtype is None else (*always, 1, type_code(dtype))
    if dtype is None:
        return (*always, 2, operator.index(axis))
    return (*always, 3, type_code(dtype), operator.index(axis))


def reduce(
    x: ArrayLike,
    op: Operator = "add",
    block: SizeLike | None = None,
    *,
    axis: int | None = None,
    dtype: "DTypeLike | None" = None,
    nan: NanPolicy = "propagate",
    out: ArrayLike | None = None,
    label: str | None = None,
) -> Array:
    """Reduces `x` to one element, to one for each run of `block` elements, or along `axis`.

    The last block may be short. An empty axis or whole array gives the identity. Floats take every
    operator but "and" and "or".

    The result has the type of `x`, or a `dtype` that holds all its values, and a sum of bools is
    int64. Types under 32 bits are computed in 32. An int8, int16 or int32 sum or product that does
    not fit raises DataError; other integers wrap. "min" and "max" give NaN if there is one, and
    with `nan="ignore"` leave NaNs out.
    """
    return _REDUCE.issue(_reducer(op, axis, dtype, nan), (out, x, block), label)


def prefix_reduce(
    x: ArrayLike,
    op: Operator = "add",
    exclusive: bool = False,
    reverse: bool = False,
    block: SizeLike | None = None,
    *,
    axis: int | None = None,
    dtype: "DTypeLike | None" = None,
    nan: NanPolicy = "propagate",
    out: ArrayLike | None = None,
    label: str | None = None,
) -> Array:
    """The running reduction of `x`, started afresh every `block` elements. `out` may be `x`.

    Along an `axis` the result has the shape of `x`. Without one it takes the elements in C order,
    and has one axis. Types, overflow and NaNs are as for `reduce`.
    """
    attributes = (*_reducer(op, axis, dtype, nan), 1 if exclusive else 0, 1 if reverse else 0)
    return _PREFIX_REDUCE.issue(attributes, (out, x, block), label)


def compress(mask: ArrayLike, *, out: ArrayLike | None = None, label: str | None = None) -> Array:
    """The ascending uint32 indices of a bool array's true entries.

    While recording, the result's width is a run-time count: ops accept it, but it cannot be read.
    `out` is at least as wide as the mask. The result is then a view of its start, and the rest of
    it is left alone.
    """
    return _COMPRESS.issue((), (mask,) if out is None else (mask, out), label)


def mkperm(
    keys: ArrayLike,
    buckets: SizeLike,
    *,
    out: tuple[ArrayLike | None, ArrayLike | None] = (None, None),
    label: str | None = None,
) -> tuple[Array, Array]:
    """Groups integer keys in [0, buckets) by value.

    Returns the stable uint32 permutation, and the `buckets + 1` offsets at which its groups start.
    """
    permutation, offsets = out
    return _MKPERM.issue((), (permutation, offsets, keys, buckets), label)


def sort(
    keys: ArrayLike,
    *,
    descending: bool = False,
    out: ArrayLike | None = None,
    label: str | None = None,
) -> Array:
    """All the elements of `keys` in order, as a flat array. `out` may be `keys`.

    Keys that tie keep their order in both directions. The two zeros tie, and so do all NaNs, which
    come last in both.
    """
    return _SORT.issue((1 if descending else 0,), (out, keys), label)


def argsort(
    keys: ArrayLike,
    *,
    descending: bool = False,
    out: ArrayLike | None = None,
    label: str | None = None,
) -> Array:
    """The uint32 indices, counted in C order, of the elements that `sort` gives."""
    return _ARGSORT.issue((1 if descending else 0,), (out, keys), label)


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    *,
    bias: ArrayLike | None = None,
    out: ArrayLike | None = None,
    tf32: bool = False,
    openmp: bool = False,
    label: str | None = None,
) -> Array:
    """`a @ b + bias`, with NumPy's rules for vectors, batches and broadcasting.

    All hold float16, bfloat16, float32 or float64, and `out` overlaps none of the others. With
    `tf32`, CUDA may round float32 factors to 11 bits. With `openmp`, the CPU uses the calling
    thread's OpenMP team, as PyTorch does, in place of Reprise's workers.
    """
    return _core.matmul(out, a, b, bias, bool(tf32), bool(openmp), label)


def multiply(a: Any, b: Any) -> Any:
    """`@`, where either side is an Array."""
    if not (_core.is_any_array(a) and _core.is_any_array(b)):
        return NotImplemented
    return _core.matmul(None, a, b, None, False, False, None)
