"""The objects that never change, which a recording can therefore hold and compare."""

import collections
import contextvars
import ctypes
import enum
import functools
import re
import types
import weakref
from typing import Any

import numpy as np

from reprise import _core

_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8

_PLAIN = {
    *(type(None), bool, int, float, complex, str, bytes, range, re.Pattern),
    *(types.EllipsisType, types.NotImplementedType),
}
_PLAIN_BY_NAME = {
    ("torch", "dtype"),
    ("torch", "device"),
    ("torch", "Size"),
    ("sys", "version_info"),
}
NATIVE_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)
CACHED_FUNCTION = type(functools.cache(abs))
TUPLE_FIELD = type(collections.namedtuple("Named", "field").field)  # type: ignore[attr-defined]
# They go by identity. Where one has attributes that can change, those are watched when read.
_UNIQUE: tuple[type, ...] = (
    *(type, types.ModuleType, enum.Enum, types.CodeType, contextvars.ContextVar),
    *(property, staticmethod, classmethod, TUPLE_FIELD, CACHED_FUNCTION, *NATIVE_METHODS),
    *(types.MemberDescriptorType, types.GetSetDescriptorType, types.ClassMethodDescriptorType),
    *(np.ufunc, type(np.sum), type(_core.Array.view), _core.Dispatcher),
)


class Immutable:
    """The base of Reprise's own classes whose instances never change."""


def is_mutable_class(cls: type) -> bool:
    """Whether its attributes can be assigned, as those of any class written in Python can."""
    return cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE


def native_base(cls: type) -> type:
    """The nearest class in its ancestry that is not written in Python."""
    return next(base for base in cls.__mro__ if not is_mutable_class(base))


def is_plain_class(cls: type) -> bool:
    """Whether its instances are nothing but a value, which only native code looks at."""
    if cls in _PLAIN:
        return True
    if issubclass(cls, np.generic | np.dtype):
        return not is_mutable_class(cls) and cls is not np.void
    return (cls.__module__, cls.__name__) in _PLAIN_BY_NAME


def is_warp_vector(cls: type) -> bool:
    """Or a matrix. It has the buffer protocol, but a kernel takes it by value."""
    return issubclass(cls, ctypes.Array) and hasattr(cls, "_wp_scalar_type_")


def is_annotation(value: Any) -> bool:
    """Such as `list[int]`, `int | None` and the objects of `typing`."""
    cls = type(value)
    if issubclass(cls, types.GenericAlias | types.UnionType):
        return True
    return cls.__module__ == "typing" and not issubclass(cls, type)


def is_unique(value: Any) -> bool:
    """Whether it is the only one of its kind, as a class, a module or an enumerator is."""
    cls = type(value)
    if cls is types.BuiltinFunctionType:
        # It is no method of an instance, of which there may be a new one at each look.
        owner = type(value.__self__)
        return issubclass(owner, types.ModuleType | type) or not hasattr(owner, value.__name__)
    if cls is weakref.ReferenceType:
        return isinstance(value(), type) and value.__callback__ is None
    return issubclass(cls, (*_UNIQUE, Immutable)) or is_annotation(value)


def is_value(value: Any, depth: int = 2) -> bool:
    """Whether it never changes.

    Tuples count only to that depth, so that comparing them takes time in proportion to their size.
    """
    cls = type(value)
    if cls is tuple or cls is frozenset:
        return depth > 0 and all(is_value(each, depth - 1) for each in value)
    if cls is slice:
        return is_value((value.start, value.stop, value.step), depth)
    return is_plain_class(cls) or is_unique(value)


def is_number(value: Any) -> bool:
    """Whether it is a run-time input when it is among the arguments."""
    cls = type(value)
    if cls is int:
        return -(2**63) <= value < 2**64  # type: ignore[no-any-return]
    if issubclass(cls, np.integer | np.floating) and not is_mutable_class(cls):
        return bool(value.dtype.kind in "iuf" and value.dtype.itemsize <= 8)
    return cls is float


def are_same(a: Any, b: Any) -> bool:
    """`_core.is_same` for two objects of a class that it does not know."""
    if isinstance(a, np.generic):
        return bool(a.dtype == b.dtype and a.tobytes() == b.tobytes())
    # == takes 1 for True, and 0.0 for -0.0.
    if isinstance(a, frozenset | slice | complex | range):
        return bool(a == b) and repr(a) == repr(b)
    return is_plain_class(type(a)) and bool(a == b)
