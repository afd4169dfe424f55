"""Loops and branches on data, as the host runs them. `_trace/control.py` records them."""

import contextlib
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from reprise import _core
from reprise._bfloat16 import bfloat16
from reprise._core import Array
from reprise._errors import (
    ArgumentError,
    DataError,
    Error,
    GuardError,
    LimitError,
    SizeOverflowError,
    TypeMismatchError,
)
from reprise._steps import SCALAR, SIZE
from reprise._types import DTYPES, SizeLike

# As in control.h.
DEFAULT_MAX_TRIPS, _MOST_NESTED, _MOST_ENTRIES = 1_000_000, 8, 1024

Bounds = Sequence[SizeLike | None] | None

nesting = threading.local()


def class_of_number(kind: int, code: int) -> type:
    """The one class that a number of this kind and type has in a loop's state, or from a branch."""
    dtype = DTYPES[code]
    return int if kind == SIZE else {"?": bool, "d": float}.get(dtype.char, dtype.type)


def refuse_value(value: Any, role: str) -> Error:
    if type(value) is int:
        return SizeOverflowError(f"{role} does not fit in 64 bits")
    return TypeMismatchError(f"{role} must be an array or a number, not {type(value).__name__}")


def entries_of(value: Any, role: str) -> Sequence[Any]:
    if not isinstance(value, tuple | list):
        raise TypeMismatchError(f"{role} must be a tuple, not {type(value).__name__}")
    return value


def results_of(result: Any) -> Sequence[Any]:
    """A body may give a lone value as it is, and nothing as None."""
    return result if isinstance(result, tuple | list) else () if result is None else (result,)


def shaped_like(result: Any, values: Sequence[Any]) -> Any:
    """The reverse of `results_of`."""
    return tuple(values) if isinstance(result, tuple | list) else values[0] if values else None


def bounds_for(state: Sequence[Any], bounds: Bounds) -> Sequence[Any]:
    if bounds is None:
        return [None] * len(state)
    if len(entries_of(bounds, "bounds")) != len(state):
        raise ArgumentError(f"the state has {len(state)} entries but bounds has {len(bounds)}")
    return bounds


def _carried(values: Sequence[Any], role: str) -> list[Any]:
    """Each as an Array, or as a number of the class for its type."""
    if len(values) > _MOST_ENTRIES:
        raise LimitError(f"a loop carries, and a branch gives, at most {_MOST_ENTRIES} values")
    carried = []
    for index, value in enumerate(values):
        if type(value) is not Array:
            kind, code = _core.kind_of(value)
            if kind in (SCALAR, SIZE):
                value = class_of_number(kind, code)(value)
            elif _core.is_any_array(value):
                value = _core.import_array(value)
            else:
                raise refuse_value(value, role.format(index))
        carried.append(value)
    return carried


def _handed_over(values: Sequence[Any]) -> list[Any]:
    """While recording, a result cannot be the very object that it may be in another call."""
    return [each[...] if type(each) is Array else each for each in values]


def _description(value: Any) -> str:
    if type(value) is Array:
        axes = "" if value.ndim == 1 else f" with {value.ndim} axes"
        return f"an array of {value.dtype}{axes}"
    return "an int" if type(value) is int else f"a {type(value).__name__}"


def _size(value: Any, role: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeMismatchError(f"{role} must be an integer, not {type(value).__name__}") from None


def _holds(condition: Any, title: str) -> bool:
    (value,) = _carried([condition], "the condition")
    if type(value) is Array:
        if value.width != 1:
            raise GuardError(f"{title}: the condition is one element but has width {value.width}")
        if value.dtype.names is not None and value.dtype is not bfloat16:
            raise TypeMismatchError(f"{title}: the condition holds records")
        return bool(value.item())
    if DTYPES[_core.kind_of(value)[1]].kind == "f":
        raise TypeMismatchError(f"{title}: the condition is a float; compare it with something")
    return bool(value)


@contextlib.contextmanager
def _nested() -> Iterator[None]:
    depth = getattr(nesting, "depth", 0)
    if depth == _MOST_NESTED:
        raise LimitError(f"loops and branches nest at most {_MOST_NESTED} deep")
    nesting.depth = depth + 1
    try:
        yield
    finally:
        nesting.depth = depth


class _HostLoop:
    def __init__(self, state: Sequence[Any], bounds: Bounds, label: str | None) -> None:
        self._title = "loop" if label is None else f"loop {label}"
        self._state = _carried(entries_of(state, "the state"), "entry {} of the state")
        widest = max((each.width for each in self._state if type(each) is Array), default=0)
        self._bounds: list[tuple[int, int]] = []
        for index, bound in enumerate(bounds_for(self._state, bounds)):
            cls = type(self._state[index])
            if bound is not None and cls not in (Array, int):
                raise TypeMismatchError(
                    f"entry {index} of the state is a scalar, so it has no bound"
                )
            if bound is not None or cls is Array:
                self._bounds.append((index, widest if bound is None else _size(bound, "a bound")))
        self._check_bounds()

    def _check_bounds(self) -> None:
        for index, bound in self._bounds:
            value = self._state[index]
            extent, verb = (value.width, "has width") if type(value) is Array else (value, "is")
            if not 0 <= extent <= bound:
                rule = (
                    "cannot be negative" if extent < 0 else f"its bound is {bound} (see `bounds`)"
                )
                raise GuardError(
                    f"{self._title}: entry {index} of the state {verb} {extent} but {rule}"
                )

    def _advance(self, body: Callable[..., Any]) -> None:
        old = self._state
        new = _carried(results_of(body(*old)), "entry {} of the state")
        if len(new) != len(old):
            raise TypeMismatchError(
                f"{self._title}: the state has {len(old)} entries but the body gives {len(new)}"
            )
        for index, (a, b) in enumerate(zip(old, new, strict=True)):
            if type(a) is not type(b) or (
                type(a) is Array and (a.dtype, a.ndim) != (b.dtype, b.ndim)
            ):
                raise TypeMismatchError(
                    f"{self._title}: entry {index} of the state is {_description(a)} "
                    f"but the body gives {_description(b)}"
                )
            if type(a) is Array and a.shape[1:] != b.shape[1:]:
                raise GuardError(
                    f"{self._title}: entry {index} of the state has shape {a.shape} but the body "
                    f"gives {b.shape}, and only the first extent may change"
                )
        self._state = new
        self._check_bounds()

    def run(
        self, predicate: Callable[..., Any] | None, body: Callable[..., Any], limit: Any
    ) -> tuple[Any, ...]:
        """Without a predicate it takes `limit` trips."""
        role = "max_trips" if predicate else "the number of trips"
        if (limit := _size(limit, role)) < 0:
            raise GuardError(f"{self._title}: {role} is {limit} but cannot be negative")
        trip = 0
        try:
            with _nested():
                while _holds(predicate(*self._state), self._title) if predicate else trip < limit:
                    if trip == limit:
                        raise DataError(
                            f"{self._title}: the condition still holds, but max_trips is {limit}"
                        )
                    self._advance(body)
                    trip += 1
        except (DataError, GuardError, SizeOverflowError) as error:
            raise DataError(f"{error}, on trip {trip} of {self._title}") from error
        return tuple(_handed_over(self._state))


def while_loop(
    predicate: Callable[..., Any],
    body: Callable[..., Any],
    state: Sequence[Any],
    *,
    max_trips: SizeLike = DEFAULT_MAX_TRIPS,
    bounds: Bounds = None,
    label: str | None = None,
) -> tuple[Any, ...]:
    """Replaces the state with `body(*state)` while `predicate(*state)` holds, and returns it.

    A frozen function traces both functions once, and its replays run the whole loop.

    Args:
        predicate: Gives an array of one element, a size, or a comparison of sizes or scalars.
        body: Gives the next state, of the same types. An array keeps all its extents but the first.
        state: A tuple of arrays, ints and floats.
        max_trips: If the predicate holds after this many trips, that is a `DataError`.
        bounds: For each entry, None or the most that an array's width or an int may become. By
            default that is the widest initial array, and an int has no bound.
        label: Names the loop in messages and profiles.
    """
    return _HostLoop(state, bounds, label).run(predicate, body, max_trips)


def repeat(
    trips: SizeLike,
    body: Callable[..., Any],
    state: Sequence[Any],
    *,
    bounds: Bounds = None,
    label: str | None = None,
) -> tuple[Any, ...]:
    """`while_loop` for a number of trips, which may differ between replays."""
    return _HostLoop(state, bounds, label).run(None, body, trips)


def cond(
    condition: Any,
    on_true: Callable[..., Any],
    on_false: Callable[..., Any],
    operands: Sequence[Any] = (),
    *,
    label: str | None = None,
) -> Any:
    """Gives `on_true(*operands)` if the condition holds, and otherwise `on_false(*operands)`.

    A frozen function traces both, so they give the same: None, an array or a number, or a tuple of
    those. `condition` is what a loop's predicate gives, or such a function of the operands.
    """
    given = [
        _core.import_array(each) if _core.is_any_array(each) else each
        for each in entries_of(operands, "operands")
    ]
    title = "if" if label is None else f"if {label}"
    holds = _holds(condition(*given) if callable(condition) else condition, title)
    try:
        with _nested():
            result = (on_true if holds else on_false)(*given)
    except (GuardError, SizeOverflowError) as error:
        raise DataError(str(error)) from error
    return shaped_like(result, _handed_over(_carried(results_of(result), "result {}")))
