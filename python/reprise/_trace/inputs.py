"""The recording's inputs, which the body finds as it goes, and a way back from writes to them."""

import dataclasses
import functools
import types
from typing import TYPE_CHECKING, Any

import numpy as np

from reprise import _core
from reprise._arrays import copy_on_device
from reprise._core import Array
from reprise._errors import Error, StateError
from reprise._interpreter import Stop
from reprise._numbers import needed_class, track
from reprise._runtime import paused
from reprise._steps import BUFFER, Access, Input, Slot
from reprise._trace.state import Outer
from reprise._types import type_code

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace

# How many candidates NumPy tries for an element that two strided arrays share.
_MOST_SEARCHED: Any = 10_000


class OtherDevice(Stop):
    """The body's arrays are not where the recording was started."""

    def __init__(self, device: str) -> None:
        self.device = device


def unique(name: str, used: dict[str, int]) -> str:
    """`name`, or "name#2" and so on if it has been used."""
    # The library takes UTF-8 that ends at a null character, of at most 1,024 bytes.
    name = (
        name.replace("\0", "\\0").encode(errors="backslashreplace")[:1000].decode(errors="ignore")
    )
    candidate = name
    while candidate in used or not candidate:
        used[name] = used.get(name, 1) + 1
        candidate = f"{name}#{used[name]}"
    used[candidate] = 1
    return candidate


class Journal:
    """What the caller's arrays held before the trace's ops wrote them."""

    def __init__(self) -> None:
        self._saved: list[tuple[Array, Array]] | None = []
        # By array, how many of its elements may still be saved piece by piece. Below 0, all are.
        self.allowance: dict[Array, int] = {}

    def before_write(self, whole: Array, part: Array) -> None:
        """`part` is a view of `whole`."""
        _core.announce_write(whole)
        if self._saved is None or self.allowance.get(whole, 0) < 0:
            return
        if whole.read_only:
            # There is nothing to save, but a replay's array may be one that the write reaches.
            self.allowance[whole] = -1
            return
        with paused():
            try:
                width = part.width
            except StateError:  # It is a stand-in of a loop's or a branch's.
                width = whole.width
            self.allowance[whole] = self.allowance.get(whole, whole.width) - width
            if self.allowance[whole] <= 0:
                self.allowance[whole], part = -1, whole
            self._saved.append((part, copy_on_device(part)))

    def __len__(self) -> int:
        """How many arrays have been written."""
        return len(self.allowance)

    def close(self, *, undo: bool) -> None:
        saved, self._saved, self.allowance = self._saved or [], None, {}
        for part, contents in reversed(saved) if undo else ():
            copy_on_device(contents, part)


@dataclasses.dataclass
class _Memory:
    """An array of the caller's, and the view of it that the recording knows."""

    # The first object that it was found as.
    outer: Outer
    array: Array
    view: Array
    # As `_core.addresses` gives them.
    begin: int
    first: int
    end: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    has_axes: bool

    def may_share_elements(self, other: "_Memory") -> bool:
        return np.may_share_memory(self._outline(), other._outline(), _MOST_SEARCHED)

    def _outline(self) -> Any:
        """A NumPy array at the same addresses, which must not be read."""
        size = self.array.dtype.itemsize
        interface = {
            "version": 3,
            "data": (self.first, True),
            "typestr": f"|V{size}",
            "shape": self.shape,
            "strides": tuple(stride * size for stride in self.strides),
        }
        return np.asarray(types.SimpleNamespace(__array_interface__=interface))


class Inputs:
    """Each array and number that a step finds for the ops."""

    def __init__(self, trace: "Trace", device: str) -> None:
        self._trace, self.device = trace, device
        self.journal = Journal()
        # Each input, with the number or the array that it has in this call.
        self._all: dict[int, tuple[Input, Any]] = {}
        self._names: dict[str, int] = {}
        self._by_outer: dict[Outer, _Memory] = {}
        self._by_layout: dict[tuple[Any, ...], _Memory] = {}
        # The arrays that are more than a parameter which the body leaves alone.
        self._used: set[Array] = set()
        # By the id of the view.
        self._originals: dict[int, Array] = {}

    def _add(self, slot: int, kind: int, code: int, value: Any) -> Any:
        name = unique(self._trace.state.steps[slot].name, self._names)
        symbol = _core.add_input(name, value)
        held = value if symbol is None else track(symbol, value)
        rank = value.ndim if kind == BUFFER else 0
        self._all[slot] = Input(slot, kind, code, None, rank, None, name), held
        return held

    def add_number(self, slot: Slot, number: Any) -> Any:
        return self._add(slot, *_core.kind_of(number), number)

    def view_of(self, outer: Outer, slot: int | None = None) -> Array:
        """The array as ops are to get it. `slot` is for a parameter that has it."""
        if outer not in self._by_outer:
            self._by_outer[outer] = self._import(outer)
        view = self._by_outer[outer].view
        if slot is None:
            slot = outer.reference
            self._used.add(self._by_outer[outer].array)
        if slot not in self._all:
            self._add(slot, BUFFER, type_code(view.dtype), view)
        return view

    def _import(self, outer: Outer) -> _Memory:
        with paused():
            array = _core.import_array(outer.value)
            if array.device != self.device:
                if not self._by_outer:
                    raise OtherDevice(array.device)
                self._trace.give_up(f"uses {outer.name}, which is not on {self.device}")
            has_axes = array is outer.value or not _core.had_no_axes(array)
            layout = (*_core.addresses(array), array.shape, array.strides)
            memory = _Memory(outer, array, array[...], *layout, has_axes)
        if memory.begin < memory.end:
            # Such as a parameter and what its `detach()` gives.
            traits = array.dtype, array.read_only, _core.is_contiguous(array)
            same = self._by_layout.setdefault((*layout, *traits), memory)
            if same is not memory:
                return dataclasses.replace(same, has_axes=has_axes)
        _core.mark_constant(memory.view, False)
        _core.set_owner(memory.view, functools.partial(self.journal.before_write, array))
        if array is outer.value:
            self._originals[id(memory.view)] = array
        return memory

    def original_of(self, value: Any) -> Any:
        """An op returns the very Array that it was given to write."""
        return self._originals.get(id(value), value)

    def can_take(self, outer: Outer) -> bool:
        """Whether ops could use the array, though the body may only want its shape."""
        try:
            with paused():
                return (
                    outer in self._by_outer or _core.import_array(outer.value).device == self.device
                )
        except Error:
            return False

    def follow(self, outer: Outer) -> bool:
        """Whether ops see the array's own axes, and not one that it lacks. So must a replay's."""
        self.view_of(outer)
        if not self._by_outer[outer].has_axes:
            return False
        entry, held = self._all[outer.reference]
        self._all[outer.reference] = entry._replace(followed_class=type(outer.value)), held
        return True

    def written(self) -> list[Outer]:
        """The arrays that ops have written so far, in that order."""
        outers = {each.array: each.outer for each in self._by_outer.values()}
        return [outers[each] for each in self.journal.allowance]

    def check_overlap(self, *, may_interleave: bool) -> None:
        """A replay would refuse inputs that share memory, if one of them is written."""
        # Of those that begin no later than the next: the ones that may reach it.
        every: list[_Memory] = []
        written: list[_Memory] = []
        used = (each for each in self._by_layout.values() if each.array in self._used)
        for memory in sorted(used, key=lambda each: each.begin):
            is_written = memory.array in self.journal.allowance
            rivals = every if is_written else written
            rivals[:] = (each for each in rivals if each.end > memory.begin)
            for rival in rivals:
                if not may_interleave or memory.may_share_elements(rival):
                    self._trace.uses_sizes = True
                    names = f"{rival.outer.name} and {memory.outer.name}"
                    self._trace.give_up(f"writes to memory that {names} share")
            every.append(memory)
            written += [memory] * is_written

    def in_order(self) -> tuple[list[Input], list[Any]]:
        """The inputs and their values: parameters first, each with its parts in their own order."""
        state = self._trace.state
        places: list[tuple[int, ...]] = []
        positions: dict[int, dict[Any, int]] = {}
        for slot, step in enumerate(state.steps):
            parent = next((each for each in step.operands() if type(each) is Slot), None)
            if parent is None:
                places.append((0, step.key) if step.access == Access.ARGUMENT else (1, slot))
                continue
            holder, position = state.found[parent], slot
            if step.access == Access.ITEM and parent == step.holder and isinstance(holder, dict):
                if parent not in positions:
                    positions[parent] = {key: at for at, key in enumerate(dict.keys(holder))}
                position = positions[parent].get(step.key, slot)
            elif step.access == Access.ITEM and parent == step.holder:
                position = step.key % max(len(holder), 1)
            places.append((*places[parent], position))
        entries = sorted(self._all.values(), key=lambda each: places[each[0].slot])
        return [_with_class(*each) for each in entries], [held for _, held in entries]


def _with_class(entry: Input, held: Any) -> Input:
    if entry.kind == BUFFER:
        return entry
    return entry._replace(number_class=needed_class(held), shows_class=held._class_was_shown)
