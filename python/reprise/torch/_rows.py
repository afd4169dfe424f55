"""Rounds up the rows of products, so that one capture of cuBLAS serves many lengths.

A row of a result depends only on that row of the left factor. So the extra ones may hold anything,
and a GPU works on whole tiles of rows anyway.
"""

import dataclasses

from reprise.torch._program import Product, Program, Storage, Tensor
from reprise.torch._sizes import Number, Size, apply, is_same, product

_MULTIPLE = 32


def _is_whole_matrix(tensor: Tensor) -> bool:
    is_whole = is_same(tensor.offset, 0) and is_same(product(tensor.shape), tensor.storage.width)
    return len(tensor.shape) == 2 and tensor.is_contiguous and is_whole


def _with_rows(tensor: Tensor, rows: Number) -> Tensor:
    return Tensor(tensor.storage, tensor.offset, (rows, tensor.shape[1]), tensor.strides)


def _rounded(step: Product) -> Product | None:
    rows, bias = step.out.shape[0], step.bias
    if not (isinstance(rows, Size) and _is_whole_matrix(step.a) and _is_whole_matrix(step.out)):
        return None
    more = (rows + _MULTIPLE - 1) // _MULTIPLE * _MULTIPLE
    if bias is not None and len(bias.shape) == 2 and not is_same(bias.shape[0], 1):
        if not is_same(bias.strides[0], 0):
            return None
        bias = _with_rows(bias, 1)
    out, a = _with_rows(step.out, more), _with_rows(step.a, more)
    return dataclasses.replace(step, out=out, a=a, bias=bias)


def round_rows(program: Program) -> None:
    """Where the left factor and the result are temporaries, which it makes that much longer."""
    outputs = set(program.made)
    widths: dict[Storage, Number] = {}
    for index, step in enumerate(program.steps):
        if not isinstance(step, Product):
            continue
        if any(
            each.storage.place is not None or each.storage in outputs for each in (step.a, step.out)
        ):
            continue
        if rounded := _rounded(step):
            program.steps[index] = rounded
            for each in (rounded.a, rounded.out):
                width = product(each.shape)
                known = widths.get(each.storage, width)
                widths[each.storage] = (
                    width if is_same(known, width) else apply("max", known, width)
                )
    for storage, width in widths.items():
        storage.shape, storage.strides = (width,), (1,)
