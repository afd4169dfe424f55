"""Native functions whose result depends on the values of their arguments alone."""

import bisect
import enum
import itertools
import re
import struct
import types
from typing import TYPE_CHECKING, Any

import numpy as np

from reprise import _core
from reprise._frameworks import IMITATING, MEASURING, REARRANGING
from reprise._interpreter import MISSING
from reprise._numbers import is_tracked, read_all
from reprise._trace import arrays, contents
from reprise._trace.host import MOST_ELEMENTS
from reprise._trace.models import models, models_methods
from reprise._trace.state import Outer
from reprise._values import is_mutable_class, is_plain_class

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace

_NUMPY = """
    all allclose any append arange argmax argmin argsort around array array_equal asarray
    ascontiguousarray atleast_1d broadcast_to can_cast clip column_stack concatenate convolve copy
    count_nonzero cross cumprod cumsum diag diff dot dtype einsum empty empty_like eye finfo
    flatnonzero flip frombuffer fromiter full full_like geomspace hstack identity iinfo inner interp
    isclose isscalar issubdtype kron linspace logspace max mean median meshgrid min ndim nonzero
    ones ones_like outer pad polyval prod promote_types ravel repeat reshape result_type roll round
    searchsorted shape size sort squeeze stack std sum take tile trace transpose tril triu unique
    var vstack where zeros zeros_like
"""


_CHANGING = {
    *"__setitem__ fill put sort partition".split(),
    *(f"__i{name}__" for name in "add sub mul truediv floordiv mod pow and or xor".split()),
}


def plain(trace: "Trace", value: Any) -> Any:
    """The value in a form that runs no Python code and has been read whole, or else gives up."""
    value = arrays.as_found(trace, value)
    cls, outer = type(value), trace.state.outer(value)
    if is_plain_class(cls):
        return value
    if is_tracked(value):
        return read_all(value)
    if cls in (tuple, list, set, frozenset):
        return cls(plain(trace, each) for each in contents.opened(trace, value))
    if cls is dict:
        return dict(plain(trace, list(contents.opened(trace, value).items())))
    if cls is slice:
        return slice(*plain(trace, (value.start, value.stop, value.step)))
    if _runs_no_python(value):
        return value
    if cls is _core.Array:
        arrays.refuse_reading(trace, None, value)
    if outer is not None and cls is np.ndarray and not outer.is_argument:
        return trace.host.copy_of(outer)
    if outer is None and cls in (np.ndarray, re.Match) and not _holds_objects(value):
        return value
    if outer is None and (cls in contents.VIEWS or contents.is_own_iterator(trace, value)):
        items = (plain(trace, each) for each in value)
        return list(items) if cls in contents.VIEWS else items
    what = outer.name if outer else f"a {trace.class_of(value).__name__}"
    return trace.give_up(f"gives {what} to native code")


def _runs_no_python(value: Any) -> bool:
    """For a class, a ufunc or an enumerator."""
    cls = type(value)
    if cls is type:
        return not is_mutable_class(value)
    if cls is np.ufunc:  # Unless it is from `np.frompyfunc`.
        return not value.__name__.endswith("(vectorized)")
    if type(cls) is not enum.EnumMeta:
        return False
    own = (base for base in cls.__mro__ if base.__module__ not in ("enum", "builtins", "re"))
    hooks = (each for base in own for name, each in vars(base).items() if name.startswith("__"))
    return not any(type(each) is types.FunctionType and each.__module__ != "enum" for each in hooks)


def _holds_objects(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.hasobject


@models(
    ascii, bin, bytes, chr, complex, hex, oct, ord, range, "math.*", "math.integer.*", "cmath.*"
)
@models(struct.pack, struct.unpack, struct.calcsize, re.compile, re.escape)
@models(re.match, re.fullmatch, re.search, re.sub, re.split, re.findall)
@models(itertools.count, bisect.bisect_left, bisect.bisect_right, int.from_bytes)
@models(np.linalg.norm, np.linalg.inv, np.linalg.solve)
@models(
    *(getattr(np, name) for name in _NUMPY.split()), *set(np.sctypeDict.values()) - {np.object_}
)
@models_methods("plain", re.Match, np.ufunc, np.generic, np.dtype)
def call(trace: "Trace", function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Gives the function its arguments in plain form."""
    result = trace.natively(
        function,
        *[plain(trace, each) for each in args],
        **{name: plain(trace, each) for name, each in kwargs.items()},
    )
    if type(result) in (np.finfo, np.iinfo):  # NumPy keeps these for later calls.
        trace.state.constant(result, f"np.{type(result).__name__}({result.dtype})")
    return result


@models((np.ufunc,))
def _call_ufunc(trace: "Trace", ufunc: Any, /, *args: Any, **kwargs: Any) -> Any:
    return call(trace, plain(trace, ufunc), *args, **kwargs)


def _is_copied(outer: Outer) -> bool:
    """Whether NumPy computes with a copy of it, so that the results are the body's own."""
    array = outer.value
    return type(array) is np.ndarray and not outer.is_argument and array.size <= MOST_ELEMENTS


def _functions(names: tuple[str, ...]) -> list[Any]:
    return [getattr(np, name[6:]) if name.startswith("numpy.") else name for name in names]


@models(*_functions((*MEASURING, *REARRANGING, *IMITATING)))
def _call_on_array(trace: "Trace", function: Any, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    name = f"{function.__module__}.{function.__name__}"
    if not kwargs and arrays.is_array(trace, value) and trace.class_of(value) is np.ndarray:
        if function in (np.shape, np.size, np.ndim) and not args:
            return trace.call(getattr, value, function.__name__)
        if (function, len(args)) in ((np.ravel, 0), (np.reshape, 1)):
            return trace.call(trace.call(getattr, value, function.__name__), *args)
    value = arrays.as_found(trace, value)
    outer = trace.state.outer(value)
    if outer is None or not outer.is_array or type(value) is _core.Array:
        if not name.startswith("numpy."):
            trace.give_up(f"calls {name}")
    elif name in REARRANGING:
        return arrays.rearrange(trace, outer, function, args, kwargs)
    elif name in MEASURING or not _is_copied(outer):
        return arrays.watch(trace, outer, function, args, kwargs, may_be_new=name in IMITATING)
    return call(trace, function, value, *args, **kwargs)


@models_methods(np.ndarray)
def _numpy_method(trace: "Trace", method: Any, array: Any, /, *args: Any, **kwargs: Any) -> Any:
    name, outer = method.__name__, trace.state.outer(array)
    is_copy = name in ("copy", "astype") and outer is not None and _is_copied(outer)
    if arrays.is_array(trace, array) and not (is_copy and "copy" not in kwargs):
        if (result := arrays.method(trace, method, array, args, kwargs)) is not MISSING:
            return result
    if name in ("tofile", "dump", "setflags", "resize"):
        trace.give_up(f"calls ndarray.{name}")
    # `Host.check` notices the rarer ways, but cannot name the line.
    if outer is not None and name in _CHANGING:
        trace.give_up(f"changes {outer.name} on the host")
    return call(trace, method, array, *args, **kwargs)
