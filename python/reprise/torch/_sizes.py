"""Symbolic numbers, as Inductor's wrapper computes them."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

Number: TypeAlias = "Size | int | float"
# Such as (s0, "<=", 512).
Condition: TypeAlias = tuple[Number, str, Number]
# Integer coefficients, by the texts of a term's factors.
_Terms: TypeAlias = dict[tuple[str, ...], int]

_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
# What the text of a size may call, with what that does to plain numbers.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{name: getattr(math, name) for name in ("floor", "ceil", "trunc", "sqrt", "log")},
    **{function.__name__: function for function in (min, max, abs, float)},
}


def hint_of(number: Number) -> Any:
    return number.hint if isinstance(number, Size) else number


def text_of(number: Number) -> str:
    return number.text if isinstance(number, Size) else repr(number)


def is_same(a: Number, b: Number) -> bool:
    """True only if they are equal whatever the inputs."""
    return text_of(a) == text_of(b)


def are_same(a: Sequence[Number], b: Sequence[Number]) -> bool:
    return list(map(text_of, a)) == list(map(text_of, b))


def _make(text: str, hint: Any, operands: Iterable[Number]) -> "Size":
    return Size(text, hint, next(each for each in operands if isinstance(each, Size)).assumed)


def apply(name: str, *operands: Number) -> Number:
    """One of `FUNCTIONS`."""
    hint = FUNCTIONS[name](*map(hint_of, operands))
    if not any(isinstance(each, Size) for each in operands):
        return hint  # type: ignore[no-any-return]
    text = f"{name}({', '.join(map(text_of, operands))})"
    return _make(text, int(hint) if isinstance(hint, bool) else hint, operands)


def _terms_of(number: Number) -> _Terms:
    return number.terms if isinstance(number, Size) else {(): int(number)}


def _sum(a: _Terms, b: _Terms) -> _Terms:
    return {factors: a.get(factors, 0) + b.get(factors, 0) for factors in a | b}


def _product(a: _Terms, b: _Terms) -> _Terms:
    terms: _Terms = {}
    for left, m in a.items():
        terms = _sum(terms, {tuple(sorted(left + right)): m * n for right, n in b.items()})
    return terms


def _polynomial(terms: _Terms, hint: int, operands: Iterable[Number]) -> Number:
    terms = {factors: n for factors, n in sorted(terms.items(), reverse=True) if n != 0}
    if not any(terms):
        return hint
    parts = [
        " * ".join(((str(n),) if n != 1 or not each else ()) + each) for each, n in terms.items()
    ]
    text = " + ".join(parts)
    size = _make(text if text in next(iter(terms)) else f"({text})", hint, operands)
    size.terms = terms
    return size


def _infix(
    symbol: str,
    function: Callable[[Any, Any], Any],
    combine: Callable[[_Terms, _Terms], _Terms] | None = None,
) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    def method(a: Number, b: Number) -> Number:
        hint = function(hint_of(a), hint_of(b))
        if combine is not None and isinstance(hint, int):
            return _polynomial(combine(_terms_of(a), _terms_of(b)), hint, (a, b))
        return _make(f"(({text_of(a)}) {symbol} {text_of(b)})", hint, (a, b))

    return method, lambda a, b: method(b, a)


def _comparison(name: str, symbol: str) -> Callable[[Any, Any], Any]:
    def method(a: "Size", b: Number) -> Number:
        size = apply(name, a, b)
        assert isinstance(size, Size)
        size.condition = a, symbol, b
        return size

    return method


class Size:
    """An int or a float that a call's inputs decide. A comparison gives one that is 0 or 1.

    Attributes:
        text: A Python expression of `FUNCTIONS` and the program's numbers. Sums and products of
            ints have a normal form, so that equal sizes mostly have equal texts.
        hint: Its value in the call that is being traced.
        assumed: Where a test of its truth adds the condition that keeps the outcome.
    """

    def __init__(self, text: str, hint: int | float, assumed: list[Condition]) -> None:
        self.text, self.hint, self.assumed = text, hint, assumed
        self.terms: _Terms = {(text,): 1}
        self.condition: Condition | None = None

    def __repr__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        a, symbol, b = self.condition or (self, "!=", 0)
        self.assumed.append((a, symbol if self.hint else _OPPOSITES[symbol], b))
        return bool(self.hint)

    def __neg__(self) -> Any:
        return -1 * self

    def __abs__(self) -> Number:
        return apply("abs", self)

    __add__, __radd__ = _infix("+", operator.add, _sum)
    __sub__, __rsub__ = _infix("-", operator.sub, lambda a, b: _sum(a, _product({(): -1}, b)))
    __mul__, __rmul__ = _infix("*", operator.mul, _product)
    __floordiv__, __rfloordiv__ = _infix("//", operator.floordiv)
    __mod__, __rmod__ = _infix("%", operator.mod)
    __truediv__, __rtruediv__ = _infix("/", operator.truediv)
    __pow__, __rpow__ = _infix("**", operator.pow)
    __eq__, __ne__ = _comparison("eq", "=="), _comparison("ne", "!=")
    __lt__, __le__ = _comparison("lt", "<"), _comparison("le", "<=")
    __gt__, __ge__ = _comparison("gt", ">"), _comparison("ge", ">=")


def product(numbers: Iterable[Number]) -> Number:
    return math.prod(numbers)


def span(shape: Sequence[Number], strides: Sequence[Number]) -> Number:
    """How many elements lie from a tensor's first to its last."""
    count = product(shape)
    reach: Number = 1 + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
    return count if is_same(reach, count) else reach * apply("min", count, 1)
