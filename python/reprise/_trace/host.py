"""Array elements that Python or NumPy has, rather than an op.

A replay takes all its steps before any op, and has none of the body's own NumPy arrays. So what the
host sees must not depend on when it looks.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from reprise import _arrays, _core
from reprise._core import Array
from reprise._errors import TypeMismatchError
from reprise._runtime import paused
from reprise._trace import arrays
from reprise._trace.state import Outer

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace

# Comparing a larger NumPy array would cost more than a replay.
MOST_ELEMENTS = 1024

# As `Trace.where` gives it.
Where = tuple[str, str | None]


class Host:
    def __init__(self, trace: "Trace") -> None:
        self._trace = trace
        self._copies: dict[Outer, Any] = {}
        # NumPy arrays that must not change: each with its contents, and what it stands for.
        self._fixed: list[tuple[Any, bytes, str]] = []
        # For each array that steps read, how many arrays were written by then, and where that was.
        self._reads: dict[Outer, tuple[int | None, Where]] = {}

    def copy_of(self, outer: Outer) -> Any:
        """What NumPy gets for one of its arrays from outside, whose elements become a step."""
        trace, array = self._trace, outer.value
        if outer not in self._copies:
            if array.size > MOST_ELEMENTS or array.dtype.hasobject:
                trace.give_up(f"computes with the elements of {outer.name} on the host")
            trace.class_of(array)
            for name in ("shape", "strides", "dtype"):
                trace.state.attribute(outer, name)
            data = trace.state.call(np.ndarray.tobytes, (outer,), f"the contents of {outer.name}")
            self._copies[outer] = array.copy(order="K")
            self._fixed.append((self._copies[outer], data, outer.name))
            # The body may keep a view of the copy, past any write.
            self.note_unwritten(outer)
        return self._copies[outer]

    def upload(self, array: Any) -> Array:
        """What ops get for an array that the body has computed from values."""
        trace = self._trace

        def refuse_write(_: Array) -> None:
            if trace.stop is None:  # The caller may do so, once the trace is closed.
                trace.give_up("has an op write a NumPy array that it made")

        copy = trace.with_ops(_arrays.upload, array, trace.inputs.device)
        self._fixed.append((array, array.tobytes(), "a NumPy array that it has given to an op"))
        _core.set_owner(copy, refuse_write)
        return copy  # type: ignore[no-any-return]

    def note_read(self, outer: Outer, result: Any = None) -> None:
        """A step has read the array's elements, unless its result is a view of them."""
        # In a loop, what is written later comes before the next trip's read.
        count = None if self._trace.body_depth else len(self._trace.inputs.journal)
        is_unwritten = outer in self._reads and self._reads[outer][0] is None
        if count != 0 and not is_unwritten and not self.is_view(result, outer):
            self._reads[outer] = count, self._trace.where()

    def note_unwritten(self, outer: Outer) -> None:
        """The trace is right only if no op writes the array, before or after."""
        self._reads[outer] = None, self._trace.where()

    def is_view(self, result: Any, outer: Outer) -> bool:
        """Whether ops would get the result of a step as part of that array's memory."""
        if (part := self._trace.state.outer(result)) is None or not part.is_array:
            return False
        is_shared = part is outer or self._overlaps(part, [outer], f"{outer.name} itself")
        # Ops would get a misaligned view as a copy, which is made before any of them.
        return is_shared and not _core.is_copy(arrays.memory_of(self._trace, result))

    def check(self) -> None:
        """Once the body has returned."""
        for array, contents, name in self._fixed:
            if array.tobytes() != contents:
                self._trace.give_up(f"changes {name} on the host")
        written = self._trace.inputs.written()
        for outer, (count, where) in self._reads.items():
            if written and self._overlaps(outer, written[:count], "an array that an op writes"):
                what = f"reads {outer.name} on the host, which an op writes"
                self._trace.give_up(what, where=where)

    def _overlaps(self, first: Outer, others: list[Outer], title: str) -> bool:
        trace = self._trace
        operands = tuple(arrays.without_gradient(trace, each) for each in (first, *others))
        name = f"whether {first.name} overlaps {title}"
        try:
            with paused():
                return trace.state.call(_core.overlaps, operands, name)  # type: ignore[no-any-return]
        except TypeMismatchError:
            trace.give_up(f"reads {first.name} on the host after an op may have written it")
