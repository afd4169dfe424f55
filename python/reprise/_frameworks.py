"""What Reprise asks of other array libraries, where the program has imported them."""

import contextlib
import sys
from typing import Any

import numpy as np

from reprise._errors import TypeMismatchError
from reprise._values import is_mutable_class

# The handles up to this one name default streams, which the legacy one is ordered with.
_PER_THREAD_STREAM = 2

# In their classes, these do what they do in an Array or what `_trace/views.py` says.
_LIBRARIES = ("reprise", "numpy", "torch", "cupy", "jax", "jaxlib")
_OF_AXES = {
    *"__getitem__ __setitem__ __len__ shape ndim size numel dim T".split(),
    *"reshape ravel flatten view permute transpose unsqueeze".split(),
}

# Functions that take an array and change nothing, so that a step can call them again.
# These give a value,
MEASURING = ("numpy.size", "numpy.ndim", "numpy.shape", "numpy.result_type")
# these a view or a copy,
REARRANGING = tuple(
    f"numpy.{name}" for name in "asarray ascontiguousarray atleast_1d ravel reshape".split()
)
# and these a new array, whatever its elements are.
IMITATING = tuple(
    f"{library}.{name}_like"
    for library in ("numpy", "torch")
    for name in ("empty", "zeros", "ones", "full")
)


def current_stream(ordinal: int) -> tuple[int, object] | None:
    """The handle of a side stream that is current on that GPU, and what keeps the stream alive."""
    # A module that is still being imported lacks its attributes, and has no stream yet.
    torch: Any = sys.modules.get("torch")
    if hasattr(torch, "cuda") and torch.cuda.is_initialized():
        # torch.cuda.current_stream takes as long as a replay.
        handle = torch._C._cuda_getCurrentRawStream(ordinal)
        if handle > _PER_THREAD_STREAM:
            return handle, None
    cupy: Any = sys.modules.get("cupy")
    if hasattr(cupy, "cuda"):
        stream = cupy.cuda.get_current_stream(ordinal)
        if stream.ptr > _PER_THREAD_STREAM:
            return stream.ptr, stream
    return None


def on_device_of(obj: Any) -> contextlib.AbstractContextManager[object]:
    """Makes a tensor's GPU the current one, without which PyTorch refuses to export it."""
    if is_tensor(obj) and obj.is_cuda:
        context: contextlib.AbstractContextManager[object] = _torch().cuda.device(obj.device)
        return context
    return contextlib.nullcontext()


def _torch() -> Any:
    return sys.modules.get("torch")


def tensor_class() -> Any:
    return getattr(_torch(), "Tensor", None)


def is_tensor(obj: Any) -> bool:
    return isinstance(obj, tensor_class() or ())


def has_own_rules(array: Any) -> bool:
    """Whether its class may measure or slice it otherwise than Array does."""
    cls = type(array)
    if hasattr(cls, "__getitem__") and not hasattr(array, "ndim"):
        return True  # A slice of a `bytearray`, say, is a copy.
    return any(
        base is np.matrix
        or (base.__module__.partition(".")[0] not in _LIBRARIES and _OF_AXES & vars(base).keys())
        for base in filter(is_mutable_class, cls.__mro__)
    )


def without_gradient(tensor: Any) -> Any:
    """For one that requires gradients, which PyTorch's own ops ignore under `no_grad` too."""
    if _torch().is_grad_enabled():
        raise TypeMismatchError(
            "the tensor requires gradients, which Reprise's ops do not give; call them under "
            "torch.no_grad(), or pass tensor.detach()"
        )
    return tensor.detach()


def detached(obj: Any) -> Any:
    return obj.detach() if is_tensor(obj) else obj


def is_writable(obj: Any) -> bool:
    """For an array that came by DLPack 0.x, which cannot say."""
    if is_tensor(obj):
        return True
    try:
        return not obj.__cuda_array_interface__["data"][1]
    except (AttributeError, RuntimeError, TypeError):
        return False


def refuse_masked(obj: Any) -> None:
    masked: Any = sys.modules.get("numpy.ma")
    if isinstance(obj, getattr(masked, "MaskedArray", ())) and masked.is_masked(obj):
        raise TypeMismatchError(
            "the array has masked elements, which ops would use like any other; pass "
            "array.compressed() or array.filled(value)"
        )
