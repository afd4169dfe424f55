"""Tells whether a loop's body or a branch has changed any Python object from outside it.

Such a body is traced once, however often it runs, so a replay could not repeat the change.
"""

import collections
import functools
import gc
import operator
import sys
import types
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from reprise._core import Array
from reprise._interpreter import MISSING
from reprise._numbers import is_tracked
from reprise._recipe import fields_of
from reprise._trace.arrays import View
from reprise._trace.contents import VIEWS
from reprise._trace.state import container_base
from reprise._values import is_value, native_base

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace


def _contents_of(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def _parts_of(value: Any) -> list[Any] | None:
    """All that it holds and could come to hold in its place. None if that cannot be seen."""
    cls = type(value)
    if cls is types.FunctionType:
        defaults = value.__defaults__, value.__kwdefaults__
        names = value.__name__, value.__qualname__, value.__module__, value.__doc__
        return [*(value.__closure__ or ()), *defaults, *names, value.__code__, vars(value)]
    if cls is types.CellType:
        return [_contents_of(value)]
    if cls is types.MethodType:
        return [value.__func__, value.__self__]
    if cls is functools.partial:
        return [value.func, value.args, value.keywords, vars(value)]
    if cls in VIEWS:
        return gc.get_referents(value)
    if cls is slice:
        return [value.start, value.stop, value.step]
    base: Any = container_base(cls)
    if base is None and native_base(cls) not in (object, types.SimpleNamespace):
        return None
    items = [] if base is None else [*base.__iter__(value)]
    if base is not None and issubclass(base, dict):
        items += dict.values(value)
    if base is collections.defaultdict:
        items.append(value.default_factory)
    fields = {} if cls is base or cls is object else fields_of(value)
    return [*items, *fields, *fields.values()]


def _tracks_gradients() -> bool:
    return getattr(sys.modules.get("torch"), "is_grad_enabled", bool)()


class Snapshot:
    """Of what the trace has made that a function can reach, or has left in the caller's objects."""

    def __init__(self, trace: "Trace", function: Any) -> None:
        self._trace, self._function = trace, function
        self._changes, self._tracks_gradients = trace.state.change_count, _tracks_gradients()
        self._parts, self._contents, self._arrays = self._survey()

    def _roots(self) -> Iterable[Any]:
        yield self._function
        for outer in self._trace.state.outers():
            if outer.is_changed:
                yield from (outer.written, outer.appended, outer.opened)

    def _survey(self) -> tuple[dict[int, list[Any]], dict[int, bytes], dict[int, Any]]:
        """By id: the parts of each object, the bytes of each NumPy array, and each Array."""
        parts: dict[int, list[Any]] = {}
        contents: dict[int, bytes] = {}
        arrays: dict[int, Any] = {}
        pending = list(self._roots())
        while pending:
            value = pending.pop()
            if type(value) is Array or type(value) is View:
                arrays[id(value)] = value
            elif id(value) in parts or is_tracked(value) or value is MISSING:
                continue
            elif self._trace.state.outer(value) is not None or is_value(value, depth=0):
                continue
            elif type(value) is np.ndarray and not value.dtype.hasobject:
                contents[id(value)] = value.tobytes()
                pending.append(value.base)
            elif (found := _parts_of(value)) is not None:
                parts[id(value)] = [value, *found]
                pending += found
            else:
                self._trace.give_up(f"lets a loop or a branch use a {type(value).__name__}")
        return parts, contents, arrays

    def compare(self) -> tuple[bool, bool]:
        """Whether anything has changed, and whether an array that is new has been left there."""
        parts, contents, arrays = self._survey()
        is_same = self._changes == self._trace.state.change_count and contents == self._contents
        is_same = is_same and self._tracks_gradients == _tracks_gradients()
        for key, before in self._parts.items():
            now = parts.get(key, ())
            is_same = is_same and len(now) == len(before) and all(map(operator.is_, now, before))
        is_new = (
            key not in self._arrays and not self._trace.state.outer(each)
            for key, each in arrays.items()
        )
        return not is_same, not is_same and any(is_new)
