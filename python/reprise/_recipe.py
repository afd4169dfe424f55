"""How a replay's outputs become a function's result and its changes to its arguments."""

import collections
import copyreg
import enum
import functools
import types
from collections.abc import Sequence
from typing import Any, NamedTuple

from reprise import _core
from reprise._steps import Slot
from reprise._types import type_code
from reprise._values import is_mutable_class, native_base


class Step(enum.IntEnum):
    """src/recording.cpp follows a recipe: an output's index, or (step, detail, *recipes)."""

    LITERAL = 0  # The detail itself.
    SLOT = 1  # What that step of the probe found.
    TUPLE = 2
    LIST = 3
    DICT = 4  # The detail has the keys.
    CALL = 5  # detail(*parts)
    SHARED = 6  # Its one part, made once for all the steps with this number.


class Kind(str, enum.Enum):
    """What a part stands for."""

    ARRAY = "array"  # The output.
    CONSTANT = "constant"  # The output, read-only.
    NUMBER = "number"  # The output's element, as the class that the detail is.
    VALUE = "value"  # The detail.
    FOUND = "found"  # An object of the caller's. The detail is its slot.
    VIEW = "view"  # `make_view` of its two children.
    SEQUENCE = "sequence"  # The detail is its class.
    MAPPING = "mapping"  # Likewise. It is a dict or an object, and has keys.
    # The next two change their first child. The detail of an assignment has the keys to remove.
    ASSIGN = "assign"
    APPEND = "append"


class Part(NamedTuple):
    """A node of a graph that is kept as a list. Its children come earlier in that list."""

    kind: Kind
    detail: Any = None
    output: int | None = None
    children: tuple[int, ...] = ()
    keys: tuple[Any, ...] = ()


class Effects(NamedTuple):
    """What a call returns and assigns. `changes` and `result` are indices of parts."""

    parts: list[Part]
    changes: list[int]
    result: int

    def recipe(self) -> Any:
        """Makes the changes, and gives the result."""
        recipes = self.recipes()
        if not self.changes:
            return recipes[self.result]
        return int(Step.CALL), _last, *(recipes[each] for each in (*self.changes, self.result))

    def recipes(self) -> list[Any]:
        """One for each part."""
        uses = collections.Counter(child for part in self.parts for child in part.children)
        uses[self.result] += 1
        recipes: list[Any] = []
        for index, part in enumerate(self.parts):
            recipe = _recipe(part, [recipes[child] for child in part.children])
            is_shared = uses[index] > 1 and part.kind in (Kind.SEQUENCE, Kind.MAPPING)
            recipes.append((int(Step.SHARED), index, recipe) if is_shared else recipe)
        return recipes


def _recipe(part: Part, children: list[Any]) -> Any:
    def call(function: Any, *bound: Any, operands: Sequence[Any] = children) -> Any:
        return int(Step.CALL), functools.partial(function, *bound), *operands

    match part.kind:
        case Kind.ARRAY:
            return part.output
        case Kind.CONSTANT:
            return call(_read_only, operands=[part.output])
        case Kind.NUMBER:
            return call(_number, part.detail, operands=[part.output])
        case Kind.VALUE:
            return int(Step.LITERAL), part.detail
        case Kind.FOUND:
            return int(Step.SLOT), int(part.detail)
        case Kind.VIEW:
            return call(make_view)
        case Kind.SEQUENCE if part.detail in (tuple, list):
            return int(Step.TUPLE if part.detail is tuple else Step.LIST), None, *children
        case Kind.SEQUENCE:
            return call(make_sequence, part.detail)
        case Kind.MAPPING if part.detail is dict:
            return int(Step.DICT), part.keys, *children
        case Kind.MAPPING:
            return call(_make_mapping, part.detail, part.keys)
        case Kind.ASSIGN:
            return call(
                assign, operands=[keys_recipe(part.keys), keys_recipe(part.detail), *children]
            )
        case Kind.APPEND:
            return call(append)


def keys_recipe(keys: tuple[Any, ...]) -> Any:
    """A key may be a slot, and is then what that step finds."""
    if not any(type(key) is Slot for key in keys):
        return int(Step.LITERAL), keys
    parts = (
        (int(Step.SLOT), int(key)) if type(key) is Slot else (int(Step.LITERAL), key)
        for key in keys
    )
    return int(Step.TUPLE), None, *parts


def make_view(array: Any, operations: Sequence[tuple[str, tuple[Any, ...] | None]]) -> Any:
    """Each operation is a method's name and its arguments, or an attribute's name and None."""
    for name, args in operations:
        array = getattr(array, name) if args is None else getattr(array, name)(*args)
    return array


def _last(*parts: Any) -> Any:
    return parts[-1]


def _read_only(array: _core.Array) -> _core.Array:
    return _core.read_only_alias(array, type_code(array.dtype))


def _number(cls: type, array: _core.Array) -> Any:
    return cls(array.numpy()[0])


def append(items: Any, *values: Any) -> None:
    (list if isinstance(items, list) else collections.deque).extend(items, values)


def make_sequence(cls: Any, *items: Any) -> Any:
    if cls in (types.MethodType, slice):
        return cls(*items)
    return tuple.__new__(cls, items) if issubclass(cls, tuple) else cls(items)


def _make_mapping(cls: Any, keys: Sequence[Any], *values: Any) -> Any:
    """No `__init__` of the caller's runs. A defaultdict's class comes with its factory."""
    if not isinstance(cls, type) or not is_mutable_class(cls):
        return assign(keys, (), cls(), *values)
    base: Any = native_base(cls)
    return assign(keys, (), base.__new__(cls), *values)


def slots_of(cls: type) -> list[str]:
    return copyreg._slotnames(cls)  # type: ignore[attr-defined, no-any-return]


def fields_of(value: Any) -> dict[str, Any]:
    """An object's slots and the entries of its `__dict__`."""
    cls: Any = type(value)
    found = {}
    for name in slots_of(cls):
        try:
            found[name] = getattr(cls, name).__get__(value)
        except AttributeError:
            continue
    return found | (_core.dict_of(value) if cls.__dictoffset__ else {})


def assign(keys: Sequence[Any], removed: Sequence[Any], holder: Any, *values: Any) -> Any:
    """Removes and sets entries or attributes, past whatever a subclass overrides."""
    entries = zip(keys, values, strict=True)
    if isinstance(holder, dict):
        base: Any = collections.OrderedDict if isinstance(holder, collections.OrderedDict) else dict
        for key in removed:
            base.__delitem__(holder, key)
        for key, value in entries:
            base.__setitem__(holder, key, value)
    elif isinstance(holder, list):
        if removed:
            list.__delitem__(holder, slice(removed[0], None))
        for index, value in entries:
            list.__setitem__(holder, slice(index, index + 1), [value])
    else:
        slots = slots_of(type(holder))
        for name, value in entries:
            if name in slots:
                object.__setattr__(holder, name, value)
            else:
                _core.dict_of(holder)[name] = value
    return holder
