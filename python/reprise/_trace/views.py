"""Shapes and views of arrays, as sizes and views that the recording follows.

Another library's array is treated so wherever its own rules are those of an Array. Each function
gives `MISSING` for the rest, which are left to the array's class.
"""

import functools
import operator
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from reprise import _core, _views
from reprise._core import Array
from reprise._frameworks import has_own_rules, is_tensor
from reprise._interpreter import MISSING
from reprise._numbers import is_tracked
from reprise._trace import arrays, contents
from reprise._trace.arrays import View
from reprise._trace.models import models
from reprise._trace.state import Outer

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace


def _transpose_tensor(array: Array, first: Any, second: Any) -> Array:
    order = list(range(array.ndim))
    order[first], order[second] = order[second], order[first]
    return array.permute(order)


def _unsqueeze(array: Array, axis: Any) -> Array:
    return _core.add_axis(array, range(array.ndim + 1)[axis])


def _view_tensor(array: Array, *shape: Any) -> Array:
    _ = array.strides  # So that replays need a contiguous one, of which any shape is a view.
    return array.reshape(*shape)


# What the methods of arrays do, in terms of an Array.
_Methods = dict[str, Callable[..., Any]]
_COMMON: _Methods = {"reshape": Array.reshape, "ravel": Array.ravel, "permute": Array.permute}
_OF_NUMPY: _Methods = {"transpose": lambda array, *axes: array.permute(*axes) if axes else array.T}
_OF_TENSORS: _Methods = {
    "size": lambda array, axis=slice(None): array.shape[axis],
    "numel": lambda array: array.width,
    "dim": lambda array: array.ndim,
    "flatten": Array.ravel,
    "view": _view_tensor,
    "transpose": _transpose_tensor,
    "unsqueeze": _unsqueeze,
}
_RESHAPING = {"reshape", "ravel", "flatten", "view"}
_ATTRIBUTES = ("shape", "ndim", "T")


def is_followed(trace: "Trace", value: Any) -> bool:
    """Whether the Array that ops get for it has the same shape and views. A replay's then must."""
    outer = trace.state.outer(value)
    if outer is None or not outer.is_array:
        return True
    if has_own_rules(value):
        return False
    taken = arrays.input_for(trace, outer)
    return trace.inputs.can_take(taken) and trace.with_ops(trace.inputs.follow, taken)


def _class_now(trace: "Trace", value: Any) -> type:
    """Unlike `class_of`, it asks nothing of replays."""
    source = arrays.source_of(trace, value)
    return Array if source is None else type(source.value)


def _view_of(trace: "Trace", value: Any, array: Array, name: str, args: Any) -> Any:
    """What the body gets for `array`, which that operation has made of the value."""
    source = arrays.source_of(trace, value)
    if source is None:
        return array
    if array.ndim == 0 and type(source.value) is not Array:
        trace.give_up("makes an array of no axes in another library, which ops take as one element")
    earlier = value.operations if type(value) is View else ()
    grad_mode = trace.is_grad_enabled() if arrays.requires_grad(source.value) else None
    return View(source, (*earlier, (name, args)), array, grad_mode)


def _methods_of(trace: "Trace", value: Any) -> _Methods:
    source = arrays.source_of(trace, value)
    if source is not None and is_tensor(source.value):
        return _OF_TENSORS
    return _OF_NUMPY if issubclass(_class_now(trace, value), np.ndarray) else {}


def attribute(trace: "Trace", value: Any, name: str) -> Any:
    cls = _class_now(trace, value)
    if name == "permute" and not hasattr(cls, name):
        trace.class_of(value)
        return types.MethodType(Array.permute, arrays.for_ops(trace, value))
    if not hasattr(cls, name):
        return MISSING
    if name == "as_strided" and trace.class_of(value) is Array:
        return types.MethodType(Array.as_strided, value)
    if name in _COMMON or name in _methods_of(trace, value):
        return types.MethodType(functools.partial(_call_method, name), value)
    # These two mean something else in other libraries.
    is_same = (name == "size" and issubclass(cls, np.ndarray)) or (name, cls) == ("strides", Array)
    if not (is_same or name in _ATTRIBUTES) or not is_followed(trace, value):
        return MISSING
    if is_same:
        trace.class_of(value)
    array = arrays.for_ops(trace, value)
    found = trace.with_ops(getattr, array, "width" if name == "size" else name)
    return _view_of(trace, value, found, name, None) if name == "T" else found


def length(trace: "Trace", value: Any) -> Any:
    if not is_followed(trace, value):
        outer: Any = trace.state.outer(value)
        return trace.state.call(len, (outer,), f"len({outer.name})")
    array = arrays.for_ops(trace, value)
    return trace.with_ops(getattr, array, "shape")[0] if array.ndim else len(array)


def _call_method(name: str, array: Any, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(array, name)(*args, **kwargs)


@models(_call_method)
def _method(trace: "Trace", _: Any, name: str, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not kwargs and (result := _follow_method(trace, value, name, args)) is not MISSING:
        return result
    if name == "view" or trace.class_of(value) is Array:
        return trace.call(getattr(Array, name), value, *args, **kwargs)
    return trace.call(trace.special_method(value, name), *args, **kwargs)


@models(Array.reshape, Array.ravel, Array.permute)
def _own_method(trace: "Trace", method: Any, value: Any, /, *args: Any) -> Any:
    if trace.class_of(value) is not Array:
        trace.give_up("calls a method of rp.Array on another class")
    sizes = [arrays.as_size(trace, each) for each in _views.unpacked(_opened(trace, args))]
    array = arrays.for_ops(trace, value)
    if method is not Array.permute:
        arrays.check_reshape(trace, array)
    return trace.with_ops(method, array, *sizes)


@models(Array.as_strided)
def _as_strided(trace: "Trace", method: Any, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    def sizes(given: Any) -> Any:
        (opened,) = _opened(trace, (given,))
        if type(opened) is tuple:
            return tuple(arrays.as_size(trace, each) for each in opened)
        return arrays.as_size(trace, opened)

    if trace.class_of(value) is not Array:
        trace.give_up("calls a method of rp.Array on another class")
    array = arrays.for_ops(trace, value)
    arrays.check_reshape(trace, array)
    named = {name: sizes(each) for name, each in kwargs.items()}
    return trace.with_ops(method, array, *map(sizes, args), **named)


def _opened(trace: "Trace", args: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(
        tuple(contents.opened(trace, each)) if issubclass(type(each), list | tuple) else each
        for each in args
    )


def _follow_method(trace: "Trace", value: Any, name: str, args: tuple[Any, ...]) -> Any:
    args = _opened(trace, args)
    sizes = _views.unpacked(args)
    if not all(map(_views.is_integer, sizes)) or (sizes and name in ("ravel", "flatten")):
        return MISSING
    if not is_followed(trace, value):
        return MISSING
    array, source = arrays.for_ops(trace, value), arrays.source_of(trace, value)
    is_copy = name in _RESHAPING and not _core.is_contiguous(array)
    if (is_copy or name not in _COMMON) and trace.class_of(value) is Array:
        return MISSING
    # A step repeats it as its class does it, but has to read the sizes.
    if is_copy and (
        name == "view" or (type(value) is not View and not any(map(is_tracked, sizes)))
    ):
        return MISSING
    result = trace.with_ops((_COMMON | _methods_of(trace, value))[name], array, *args)
    if is_copy and source is not None:
        _forbid_writes(trace, source, array, result)
    return _view_of(trace, value, result, name, args) if type(result) is Array else result


def _forbid_writes(trace: "Trace", source: Outer, original: Array, copy: Array) -> None:
    """Only a write could tell the copy from the view that another library may give in its place."""
    _core.set_owner(copy, lambda _: _core.announce_write(original))
    trace.host.note_unwritten(source)


def _index(trace: "Trace", index: Any, *, is_for_array: bool) -> tuple[Any, ...] | None:
    """Its parts in a form that native code can take, or None if it is not a basic index."""
    parts = []
    for part in index if type(index) is tuple else (index,):
        if type(part) is slice:
            part = slice(
                *(arrays.as_size(trace, each) for each in (part.start, part.stop, part.step))
            )
        elif is_for_array and part is not Ellipsis:
            part = arrays.as_size(trace, part)
        elif not (part is None or part is Ellipsis or _views.is_integer(part)):
            return None
        parts.append(part)
    return tuple(parts)


def subscript(trace: "Trace", value: Any, index: Any) -> Any:
    cls, source = _class_now(trace, value), arrays.source_of(trace, value)
    parts = _index(trace, index, is_for_array=cls is Array)
    if parts is None:
        return MISSING
    if source is not None and cls is not Array:
        rank = value.array.ndim if type(value) is View else getattr(value, "ndim", None)
        if all(map(_views.is_integer, parts)) and len(parts) == rank:
            return MISSING  # It is an element.
        steps = (each.step for each in parts if type(each) is slice and each.step is not None)
        if is_tensor(source.value) and not all(step > 0 for step in steps):
            return MISSING  # PyTorch refuses it.
    if not is_followed(trace, value):
        return MISSING
    part = trace.with_ops(operator.getitem, arrays.for_ops(trace, value), parts)
    if part.ndim == 0:
        trace.class_of(value)
    return _view_of(trace, value, part, "__getitem__", (parts[0] if len(parts) == 1 else parts,))


def assign(trace: "Trace", holder: Any, index: Any, value: Any) -> Any:
    if not issubclass(_class_now(trace, holder), Array | np.ndarray):
        return MISSING
    if (part := subscript(trace, holder, index)) is MISSING:
        return MISSING
    return trace.call(_views.assign, part, ..., value)
