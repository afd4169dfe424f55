"""Records loops and branches. Each body is interpreted once, on stand-ins."""

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from reprise import _control, _core
from reprise._core import Array
from reprise._errors import Error, StateError, TypeMismatchError
from reprise._numbers import Scalar, Size, in_control_flow, is_tracked
from reprise._steps import SCALAR, SIZE
from reprise._trace import arrays, contents, pure
from reprise._trace.models import models
from reprise._trace.snapshot import Snapshot
from reprise._values import is_plain_class

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace


class _Origins:
    """The owner of an array that may turn out to be any of several. It passes writes on to them."""

    def __init__(self) -> None:
        self._arrays: list[Array] = []
        self._is_written = False

    def add(self, value: Any) -> None:
        if type(value) is Array:
            self._arrays.append(value)
            if self._is_written:
                _core.announce_write(value)

    def __call__(self, _: Array) -> None:
        if not self._is_written:
            self._is_written = True
            for array in self._arrays:
                _core.announce_write(array)


class _Region:
    """One loop, or one pair of branches."""

    def __init__(self, trace: "Trace") -> None:
        self._trace = trace
        self._origins: list[_Origins] = []

    def opened(self, value: Any) -> Any:
        """A tuple or a list with its entries read, and anything else as it is."""
        is_sequence = issubclass(type(value), tuple | list)
        return list(contents.opened(self._trace, value)) if is_sequence else value

    def size(self, value: Any) -> Any:
        is_ready = is_tracked(value) or is_plain_class(type(value))
        return value if is_ready else self._trace.call(operator.index, value)

    def imported(self, value: Any) -> Any:
        """An array of any class as an Array, and anything else as it is."""
        trace = self._trace
        if arrays.is_array(trace, value):
            return arrays.wrapped(trace, value)
        if type(value) is np.ndarray:
            return trace.host.upload(pure.plain(trace, value))
        if _core.is_any_array(value):
            trace.give_up(f"gives a loop or a branch a {type(value).__name__} that it has made")
        return value

    def value(self, value: Any, role: str) -> Any:
        """As the library is to get it."""
        value = self.imported(value)
        if type(value) is not Array and _core.kind_of(value)[0] not in (SCALAR, SIZE):
            raise _control.refuse_value(value, role)
        return value

    def carried(self, values: Sequence[Any], role: str) -> list[Any]:
        given = [self.value(each, role.format(index)) for index, each in enumerate(values)]
        self._origins += (_Origins() for _ in given[len(self._origins) :])
        for origins, each in zip(self._origins, given, strict=False):
            origins.add(each)
        return given

    def held(self, values: Sequence[Any]) -> list[Any]:
        """What the body is to see of the library's values."""
        held: list[Any] = []
        for value, origins in zip(values, self._origins, strict=True):
            if type(value) is Array:
                _core.set_owner(value, origins)
            else:
                value = Size(value) if value._is_size else Scalar(value)
                value._is_late = True
                value._class = _control.class_of_number(*_core.kind_of(value))
            held.append(value)
        return held

    def stand_ins(self, values: Sequence[Any]) -> list[Any]:
        """`held` for the state during a trip."""
        held = self.held(values)
        self._trace.stand_ins.update((id(each), each) for each in held if type(each) is Array)
        return held

    def call(self, function: Any, args: Sequence[Any], *, is_predicate: bool = False) -> Any:
        """Calls a function that a replay may run any number of times."""
        trace = self._trace
        snapshot = Snapshot(trace, (function, *args))
        trace.body_depth += 1
        try:
            with in_control_flow(is_condition=is_predicate):
                result = self.opened(trace.call(function, *args))
        except Error:
            raise
        except Exception as error:
            # The plain call may never run it, and a handler could not resume the recording.
            trace.give_up(f"raises {type(error).__name__} in a loop or a branch", error)
        finally:
            trace.body_depth -= 1
        has_changed, has_leaked = snapshot.compare()
        if has_leaked:
            raise StateError(
                f"at {trace.where()[0]} an array that a loop or a branch has made is kept outside "
                "it, where it would have no value; return it from there"
            )
        if has_changed:
            trace.give_up(
                "changes a variable or an object from inside a loop or a branch, instead of "
                "returning the new value from there"
            )
        return result

    def run(self, function: Callable[..., list[Any]], *args: Any) -> list[Any]:
        def refusing_types() -> list[Any]:
            try:
                return function(*args)
            except TypeMismatchError as error:  # The plain call may not run what is wrong.
                self._trace.refuse(error)

        return self.held(self._trace.with_ops(refusing_types))


def _loop(
    trace: "Trace", predicate: Any, body: Any, state: Any, limit: Any, bounds: Any, label: Any
) -> tuple[Any, ...]:
    region, role = _Region(trace), "entry {} of the state"
    initial = region.carried(_control.entries_of(region.opened(state), "the state"), role)
    sizes = [region.size(each) for each in _control.bounds_for(initial, region.opened(bounds))]

    def test(values: list[Any]) -> list[Any]:
        condition = region.call(predicate, region.stand_ins(values), is_predicate=True)
        return [region.value(condition, "the condition")]

    def advance(values: list[Any]) -> list[Any]:
        result = region.call(body, region.stand_ins(values))
        return region.carried(_control.results_of(result), role)

    first = None if predicate is None else test
    return tuple(region.run(_core.loop, first, advance, initial, region.size(limit), sizes, label))


@models(_control.while_loop)
def _while_loop(
    trace: "Trace",
    _: Any,
    predicate: Any,
    body: Any,
    state: Any,
    *,
    max_trips: Any = _control.DEFAULT_MAX_TRIPS,
    bounds: Any = None,
    label: Any = None,
) -> tuple[Any, ...]:
    if predicate is None:
        raise TypeMismatchError("the predicate must be a function")
    return _loop(trace, predicate, body, state, max_trips, bounds, label)


@models(_control.repeat)
def _repeat(
    trace: "Trace",
    _: Any,
    trips: Any,
    body: Any,
    state: Any,
    *,
    bounds: Any = None,
    label: Any = None,
) -> tuple[Any, ...]:
    return _loop(trace, None, body, state, trips, bounds, label)


def _form_of(result: Any) -> str:
    return "a tuple" if type(result) is list else "None" if result is None else "one value"


@models(_control.cond)
def _cond(
    trace: "Trace",
    _: Any,
    condition: Any,
    on_true: Any,
    on_false: Any,
    operands: Any = (),
    *,
    label: Any = None,
) -> Any:
    region = _Region(trace)
    given = [
        trace.inputs.original_of(region.imported(each))
        for each in _control.entries_of(region.opened(operands), "operands")
    ]
    if not is_tracked(condition) and trace.call(callable, condition):
        with in_control_flow(is_condition=True):
            condition = trace.call(condition, *given)
    results: list[Any] = []

    def branch(function: Any) -> Callable[[list[Any]], list[Any]]:
        def run(_: list[Any]) -> list[Any]:
            results.append(region.call(function, given))
            first, last = _form_of(results[0]), _form_of(results[-1])
            if first != last:
                raise TypeMismatchError(f"the first branch gives {first} but the second {last}")
            return region.carried(_control.results_of(results[-1]), "result {}")

        return run

    condition = region.value(condition, "the condition")
    values = region.run(_core.branch, condition, branch(on_true), branch(on_false), label)
    return _control.shaped_like(results[0], values)
