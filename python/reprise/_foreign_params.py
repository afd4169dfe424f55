"""Declarations of a foreign kernel's parameters, and the arguments that they take."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from reprise import _core
from reprise._errors import ArgumentError, LimitError, TypeMismatchError
from reprise._keywords import bind_arguments
from reprise._structs import Reader, Watched
from reprise._types import DTYPES, checked_text, choice_code, in_range, type_code
from reprise._values import Immutable

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

# In the order of rp_foreign_kind.
_KINDS = (
    *("value", "in", "inout", "out", "span", "mutable_span", "struct"),
    *("width", "index", "begin", "end", "pointer", "constant"),
)
_BY_VALUE = len(_KINDS)
_FILLED_IN = ("width", "index", "begin", "end")
_POINTER_BYTES = 8
_MOST_BYTES = 32764

# A tuple has the first arguments of a ForeignParam.
Declaration: TypeAlias = (
    "ForeignParam | ForeignStruct | tuple[str, DTypeLike] | tuple[str, DTypeLike, str]"
)


def _offset(offset: int | None) -> int | None:
    return None if offset is None else in_range("offset", offset, most=_MOST_BYTES)


def _dtype_of(dtype: "DTypeLike") -> np.dtype[Any]:
    """It may have a shape."""
    if isinstance(dtype, tuple) and len(dtype) == 2:
        return np.dtype((_dtype_of(dtype[0]), dtype[1]))
    if isinstance(dtype, np.dtype) and dtype.subdtype is not None:
        return _dtype_of(dtype.subdtype)
    return DTYPES[type_code(dtype)]


@dataclasses.dataclass(frozen=True, init=False)
class ForeignParam(Immutable):
    """A parameter of a foreign kernel, a member of one of its structs, or a constant.

    Args:
        kind: What takes an argument is "value" for a number; "in", "inout" and "out" for an array
            of the launch's width; "span" and "mutable_span" for one of any width, or "pointer" to
            let the code show which; "struct" for an aggregate; and "constant" for a `__constant__`
            variable. The launch fills in "width" and, on the CPU, "index", or "begin" and "end".
        dtype: Of the number or the elements. A value with a shape, such as `(np.float32, 3)`, or
            with fields, is a struct.
        name: Lets its argument go by keyword. A constant's is that of its variable.
        alignment: In bytes. An array that lacks it is refused. 0 is what the code's accesses need.
        optional: Take None for a null pointer even if the code never tests it.
        strided: Pass a strided array as it lies, and not as a packed copy.
        offset: Of a member. None follows the member before it as it would in C.
    """

    kind: str
    dtype: np.dtype[Any]
    name: str
    alignment: int
    optional: bool
    strided: bool
    offset: int | None

    def __init__(
        self,
        kind: str,
        dtype: "DTypeLike",
        name: str = "",
        *,
        alignment: int = 0,
        optional: bool = False,
        strided: bool = False,
        offset: int | None = None,
    ) -> None:
        choice_code("a parameter's kind", kind, _KINDS)
        plain = _dtype_of(np.uint8 if kind == "struct" else dtype)
        if plain.shape and kind != "value":
            raise TypeMismatchError(f"only a value has a shape; declare {plain.base} elements")
        vars(self).update(
            kind=kind,
            dtype=plain,
            name=checked_text("a parameter's name", name),
            alignment=in_range("alignment", alignment, most=2**32 - 1),
            optional=bool(optional),
            strided=bool(strided),
            offset=_offset(offset),
        )


@dataclasses.dataclass(frozen=True, init=False)
class ForeignStruct(Immutable):
    """A struct that a foreign kernel takes by value, or one that is a member of another.

    Its argument is a tuple or a list with an item for each member that takes an argument. If those
    have names it may also be a dataclass, a dict or a NumPy record.

    Args:
        *members: Declared as parameters are, in the order of their offsets.
        name: Lets its argument go by keyword.
        size: Its `sizeof`. None pads the last member as C would.
        offset: As for a ForeignParam.
    """

    members: tuple["ForeignParam | ForeignStruct", ...]
    name: str
    size: int | None
    offset: int | None

    def __init__(
        self,
        *members: Declaration,
        name: str = "",
        size: int | None = None,
        offset: int | None = None,
    ) -> None:
        vars(self).update(
            members=tuple(map(_declared, members)),
            name=checked_text("a parameter's name", name),
            size=None if size is None else in_range("size", size, 1, _MOST_BYTES),
            offset=_offset(offset),
        )


def _declared(param: Declaration) -> ForeignParam | ForeignStruct:
    if isinstance(param, ForeignParam | ForeignStruct):
        return param
    if not isinstance(param, tuple | list) or len(param) not in (2, 3):
        raise TypeMismatchError(
            f"{param!r} is not a (kind, dtype), an rp.ForeignParam or an rp.ForeignStruct"
        )
    return ForeignParam(*param)


class _Spec(NamedTuple):
    """As rp_foreign_spec."""

    kind: int
    type: int
    name: str
    offset: int = 0
    bytes: int = 0
    member_count: int = 0
    alignment: int = 0
    optional: bool = False
    strided: bool = False


class _Node(NamedTuple):
    """What a declaration is to C, and to an argument. A struct has the kind "by value"."""

    kind: str
    name: str
    bytes: int
    alignment: int
    # From its own start, with names that start at its members.
    specs: list[_Spec]
    # The members that take an argument.
    members: list["_Node"]


def _as_struct(param: ForeignParam) -> ForeignStruct:
    """A value with a shape or with fields."""
    dtype = param.dtype
    if dtype.itemsize > _MOST_BYTES:
        raise LimitError(f"a struct that is passed by value has at most {_MOST_BYTES} bytes")
    if dtype.shape:
        members = [ForeignParam("value", (dtype.base, dtype.shape[1:]))] * dtype.shape[0]
    else:
        fields = sorted((dtype.fields or {}).items(), key=lambda field: field[1][1])
        members = [ForeignParam("value", each[0], name, offset=each[1]) for name, each in fields]
    return ForeignStruct(*members, name=param.name, size=dtype.itemsize)


def _round_up(offset: int, alignment: int) -> int:
    return math.ceil(offset / alignment) * alignment


def _named(specs: list[_Spec], name: str) -> Iterator[_Spec]:
    return (each._replace(name=name + each.name) for each in specs)


def _node_of(param: ForeignParam | ForeignStruct) -> _Node:
    if isinstance(param, ForeignStruct):
        return _struct_node(param)
    if param.kind == "value" and (param.dtype.shape or param.dtype.names):
        return _struct_node(_as_struct(param))
    is_number = param.kind == "value" or param.kind in _FILLED_IN
    size = param.dtype.itemsize if is_number else _POINTER_BYTES
    spec = _Spec(_KINDS.index(param.kind), type_code(param.dtype), "", 0, 0, 0, param.alignment)
    spec = spec._replace(optional=param.optional, strided=param.strided)
    return _Node(param.kind, param.name, size, size, [spec], [])


def _struct_node(struct: ForeignStruct) -> _Node:
    nodes = list(map(_node_of, struct.members))
    specs: list[_Spec] = []
    end = 0
    for index, (member, node) in enumerate(zip(struct.members, nodes, strict=True)):
        if node.kind == "constant":
            raise ArgumentError(f"the constant {node.name} cannot be a struct's member")
        start = _round_up(end, node.alignment) if member.offset is None else member.offset
        named = _named(node.specs, f".{node.name}" if node.name else f"[{index}]")
        specs += (each._replace(offset=start + each.offset) for each in named)
        end = start + node.bytes
    alignment = max((node.alignment for node in nodes), default=1)
    size = struct.size or max(_round_up(end, alignment), 1)
    members = [node for node in nodes if node.kind not in _FILLED_IN]
    return _Node("by value", struct.name, size, alignment, specs, members)


_PLAIN = Reader()


class Signature:
    """A kernel's declarations as the library takes them: flat, with a struct before its members.

    Attributes:
        specs: That list.
        is_flat: Whether arguments by position need no `flatten`.
    """

    def __init__(self, kernel: str, params: Sequence[Declaration]) -> None:
        self._kernel = kernel
        nodes = [_node_of(_declared(each)) for each in params]
        self.specs: list[_Spec] = []
        for index, node in enumerate(nodes):
            if is_struct := node.kind == "by value":
                self.specs.append(_Spec(_BY_VALUE, 0, "", 0, node.bytes, len(node.specs)))
            self.specs += _named(node.specs, node.name or (str(index) if is_struct else ""))
        self._arguments = [node for node in nodes if node.kind not in _FILLED_IN]
        self._titles = [
            f"{kernel}: parameter {node.name or index}"
            for index, node in enumerate(nodes)
            if node.kind not in _FILLED_IN
        ]
        self.is_flat = all(node.kind != "by value" for node in nodes)

    def flatten(self, args: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        """An argument for each spec that takes one, with None for the outputs to allocate."""
        if named or len(args) != len(self._arguments):
            inputs = sum(node.kind != "out" for node in self._arguments)
            if not named and len(args) != inputs:
                more = f", or {len(self._arguments)} with its outputs," * (
                    inputs < len(self._titles)
                )
                raise ArgumentError(
                    f"{self._kernel} takes {inputs} arguments{more} but was given {len(args)}"
                )
            args = bind_arguments(self._kernel, self._arguments, args, named)
        flat: list[Any] = []
        for node, title, arg in zip(self._arguments, self._titles, args, strict=True):
            value, reader = arg if type(arg) is Watched else (arg, _PLAIN)
            flat += _leaves(node, value, reader, title)
        return tuple(flat)


def _leaves(node: _Node, value: Any, reader: Reader, title: str) -> Iterator[Any]:
    if node.kind != "by value":
        array = None if node.kind == "value" or value is None else reader.array(value)
        yield reader.number(value) if array is None else array
        return
    items = members_of(value, [each.name for each in node.members], reader, title)
    for index, (member, item) in enumerate(zip(node.members, items, strict=True)):
        yield from _leaves(member, item, reader, f"{title}.{member.name or index}")


def members_of(value: Any, names: Sequence[str], reader: Reader, title: str) -> Sequence[Any]:
    """The parts of a struct's argument, in order. A name is empty for a member that has none."""
    cls = reader.class_of(value)
    by_name = reader.members(value) if all(names) else None
    if by_name is not None:
        for name in by_name.keys() ^ set(names):
            problem = "has no member" if name in by_name else "is given no value for"
            raise TypeMismatchError(f"{title} {problem} {name}")
        return [by_name[name] for name in names]
    items = reader.items(value) if issubclass(cls, tuple | list | np.ndarray) else None
    if not isinstance(items, Sequence):
        found = "an array" if _core.is_any_array(value) else cls.__name__
        raise TypeMismatchError(f"{title} takes a tuple of {len(names)} items but is {found}")
    if len(items) != len(names):
        raise TypeMismatchError(f"{title} takes {len(names)} items but is given {len(items)}")
    return items
