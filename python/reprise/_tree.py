"""Arguments and results as trees.

The extension walks them (src/flatten.cpp) and builds results (src/recording.cpp). This file tells
it how to treat each class, and has what recording needs besides.
"""

import argparse
import collections
import copyreg
import dataclasses
import enum
import sys
import types
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from reprise import _core
from reprise._types import DTYPES


class Category(enum.IntEnum):
    VALUE = 0  # Part of the key, compared with ==.
    OPAQUE = 1  # Mutable, and not to be looked into.
    NUMBER = 2
    ARRAY = 3
    TUPLE = 4
    METHOD = 5  # Bound. Opened like a tuple of its function and its object.
    LIST = 6
    DICT = 7
    RECORD = 8  # A dataclass.
    PLAIN = 9  # Opened like a dataclass, but an attribute that is of no use goes by identity.


class Token(enum.IntEnum):
    ARRAY = 0
    SIZE = 1
    SCALAR = 2
    STATIC = 3
    TUPLE = 4
    LIST = 5
    DICT = 6
    OBJECT = 7
    REPEAT = 8  # A container that was met before.


class Step(enum.IntEnum):
    """A recipe is an output's index, or a tuple (step, detail, *recipes of the parts)."""

    LITERAL = 0  # The detail itself.
    ARGUMENT = 1  # The mutable container of that number among the arguments.
    TUPLE = 2
    LIST = 3
    DICT = 4  # The detail has the keys.
    CALL = 5  # detail(*parts)
    SHARED = 6  # Its one part, made once for all the steps with this number.


INPUTS = (Token.ARRAY, Token.SIZE, Token.SCALAR)
MUTABLE = (Token.LIST, Token.DICT, Token.OBJECT)
NAMESPACES = (types.SimpleNamespace, argparse.Namespace)


def slots(cls: type) -> tuple[str, ...]:
    return tuple(copyreg._slotnames(cls))  # type: ignore[attr-defined]


def _category(cls: type, is_array: bool) -> Category:
    if cls in (int, float) or issubclass(cls, np.number | _core.Symbol):
        return Category.NUMBER
    if issubclass(cls, bytes | np.generic | enum.Enum) or cls.__module__ == "reprise":
        return Category.VALUE
    if is_array:
        return Category.ARRAY
    if cls is tuple or (issubclass(cls, tuple) and hasattr(cls, "_fields")):
        return Category.TUPLE
    if cls is types.MethodType:
        return Category.METHOD
    if cls is list:
        return Category.LIST
    if cls in (dict, collections.OrderedDict, collections.defaultdict):
        return Category.DICT
    if cls in NAMESPACES:
        return Category.PLAIN
    # Recording hands the function a copy, so a copy must be possible and harmless.
    new: object = cls.__new__
    if new is object.__new__ and not hasattr(cls, "__del__"):
        if dataclasses.is_dataclass(cls):
            return Category.RECORD
        # A logger or a queue leads to much state, and none of it is the caller's data.
        if cls.__module__.partition(".")[0] not in sys.stdlib_module_names:
            return Category.PLAIN
    return Category.VALUE if issubclass(cls, Hashable) else Category.OPAQUE


def classify(cls: type, is_array: bool) -> tuple[int, tuple[str, ...]]:
    found = _category(cls, is_array)
    return int(found), slots(cls) if found >= Category.RECORD else ()


def category(value: Any) -> Category:
    return _category(type(value), _core.can_import(value))


def item_keys(sequence: Any) -> Sequence[Any]:
    """The names of the parts of a tuple, list or bound method."""
    if isinstance(sequence, types.MethodType):
        return "__func__", "__self__"
    return getattr(sequence, "_fields", range(len(sequence)))


@dataclasses.dataclass(eq=False)
class Node:
    token: Token
    # A leaf's rp_type, or a repeated container's number.
    code: int
    source: Any
    array: _core.Array | None
    # By index, key or attribute name.
    children: dict[Any, "Node"] = dataclasses.field(default_factory=dict)

    def walk(self, path: str) -> Iterator[tuple[str, "Node"]]:
        """This node and those below it, parents first, each with its dotted name."""
        yield path, self
        for key, child in self.children.items():
            yield from child.walk(f"{path}.{key}")

    def describe(self) -> str:
        """What a key holds of this node alone."""
        name = type(self.source).__name__
        match self.token:
            case Token.ARRAY if self.array is not None:
                return f"an array of {self.array.dtype} on {self.array.device}"
            case Token.SIZE:
                return "an int"
            case Token.SCALAR:
                return f"a {DTYPES[self.code]}"
            case Token.TUPLE | Token.LIST:
                return f"a {name} of {len(self.children)}"
            case Token.DICT | Token.OBJECT:
                return f"a {name} of ({', '.join(map(repr, self.children))})"
            case Token.REPEAT:
                return f"a {name} that is also passed earlier"
        return repr(self.source)


@dataclasses.dataclass
class Forest:
    roots: list[Node]
    codes: bytes
    statics: tuple[Any, ...]
    device: str


def flatten(objects: Sequence[Any], known_containers: Sequence[Any] = ()) -> Forest:
    trace, codes, statics, device = _core.flatten(tuple(objects), list(known_containers))
    entries = iter(trace)

    def parse() -> Node:
        token, count, source, array = next(entries)
        node = Node(Token(token), count, source, array)
        if Token.TUPLE <= token <= Token.OBJECT:
            is_sequence = token in (Token.TUPLE, Token.LIST)
            for index in item_keys(source) if is_sequence else range(count):
                key = index if is_sequence else parse().source
                node.children[key] = parse()
        return node

    return Forest([parse() for _ in objects], codes, statics, device)


def contents(container: Any) -> dict[Any, Any]:
    """What a mutable container holds now."""
    if isinstance(container, list):
        return dict(enumerate(container))
    if isinstance(container, dict):
        return dict(container.items())
    filled = [name for name in slots(type(container)) if hasattr(container, name)]
    return {name: getattr(container, name) for name in filled} | getattr(container, "__dict__", {})


def blank(container: Any) -> Any:
    """An empty container of the same class, made without running its __init__."""
    if isinstance(container, collections.defaultdict):
        return collections.defaultdict(container.default_factory)
    cls: Any = type(container)
    return cls.__new__(cls)


def update(keys: Sequence[Any], removed: Sequence[Any], container: Any, *values: Any) -> Any:
    """Sets and removes entries of a mutable container, and returns it. It is safe to repeat."""
    entries = zip(keys, values, strict=True)
    if isinstance(container, list):
        if removed:
            del container[removed[0] :]
        for index, value in entries:
            container[index : index + 1] = [value]
    elif isinstance(container, dict):
        for key in removed:
            container.pop(key, None)
        container.update(entries)
    else:
        attributes = getattr(container, "__dict__", None)
        slot_names = slots(type(container))
        for name in removed:
            if name in contents(container):
                object.__delattr__(container, name)
        for name, value in entries:
            if attributes is None or name in slot_names:
                object.__setattr__(container, name, value)
            else:
                attributes[name] = value
    return container


def make_like(prototype: Any, keys: Sequence[Any], *values: Any) -> Any:
    return update(keys, (), blank(prototype), *values)


def make_tuple(cls: Any, *items: Any) -> Any:
    return cls(*items) if cls is types.MethodType else tuple.__new__(cls, items)


def unique(name: str, used: set[str]) -> str:
    """`name`, or "name#2" and so on if it is in `used`, to which the result is added."""
    # The library takes UTF-8 that ends at a null character.
    name = name.replace("\0", "\\0").encode(errors="backslashreplace").decode()
    candidate, number = name, 1
    while candidate in used or not candidate:
        number += 1
        candidate = f"{name}#{number}"
    used.add(candidate)
    return candidate
