"""The Python state that a frozen function reads apart from its arguments.

A recording has that state built in, so a replay first checks that it is unchanged (src/watch.cpp).
The state is found by following the names in the function's code, and in the code that those lead
to. That may find more than a call reads, which costs a recording but never a wrong result.
"""

import collections
import dis
import enum
import functools
import inspect
import reprlib
import sys
import threading
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from reprise import _core

# Methods that run without being named.
_IMPLICIT = {
    *(f"__{name}__" for name in "call contains enter exit getattr getitem iter len neg".split()),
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
_MISSING = object()
# Comparing a larger NumPy array would cost more than a replay.
_MOST_ELEMENTS = 1024
# `captured` lists the arrays that the body on this thread has captured by value.
_thread = threading.local()


class Access(enum.IntEnum):
    ATTRIBUTE = 0
    ITEM = 1  # Of a dict.
    CELL = 2  # Of a closure.
    CONTENTS = 3  # The value is a tuple of what iterating gives.


class _Elements(NamedTuple):
    array: Any

    @property
    def data(self) -> Any:
        return self.array.tobytes()


def note_capture(source: object) -> None:
    """A recording holds `source` by value on request, so later changes to it do not count."""
    if type(source) is np.ndarray and _core.is_recording():
        _thread.captured.append(source)


def _look_up(access: int, holder: Any, key: Any) -> Any:
    try:
        return dict.get(holder, key, _MISSING) if access == Access.ITEM else getattr(holder, key)
    except (AttributeError, ValueError):  # An empty cell raises the latter.
        return _MISSING


class Watch(NamedTuple):
    # The extension reads the first four by position.
    access: int
    holder: Any
    key: Any
    value: Any
    name: str

    def change(self) -> str:
        if self.access == Access.CONTENTS or type(self.holder) is _Elements:
            return f"{self.name}: its contents have changed"
        now = _look_up(self.access, self.holder, self.key)
        was = reprlib.repr(self.value)
        text = "gone" if now is _MISSING else reprlib.repr(now)
        return f"{self.name}: was {was}, now {'another object' if text == was else text}"


class _Names(NamedTuple):
    variables: list[str]  # Global ones.
    attributes: set[str]
    modules: set[str]  # Those that it imports.
    # Read more often than assigned, which a name that only `+=` touches is not.
    used: set[str]


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> _Names:
    names = _Names([], set(), set(), set())
    surplus: collections.Counter[str] = collections.Counter()
    for instruction in _instructions(code):
        name = instruction.argval
        match instruction.opname:
            case "LOAD_GLOBAL" | "LOAD_NAME":
                names.variables.append(name)
                surplus[name] += 1
            case "LOAD_ATTR" | "LOAD_METHOD" | "LOAD_SUPER_ATTR" | "IMPORT_FROM":
                names.attributes.add(name)
                surplus[name] += 1
            case "IMPORT_NAME":
                names.modules.add(name)
            case "LOAD_CONST" if isinstance(name, str) and "getattr" in names.variables:
                names.attributes.add(name)
            case "LOAD_DEREF":
                surplus[name] += 1
            case "STORE_GLOBAL" | "STORE_ATTR" | "STORE_DEREF":
                surplus[name] -= 1
    names.used.update(+surplus)
    return names


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def _own_attributes(value: Any) -> Mapping[str, Any]:
    """Its `__dict__`, found without running any `__getattr__`."""
    cls: Any = type(value)
    try:
        attributes: Mapping[str, Any] = cls.__getattribute__(value, "__dict__")
    except Exception:  # A proxy may raise anything.
        return {}
    return attributes


class Surroundings:
    """Notes the state before the body runs.

    Args:
        function: The body.
        selectors: The named objects that its arguments hold and that go by identity or equality.
    """

    def __init__(self, function: Any, selectors: Iterable[tuple[str, Any]]) -> None:
        _thread.captured = []
        self._body = inspect.unwrap(function)
        self._home = _package(getattr(function, "__module__", None))
        # By holder and key, with the variable or attribute that each is about.
        self._watches: dict[tuple[int, Any], tuple[Watch, str | None]] = {}
        self._attributes = set(_IMPLICIT)
        self._used: set[str] = set()
        # Holding the objects keeps their ids distinct.
        self._seen: dict[int, Any] = {}
        # Modules, classes and instances, each with its attributes that no code has named so far.
        self._holders: list[tuple[str, Any, set[str]]] = []
        self._pending = collections.deque([("the function", function), *selectors])
        while self._pending:
            while self._pending:
                self._visit(*self._pending.popleft())
            for name, holder, unnamed in self._holders:
                for attribute in sorted(unnamed & self._attributes):
                    unnamed.remove(attribute)
                    self._visit_attribute(f"{name}.{attribute}", holder, attribute)

    def watches(self) -> tuple[Watch, ...]:
        """What replays must check, once the body has run.

        A log that the body appends to, or a counter that it only raises, is not among them.
        """
        captured, _thread.captured = _thread.captured, []

        def is_captured(holder: Any) -> bool:
            return type(holder) is _Elements and any(
                np.may_share_memory(holder.array, each) for each in captured
            )

        return tuple(
            watch
            for watch, subject in self._watches.values()
            if (subject in self._used or _core.holds(watch)) and not is_captured(watch.holder)
        )

    def _is_followed(self, module: object) -> bool:
        """Whether the module is the caller's own code, as opposed to an installed library's."""
        package = _package(module)
        if package == "reprise" or package in sys.stdlib_module_names:
            return False
        file = str(getattr(sys.modules.get(package), "__file__", None))
        return package == self._home or not ("site-packages" in file or "dist-packages" in file)

    def _class_attributes(self, cls: type) -> set[str]:
        return {
            name
            for base in cls.__mro__
            if self._is_followed(base.__module__)
            for name in vars(base)
        }

    def _watch(self, watch: Watch, subject: str | None = None) -> None:
        # Some attributes give a new object each time.
        if _core.holds(watch):
            self._watches.setdefault((id(watch.holder), watch.key), (watch, subject))

    def _visit(self, name: str, value: Any) -> None:
        cls = type(value)
        if cls in _ATOMS or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if _core.can_import(value):
            if cls is np.ndarray and value.size <= _MOST_ELEMENTS:
                elements = _Elements(value)
                self._watch(Watch(int(Access.ATTRIBUTE), elements, "data", elements.data, name))
        elif cls in _WRAPPED:
            self._pending += ((name, getattr(value, part)) for part in _WRAPPED[cls])
        elif cls is types.FunctionType:
            self._visit_function(name, value)
        elif issubclass(cls, types.ModuleType | type):
            self._visit_namespace(value)
        else:
            self._visit_contents(name, value)
            self._visit_instance(name, value)

    def _visit_function(self, name: str, function: types.FunctionType) -> None:
        self._pending.append((name, vars(function).get("__wrapped__")))
        if not self._is_followed(function.__globals__.get("__name__")):
            return
        names = _names_in(function.__code__)
        self._attributes |= names.attributes
        self._used |= names.used
        self._pending += ((module, sys.modules.get(module)) for module in names.modules)
        self._holders.append((name, function, set(vars(function))))
        if function is not self._body:  # Whose defaults are arguments.
            self._pending.append((f"{name}.__defaults__", function.__defaults__))
            self._pending.append((f"{name}.__kwdefaults__", function.__kwdefaults__))
        for variable in names.variables:
            self._visit_variable(variable, Access.ITEM, function.__globals__, variable)
        cells = function.__closure__ or ()
        for variable, cell in zip(function.__code__.co_freevars, cells, strict=True):
            self._visit_variable(variable, Access.CELL, cell, "cell_contents")

    def _visit_variable(self, name: str, access: Access, holder: Any, key: str) -> None:
        value = _look_up(access, holder, key)
        if value is _MISSING:  # A built-in, or not assigned yet.
            return
        self._watch(Watch(int(access), holder, key, value, name), name)
        self._follow(name, value)

    def _follow(self, name: str, value: Any) -> None:
        """Queues what the code names. If that is a class, it may make an instance."""
        self._pending.append((name, value))
        if issubclass(type(value), type):
            self._pending.append((name, inspect.getattr_static(value, "__init__")))

    def _visit_namespace(self, value: Any) -> None:
        if isinstance(value, types.ModuleType):
            name = vars(value).get("__name__")
            if self._is_followed(name):
                self._holders.append((str(name), value, set(vars(value))))
        elif self._is_followed(value.__module__):
            self._holders.append((value.__name__, value, self._class_attributes(value)))
            self._pending += ((base.__name__, base) for base in value.__bases__)

    def _visit_contents(self, name: str, value: Any) -> None:
        cls = type(value)
        if issubclass(cls, dict):
            for key, item in list(dict.items(value)):
                part = f"{name}[{reprlib.repr(key)}]"
                self._watch(Watch(int(Access.ITEM), value, key, item, part))
                self._pending.append((part, item))
        elif issubclass(cls, list | set | collections.deque | tuple | frozenset):
            items = (each for each in enumerate(tuple(value)) if type(each[1]) not in _ATOMS)
            self._pending += ((f"{name}[{index}]", item) for index, item in items)
        if issubclass(cls, dict | list | set | collections.deque):
            self._watch(Watch(int(Access.CONTENTS), value, _MISSING, tuple(value), name))

    def _visit_instance(self, name: str, value: Any) -> None:
        cls, attributes = type(value), _own_attributes(value)
        self._pending.append((name, attributes.get("__wrapped__")))
        if _package(cls.__module__) != "reprise":
            self._pending.append((name, cls))
            self._holders.append((name, value, self._class_attributes(cls).union(attributes)))

    def _visit_attribute(self, name: str, holder: Any, attribute: str) -> None:
        if issubclass(type(holder), type):
            value = inspect.getattr_static(holder, attribute, None)
        elif (value := _own_attributes(holder).get(attribute, _MISSING)) is _MISSING:
            value = inspect.getattr_static(type(holder), attribute, None)
            if type(value) is types.MemberDescriptorType:
                value = getattr(holder, attribute, None)
            elif hasattr(type(value), "__get__"):
                return  # A method or a property, which is watched on the class.
        self._watch(Watch(int(Access.ATTRIBUTE), holder, attribute, value, name), attribute)
        self._follow(name, value)
