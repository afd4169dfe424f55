"""Python's operators and conversions, which call special methods."""

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from reprise import _core, _numbers
from reprise._interpreter import MISSING
from reprise._numbers import Size, is_tracked, read_all
from reprise._trace import arrays, classes, contents, pure, views
from reprise._trace.attributes import in_class, name_in_errors, special
from reprise._trace.models import models, models_methods
from reprise._trace.state import CONTAINERS
from reprise._values import is_plain_class, is_unique, is_value

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace

_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul lshift rshift and or xor".split()
# For each, the name of the method that the right side may have instead.
_REFLECTED: dict[Any, tuple[str, str]] = {
    **{getattr(operator, f"__{name}__"): (name, f"r{name}") for name in _ARITHMETIC},
    **{
        getattr(operator, name): (name, other)
        for name, other in zip(
            "lt le eq ne gt ge".split(), "gt ge eq ne lt le".split(), strict=True
        )
    },
    divmod: ("divmod", "rdivmod"),
}
_IN_PLACE = {getattr(operator, f"__i{name}__"): name for name in _ARITHMETIC}
_CONVERSIONS: dict[Any, str] = {
    **{each: each.__name__ for each in (abs, int, float, round, str, repr, format)},
    **{each: each.__name__ for each in (math.floor, math.ceil, math.trunc)},
    **{getattr(operator, name): name for name in ("neg", "pos", "abs", "invert", "index")},
}
# Those that may give a tracked number another.
_COMPUTED = ("abs", "neg", "pos", "invert", "floor", "ceil", "trunc")
_DIVISIONS = (operator.floordiv, operator.mod, divmod)
_MAY_RAISE = (*_DIVISIONS, operator.truediv, operator.pow, operator.lshift, operator.rshift)
_NUMBERS = (bool, int, float, complex)


def _is_simple(value: Any) -> bool:
    return is_plain_class(type(value)) or is_tracked(value)


def _try(trace: "Trace", value: Any, name: str, other: Any) -> Any:
    """One side's method for an operator."""
    # Numbers know only each other, and the other side should get one without its being read.
    if is_tracked(value) or type(value) in _NUMBERS:
        is_known = is_plain_class(type(other)) or isinstance(other, _NUMBERS)
        if not is_known and not issubclass(value.__class__, np.generic):
            return NotImplemented
        value = read_all(value)
    if name in ("matmul", "rmatmul") and trace.class_of(value) is _core.Array:
        return trace.call(getattr(_core.Array, f"__{name}__"), value, other)
    method = special(trace, value, f"__{name}__")
    return NotImplemented if method is MISSING or method is None else trace.call(method, other)


@models(*_REFLECTED)
def _binary(trace: "Trace", function: Any, a: Any, b: Any) -> Any:
    if _is_simple(a) and _is_simple(b):
        if function in _MAY_RAISE and (is_tracked(a) or is_tracked(b)):
            trace.note_handlers()
        # In a recording, a division by zero is an error of Reprise's.
        may_fail = function in _DIVISIONS and Size in (type(a), type(b)) and trace.may_catch()
        call = trace.with_ops if may_fail else trace.natively
        return call(function, a, read_all(b) if type(a) in (str, bytes) else b)
    if function is operator.or_ and classes.is_type_hint(trace, (a, b)):
        return trace.natively(function, a, b)
    name, reflected = _REFLECTED[function]
    attempts = [(a, name, b), (b, reflected, a)]
    left, right = (type(each) if is_tracked(each) else trace.class_of(each) for each in (a, b))
    is_comparison = not reflected.startswith("r")
    if left is right and not is_comparison:
        attempts.pop()
    elif left is not right and left in right.__mro__:
        theirs, mine = (in_class(trace, each, f"__{reflected}__") for each in (right, left))
        attempts = attempts[::-1] if is_comparison or theirs is not mine else attempts
    for attempt in attempts:
        if (result := _try(trace, *attempt)) is not NotImplemented:
            return result
    if name in ("eq", "ne"):
        return _identical(trace, operator.is_, a, b) == (name == "eq")
    raise TypeError(f"neither side has {name}")


@models(pow)
def _power(trace: "Trace", function: Any, *args: Any) -> Any:
    if len(args) == 2:
        return _binary(trace, operator.pow, *args)
    return pure.call(trace, function, *args)


@models(*_IN_PLACE)
def _in_place(trace: "Trace", function: Any, a: Any, b: Any) -> Any:
    name = _IN_PLACE[function]
    if not _is_simple(a) and (result := _try(trace, a, f"i{name}", b)) is not NotImplemented:
        return result
    return _binary(trace, getattr(operator, f"__{name}__"), a, b)


@models(operator.is_, operator.is_not)
def _identical(trace: "Trace", function: Any, a: Any, b: Any) -> bool:
    return _is(trace, a, b) == (function is operator.is_)


def _is(trace: "Trace", a: Any, b: Any) -> bool:
    if a is None or b is None:
        return a is b
    if is_tracked(a) or is_tracked(b):
        if a is not b and trace.class_of(a) is trace.class_of(b):
            trace.give_up("tests numbers with `is`")
        return a is b
    if a is not b and arrays.is_array(trace, a) and arrays.is_array(trace, b):
        arrays.check_identity(trace, a)
        arrays.check_identity(trace, b)
    first, second = trace.state.origin(a), trace.state.origin(b)
    if first is not None and second is not None:
        if a is not b:
            trace.state.call(
                _core.are_distinct, (first, second), f"{first.name} is not {second.name}"
            )
        return a is b
    # Steps compare values by equality, which leaves open which of several equal objects one is.
    is_shared = type(a) is bool or is_unique(a) or (type(a) is int and -5 <= a <= 256)
    if type(a) is type(b) and not is_shared and type(a).__module__ not in ("torch", "numpy.dtypes"):
        is_copy = first is not None or second is not None
        if is_value(a) and is_value(b) and a == b or is_copy and type(a) is tuple:
            if a is not Ellipsis and a is not NotImplemented:
                trace.give_up(f"tests a {type(a).__name__} with `is`")
    return a is b


@models_methods((object, "__eq__"), (object, "__ne__"))
def _equal_by_default(trace: "Trace", method: Any, a: Any, b: Any) -> Any:
    if method.__name__ == "__eq__":
        return True if _is(trace, a, b) else NotImplemented
    equal = _try(trace, a, "eq", b)
    return equal if equal is NotImplemented else not _truth(trace, bool, equal)


@models_methods(*((object, f"__{name}__") for name in ("lt", "le", "gt", "ge")))
def _unordered(trace: "Trace", *_: Any) -> Any:
    return NotImplemented


@models(bool, operator.truth, operator.not_)
def _truth(trace: "Trace", function: Any, value: Any = False) -> bool:
    if _is_simple(value):
        return function(value)  # type: ignore[no-any-return]
    outer = trace.state.outer(value)
    if type(value) in CONTAINERS and outer is not None and not outer.is_changed:
        outer.is_surveyed = True
        return function(trace.state.call(bool, (outer,), f"bool({outer.name})"))  # type: ignore[no-any-return]
    if type(arrays.as_found(trace, value)) is _core.Array:
        arrays.refuse_reading(trace, function, value)
    for name in ("__bool__", "__len__"):
        if (method := special(trace, value, name)) is not MISSING:
            return function(trace.call(method))  # type: ignore[no-any-return]
    return function(True)  # type: ignore[no-any-return]


@models(len)
def _length(trace: "Trace", _: Any, value: Any) -> Any:
    if arrays.is_array(trace, value):
        return views.length(trace, value)
    if (method := special(trace, value, "__len__")) is MISSING:
        name = name_in_errors(trace.class_of(value))
        raise trace.as_plain(TypeError(f"object of type {name!r} has no len()"))
    return operator.index(trace.call(method))


@models(*_CONVERSIONS)
def _convert(trace: "Trace", function: Any, /, *args: Any, **kwargs: Any) -> Any:
    name = _CONVERSIONS[function]
    is_text = name in ("str", "repr", "format")
    if args and name == "repr":
        trace.class_of(args[0])
    if len(args) == 1 and not kwargs and is_tracked(args[0]) and name in _COMPUTED:
        trace.note_handlers()
        return trace.natively(function, args[0])
    if not args or kwargs or _is_simple(args[0]) or (is_text and type(args[0]) in CONTAINERS):
        if args and type(args[0]) in CONTAINERS:
            _refuse_arrays(trace, args[0])
        return pure.call(trace, function, *args, **kwargs)
    value, *others = args
    if type(arrays.as_found(trace, value)) is _core.Array:
        if is_text:
            trace.give_up("formats an array")
        arrays.refuse_reading(trace, function, value)
    if (method := special(trace, value, f"__{name}__")) is MISSING:
        return pure.call(trace, function, *args)
    result = trace.call(method, *(others or [""] * (name == "format")))
    return read_all(result) if name in ("int", "float", "index") else result


@models(*_numbers.FUNCTIONS)
def _math_function(trace: "Trace", function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) == 1 and not kwargs and is_tracked(args[0]):
        trace.note_handlers()
        return _numbers.call_math(function, args[0])
    return pure.call(trace, function, *args, **kwargs)


@models(_numbers.sqrt, _numbers.exp, _numbers.log, _numbers.sin, _numbers.cos)
def _own_function(trace: "Trace", function: Any, /, x: Any) -> Any:
    if not is_tracked(x):
        return pure.call(trace, function, x)
    trace.note_handlers()
    return function(x)


def _refuse_arrays(trace: "Trace", container: Any) -> None:
    """Printing an array is no mistake, as reading it is."""
    inside = contents.opened(trace, container)
    for item in inside.values() if isinstance(inside, dict) else inside:
        if arrays.is_array(trace, item):
            trace.give_up("formats an array")
        if type(item) in CONTAINERS:
            _refuse_arrays(trace, item)


@models_methods((object, "__str__"), (object, "__format__"))
def _text_by_default(trace: "Trace", method: Any, value: Any, spec: str = "") -> Any:
    if spec:
        raise TypeError(f"unsupported format string passed to {type(value).__name__}.__format__")
    return _convert(trace, repr if method.__name__ == "__str__" else str, value)


@models(operator.getitem, operator.setitem, operator.delitem)
def _subscript(trace: "Trace", function: Any, holder: Any, key: Any, *value: Any) -> Any:
    if function is not operator.delitem and arrays.is_array(trace, holder):
        follow: Any = views.assign if value else views.subscript
        if (result := follow(trace, holder, key, *value)) is not MISSING:
            return result
    if function is operator.getitem and classes.is_generic(trace, holder):
        if not classes.is_type_hint(trace, key):
            trace.give_up("subscripts a class with an object")
        return trace.natively(function, holder, key)
    if (method := special(trace, holder, f"__{function.__name__}__")) is MISSING:
        if issubclass(type(holder), type):
            return trace.call(trace.call(getattr, holder, "__class_getitem__"), key)
        raise TypeError("the object is not subscriptable")
    return trace.call(method, key, *value)


@models(operator.contains)
def _contains(trace: "Trace", _: Any, holder: Any, item: Any) -> bool:
    method = special(trace, holder, "__contains__")
    if method is MISSING or type(holder) in contents.ITEM_VIEWS:
        return any(contents.matches(trace, each, item) for each in trace.iterate(holder))
    return _truth(trace, bool, trace.call(method, item))
