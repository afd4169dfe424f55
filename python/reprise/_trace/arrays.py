"""What a body may do with an array, other than give it to an op."""

import dataclasses
import operator
import types
from typing import TYPE_CHECKING, Any

from reprise import _core
from reprise._core import Array
from reprise._direct import ARRAY_ATTRIBUTES as ARRAY_ATTRIBUTES
from reprise._direct import means_array_view
from reprise._frameworks import is_tensor
from reprise._interpreter import MISSING
from reprise._numbers import is_tracked, read_all
from reprise._steps import Call, Check
from reprise._trace.models import models
from reprise._trace.state import Outer
from reprise._values import is_plain_class, is_value

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace

# Methods of other libraries' arrays that a step can call again. These read no element,
_WITHOUT_GRADIENT = {
    *"size dim numel stride element_size is_contiguous is_floating_point __len__ detach".split()
}
_OF_LAYOUT = {*_WITHOUT_GRADIENT, "view", "t", "transpose", "squeeze", "unsqueeze"}
# these may copy them,
_REARRANGING = {
    *"reshape ravel flatten contiguous __getitem__".split(),
    *"copy astype clone to cpu float double half int long".split(),
}
# and these give them to Python.
_READING = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__"}
_SUMMARISING = {"sum", "min", "max", "mean", "any", "all"}


@dataclasses.dataclass(eq=False)
class View:
    """A view of the caller's array, whose class and sizes may differ between replays."""

    source: Outer
    # What has been applied to the source, as `make_view` takes it.
    operations: tuple[tuple[str, tuple[Any, ...] | None], ...]
    array: Array
    # For a source that requires gradients, whether PyTorch tracked them when it was made.
    grad_mode: bool | None
    # What `as_found` has made of it.
    found: Any = None


def source_of(trace: "Trace", value: Any) -> Outer | None:
    """The caller's array that it is, or is a view of."""
    outer = value.source if type(value) is View else trace.state.outer(value)
    return outer if outer is not None and outer.is_array else None


def as_found(trace: "Trace", value: Any) -> Any:
    """For a View, the object of its source's class that steps make. That reads its sizes."""
    if type(value) is not View:
        return value
    if trace.class_of(value) is Array:
        return value.array
    if value.found is None:
        if value.grad_mode is not None and value.grad_mode != trace.is_grad_enabled():
            trace.give_up(f"keeps a view of {value.source.name} past a change of the gradient mode")
        found = value.source.value
        for name, args in value.operations:
            outer: Any = trace.state.outer(found)
            if args is None:
                found = trace.state.attribute(outer, name)
            else:
                found = rearrange(trace, outer, getattr(type(found), name), args, {})
        value.found = found
    return value.found


def is_array(trace: "Trace", value: Any) -> bool:
    """NumPy arrays that the body made do not count."""
    if type(value) is Array or type(value) is View:
        return True
    outer = trace.state.outer(value)
    return outer is not None and outer.is_array


def check_identity(trace: "Trace", value: Any) -> None:
    """To be called when the body may tell the array from others by which object it is."""
    if id(value) in trace.stand_ins:
        trace.give_up("asks which array an entry of a loop's state is")


def for_ops(trace: "Trace", value: Any) -> Array:
    """The Array that the recording knows for it."""
    outer = trace.state.outer(value)
    if outer is None or not outer.is_array:
        return value.array if type(value) is View else value
    return trace.with_ops(trace.inputs.view_of, input_for(trace, outer))  # type: ignore[no-any-return]


def wrapped(trace: "Trace", value: Any) -> Array:
    """`for_ops`, where the body gets hold of the Array."""
    array = for_ops(trace, value)
    if type(value) is View and not _core.is_contiguous(array):
        trace.has_wrapped_strides = True
    return array


def check_reshape(trace: "Trace", array: Array) -> None:
    """A plain call finds another library's view contiguous whenever its numbers happen to be."""
    if trace.has_wrapped_strides and not _core.is_contiguous(array):
        trace.give_up("reshapes a slice of another library's array, which may or may not copy it")


def input_for(trace: "Trace", outer: Outer) -> Outer:
    """What a replay is to take for the array, since it is outside the body's own `no_grad`."""
    if trace.grad_mode and requires_grad(outer.value) and not trace.is_grad_enabled():
        return without_gradient(trace, outer)
    return outer


def memory_of(trace: "Trace", value: Any) -> Array:
    """`for_ops`, whether or not it is a tensor that requires gradients."""
    outer = trace.state.outer(value)
    return for_ops(trace, value if outer is None else without_gradient(trace, outer).value)


def without_gradient(trace: "Trace", outer: Outer) -> Outer:
    """The array, or what `detach` gives if it is a tensor that requires gradients."""
    if not requires_grad(outer.value):
        return outer
    detached = trace.call(trace.call(getattr, outer.value, "detach"))
    return trace.state.outer(detached)  # type: ignore[return-value]


def requires_grad(array: Any) -> bool:
    return getattr(array, "requires_grad", False) is True


def attribute(trace: "Trace", value: Any, name: str) -> Any:
    """`MISSING` leaves it to the array's class."""
    outer = source_of(trace, value)
    if name in ("dtype", "device") and outer is not None:
        found = trace.state.attribute(outer, name)
        return getattr(for_ops(trace, value), name) if found is MISSING else found
    if name == "read_only" and (outer is not None or _core.has_owner(value)):
        if outer is None:
            trace.give_up("asks whether a view of an input is read-only")
        return trace.state.call(_is_read_only, (outer,), f"{outer.name}.read_only")
    if name in ("width", "dtype", "device", "read_only"):
        return getattr(for_ops(trace, value), name)
    if name == "view":
        return types.MethodType(Array.view, value)
    if name in ARRAY_ATTRIBUTES:
        cls = Array if type(value) is Array else trace.class_of(value)
        if cls is Array or not hasattr(cls, name):
            return types.MethodType(getattr(Array, name), value)
    return MISSING


def _is_read_only(array: Any) -> bool:
    return _core.import_array(array).read_only


@models(Array.view)
def _view(trace: "Trace", _: Any, array: Any, *args: Any, **kwargs: Any) -> Any:
    source = source_of(trace, array)
    if (
        source is None
        or type(source.value) is Array
        or means_array_view(source.value, args, kwargs)
    ):
        if len(args) == 2:
            trace.class_of(array)  # To a tensor, those would be a shape.
        named = {name: as_size(trace, each) for name, each in kwargs.items()}
        bounds = [as_size(trace, each) for each in args]
        if for_ops(trace, array).ndim != 1:
            check_reshape(trace, wrapped(trace, array))
        return trace.with_ops(for_ops(trace, array).view, *bounds, **named)
    outer: Any = trace.state.outer(as_found(trace, array))
    return watch(trace, outer, trace.class_of(array).view, args, kwargs)  # type: ignore[attr-defined]


def as_size(trace: "Trace", value: Any) -> Any:
    """An index, a bound or an extent that native code can take."""
    is_ready = is_tracked(value) or is_plain_class(type(value))
    return value if is_ready else trace.call(operator.index, value)


@models(Array.numpy, Array.item, Array.wait)
def refuse_reading(trace: "Trace", _: Any, array: Any) -> None:
    _core.check_readable(for_ops(trace, array))


def method(trace: "Trace", function: Any, array: Any, args: Any, kwargs: Any) -> Any:
    """A native method of an array. `MISSING` if no step can stand for it."""
    name, outer = function.__name__, trace.state.outer(array)
    if name in _READING and (outer is None or outer.is_argument or type(array) is Array):
        if outer is not None and outer.is_derived:
            trace.give_up(f"reads {outer.name} on the host")
        refuse_reading(trace, function, array)
    if outer is None or (name in _SUMMARISING and outer.is_argument):
        return MISSING
    if name in _READING | _SUMMARISING:
        trace.host.note_read(outer)
    elif name in _REARRANGING:
        return rearrange(trace, outer, function, args, kwargs)
    elif name not in _OF_LAYOUT:
        return MISSING
    return watch(trace, outer, function, args, kwargs)


def rearrange(trace: "Trace", outer: Outer, function: Any, args: Any, kwargs: Any) -> Any:
    """`watch` for a function that gives a view or a copy of the array, or one of its elements."""
    result = watch(trace, outer, function, args, kwargs, may_be_new=True)
    if outer.is_argument and not is_array(trace, result):
        trace.give_up(f"reads an element of {outer.name} on the host")
    trace.host.note_read(outer, result)
    return result


def read_bounds(value: Any) -> Any:
    """`read_all`, also inside slices."""
    if type(value) is slice:
        return slice(*read_all((value.start, value.stop, value.step)))
    return tuple(map(read_bounds, value)) if type(value) is tuple else read_all(value)


def watch(
    trace: "Trace", outer: Outer, function: Any, args: Any, kwargs: Any, *, may_be_new: bool = False
) -> Any:
    """Makes a step of `function(array, *args, **kwargs)`, which must change nothing."""
    operands, keywords = read_bounds(tuple(args)), read_bounds(tuple(kwargs.items()))
    called = function.__name__
    if not is_value(operands, 3) or not is_value(keywords, 3):
        trace.give_up(f"calls {outer.name}.{called} with an object")
    trace.state.require(outer, Check.TYPE, type(outer.value))
    shown = ", ".join(map(repr, operands))
    names = {"__getitem__": f"{outer.name}[{shown}]", "detach": outer.name}
    # A replay takes the step outside the body's own `no_grad`.
    has_own_mode = trace.grad_mode is not None and trace.grad_mode != trace.is_grad_enabled()
    needs_mode = has_own_mode and called not in _WITHOUT_GRADIENT and is_tensor(outer.value)
    if keywords or needs_mode:
        function = Call(function, keywords, trace.is_grad_enabled() if needs_mode else None)
    is_size = outer.is_argument and called in ("numel", "size")
    take = trace.state.call_anew if may_be_new else trace.state.call
    name = names.get(called, f"{outer.name}.{called}({shown})")
    result = take(function, (outer, *operands), name, is_size)
    inner = trace.state.outer(result)
    if inner is not None and inner.is_array and inner is not outer:
        inner.is_argument, inner.is_derived = inner.is_argument or outer.is_argument, True
        if may_be_new and trace.body_depth and not trace.host.is_view(result, outer):
            trace.give_up(f"makes {name} on the host inside a loop or a branch")
    return result
