"""One run of a frozen function's Python body, and how to repeat its effects in a replay."""

import contextlib
import dataclasses
import enum
import functools
import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from reprise import _core, _tree
from reprise._core import Array
from reprise._errors import TypeMismatchError
from reprise._numbers import read_all
from reprise._ops import full
from reprise._tree import Category, Node, Step, Token
from reprise._types import DTYPES

# What every replay can return the very same object of.
_IMMUTABLE = (type(None), int, float, complex, str, bytes, type, enum.Enum, np.generic, np.dtype)


@dataclasses.dataclass
class _Container:
    name: str
    original: Any
    # What the function is given: a copy if anything inside had to be replaced.
    given: Any
    before: dict[Any, Any] = dataclasses.field(default_factory=dict)

    def is_copy(self) -> bool:
        return self.given is not self.original


@dataclasses.dataclass
class Change:
    """What the function did to a list, dict or object among its arguments."""

    number: int
    name: str
    assigned: dict[Any, Any]
    removed: tuple[Any, ...]


def _in_place(before: dict[Any, Any], after: dict[Any, Any]) -> set[Any]:
    """The leading keys of `after` that are in their old order. The rest must be added anew."""
    old = iter(before)
    return set(itertools.takewhile(lambda key: key in old, after))


class Arguments:
    """A call's arguments with some leaves replaced, in copies of the containers that hold them."""

    def __init__(self, roots: dict[str, Node], replacements: dict[Node, Any]) -> None:
        self._replacements = replacements
        self.containers: list[_Container] = []
        self.values = {name: self._rebuild(name, root) for name, root in roots.items()}

    def _rebuild(self, name: str, node: Node) -> Any:
        if node.token == Token.REPEAT:
            return self.containers[node.code].given
        if not node.children and node.token not in _tree.MUTABLE:
            return self._replacements.get(node, node.source)
        is_copied = any(
            below in self._replacements or below.token == Token.REPEAT for _, below in node.walk("")
        )
        container = None
        if node.token in _tree.MUTABLE:
            given = _tree.blank(node.source) if is_copied else node.source
            container = _Container(name, node.source, given)
            self.containers.append(container)
        parts = {key: self._rebuild(f"{name}.{key}", child) for key, child in node.children.items()}
        if container is None:
            return (
                _tree.make_tuple(type(node.source), *parts.values()) if is_copied else node.source
            )
        container.before = parts
        if is_copied:
            _tree.update(list(parts), (), container.given, *parts.values())
        return container.given

    def copies(self) -> list[_Container]:
        return [container for container in self.containers if container.is_copy()]

    def changes(self) -> Iterator[Change]:
        for number, container in enumerate(self.containers):
            before, after = container.before, _tree.contents(container.given)
            in_place = _in_place(before, after) if isinstance(container.given, dict) else after
            assigned = {
                key: value
                for key, value in after.items()
                if key not in before or key not in in_place or before[key] is not value
            }
            removed = tuple(key for key in before if key not in in_place)
            if assigned or removed:
                yield Change(number, container.name, assigned, removed)

    @contextlib.contextmanager
    def undone_on_error(self) -> Iterator[None]:
        """Keeps a failed recording's arrays and numbers out of containers that needed no copy."""
        try:
            yield
        except BaseException:
            for change in list(self.changes()):
                container = self.containers[change.number]
                present = list(_tree.contents(container.given))
                before = container.before
                _tree.update(list(before), present, container.given, *before.values())
            raise

    def write_back(self, result: Any) -> Any:
        """Makes the function's changes to the caller's containers too, and returns its result.

        Wherever either refers to a copy, it then refers to the caller's container.
        """
        if not self.copies():
            return result
        known = {id(each.given): each.original for each in self.containers}
        for change in list(self.changes()):
            values = [_restore(value, known) for value in change.assigned.values()]
            original = self.containers[change.number].original
            _tree.update(list(change.assigned), change.removed, original, *values)
        return _restore(result, known)


def _restore(value: Any, known: dict[int, Any]) -> Any:
    """`value` with the objects of `known` put in, which maps from the ids of their stand-ins."""
    if id(value) in known:
        return known[id(value)]
    category = _tree.category(value)
    if category in (Category.TUPLE, Category.METHOD):
        items = value if category == Category.TUPLE else (value.__func__, value.__self__)
        restored = [_restore(item, known) for item in items]
        if any(map(operator.is_not, items, restored)):
            return _tree.make_tuple(type(value), *restored)
    elif category >= Category.LIST:
        known[id(value)] = value
        for key, item in _tree.contents(value).items():
            if (replacement := _restore(item, known)) is not item:
                _tree.update([key], (), value, replacement)
    return value


def _number(cls: type, array: Array) -> Any:
    return cls(array.numpy()[0])


def _plain_keys(keys: Iterable[Any]) -> tuple[Any, ...]:
    """A size that served as a key was read then, so it is a number like any other."""
    return tuple(map(read_all, keys))


def _updater(change: Change) -> Any:
    keys = _plain_keys(change.assigned)
    # A dict that needed no copy has the sizes themselves as keys, until they are added anew.
    pairs = zip(keys, change.assigned, strict=True)
    renewed = (key for key, _ in itertools.dropwhile(lambda pair: pair[0] is pair[1], pairs))
    return functools.partial(_tree.update, keys, (*change.removed, *renewed))


def _last(*parts: Any) -> Any:
    return parts[-1]


class Results:
    """The outputs of a recording, and the recipe that makes the function's effects of them."""

    def __init__(self, result: Any, arguments: Arguments, statics: tuple[Any, ...]) -> None:
        self.names: list[str] = []
        self.arrays: list[Array] = []
        self._used_names: set[str] = set()
        self._statics = {id(value) for value in statics}
        self._given = [container.given for container in arguments.containers]
        # By container number. None while the container's own recipe is being made.
        self._recipes: list[Any] = [(int(Step.ARGUMENT), n) for n in range(len(self._given))]

        changes = list(arguments.changes())
        assigned = [value for change in changes for value in change.assigned.values()]
        roots = _tree.flatten([result, *assigned], self._given).roots
        every_node = (node for root in roots for _, node in root.walk(""))
        self._repeated = {node.code for node in every_node if node.token == Token.REPEAT}
        nodes = iter(roots)
        self.recipe = self._recipe(next(nodes), None)
        updates = [
            (
                int(Step.CALL),
                _updater(change),
                self._recipes[change.number],
                *(self._recipe(next(nodes), f"{change.name}.{key}") for key in change.assigned),
            )
            for change in changes
        ]
        if updates:
            self.recipe = (int(Step.CALL), _last, *updates, self.recipe)

    def _output(self, array: Array, name: str) -> int:
        self.names.append(_tree.unique(name, self._used_names))
        self.arrays.append(array)
        return len(self.arrays) - 1

    def _leaf(self, node: Node, name: str) -> Any:
        source = node.source
        if isinstance(source, Array):
            return self._output(source, name)
        if isinstance(source, _core.Symbol):
            output = self._output(full(1, source, DTYPES[node.code]), name)
            return int(Step.CALL), functools.partial(_number, source.__class__), output
        if isinstance(source, _IMMUTABLE) or id(source) in self._statics:
            return int(Step.LITERAL), source
        raise TypeMismatchError(
            f"{name} is a {type(source).__name__}, which a replay cannot make anew; return Arrays, "
            "numbers and strings, alone or in tuples, lists, dicts and dataclasses"
        )

    def _recipe(self, node: Node, name: str | None) -> Any:
        """`name` is None for the result itself, whose parts have names of their own."""
        if node.token == Token.REPEAT:
            if self._recipes[node.code] is None:
                raise TypeMismatchError(f"{name} refers to a container that it is inside")
            return self._recipes[node.code]
        if node.token < Token.TUPLE:
            return self._leaf(node, name or "out")

        number = len(self._recipes)
        if node.token in _tree.MUTABLE:
            self._recipes.append(None)
        if name is not None:
            names = [f"{name}.{key}" for key in node.children]
        elif node.token in (Token.TUPLE, Token.LIST):
            names = [f"out{index}" for index in range(len(node.children))]
        else:
            names = [str(key) for key in node.children]
        parts = list(map(self._recipe, node.children.values(), names))
        recipe: tuple[Any, ...] = (*_maker(node), *parts)
        if node.token in _tree.MUTABLE:
            if number in self._repeated:
                recipe = (int(Step.SHARED), number, recipe)
            self._recipes[number] = recipe
        return recipe


def _maker(node: Node) -> tuple[int, Any]:
    """The step and detail that make a container like this one."""
    cls, keys = type(node.source), _plain_keys(node.children)
    if cls in (tuple, list, dict):
        return int(Step[node.token.name]), keys
    if node.token == Token.TUPLE:
        return int(Step.CALL), functools.partial(_tree.make_tuple, cls)
    return int(Step.CALL), functools.partial(_tree.make_like, _tree.blank(node.source), keys)
