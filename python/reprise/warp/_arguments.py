"""How a Warp kernel takes each type, after the structs of Warp's `native` folder."""

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import warp as wp

from reprise._bfloat16 import bfloat16
from reprise._errors import TypeMismatchError
from reprise._foreign_params import ForeignParam, ForeignStruct, members_of
from reprise._structs import Reader

# Of wp::array_t, whose shape and strides have room for four axes.
_SHAPE_OFFSET, _STRIDES_OFFSET, _NDIM_OFFSET, _ARRAY_BYTES = 16, 32, 48, 56


def is_warp_value(cls: type) -> bool:
    """Whether it is the class of Warp's own scalars, vectors, matrices or structs."""
    is_value = wp.types.type_is_value(cls) and cls not in (int, float, bool)
    return bool(is_value or any(base.__name__ == "StructInstance" for base in cls.__mro__))


def as_builtin(value: Any) -> Any:
    """Such a value as a number, as nested lists of numbers, or as a dict."""
    if not is_warp_value(type(value)):
        return value
    if isinstance(value, ctypes.Array):
        return [as_builtin(value[index]) for index in range(type(value)._shape_[0])]  # type: ignore[attr-defined]
    if wp.types.type_is_value(type(value)):
        return value.value
    return {name: as_builtin(getattr(value, name)) for name in value._cls.vars}


class WarpReader(Reader):
    def opened(self, value: Any) -> Any:
        return as_builtin(value)


class Value(NamedTuple):
    """A number, a vector or a matrix."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @property
    def kind(self) -> str:
        return "value"

    def declared(self) -> ForeignParam | ForeignStruct:
        param = ForeignParam("value", (self.dtype, self.shape), self.name)
        # It may be the id of a mesh or a grid, which is an address that Warp looks after.
        return ForeignStruct(("value", np.uint64), name=self.name) if self._may_be_id() else param

    def argument(self, value: Any, reader: WarpReader, title: str) -> Any:
        value = reader.opened(value)
        if not self.shape:
            return (reader.number(value),) if self._may_be_id() else reader.number(value)
        row = self._replace(shape=self.shape[1:])
        items = members_of(value, [""] * self.shape[0], reader, title)
        if row.shape:
            return [row.argument(each, reader, title) for each in items]
        return [reader.number(reader.opened(each)) for each in items]

    def _may_be_id(self) -> bool:
        return self.dtype == np.uint64 and not self.shape


class Array(NamedTuple):
    """Its buffer has its own axes, and then those of an element."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    ndim: int

    @property
    def kind(self) -> str:
        return "array"

    def declared(self) -> ForeignStruct:
        return ForeignStruct(
            ForeignParam("pointer", self.dtype, "data", optional=True),
            ForeignParam("value", np.uint64, "grad"),
            ForeignParam("value", (np.int32, (self.ndim,)), "shape", offset=_SHAPE_OFFSET),
            ForeignParam("value", (np.int32, (self.ndim,)), "strides", offset=_STRIDES_OFFSET),
            ForeignParam("value", np.uint16, "ndim", offset=_NDIM_OFFSET),
            name=self.name,
            size=_ARRAY_BYTES,
        )

    def argument(self, value: Any, reader: WarpReader, title: str) -> Any:
        if value is None:
            return None, 0, [0] * self.ndim, [0] * self.ndim, self.ndim
        array = reader.array(value)
        if array is None:
            raise TypeMismatchError(
                f"{title} takes an array but is {reader.class_of(value).__name__}"
            )
        shape = array.shape
        if array.ndim != self.ndim + len(self.shape) or shape[self.ndim :] != self.shape:
            wanted = ", ".join(["any"] * self.ndim + list(map(str, self.shape)))
            raise TypeMismatchError(f"{title} takes the shape ({wanted}) but has {shape}")
        # A launch packs a strided array, so these are those of a contiguous one.
        strides: list[Any] = [np.dtype((self.dtype, self.shape)).itemsize]
        for extent in reversed(shape[1 : self.ndim]):
            strides.insert(0, strides[0] * extent)
        return array, 0, shape[: self.ndim], strides, self.ndim


class Struct(NamedTuple):
    name: str
    members: Sequence["Parameter"]

    @property
    def kind(self) -> str:
        return "struct"

    def declared(self) -> ForeignStruct:
        return ForeignStruct(*(each.declared() for each in self.members), name=self.name)

    def argument(self, value: Any, reader: WarpReader, title: str) -> Any:
        names = [each.name for each in self.members]
        items = members_of(reader.opened(value), names, reader, title)
        return [
            member.argument(item, reader, f"{title}.{member.name}")
            for member, item in zip(self.members, items, strict=True)
        ]


Parameter: TypeAlias = Value | Array | Struct


def _holds_arrays(struct: Struct) -> bool:
    return any(
        type(each) is Array or (type(each) is Struct and _holds_arrays(each))
        for each in struct.members
    )


def parameter_of(name: str, annotation: Any) -> Parameter:
    """`annotation` is a type as Warp has resolved it."""
    if wp.types.type_is_struct(annotation):
        return Struct(name, [parameter_of(own, each.type) for own, each in annotation.vars.items()])
    if wp.types.type_is_value(annotation):
        scalar = getattr(annotation, "_wp_scalar_type_", annotation)
        dtype = bfloat16 if scalar is wp.bfloat16 else np.dtype(wp.dtype_to_numpy(scalar))
        return Value(name, dtype, tuple(getattr(annotation, "_shape_", ())))
    if getattr(annotation, "_concrete_cls", type(annotation)) is wp.array:
        element = parameter_of(name, annotation.dtype)
        if type(element) is Value:
            return Array(name, element.dtype, element.shape, annotation.ndim)
        if type(element) is Struct and not _holds_arrays(element):
            return Array(name, np.dtype(annotation.dtype.numpy_dtype()), (), annotation.ndim)
    raise TypeMismatchError(
        f"{name} is {wp.types.type_repr(annotation)}, but Reprise passes only numbers, vectors, "
        "matrices, structs, and plain arrays whose elements hold no arrays"
    )
