"""Reads the objects that fill a kernel's structs, so that their numbers are inputs."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from reprise._aggregate import Field
from reprise._core import Array
from reprise._numbers import is_tracked
from reprise._structs import Reader
from reprise._trace import arrays, contents, pure

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace


def may_be_struct(value: Any) -> bool:
    cls = type(value)
    is_own = cls is arrays.View or cls is Field
    return issubclass(cls, tuple | list | dict | np.void) or (
        dataclasses.is_dataclass(cls) and not is_own
    )


class TraceReader(Reader):
    def __init__(self, trace: "Trace") -> None:
        self._trace = trace

    def class_of(self, value: Any) -> type:
        return self._trace.class_of(value)

    def attribute(self, value: Any, name: str) -> Any:
        return self._trace.call(getattr, value, name)

    def entries(self, value: Any) -> dict[Any, Any]:
        trace, outer = self._trace, self._trace.state.outer(value)
        if not issubclass(type(value), np.void):
            return dict(contents.entries(trace, value))
        if outer is None:
            return super().entries(value)
        trace.host.note_read(outer)
        return {
            name: trace.state.call(
                np.void.__getitem__, (outer, name), f"{outer.name}.{name}", outer.is_argument
            )
            for name in trace.state.attribute(outer, "dtype").names or ()
        }

    def items(self, value: Any) -> Sequence[Any]:
        trace, value = self._trace, arrays.as_found(self._trace, value)
        outer = trace.state.outer(value)
        if issubclass(type(value), np.ndarray):
            if outer is None:
                return super().items(value)
            trace.host.note_read(outer)
            value = trace.state.call(np.ndarray.tolist, (outer,), outer.name, outer.is_argument)
        return list(contents.iterate(trace, value))

    def array(self, value: Any) -> Array | None:
        if arrays.is_array(self._trace, value):
            return arrays.for_ops(self._trace, value)
        return self._trace.host.upload(value) if type(value) is np.ndarray else None

    def number(self, value: Any) -> Any:
        return value if is_tracked(value) else pure.plain(self._trace, value)
