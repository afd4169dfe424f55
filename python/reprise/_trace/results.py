"""The recording's outputs, and the body's effects in terms of them."""

import collections
import functools
import itertools
import types
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from reprise import _core
from reprise._core import Array
from reprise._numbers import is_tracked, read_all
from reprise._ops import full
from reprise._recipe import Effects, Kind, Part, append, assign, fields_of
from reprise._steps import Slot
from reprise._trace import arrays, views
from reprise._trace.inputs import unique
from reprise._trace.state import MAPS, Outer
from reprise._types import DTYPES
from reprise._values import is_value, native_base

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace


def _assignments(outer: Outer) -> tuple[dict[Any, Any], tuple[Any, ...]]:
    """What has to be assigned and removed, in a container or object that the body changed."""
    if outer.opened is None:
        return outer.written, ()
    before = outer.before
    if isinstance(outer.opened, list):
        after = dict(enumerate(outer.opened))
        in_place = set(after)
    else:
        # Keys stay where they are for as long as they come in their old order.
        after, old = outer.opened, iter(before)
        in_place = set(itertools.takewhile(lambda key: key in old, after))
    assigned = {
        key: value
        for key, value in after.items()
        if key not in before or key not in in_place or before[key] is not value
    }
    return assigned, tuple(key for key in before if key not in in_place)


def _only_grows(outer: Outer) -> bool:
    # Any other change to a deque has ended the trace.
    return isinstance(outer.value, collections.deque) or (
        outer.opened is None and bool(outer.appended)
    )


def _name_in(outer: Outer, key: Any) -> str:
    return f"{outer.name}.{key}" if is_value(key) else outer.name_of(key)


def _is_list_like(trace: "Trace", value: Any) -> bool:
    """Whether it is an array of the caller's with one axis, or a slice of one."""
    source: Any = arrays.source_of(trace, value)
    if arrays.requires_grad(source.value) or not views.is_followed(trace, source.value):
        return False
    operations = value.operations if type(value) is arrays.View else ()
    ranks = {arrays.for_ops(trace, each).ndim for each in (value, source.value)}
    return ranks == {1} and all(name == "__getitem__" for name, _ in operations)


def _changed(trace: "Trace") -> Iterator[Outer]:
    return (each for each in trace.state.outers() if each.is_changed)


def assign_numbers(trace: "Trace") -> None:
    """Makes those of the changes so far that involve no array. The recording has ended."""

    def is_simple(value: Any) -> bool:
        return is_tracked(value) or is_value(value)

    for outer in _changed(trace):
        if _only_grows(outer):
            append(outer.value, *map(read_all, itertools.takewhile(is_simple, outer.appended)))
            continue
        assigned, removed = _assignments(outer)
        simple = {key: read_all(each) for key, each in assigned.items() if is_simple(each)}
        if outer.opened is None or len(simple) == len(assigned):
            assign(list(simple), removed, outer.value, *simple.values())


class Results:
    """Takes the body's result and changes apart.

    Attributes:
        names: Of the outputs.
        arrays: What they hold in this call.
        effects: How to make the same of a replay's outputs.
    """

    def __init__(self, trace: "Trace", result: Any) -> None:
        self._trace = trace
        self.names: list[str] = []
        self.arrays: list[Array] = []
        self._used_names: dict[str, int] = {}
        self._parts: list[Part] = []
        # By the id of an object, its part. None while that is being made.
        self._known: dict[int, int | None] = {}
        self._is_result = True
        returned = self._add(result, None)
        self._is_result = False
        changes = [self._change(outer) for outer in _changed(trace)]
        self.effects = Effects(self._parts, changes, returned)

    def _part(self, part: Part) -> int:
        self._parts.append(part)
        return len(self._parts) - 1

    def _output(self, array: Array, name: str) -> int:
        self.names.append(unique(name, self._used_names))
        self.arrays.append(array)
        return len(self.arrays) - 1

    def _change(self, outer: Outer) -> int:
        holder = self._part(Part(Kind.FOUND, outer.reference))
        if _only_grows(outer):
            items = (self._add(each, f"{outer.name}.new") for each in outer.appended)
            return self._part(Part(Kind.APPEND, children=(holder, *items)))
        assigned, removed = _assignments(outer)
        values = [self._add(each, _name_in(outer, key)) for key, each in assigned.items()]
        keys, removed = self._places(assigned, outer.name), self._places(removed, outer.name)
        return self._part(Part(Kind.ASSIGN, removed, children=(holder, *values), keys=keys))

    def _places(self, keys: Any, name: str) -> tuple[Any, ...]:
        """`_keys`, of which some may be objects that steps find."""
        state = self._trace.state
        self._keys([key for key in keys if state.outer(key) is None], name)
        return tuple(key if is_value(key) else state.reference(key) for key in keys)

    def _keys(self, keys: Any, name: str) -> tuple[Any, ...]:
        """They have to be values, as a recipe holds them."""
        if not all(map(is_value, keys)):
            self._trace.give_up(f"puts an object among the keys of {name}")
        return tuple(keys)

    def _add(self, value: Any, name: str | None) -> int:
        """`name` is None for the result itself, whose parts have names of their own."""
        if is_tracked(value):
            output = self._output(full(1, value, DTYPES[value._type]), name or "out")
            return self._part(Part(Kind.NUMBER, value.__class__, output))
        if arrays.is_array(self._trace, value):
            return self._array(value, name or "out")
        outer = self._trace.state.outer(value)
        if outer is not None and type(outer.reference) is Slot:
            return self._part(Part(Kind.FOUND, outer.reference))
        if outer is not None or is_value(value):
            return self._part(Part(Kind.VALUE, value))
        if id(value) not in self._known:
            self._known[id(value)] = None
            self._known[id(value)] = self._part(self._container(value, name))
        if (known := self._known[id(value)]) is None:
            self._trace.give_up(f"leaves {name} inside itself")
        # The body had a copy of the caller's tuple, whose parts are outputs all the same.
        original = self._trace.state.origin(value)
        if original is not None and original.is_argument and not self._is_converted(known):
            return self._part(Part(Kind.FOUND, original.reference))
        return known

    def _is_converted(self, index: int) -> bool:
        """Whether that part of a tuple has an Array for another library's array."""
        part = self._parts[index]
        return part.kind == Kind.ARRAY or any(map(self._is_converted, part.children))

    def _array(self, value: Any, name: str) -> int:
        trace = self._trace
        array, outer = arrays.memory_of(trace, value), trace.state.outer(value)
        output = self._output(array, name)
        if outer is not None and outer.is_array:
            # The body has been using another library's argument as an Array, and returns it as one.
            is_converted = self._is_result and outer.is_argument and not outer.is_derived
            if not is_converted or type(value) is Array or not _is_list_like(trace, value):
                trace.class_of(value)
                return self._part(Part(Kind.FOUND, outer.reference, output))
        if type(value) is arrays.View and not (self._is_result and _is_list_like(trace, value)):
            if arrays.requires_grad(value.source.value):  # A recipe knows nothing of `no_grad`.
                found = trace.state.reference(arrays.as_found(trace, value))
                return self._part(Part(Kind.FOUND, found, output))
            if trace.class_of(value) is not Array:
                source = self._part(Part(Kind.FOUND, value.source.reference))
                operations = self._add(value.operations, f"{name}.view")
                return self._part(Part(Kind.VIEW, None, output, (source, operations)))
        if _core.is_constant(array):
            return self._part(Part(Kind.VALUE, array, output))
        if id(value) not in self._known:
            is_constant = array.read_only and not _core.has_owner(array)
            kind = Kind.CONSTANT if is_constant else Kind.ARRAY
            self._known[id(value)] = self._part(Part(kind, output=output))
        return self._known[id(value)]  # type: ignore[return-value]

    def _container(self, value: Any, name: str | None) -> Part:
        cls: Any = type(value)
        base = native_base(cls)
        has_fields = base is not cls and bool(fields_of(value))
        if cls is types.MethodType:
            return self._sequence(cls, (value.__func__, value.__self__), name)
        if cls is slice:
            return self._sequence(cls, (value.start, value.stop, value.step), name)
        if cls in (list, set, frozenset) or (base is tuple and not has_fields):
            return self._sequence(cls, base.__iter__(value), name)  # type: ignore[attr-defined]
        if cls is collections.defaultdict:
            (factory,) = self._keys([value.default_factory], name or "the result")
            return self._mapping(functools.partial(cls, factory), value, name)
        if cls in MAPS or (base is dict and not has_fields):
            return self._mapping(cls, value if cls in MAPS else dict(dict.items(value)), name)
        if cls is types.SimpleNamespace or (base is object and cls is not object):
            return self._mapping(cls, fields_of(value), name)
        verb = "returns" if self._is_result else f"leaves in {name}"
        return self._trace.give_up(f"{verb} a {cls.__name__}, which a replay cannot make anew")

    def _sequence(self, cls: type, items: Iterable[Any], name: str | None) -> Part:
        labels = (getattr(cls, "_fields", None) if name else None) or itertools.count()
        names = (f"{name}.{key}" if name else f"out{key}" for key in labels)
        return Part(Kind.SEQUENCE, cls, children=tuple(map(self._add, items, names)))

    def _mapping(self, maker: Any, entries: dict[Any, Any], name: str | None) -> Part:
        keys = self._keys(entries, name or "the result")
        names = (f"{name}.{key}" if name else str(key) for key in keys)
        children = tuple(map(self._add, entries.values(), names))
        return Part(Kind.MAPPING, maker, children=children, keys=keys)
