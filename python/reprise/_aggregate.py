"""Structs for kernels to read."""

import dataclasses
from typing import TYPE_CHECKING, Any

from reprise import _core
from reprise._core import Array
from reprise._errors import TypeMismatchError
from reprise._numbers import pack
from reprise._types import DTYPES, ArrayLike, in_range, type_code

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

# In the order of rp_field_kind. Each kind of address is followed by its mutable one.
_VALUE, _ELEMENT, ADDRESS, _, _REF, _ = range(6)
# As `_core.aggregate` takes a field: its kind, its offset, its source, and the type of plain bytes.
Entry = tuple[int, int, Any, int]


@dataclasses.dataclass(frozen=True, eq=False)
class Field:
    """A member of the struct that `aggregate` fills. Make one with the class's methods.

    Without an `offset` in bytes, it follows the member before it as it would in C.
    """

    _kind: int
    _source: Any
    _bytes: int
    _offset: int | None
    _type: int = -1

    @classmethod
    def value(cls, number: Any, dtype: "DTypeLike", *, offset: int | None = None) -> "Field":
        """A `T`: a number, Size or Scalar, converted to `dtype`."""
        code = type_code(dtype)
        return cls(_VALUE, number, DTYPES[code].itemsize, offset, code)

    @classmethod
    def element(cls, array: ArrayLike, *, offset: int | None = None) -> "Field":
        """A `T`: the element of an array or view of width 1."""
        array = _core.import_array(array)
        return cls(_ELEMENT, array, array.dtype.itemsize, offset)

    @classmethod
    def pointer(
        cls, array: ArrayLike, *, mutable: bool = False, offset: int | None = None
    ) -> "Field":
        """A `const T*` to an array or another aggregate, or a `T*` if `mutable`."""
        return cls(ADDRESS + bool(mutable), _core.import_array(array), 8, offset)

    @classmethod
    def ref(cls, array: ArrayLike, *, mutable: bool = False, offset: int | None = None) -> "Field":
        """A bounds-checked `rp::Ref<const T>`, or an `rp::Ref<T>` if `mutable`."""
        return cls(_REF + bool(mutable), _core.import_array(array), 16, offset)


def _round_up(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


def entry_of(field: Field, offset: int, role: str) -> Entry:
    source = field._source
    if field._kind != _VALUE:
        return field._kind, offset, source, -1
    if not isinstance(source, _core.Symbol):
        return _VALUE, offset, pack(source, field._type, role), field._type
    if source._type != field._type:
        source = _core.convert(source, field._type, ieee=False)
    return _VALUE, offset, source, -1


def aggregate(
    *fields: Field, size: int | None = None, device: str | None = None, label: str | None = None
) -> Array:
    """Packs fields into an array of bytes that a kernel takes as a struct.

    Each replay fills it with that call's numbers and addresses. It keeps the arrays that it
    addresses alive; if there are any, it cannot enter or leave a frozen function. A kernel refuses
    it unless each field has a member's type and offset, and every pointer and `rp::Ref` has one.

    Args:
        *fields: The struct's members.
        size: The struct's `sizeof`. None pads the last member as C would.
        device: None is that of the first array among the fields, or else the default.
        label: Names the op in messages and profiles.
    """
    entries = []
    end = furthest = 0
    struct_alignment = 1
    for number, field in enumerate(fields):
        if not isinstance(field, Field):
            raise TypeMismatchError(f"field {number} is {type(field).__name__}, not an rp.Field")
        alignment = min(field._bytes, 8)
        offset = _round_up(end, alignment) if field._offset is None else field._offset
        offset = in_range(f"the offset of field {number}", offset, most=2**32 - 1)
        entries.append(entry_of(field, offset, f"field {number}"))
        end = offset + field._bytes
        furthest = max(furthest, end)
        struct_alignment = max(struct_alignment, alignment)
    total = _round_up(furthest, struct_alignment) if size is None else in_range("size", size)
    return _core.aggregate(total, entries, None if device is None else str(device), label)
