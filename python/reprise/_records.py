"""NumPy's structured dtypes as the library's record types."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from reprise import _core


def record_code(dtype: np.dtype[Any], code_of: Callable[[np.dtype[Any]], int]) -> int:
    """The rp_type of a structured dtype, given those of its fields' types."""
    fields = []
    for name in dtype.names or ():
        base, offset = dtype[name], dtype.fields[name][1]  # type: ignore[index]
        shape: tuple[int, ...] = ()
        while base.subdtype is not None:
            base, shape = base.base, shape + base.shape
        fields.append((name, offset, code_of(base), shape))
    return _core.record_type(dtype.itemsize, sorted(fields, key=lambda field: field[1]))


def record_dtype(code: int, dtypes: Mapping[int, np.dtype[Any]]) -> np.dtype[Any]:
    """The reverse."""
    size, fields = _core.record_fields(code)
    names, offsets, codes, shapes = zip(*fields, strict=True)
    formats = [np.dtype((dtypes[each], shape)) for each, shape in zip(codes, shapes, strict=True)]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})
