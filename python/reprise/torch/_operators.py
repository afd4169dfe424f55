"""Traces the wrapper's calls of libraries: products, and PyTorch's operators."""

import re
from typing import TYPE_CHECKING, Any

import torch
from torch._subclasses import fake_tensor
from torch.utils._pytree import tree_map

from reprise.torch._program import Blend, Operator, Product, Tensor, Unsupported
from reprise.torch._sizes import Number, hint_of, is_same

if TYPE_CHECKING:
    from reprise.torch._wrapper import Tracer

# With their numbers of tensors.
_PRODUCTS = {"mm": 2, "bmm": 2, "addmm": 3, "bias_addmm": 3, "baddbmm": 3}
_DATA_ERRORS = (fake_tensor.DataDependentOutputException, fake_tensor.DynamicOutputShapeException)
_PYTHON_KERNEL = re.compile(r"^(CPU|CUDA|Composite)\S*: registered at \S*(\.py|/dev/null):", re.M)


def _trace_product(
    tracer: "Tracer", *tensors: Tensor, out: Tensor, alpha: Number = 1, beta: Number = 1
) -> Tensor:
    *rest, a, b = tensors
    # With no weight, even a NaN in the bias does not count.
    bias = rest[0] if rest and not is_same(beta * 1.0, 0.0) else None
    if is_same(alpha * 1.0, 1.0) and (bias is None or is_same(beta * 1.0, 1.0)):
        tracer.add(Product(out, a, b, bias))
    else:
        tracer.add(Product(out, a, b, None))
        tracer.add(Blend(out, bias, alpha, beta))
    return out


def trace_library(tracer: "Tracer", name: str, /, *args: Any, **kwargs: Any) -> Any:
    """A call of `extern_kernels.name`."""
    if _PRODUCTS.get(name) == len(args) and "out" in kwargs:
        dtypes = {each.dtype for each in (*args, kwargs["out"])}
        if len(dtypes) == 1 and dtypes.pop().is_floating_point:
            return _trace_product(tracer, *args, **kwargs)
    if not hasattr(torch.ops.aten, name):
        raise Unsupported(f"Inductor's wrapper calls extern_kernels.{name}")
    return trace(tracer, getattr(torch.ops.aten, name), *args, **kwargs)


def _example(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return hint_of(value)
    shape, strides = ([hint_of(n) for n in each] for each in (value.shape, value.strides))
    return torch.empty_strided(shape, strides, dtype=value.dtype, device=value.storage.device)


def _run_on_fakes(op: Any, args: Any, kwargs: Any) -> tuple[Any, Any]:
    """The overload, and its result for the hints."""
    with fake_tensor.FakeTensorMode():
        args, kwargs = tree_map(_example, (args, kwargs))
        if isinstance(op, torch._ops.OpOverloadPacket):
            op = getattr(op, torch._C._jit_resolve_packet(op._qualified_op_name, *args, **kwargs))
        try:
            return op, op(*args, **kwargs)
        except _DATA_ERRORS:
            raise Unsupported(f"the data decides the size of what {op} returns") from None


def _new_result(tracer: "Tracer", example: Any) -> Any:
    if isinstance(example, list | tuple):
        return [_new_result(tracer, each) for each in example]
    if not isinstance(example, torch.Tensor):
        return None
    # Attention returns seeds on the CPU, which nothing uses.
    tensor = tracer.allocate(example.shape, example.stride(), example.dtype)
    tensor.storage.device = example.device
    tensor.storage.shape = None
    return tensor


def trace(tracer: "Tracer", op: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A call of an operator, or of one of its overloads."""
    op, examples = _run_on_fakes(op, args, kwargs)
    schema = op._schema
    if op.namespace != "aten" and _PYTHON_KERNEL.search(torch._C._dispatch_dump(op.name())):
        raise Unsupported(f"{op} is written in Python")
    if torch.Tag.inplace_view in op.tags:
        raise Unsupported(f"{op} changes a tensor's layout")
    given = dict(zip((each.name for each in schema.arguments), args, strict=False)) | kwargs
    ordered = [given.get(each.name, each.default_value) for each in schema.arguments]
    aliased = {
        name: value
        for each, value in zip(schema.arguments, ordered, strict=True)
        for name in (each.alias_info.before_set if each.alias_info else ())
    }

    results, seen = [], []
    examples = examples if len(schema.returns) > 1 else [examples]
    for declared, example in zip(schema.returns, examples, strict=False):
        if declared.alias_info is None:
            results.append(_new_result(tracer, example))
            seen.append(results[-1])
        elif declared.alias_info.is_write:
            results.append(None)
            seen.append(aliased[next(iter(declared.alias_info.before_set))])
        else:
            raise Unsupported(f"{op} returns a view")
    tracer.add(Operator(op, ordered, results))
    return seen[0] if len(seen) == 1 else tuple(seen) or None
