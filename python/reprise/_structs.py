"""Fills a kernel's struct from Python's objects, by the names of its members."""

import dataclasses
import enum
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from reprise import _core
from reprise._aggregate import ADDRESS, Entry, Field, entry_of
from reprise._core import Array
from reprise._errors import TypeMismatchError
from reprise._numbers import require
from reprise._types import DTYPES

if TYPE_CHECKING:
    from reprise._kernel import Param

# In the order of rp_layout_kind.
_UNKNOWN, _NUMBER, _ENUM, _BITS, _STRUCT, _UNION, _ARRAY, _POINTER, _REF = range(9)


class Layout(NamedTuple):
    """As rp_layout_info. Each member is (name, offset, layout)."""

    kind: int
    bytes: int
    number: int
    element: int
    is_const: bool
    members: Sequence[tuple[str, int, int]]


class Reader:
    """Looks into the caller's objects."""

    def class_of(self, value: Any) -> type:
        return type(value)

    def attribute(self, value: Any, name: str) -> Any:
        return getattr(value, name)

    def entries(self, value: Any) -> dict[Any, Any]:
        """Those of a dict or a NumPy record."""
        if isinstance(value, np.void):
            return {name: value[name] for name in value.dtype.names or ()}
        return dict(value)

    def items(self, value: Any) -> Sequence[Any]:
        """Those of a tuple, a list or a NumPy array."""
        return value.tolist() if isinstance(value, np.ndarray) else value  # type: ignore[no-any-return]

    def array(self, value: Any) -> Array | None:
        return _core.import_array(value) if _core.is_any_array(value) else None

    def number(self, value: Any) -> Any:
        return value

    def members(self, value: Any) -> dict[Any, Any] | None:
        """By name. None unless it can stand for a struct."""
        cls = self.class_of(value)
        if issubclass(cls, dict | np.void):
            return self.entries(value)
        if issubclass(cls, tuple) and hasattr(cls, "_fields"):
            return dict(zip(cls._fields, self.items(value), strict=True))
        if not dataclasses.is_dataclass(cls):
            return None
        return {each.name: self.attribute(value, each.name) for each in dataclasses.fields(cls)}


class Watched(NamedTuple):
    """An argument that must be read with a reader of its own."""

    value: Any
    reader: Reader


_PLAIN = Reader()


class _Draft(NamedTuple):
    """An aggregate whose device is not known yet. An entry may point to another."""

    size: int
    entries: list[Entry]

    def arrays(self) -> Iterator[Array]:
        for _, _, source, _ in self.entries:
            if type(source) is _Draft:
                yield from source.arrays()
            elif type(source) is Array:
                yield source

    def make(self, device: str | None) -> Array:
        entries = [
            (kind, offset, source.make(device) if type(source) is _Draft else source, code)
            for kind, offset, source, code in self.entries
        ]
        return _core.aggregate(self.size, entries, device, None)


class _Packer:
    def __init__(self, layout: Callable[[int], Layout], reader: Reader, title: str) -> None:
        self._layout, self._reader, self._title = layout, reader, title

    def draft(self, layout: Layout, values: Sequence[tuple[Any, str]]) -> _Draft:
        """The values one after another, each with its name."""
        entries = [
            entry
            for index, (value, name) in enumerate(values)
            for entry in self._entries(layout, value, index * layout.bytes, name)
        ]
        return _Draft(len(values) * layout.bytes, entries)

    def _role(self, name: str) -> str:
        return f"{self._title}: member {name}" if name else self._title

    def _refuse(self, name: str, value: Any, wanted: str) -> TypeMismatchError:
        found = self._reader.class_of(value).__name__
        return TypeMismatchError(f"{self._role(name)} takes {wanted} but is {found}")

    def _entries(self, layout: Layout, value: Any, offset: int, name: str) -> Iterator[Entry]:
        if layout.kind in (_STRUCT, _UNION):
            members = self._reader.members(value)
            if members is None:
                raise self._refuse(name, value, "a dataclass, a dict or a NumPy record")
            yield from self._members(layout, members, offset, name)
            for extra in members:
                raise TypeMismatchError(f"{self._role(name)} has no member {extra}")
        elif layout.kind == _ARRAY:
            element = self._layout(layout.element)
            for index, item in enumerate(self._items(layout, value, name)):
                at = offset + index * element.bytes
                yield from self._entries(element, item, at, f"{name}[{index}]")
        elif layout.kind in (_NUMBER, _ENUM):
            yield entry_of(self._number(layout, value), offset, self._role(name))
        elif layout.kind in (_POINTER, _REF):
            yield entry_of(self._address(layout, value, name), offset, self._role(name))
        else:
            what = "a bit-field" if layout.kind == _BITS else "of a type that is not known"
            raise TypeMismatchError(f"{self._role(name)} is {what}; use rp.aggregate")

    def _members(
        self, layout: Layout, left: dict[Any, Any], offset: int, name: str
    ) -> Iterator[Entry]:
        """Takes what it uses out of `left`."""
        members = layout.members
        if layout.kind == _UNION:
            members = [each for each in members if not left.keys().isdisjoint(self._names(each))]
            if len(members) != 1:
                choices = ", ".join(n for each in layout.members for n in self._names(each))
                raise TypeMismatchError(f"{self._role(name)} needs just one of {choices}")
        for own, at, place in members:
            full = f"{name}.{own}" if name else own
            if not own:
                yield from self._members(self._layout(place), left, offset + at, name)
            elif own in left:
                yield from self._entries(self._layout(place), left.pop(own), offset + at, full)
            else:
                raise TypeMismatchError(f"{self._role(full)} is given no value")

    def _names(self, member: tuple[str, int, int]) -> list[str]:
        """Its own, or those of its members if it is anonymous."""
        name, _, place = member
        return [name] if name else [n for m in self._layout(place).members for n in self._names(m)]

    def _items(self, layout: Layout, value: Any, name: str) -> Sequence[Any]:
        count = layout.bytes // max(self._layout(layout.element).bytes, 1)
        if issubclass(self._reader.class_of(value), tuple | list | np.ndarray):
            items = self._reader.items(value)
            if isinstance(items, Sequence) and len(items) == count:
                return items
            found = len(items) if isinstance(items, Sequence) else "one number"
            raise TypeMismatchError(f"{self._role(name)} takes {count} items but is given {found}")
        array = self._reader.array(value)
        if array is None:
            raise self._refuse(name, value, f"{count} items")
        require(array.shape[0] if array.ndim > 0 else 1, "==", count)
        return [array[index] for index in range(count)]

    def _number(self, layout: Layout, value: Any) -> Field:
        if (array := self._reader.array(value)) is not None:
            return Field.element(array)
        number = self._reader.number(value)
        if layout.kind == _NUMBER:
            return Field.value(number, DTYPES[layout.number])
        dtype = f"{'i' if layout.bytes >= 4 else 'u'}{layout.bytes}"
        return Field.value(number.value if isinstance(number, enum.Enum) else number, dtype)

    def _address(self, layout: Layout, value: Any, name: str) -> Field:
        target, array = self._layout(layout.element), self._reader.array(value)
        if layout.kind == _REF:
            if array is None:
                raise self._refuse(name, value, "an array")
            return Field.ref(array, mutable=not layout.is_const)
        if value is None:
            return Field.value(0, np.uint64)
        if array is not None:
            return Field.pointer(array, mutable=not layout.is_const)
        # A kernel's writes to a copy would be lost.
        if not layout.is_const or target.kind == _UNKNOWN:
            raise self._refuse(name, value, "an array or None")
        is_list = self._reader.class_of(value) in (list, tuple)
        items = self._reader.items(value) if is_list else [value]
        draft = self.draft(target, [(item, f"{name}[{i}]") for i, item in enumerate(items)])
        return Field(ADDRESS, draft, layout.bytes, None)


class Structs:
    """The parameters of a kernel that take a struct, a vector or a matrix by value."""

    def __init__(self, handle: _core.Kernel, name: str, params: Sequence["Param"]) -> None:
        kinds = [param.kind for param in params]
        self._titles = [f"{name}: parameter {each.name or i}" for i, each in enumerate(params)]
        self._layout = functools.cache(lambda place: Layout(*handle.layout(place)))
        self._all = range(len(kinds))
        self._inputs = [param for param in self._all if kinds[param] != "out"]
        places = {p: handle.element(p)[2] for p in self._all if kinds[p] in ("value", "struct")}
        self._places = {param: place for param, place in places.items() if place >= 0}

    def __bool__(self) -> bool:
        return bool(self._places)

    def pack(self, args: Sequence[Any]) -> tuple[Any, ...]:
        """A launch's arguments, with an aggregate for each of theirs that is no array."""
        packed, params = list(args), self._all if len(args) == len(self._all) else self._inputs
        for index, (value, param) in enumerate(zip(args, params, strict=False)):
            value, reader = value if type(value) is Watched else (value, _PLAIN)
            if param not in self._places:
                packed[index] = value
            elif not _core.is_any_array(value):
                title = self._titles[param]
                layout = self._layout(self._places[param])
                packed[index] = _Packer(self._layout, reader, title).draft(layout, [(value, "")])
        if not any(type(each) is _Draft for each in packed):
            return tuple(packed)
        device = next((each.device for each in _arrays_among(packed)), None)
        return tuple(each.make(device) if type(each) is _Draft else each for each in packed)


def _arrays_among(args: Sequence[Any]) -> Iterator[Array]:
    for each in args:
        if type(each) is _Draft:
            yield from each.arrays()
        elif _core.is_any_array(each):
            yield _core.import_array(each)
