"""Sizes and scalars as a recording sees them."""

import numbers
import operator
import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, Literal

import numpy as np

from reprise import _core
from reprise._errors import Error, SizeOverflowError, TypeMismatchError
from reprise._runtime import paused
from reprise._types import DTYPES, ArrayLike, SizeLike, choice_code

# In the order of rp_size_op and rp_comparison.
_ADD, _SUB, _MUL, _FLOOR_DIV, _CEIL_DIV, _REM, _MIN, _MAX = range(8)
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")

_Binary = Callable[[Any, Any], Any]


def _place() -> str:
    """The line outside this package that is running, such as "model.py:12"."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_globals.get("__package__") in ("reprise", "numpy._core"):
        frame = frame.f_back
    if frame is None:
        return "an unknown place"
    name = os.path.basename(frame.f_code.co_filename).encode(errors="replace").decode()
    return f"{name}:{frame.f_lineno}"


def plain(element: np.generic) -> Any:
    """An element as the kind of number that a frozen function would have been given."""
    return element.item() if element.dtype in (np.int64, np.uint64, np.float64) else element


def _read(value: Any) -> Any:
    return value._read() if isinstance(value, _Tracked) else value


def _reading(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: function(*map(_read, operands))


def _swapped(function: _Binary) -> _Binary:
    return lambda a, b: function(b, a)


def _both_ways(function: _Binary) -> tuple[_Binary, _Binary]:
    return function, _swapped(function)


class _Tracked(_core.Symbol):
    """Any use as a plain number reads it, which guards replays to that number."""

    def _read(self) -> Any:
        return plain(np.frombuffer(_core.read(self, _place()), DTYPES[self._type], 1)[0])

    def __repr__(self) -> str:
        # A debugger must not add guards, or break the recording.
        try:
            with paused():
                return f"{type(self).__name__}({self._read()!r})"
        except Error:
            return f"{type(self).__name__}(of a finished recording)"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._read(), dtype)

    def __index__(self) -> int:
        return operator.index(self._read())

    def __int__(self) -> int:
        return int(self._read())

    def __float__(self) -> float:
        return float(self._read())

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __hash__(self) -> int:
        return hash(self._read())

    def __str__(self) -> str:
        return str(self._read())

    def __format__(self, spec: str) -> str:
        return format(self._read(), spec)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (hasattr(int, name) or hasattr(float, name)):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self._read(), name)

    def __deepcopy__(self, memo: object = None) -> "_Tracked":
        return self

    __copy__ = __deepcopy__
    __add__, __radd__ = _both_ways(_reading(operator.add))
    __sub__, __rsub__ = _both_ways(_reading(operator.sub))
    __mul__, __rmul__ = _both_ways(_reading(operator.mul))
    __truediv__, __rtruediv__ = _both_ways(_reading(operator.truediv))
    __floordiv__, __rfloordiv__ = _both_ways(_reading(operator.floordiv))
    __mod__, __rmod__ = _both_ways(_reading(operator.mod))
    __divmod__, __rdivmod__ = _both_ways(lambda a, b: (a // b, a % b))
    __pow__, __rpow__ = _both_ways(_reading(pow))
    __lshift__, __rlshift__ = _both_ways(_reading(operator.lshift))
    __rshift__, __rrshift__ = _both_ways(_reading(operator.rshift))
    __and__, __rand__ = _both_ways(_reading(operator.and_))
    __or__, __ror__ = _both_ways(_reading(operator.or_))
    __xor__, __rxor__ = _both_ways(_reading(operator.xor))
    __eq__: _Binary = _reading(operator.eq)
    __ne__: _Binary = _reading(operator.ne)
    __lt__: _Binary = _reading(operator.lt)
    __le__: _Binary = _reading(operator.le)
    __gt__: _Binary = _reading(operator.gt)
    __ge__: _Binary = _reading(operator.ge)
    __neg__ = _reading(operator.neg)
    __abs__ = _reading(abs)
    __invert__ = _reading(operator.invert)
    __round__ = _reading(round)
    __trunc__ = __int__

    def __pos__(self) -> "_Tracked":
        return self


class Scalar(_Tracked):
    """A float argument, as a frozen function sees it while it records.

    Pass it to a kernel or an op and each replay uses that call's value. Any arithmetic on it in
    Python reads it, so another value records again: do the arithmetic in a kernel.
    """


def _is_size(value: object) -> bool:
    if isinstance(value, int | np.signedinteger):
        return -(2**63) <= int(value) < 2**63
    return isinstance(value, Size)


def _arithmetic(op: int, otherwise: _Binary) -> _Binary:
    def apply(a: Any, b: Any) -> Any:
        if (isinstance(a, Size) or isinstance(b, Size)) and _is_size(a) and _is_size(b):
            return Size(_core.apply(op, a, b))
        return otherwise(_read(a), _read(b))

    return apply


def _comparison(symbol: str, otherwise: _Binary) -> _Binary:
    def compare(a: Any, b: Any) -> Any:
        if _is_size(b):
            return _core.compare(_COMPARISONS.index(symbol), a, b, _place())
        if isinstance(b, numbers.Number | np.ndarray):
            return otherwise(_read(a), _read(b))
        return NotImplemented

    return compare


class Size(_Tracked):
    """A width or an int argument, as a frozen function sees it while it records.

    `+ - * // %`, `abs`, `ceil_div`, `minimum` and `maximum` give a Size that each replay works out
    anew, in 64 bits. A comparison guards replays to the same outcome. Any other use as a number
    guards them to the same value.
    """

    __add__, __radd__ = _both_ways(_arithmetic(_ADD, operator.add))
    __sub__, __rsub__ = _both_ways(_arithmetic(_SUB, operator.sub))
    __mul__, __rmul__ = _both_ways(_arithmetic(_MUL, operator.mul))
    __floordiv__, __rfloordiv__ = _both_ways(_arithmetic(_FLOOR_DIV, operator.floordiv))
    __mod__, __rmod__ = _both_ways(_arithmetic(_REM, operator.mod))
    __eq__ = _comparison("==", operator.eq)
    __ne__ = _comparison("!=", operator.ne)
    __lt__ = _comparison("<", operator.lt)
    __le__ = _comparison("<=", operator.le)
    __gt__ = _comparison(">", operator.gt)
    __ge__ = _comparison(">=", operator.ge)
    __hash__ = _Tracked.__hash__
    # Makes NumPy's scalars leave `np.int64(2) * size` to this class.
    __array_priority__ = 1.0

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Any:
        return maximum(self, -self)


numbers.Real.register(Scalar)
numbers.Integral.register(Size)


def track(symbol: _core.Symbol) -> Size | Scalar:
    return Size(symbol) if symbol._is_size else Scalar(symbol)


def pack(value: Any, code: int, role: str) -> bytes:
    """A number's bytes as an element type, converted by the rules for a kernel's arguments."""
    value, dtype = _read(value), DTYPES[code]
    if isinstance(value, bool | np.bool_):
        fits = dtype.kind != "f"
    elif isinstance(value, numbers.Integral):
        fits = dtype.kind != "b"
    else:
        fits = isinstance(value, numbers.Real) and dtype.kind == "f"
    if not fits:
        raise TypeMismatchError(f"{role} must be {dtype} but is {type(value).__name__}")
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= int(value) <= np.iinfo(dtype).max:
        raise SizeOverflowError(f"{role} is {value}, which does not fit in {dtype}")
    with np.errstate(over="ignore"):
        return np.array(value, dtype).tobytes()


def ceil_div(a: SizeLike, b: SizeLike) -> Any:
    """`a / b` rounded up, without a guard."""
    return _arithmetic(_CEIL_DIV, lambda x, y: -(-x // y))(a, b)


def minimum(a: SizeLike, b: SizeLike) -> Any:
    """The smaller size. The built-in `min` would compare them, which adds a guard."""
    return _arithmetic(_MIN, min)(a, b)


def maximum(a: SizeLike, b: SizeLike) -> Any:
    """The larger size. The built-in `max` would compare them, which adds a guard."""
    return _arithmetic(_MAX, max)(a, b)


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
    return size if _core.is_recording() else int(size)
