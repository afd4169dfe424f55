"""Inside `with rp.paused():` calls really happen, once, and nothing is watched."""

import contextlib
import operator
import types
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from reprise import _core
from reprise._direct import Lenient
from reprise._interpreter import MISSING
from reprise._numbers import is_tracked, read_all
from reprise._recipe import make_sequence, make_view
from reprise._runtime import Pause
from reprise._trace.arrays import View, read_bounds
from reprise._trace.state import Outer
from reprise._values import is_mutable_class, is_value

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace


# How many parts of one value are searched for stand-ins.
_MOST_SEARCHED = 256


class Swap(NamedTuple):
    """A place in a list or dict of the body's own, where native code has had a plain value."""

    holder: Any
    key: Any
    stand_in: Any
    plain: Any

    def _put(self, old: Any, new: Any) -> None:
        with contextlib.suppress(LookupError):
            if self.holder[self.key] is old:
                self.holder[self.key] = new

    def settle(self) -> None:
        self._put(self.stand_in, self.plain)

    def undo(self) -> None:
        self._put(self.plain, self.stand_in)


def settle(trace: "Trace", value: Any) -> Any:
    """The value as native code is to see it: with the changes held back, and no stand-in.

    The body's own lists, dicts and objects are changed in place, as that code may keep them.
    """
    outer = trace.state.outer(value)
    if outer is not None and outer.is_changed and isinstance(value, list | dict):
        if outer.opened is not None:
            value = outer.opened
        elif isinstance(value, dict):
            value = {**value, **outer.written}
        else:
            value = [*value, *outer.appended]
    return _without_stand_ins(trace, value, iter(range(_MOST_SEARCHED)))


def _without_stand_ins(trace: "Trace", value: Any, allowance: Iterator[int]) -> Any:
    cls = type(value)
    if cls is View:
        return make_view(value.source.value, read_bounds(value.operations))
    if is_tracked(value) or is_value(value, depth=0) or trace.state.outer(value):
        return read_all(value)
    if issubclass(cls, tuple):
        items = [_without_stand_ins(trace, each, allowance) for each in tuple.__iter__(value)]
        return value if all(map(operator.is_, items, value)) else make_sequence(cls, *items)
    if cls in (list, dict):
        entries = enumerate(value) if cls is list else value.items()
        for _, (key, item) in list(zip(allowance, entries, strict=False)):
            if (plain := _without_stand_ins(trace, item, allowance)) is not item:
                trace.swaps.append(Swap(value, key, item, plain))
                value[key] = plain
    elif is_mutable_class(cls) and cls.__dictoffset__:
        _without_stand_ins(trace, _core.dict_of(value), allowance)
    return value


def _pending(trace: "Trace", holder: Any) -> list[Outer]:
    """Where assignments to the object's attributes are held back."""
    own = _core.dict_of(holder) if type(holder).__dictoffset__ else None
    outers = (trace.state.outer(holder), trace.state.outer(own))
    return [each for each in outers if each is not None and each.is_changed]


def call(trace: "Trace", function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Makes the call for real. That which ends the block also ends the pause."""
    if function is getattr or function is setattr:
        for outer in _pending(trace, args[0]):
            entries = outer.written if outer.opened is None else outer.opened
            if (value := entries.get(args[1], MISSING)) is MISSING:
                continue
            if function is getattr:
                return value
            entries[args[1]] = args[2]
            return None
    is_harmless = any(function is each for each in (getattr, bool, operator.is_, Pause.__exit__))
    is_harmless |= type(function) is types.MethodType and function.__func__ is Pause.__exit__
    trace.has_run_paused |= not is_harmless
    try:
        return Lenient().call(
            function,
            *(settle(trace, each) for each in args),
            **{name: settle(trace, each) for name, each in kwargs.items()},
        )
    finally:
        trace.is_paused = not _core.is_recording()
        for swap in () if trace.is_paused else trace.swaps:
            swap.undo()
        if not trace.is_paused and trace.has_run_paused:
            trace.state.forget_calls()
            trace.class_attributes.clear()
