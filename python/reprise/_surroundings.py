"""The Python state that a frozen function reads apart from its inputs.

A recording has that state built in, so a replay first checks that it is unchanged. The state is
found by following the names in the function's code, and in the code that those lead to. That may
find more than a call reads, which costs a recording but never a wrong result.
"""

import array
import collections
import dataclasses
import functools
import inspect
import reprlib
import sys
import threading
import types
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from reprise import _core, _tree
from reprise._errors import TypeMismatchError
from reprise._names import names_in
from reprise._watch import MISSING, Access, Elements, Watch, look_up

# Methods that run without being named.
_IMPLICIT = {
    *(f"__{name}__" for name in "call contains enter exit getattr getitem iter len neg".split()),
    *(f"__{name}__" for name in "bool float index int".split()),
    *(
        f"__{side}{name}__"
        for name in "add sub mul matmul truediv".split()
        for side in ("", "r", "i")
    ),
}
# What an object of each of these classes calls.
_WRAPPED = {
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    property: ("fget",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}
_ATOMS = (type(None), bool, int, float, str, bytes)
_HOST_ARRAYS = (np.ndarray, array.array)
_NO_ATTRIBUTES: Mapping[str, Any] = types.MappingProxyType({})
# Comparing a larger NumPy array would cost more than a replay.
_MOST_ELEMENTS = 1024
# What can change about a tensor, apart from its elements.
_TENSOR_STATE = ("grad", "requires_grad", "shape")
# A route is the variable or attribute through which code reaches a value, or one of these.
_ARGUMENTS = "<the arguments>"
_ANY_NAME = "<any name>"
# `captured` lists the arrays that the body on this thread has captured by value.
_thread = threading.local()


def forget_captures() -> None:
    _thread.captured = []


def note_capture(source: object) -> None:
    """A recording holds `source` by value on request, so later changes to it do not count."""
    if isinstance(source, _HOST_ARRAYS) and _core.is_recording():
        _thread.captured.append(source)


def _is_about(watch: Watch, arrays: Iterable[Any]) -> bool:
    return type(watch.holder) is Elements and any(
        isinstance(each, _HOST_ARRAYS) and np.may_share_memory(watch.holder.array, each)
        for each in arrays
    )


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def _own_attributes(value: Any) -> Mapping[str, Any]:
    """Its `__dict__`, found without running any `__getattr__`."""
    cls: Any = type(value)
    try:
        attributes: Mapping[str, Any] = cls.__getattribute__(value, "__dict__")
    except Exception:  # A proxy may raise anything.
        return _NO_ATTRIBUTES
    return attributes


@dataclasses.dataclass
class _Holder:
    """A module, class, function or instance."""

    name: str
    value: Any
    # Its attributes that no code has named so far.
    unnamed: set[str]
    is_in_arguments: bool = False
    # Whether it is a dataclass, a namespace or an instance of the caller's own class.
    is_record: bool = False


class Surroundings:
    """Notes the state before the body runs.

    Args:
        function: The body.
        home: The module whose package counts as the caller's own, even if it is installed.
        selectors: The named objects that its arguments hold and that go by identity or equality.
    """

    def __init__(self, function: Any, home: str, selectors: Iterable[tuple[str, Any]]) -> None:
        self._body = inspect.unwrap(function)
        self._home = _package(home)
        # By holder and key, with the routes to each.
        self._watches: dict[tuple[int, Any], tuple[Watch, set[str]]] = {}
        self._attributes = set(_IMPLICIT)
        self._assigned: set[str] = set()
        self._used = {_ARGUMENTS, _ANY_NAME}
        self._probes = self._reads_whole = False
        # Holding the objects keeps their ids distinct.
        self._seen: dict[tuple[int, str], Any] = {}
        # The set or dict in which each object is a key.
        self._keys: dict[int, str] = {}
        self._holders: list[_Holder] = []
        self._pending = collections.deque([("the function", function, _ANY_NAME)])
        self._pending += ((name, value, _ARGUMENTS) for name, value in selectors)
        while self._pending:
            while self._pending:
                self._visit(*self._pending.popleft())
            for holder in self._holders:
                self._visit_holder(holder)

    def check_copy(self, name: str, original: Any) -> None:
        """Refuses an argument's container if a lookup would miss the body's copy of it."""
        hashing: object = type(original).__hash__
        if id(original) in self._keys and hashing is object.__hash__:
            raise TypeMismatchError(
                f"{name} is also a key in {self._keys[id(original)]}, where the body's copy of it "
                "would not be found; use a name or an index as the key"
            )

    def check_change(self, name: str, original: Any, keys: Iterable[Any]) -> None:
        """Refuses the body's change to a copy if its code may also have read the original."""
        for key in (*keys, MISSING):
            watch, routes = self._watches.pop((id(original), key), (None, set()))
            if watch is not None and not routes.isdisjoint(self._used):
                raise TypeMismatchError(
                    f"the body changes its copy of {name}, but a global, closure or partial also "
                    f"leads to the original, as {watch.name}; reach it through the argument alone"
                )

    def watches(self, inputs: Sequence[Any]) -> tuple[Watch, ...]:
        """What replays must check, once the body has run.

        A global log that the body appends to, a counter that it only raises and an array among the
        `inputs` that its ops write are not among them. After any other change no call may replay.
        """
        captured, _thread.captured = _thread.captured, []
        kept = []
        for watch, routes in self._watches.values():
            if _is_about(watch, captured):
                continue
            if _core.holds(watch):
                kept.append(watch)
            elif not routes.isdisjoint(self._used) and not _is_about(watch, inputs):
                return (Watch.never(watch.name),)
        return tuple(kept)

    def _is_followed(self, module: object) -> bool:
        """Whether the module is the caller's own code, as opposed to an installed library's."""
        package = _package(module)
        if package == "reprise" or package in sys.stdlib_module_names:
            return False
        file = str(getattr(sys.modules.get(package), "__file__", None))
        return package == self._home or not ("site-packages" in file or "dist-packages" in file)

    def _class_attributes(self, cls: type, *, followed: bool = True) -> set[str]:
        return {
            name
            for base in cls.__mro__[:-1]
            if self._is_followed(base.__module__) == followed
            for name in vars(base)
        }

    def _watch(self, watch: Watch, route: str) -> None:
        # Some attributes give a new object each time.
        if _core.holds(watch):
            self._watches.setdefault((id(watch.holder), watch.key), (watch, set()))[1].add(route)

    def _visit(self, name: str, value: Any, route: str) -> None:
        cls = type(value)
        if cls in _ATOMS:
            return
        is_code = issubclass(cls, types.FunctionType | types.ModuleType | type)
        visit = id(value), _ANY_NAME if is_code else route
        if visit in self._seen:
            return
        self._seen[visit] = value
        if _core.can_import(value):
            self._visit_array(name, value, route)
        elif cls in _WRAPPED:
            self._pending += ((name, getattr(value, part), route) for part in _WRAPPED[cls])
        elif cls is types.FunctionType:
            self._visit_function(name, value)
        elif is_code:
            self._visit_namespace(value)
        else:
            self._visit_contents(name, value, route)
            self._visit_instance(name, value, route)

    def _visit_array(self, name: str, value: Any, route: str) -> None:
        if isinstance(value, _HOST_ARRAYS):
            if np.size(value) <= _MOST_ELEMENTS:
                elements = Elements(value)
                watch = Watch(int(Access.ATTRIBUTE), elements, "data", elements.data, name)
                self._watch(watch, route)
        elif hasattr(type(value), "grad"):
            self._holders.append(_Holder(name, value, set(_TENSOR_STATE)))

    def _visit_function(self, name: str, function: types.FunctionType) -> None:
        self._pending.append((name, vars(function).get("__wrapped__"), _ANY_NAME))
        if not self._is_followed(function.__globals__.get("__name__")):
            return
        names = names_in(function.__code__)
        self._attributes |= names.attributes
        self._assigned |= names.assigned
        self._used |= names.used
        self._probes |= names.probes
        self._reads_whole |= names.reads_whole
        self._pending += ((each, sys.modules.get(each), _ANY_NAME) for each in names.modules)
        self._holders.append(_Holder(name, function, set(vars(function))))
        if function is not self._body:  # Whose defaults are arguments.
            for defaults in ("__defaults__", "__kwdefaults__"):
                self._pending.append((f"{name}.{defaults}", getattr(function, defaults), _ANY_NAME))
        for variable in names.variables:
            self._visit_variable(variable, Access.ITEM, function.__globals__, variable)
        cells = function.__closure__ or ()
        for variable, cell in zip(function.__code__.co_freevars, cells, strict=True):
            self._visit_variable(variable, Access.CELL, cell, "cell_contents")

    def _visit_variable(self, name: str, access: Access, holder: Any, key: str) -> None:
        value = look_up(access, holder, key)
        if value is MISSING:  # A built-in, or not assigned yet.
            return
        self._watch(Watch(int(access), holder, key, value, name), name)
        self._follow(name, value, name)

    def _follow(self, name: str, value: Any, route: str) -> None:
        """Queues what the code names. If that is a class, it may make an instance."""
        self._pending.append((name, value, route))
        if issubclass(type(value), type):
            self._pending.append((name, inspect.getattr_static(value, "__init__"), route))

    def _visit_namespace(self, value: Any) -> None:
        if isinstance(value, types.ModuleType):
            name = vars(value).get("__name__")
            if self._is_followed(name):
                self._holders.append(_Holder(str(name), value, set(vars(value))))
        elif self._is_followed(value.__module__):
            own = self._class_attributes(value)
            # A library calls the methods that a subclass overrides, as PyTorch does `forward`.
            overridden = own & self._class_attributes(value, followed=False)
            self._attributes |= {name for name in overridden if not name.startswith("_")}
            self._holders.append(_Holder(value.__name__, value, own))
            self._pending += ((base.__name__, base, _ANY_NAME) for base in value.__bases__)

    def _visit_contents(self, name: str, value: Any, route: str) -> None:
        cls = type(value)
        if issubclass(cls, dict):
            for key, item in list(dict.items(value)):
                part = f"{name}[{reprlib.repr(key)}]"
                self._watch(Watch(int(Access.ITEM), value, key, item, part), route)
                self._pending.append((part, item, route))
        elif issubclass(cls, list | set | collections.deque | tuple | frozenset):
            items = (each for each in enumerate(tuple(value)) if type(each[1]) not in _ATOMS)
            self._pending += ((f"{name}[{index}]", item, route) for index, item in items)
        if issubclass(cls, dict | set | frozenset):
            self._keys |= dict.fromkeys(map(id, value), name)
        if issubclass(cls, dict | list | set | collections.deque):
            self._watch(Watch(int(Access.CONTENTS), value, MISSING, tuple(value), name), route)

    def _visit_instance(self, name: str, value: Any, route: str) -> None:
        cls, attributes = type(value), _own_attributes(value)
        self._pending.append((name, attributes.get("__wrapped__"), route))
        if _package(cls.__module__) == "reprise":
            return
        self._pending.append((name, cls, route))
        is_record = self._is_followed(cls.__module__) or cls in _tree.NAMESPACES
        unnamed = self._class_attributes(cls).union(attributes)
        self._holders.append(_Holder(name, value, unnamed, route == _ARGUMENTS, is_record))
        # A ChainMap keeps its entries in containers of its own, and a PyTorch module its parts.
        is_collection = issubclass(cls, Mapping | Sequence)
        if is_collection or hasattr(cls, "__getattr__"):
            self._pending += (
                (f"{name}.{key}", part, route)
                for key, part in attributes.items()
                if issubclass(type(part), dict | list) and (is_collection or part)
            )

    def _visit_holder(self, holder: _Holder) -> None:
        named = holder.unnamed & self._attributes
        if holder.is_in_arguments:
            named |= holder.unnamed & self._assigned
        is_read_whole = holder.is_record and self._reads_whole
        own = _own_attributes(holder.value)
        if is_read_whole:
            fields = {*own, *_tree.slots(type(holder.value))}
            named |= holder.unnamed & fields
            self._used |= fields
        minds_new_attributes = self._probes or is_read_whole or holder.is_in_arguments
        if holder.is_record and minds_new_attributes and own is not _NO_ATTRIBUTES:
            keys = Watch(int(Access.CONTENTS), own, MISSING, tuple(own), holder.name)
            self._watch(keys, _ANY_NAME)
        holder.unnamed -= named
        for attribute in sorted(named):
            route = _ARGUMENTS if holder.is_in_arguments else attribute
            self._visit_attribute(f"{holder.name}.{attribute}", holder.value, attribute, route)

    def _visit_attribute(self, name: str, holder: Any, attribute: str, route: str) -> None:
        if issubclass(type(holder), type):
            value = inspect.getattr_static(holder, attribute, None)
        elif (value := _own_attributes(holder).get(attribute, MISSING)) is MISSING:
            value = inspect.getattr_static(type(holder), attribute, None)
            if type(value) is types.MemberDescriptorType or _core.can_import(holder):
                value = getattr(holder, attribute, None)
            elif hasattr(type(value), "__get__"):
                return  # A method or a property, which is watched on the class.
        self._watch(Watch(int(Access.ATTRIBUTE), holder, attribute, value, name), route)
        self._follow(name, value, route)
