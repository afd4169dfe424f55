"""Sizes and scalars as a recording sees them."""

import contextlib
import math
import numbers
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, Literal, SupportsFloat

import numpy as np

from reprise import _core
from reprise._bfloat16 import bfloat16, holds_bfloat16, rounded
from reprise._errors import SizeOverflowError, StateError, TypeMismatchError
from reprise._types import DTYPES, ArrayLike, SizeLike, choice_code, type_code

# In the order of rp_size_op, rp_scalar_op and rp_comparison.
_ADD, _SUB, _MUL, _FLOOR_DIV, _CEIL_DIV, _REM, _MIN, _MAX, _POW, _LEFT, _RIGHT = range(11)
_PLUS, _MINUS, _TIMES, _DIVIDE, _POWER, _NEG, _ABS, _SQRT, _EXP, _LOG, _SIN, _COS = range(12)
_FLOOR, _CEIL, _TRUNC, _FIRST_COMPARISON, _AND, _OR, _NOT = 12, 13, 14, 15, 21, 22, 23
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_DIFFER = _FIRST_COMPARISON + _COMPARISONS.index("!=")
_BOOL, _F64 = type_code(bool), type_code(float)

# The classes whose arithmetic a recording can repeat. A subclass may have its own.
_CLASSES: list[type] = [bool, int, float, *(np.dtype(code).type for code in "?bhilqBHILQefd")]
_TYPE_OF = {cls: type_code(cls) for cls in _CLASSES}
# The method of a tracked right side, for the ufunc that a NumPy number on the left calls.
_REFLECTED: dict[np.ufunc, str] = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.true_divide: "__rtruediv__",
    np.floor_divide: "__rfloordiv__",
    np.remainder: "__rmod__",
    np.power: "__rpow__",
    np.left_shift: "__rlshift__",
    np.right_shift: "__rrshift__",
    np.bitwise_and: "__rand__",
    np.bitwise_or: "__ror__",
}
_MIRRORED: dict[np.ufunc, str] = {
    np.equal: "__eq__",
    np.not_equal: "__ne__",
    np.less: "__gt__",
    np.less_equal: "__ge__",
    np.greater: "__lt__",
    np.greater_equal: "__le__",
}
# Those of `math` that a recording can repeat.
FUNCTIONS: dict[Callable[[Any], float], int] = {
    math.sqrt: _SQRT,
    math.exp: _EXP,
    math.log: _LOG,
    math.sin: _SIN,
    math.cos: _COS,
}

_Binary = Callable[[Any, Any], Any]


# While a body is being recorded on this thread, `place` gives the line of it that is running.
current = threading.local()


def _is_symbolic() -> bool:
    return getattr(current, "is_symbolic", False)


@contextlib.contextmanager
def in_control_flow(*, is_condition: bool) -> Iterator[None]:
    """For a function given to a loop or a branch.

    In a condition, a comparison of tracked numbers gives a bool Scalar, and no guard.
    """
    before = getattr(current, "is_in_control_flow", False), _is_symbolic()
    current.is_in_control_flow, current.is_symbolic = True, is_condition
    try:
        yield
    finally:
        current.is_in_control_flow, current.is_symbolic = before


def _guarded(function: Callable[..., Any], *operands: Any) -> Any:
    """Reads or compares numbers on the host, which guards replays."""
    try:
        return function(*operands, _place())
    except StateError as error:
        if not getattr(current, "is_in_control_flow", False):
            raise
        raise StateError(
            f"{error}. For `if`, `min` and `max`, give rp.cond a function that compares. Inside "
            "such a function or a predicate, write `&`, `|` and `== 0` for `and`, `or` and `not`. "
            "For `float(i)` write `i * 1.0`, and for `int(t)` write `math.trunc(t)`"
        ) from None


def _place() -> str:
    """Such as "model.py:12"."""
    if hasattr(current, "place"):
        return current.place()  # type: ignore[no-any-return]
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and str(frame.f_globals.get("__package__")).startswith("reprise"):
        frame = frame.f_back
    if frame is None:
        return "an unknown place"
    name = os.path.basename(frame.f_code.co_filename).encode(errors="replace").decode()
    return f"{name}:{frame.f_lineno}"


def is_tracked(value: Any) -> bool:
    return type(value) is Size or type(value) is Scalar


def _read(value: Any) -> Any:
    return value._read() if is_tracked(value) else value


def read_all(value: Any) -> Any:
    """The value with plain numbers for the tracked ones, also inside tuples."""
    if type(value) is not tuple:
        return _read(value)
    items = tuple(map(read_all, value))
    return value if all(map(operator.is_, items, value)) else items


def _reading(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: function(*map(_read, operands))


def _swapped(function: _Binary) -> _Binary:
    return lambda a, b: function(b, a)


def _both_ways(function: _Binary) -> tuple[_Binary, _Binary]:
    return function, _swapped(function)


def _is_size(value: Any) -> bool:
    cls = type(value)
    if issubclass(cls, np.integer):
        return bool(np.can_cast(cls, np.int64))
    return cls is Size or (issubclass(cls, int) and -(2**63) <= value < 2**63)


def _is_late(value: Any) -> bool:
    return type(value) is Size and value._is_late


def _size(op: int, a: Any, b: Any) -> "Size":
    result = Size(_core.apply(op, a, b))
    result._is_late = _is_late(a) or _is_late(b)
    return result


def _as_class(size: "Size", cls: type) -> "Size":
    """Makes it stand for a number of that class, and refuses a value that NumPy would wrap."""
    size._class = cls
    if issubclass(cls, np.integer) and np.iinfo(cls).bits < 64:
        place = f"{_place()}, where {cls.__name__} would wrap"
        _core.require(_COMPARISONS.index(">="), size, np.iinfo(cls).min, place)
        _core.require(_COMPARISONS.index("<="), size, np.iinfo(cls).max, place)
    return size


def _is_number(value: Any) -> bool:
    """Whether a recording can compute with it."""
    if is_tracked(value):
        return value.__class__ in _TYPE_OF
    return type(value) in _TYPE_OF and (type(value) is not int or -(2**63) <= value < 2**64)


def _type_of(number: Any) -> int:
    return number._type if is_tracked(number) else _TYPE_OF[type(number)]


def _is_float(number: Any) -> bool:
    return DTYPES[_type_of(number)].kind == "f"


def _result_class(function: _Binary, a: Any, b: Any) -> type:
    """That of the plain call, which the operands' classes decide."""
    return type(function(a.__class__(1), b.__class__(1)))


def _scalar(op: int, cls: type, a: Any, b: Any = None) -> "Scalar":
    """NumPy gives an infinity or a NaN where Python raises."""
    result = Scalar(_core.compute(op, issubclass(cls, np.generic), a, b))
    result._class = cls
    return result


def _as_float(number: Any, cls: type) -> Any:
    """The number as the arithmetic of that float class takes it."""
    code, given = _TYPE_OF[cls], _type_of(number)
    if given == code:
        return number
    if given == _BOOL:
        number = _core.compute(_TRUNC, False, number, None)
    elif code != _F64 and number.__class__ is int:  # NumPy rounds it twice.
        number = _core.convert(number, _F64)
    return _core.convert(number, code)


def _on_floats(op: int, function: _Binary, a: Any, b: Any) -> Any:
    """Computes in the float class of the result, or else reads the operands."""
    cls = _result_class(function, a, b) if _is_number(a) and _is_number(b) else object
    if op == _DIVIDE and cls is float and not (_is_float(a) or _is_float(b)):
        # Python divides two ints without rounding them first.
        if _is_size(a) and _is_size(b):
            a, b = (each if is_tracked(each) else int(each) for each in (a, b))
            return _scalar(op, cls, a, b)
    elif issubclass(cls, float | np.floating):
        # For a power of another class than its operands, NumPy may use a routine of its own.
        if op != _POWER or cls in (a.__class__, b.__class__):
            return _scalar(op, cls, _as_float(a, cls), _as_float(b, cls))
    return function(_read(a), _read(b))


def _arithmetic(function: _Binary, of_sizes: int | None, of_floats: int | None) -> _Binary:
    def apply(a: Any, b: Any) -> Any:
        if of_sizes is not None and _is_size(a) and _is_size(b):
            samples = [x.__class__(1) if isinstance(x, np.integer) else 1 for x in (a, b)]
            return _as_class(_size(of_sizes, a, b), type(samples[0] * samples[1]))
        if of_floats is not None:
            return _on_floats(of_floats, function, a, b)
        return function(_read(a), _read(b))

    return apply


def _wide_class(a: Any, b: Any) -> type | None:
    """The class of a power or a shift of two sizes, unless it wraps before 64 bits."""
    if not all(_is_size(each) and _is_number(each) for each in (a, b)):
        return None
    cls = _result_class(operator.mul, a, b)
    return cls if cls in (int, np.int64) else None


def _power(a: Any, b: Any, *modulus: Any) -> Any:
    if modulus:
        return pow(_read(a), _read(b), *map(_read, modulus))
    cls = _wide_class(a, b)
    # A late exponent's sign cannot select the result's class, so a negative one fails.
    if cls is not None and (_is_late(b) or b >= 0):
        return _as_class(_size(_POW, a, b), cls)
    if cls is int:
        return _scalar(_POWER, float, _as_float(a, float), _as_float(b, float))
    return _on_floats(_POWER, operator.pow, a, b)


def _shift(function: _Binary, op: int) -> _Binary:
    def apply(a: Any, b: Any) -> Any:
        if (cls := _wide_class(a, b)) is None:
            return function(_read(a), _read(b))
        return _as_class(_size(op, a, b), cls)

    return apply


def _logical(function: _Binary, op: int) -> _Binary:
    def apply(a: Any, b: Any) -> Any:
        if all(_is_number(each) and _type_of(each) == _BOOL for each in (a, b)):
            return _scalar(op, _result_class(function, a, b), a, b)
        return function(_read(a), _read(b))

    return apply


def _comparison(function: _Binary, symbol: str) -> _Binary:
    comparison = _COMPARISONS.index(symbol)

    def compare(a: Any, b: Any) -> Any:
        if _is_size(a) and _is_size(b) and not _is_symbolic():
            return _guarded(_core.compare, comparison, a, b)
        if not (_is_number(a) and _is_number(b)):
            if type(a) is Size and not isinstance(b, numbers.Number | np.ndarray):
                return NotImplemented
            return function(_read(a), _read(b))
        cls = _result_class(function, a, b)
        # Python compares an int with a float exactly, and NumPy in the class of their product.
        if cls is not bool and (_is_float(a) or _is_float(b)):
            common = _result_class(operator.mul, a, b)
            a, b = _as_float(a, common), _as_float(b, common)
        outcome = _scalar(_FIRST_COMPARISON + comparison, cls, a, b)
        return outcome if _is_symbolic() else outcome._read()

    return compare


class _Tracked(_core.Symbol):
    """Arithmetic that a replay can repeat gives another. Any use as a plain number reads it, which
    guards replays to that number."""

    # What the caller passed, or what the same arithmetic on the caller's numbers gives.
    _class: type = int
    _class_was_used = False
    # Whether the body has had the class itself, beyond computing as the class does.
    _class_was_shown = False
    # Whether it is known to come of a count, a loop or a branch, so that a guard cannot test it.
    _is_late = False

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # `isinstance` asks too. Once anything has, replays need a number of the same class.
        self._class_was_used = True
        return self._class

    def _element(self) -> Any:
        return np.frombuffer(_guarded(_core.read, self), DTYPES[self._type], 1)[0]

    def _read(self) -> Any:
        return self.__class__(self._element())

    def __repr__(self) -> str:
        return repr(self._read())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._read(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        # `np.int64(2) * size` arrives here too, and a comparison does with an array of no axes.
        if method == "__call__" and not options and len(inputs) == 2 and is_tracked(inputs[1]):
            left, name = inputs[0], _REFLECTED.get(ufunc) or _MIRRORED.get(ufunc)
            if ufunc in _MIRRORED and type(left) is np.ndarray and left.ndim == 0:
                left = left[()]
            if name is not None and type(left) in _TYPE_OF and isinstance(left, np.generic):
                result = getattr(inputs[1], name)(left)
                return np.bool_(result) if type(result) is bool else result
        # Through `__array__`, a Python float would make NumPy compute in float64.
        return getattr(ufunc, method)(*map(_read, inputs), **options)

    def __index__(self) -> int:
        return operator.index(self._element())

    def __int__(self) -> int:
        return int(self._element())

    def __float__(self) -> float:
        return float(self._element())

    def __bool__(self) -> bool:
        return bool(self._element() if self._type == _BOOL else self != 0)

    def __hash__(self) -> int:
        return hash(self._element().item())

    def __str__(self) -> str:
        return str(self._read())

    def __format__(self, spec: str) -> str:
        return format(self._read(), spec)

    __add__, __radd__ = _both_ways(_arithmetic(operator.add, _ADD, _PLUS))
    __sub__, __rsub__ = _both_ways(_arithmetic(operator.sub, _SUB, _MINUS))
    __mul__, __rmul__ = _both_ways(_arithmetic(operator.mul, _MUL, _TIMES))
    __truediv__, __rtruediv__ = _both_ways(_arithmetic(operator.truediv, None, _DIVIDE))
    __floordiv__, __rfloordiv__ = _both_ways(_arithmetic(operator.floordiv, _FLOOR_DIV, None))
    __mod__, __rmod__ = _both_ways(_arithmetic(operator.mod, _REM, None))
    __divmod__, __rdivmod__ = _both_ways(lambda a, b: (a // b, a % b))
    __pow__, __rpow__ = _both_ways(_power)
    __lshift__, __rlshift__ = _both_ways(_shift(operator.lshift, _LEFT))
    __rshift__, __rrshift__ = _both_ways(_shift(operator.rshift, _RIGHT))
    __and__, __rand__ = _both_ways(_logical(operator.and_, _AND))
    __or__, __ror__ = _both_ways(_logical(operator.or_, _OR))
    __xor__, __rxor__ = _both_ways(_logical(operator.xor, _DIFFER))
    __eq__: _Binary = _comparison(operator.eq, "==")
    __ne__: _Binary = _comparison(operator.ne, "!=")
    __lt__: _Binary = _comparison(operator.lt, "<")
    __le__: _Binary = _comparison(operator.le, "<=")
    __gt__: _Binary = _comparison(operator.gt, ">")
    __ge__: _Binary = _comparison(operator.ge, ">=")
    __round__ = _reading(round)

    def __pos__(self) -> Any:
        return +self._read() if self._type == _BOOL else self

    def __invert__(self) -> Any:
        # That of a Python bool is an int.
        if self._type == _BOOL and self.__class__ is np.bool_:
            return _scalar(_NOT, np.bool_, self)
        return ~self._read()

    def _rounded(self, op: int, function: Callable[[Any], int]) -> Any:
        # The narrower NumPy floats have no `__trunc__`.
        is_float = self._type == _F64 or (_is_float(self) and op != _TRUNC)
        if _is_number(self) and (is_float or self.__class__ is int and self._is_size):
            return Size(_core.compute(op, False, self, None) if is_float else self)
        return function(self._read())

    def __floor__(self) -> Any:
        return self._rounded(_FLOOR, math.floor)

    def __ceil__(self) -> Any:
        return self._rounded(_CEIL, math.ceil)

    def __trunc__(self) -> Any:
        return self._rounded(_TRUNC, math.trunc)


class Scalar(_Tracked):
    """A float, as a frozen function sees it while it records.

    `+ - * / **`, negation, `abs`, `sqrt`, `exp`, `log`, `sin` and `cos` give a Scalar that each
    replay works out anew, and `math.floor`, `ceil` and `trunc` a Size. A comparison guards replays
    to the same outcome. Any other use as a number guards them to the same value.
    """

    def _unary(self, op: int, function: Callable[[Any], Any]) -> Any:
        if _is_number(self) and _is_float(self):
            return _scalar(op, self.__class__, self)
        return function(self._read())

    def __neg__(self) -> Any:
        return self._unary(_NEG, operator.neg)

    def __abs__(self) -> Any:
        return self._unary(_ABS, abs)


class Size(_Tracked):
    """A width or an int argument, as a frozen function sees it while it records.

    `+ - * // % ** << >>`, `abs`, `ceil_div`, `minimum` and `maximum` give a Size that each replay
    works out anew, in 64 bits. `/` and arithmetic with a float give a Scalar. A comparison guards
    replays to the same outcome. Any other use as a number guards them to the same value.
    """

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Any:
        return _as_class(maximum(self, -Size(self)), self.__class__)


def track(symbol: _core.Symbol, number: Any) -> Size | Scalar:
    """What the body sees of the argument `number`."""
    tracked = Size(symbol) if symbol._is_size else Scalar(symbol)
    tracked._class = number.__class__
    return tracked


def needed_class(tracked: Any) -> type | None:
    """The class that an argument must have in a replay, or None if any of its kind will do."""
    return tracked._class if tracked._class_was_used else None


def pack(value: Any, code: int, role: str) -> bytes:
    """A number's bytes as an element type, converted by the rules for a kernel's arguments."""
    value, dtype = _read(value), DTYPES[code]
    is_float = dtype.kind == "f" or dtype is bfloat16
    if isinstance(value, bool | np.bool_):
        fits = not is_float
    elif isinstance(value, numbers.Integral):
        fits = dtype.kind != "b"
    else:
        fits = is_float and (isinstance(value, numbers.Real) or holds_bfloat16(value))
    if not fits:
        raise TypeMismatchError(f"{role} must be {dtype} but is {type(value).__name__}")
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= int(value) <= np.iinfo(dtype).max:
        raise SizeOverflowError(f"{role} is {value}, which does not fit in {dtype}")
    try:
        with np.errstate(over="raise"):
            return (rounded(value) if dtype is bfloat16 else np.array(value, dtype)).tobytes()
    except (FloatingPointError, OverflowError):
        raise SizeOverflowError(f"{role} is {value}, which does not fit in {dtype}") from None


def _of_integers(op: int, otherwise: _Binary, a: Any, b: Any) -> Any:
    if (isinstance(a, Size) or isinstance(b, Size)) and _is_size(a) and _is_size(b):
        return _size(op, a, b)
    try:
        a, b = operator.index(a), operator.index(b)
    except TypeError as error:
        raise TypeMismatchError(f"a size must be an integer: {error}") from None
    return otherwise(a, b)


def ceil_div(a: SizeLike, b: SizeLike) -> Any:
    """`a / b` rounded up, without a guard."""
    return _of_integers(_CEIL_DIV, lambda x, y: -(-x // y), a, b)


def minimum(a: SizeLike, b: SizeLike) -> Any:
    """The smaller size. The built-in `min` would compare them, which adds a guard."""
    return _of_integers(_MIN, min, a, b)


def maximum(a: SizeLike, b: SizeLike) -> Any:
    """The larger size. The built-in `max` would compare them, which adds a guard."""
    return _of_integers(_MAX, max, a, b)


def call_math(function: Callable[[Any], float], x: Any, cls: type = float) -> Any:
    """One of `FUNCTIONS`, with its result rounded to that class."""
    if is_tracked(x) and _is_number(x):
        result = Scalar(_core.compute(FUNCTIONS[function], False, _as_float(x, cls), None))
        result._class = cls
        return result
    if cls is float:
        return function(x)
    with np.errstate(over="ignore"):
        return cls(function(x))


def _in_own_class(function: Callable[[Any], float], x: Any) -> Any:
    return call_math(function, x, x.__class__ if isinstance(x, np.floating) else float)


def sqrt(x: SupportsFloat) -> Any:
    """`math.sqrt`, without a guard. A NumPy float keeps its class."""
    return _in_own_class(math.sqrt, x)


def exp(x: SupportsFloat) -> Any:
    """`math.exp`, without a guard. A NumPy float keeps its class."""
    return _in_own_class(math.exp, x)


def log(x: SupportsFloat) -> Any:
    """`math.log`, without a guard. A NumPy float keeps its class."""
    return _in_own_class(math.log, x)


def sin(x: SupportsFloat) -> Any:
    """`math.sin`, without a guard. A NumPy float keeps its class."""
    return _in_own_class(math.sin, x)


def cos(x: SupportsFloat) -> Any:
    """`math.cos`, without a guard. A NumPy float keeps its class."""
    return _in_own_class(math.cos, x)


def require(
    a: SizeLike, comparison: Literal["==", "!=", "<", "<=", ">", ">="], b: SizeLike
) -> None:
    """Raises unless the comparison holds, now and in every replay. Accepts run-time counts."""
    _core.require(choice_code("the comparison", comparison, _COMPARISONS), a, b, _place())


def count(array: ArrayLike, index: SizeLike, bound: SizeLike) -> Any:
    """The integer `array[index]` as a size, which must lie in [0, bound].

    While recording it is a run-time count: each replay reads it on the device, and sets aside
    memory for the bound.
    """
    size = Size(_core.count(array, index, bound))
    size._is_late = True
    return size if _core.is_recording() else int(size)
