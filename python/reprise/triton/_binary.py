"""One compilation of a Triton function, as a foreign kernel."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from reprise._bfloat16 import bfloat16
from reprise._errors import CompileError, TypeMismatchError, UnavailableError
from reprise._foreign import ForeignKernel
from reprise._foreign_params import ForeignParam
from reprise._runtime import target
from reprise._types import SizeLike

# What Triton assumes of an argument that it specialises for.
DIVISOR = 16
_WARP_SIZE = 32
# Triton adds two pointers to scratch memory, which no supported kernel uses.
_SCRATCH = (0, 0)

# Triton has two names for a bool.
DTYPES: dict[str, np.dtype[Any]] = {
    "i1": np.dtype(bool),
    "u1": np.dtype(bool),
    "bf16": bfloat16,
    **{f"{kind}{8 * size}": np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)},
    **{f"fp{8 * size}": np.dtype(f"f{size}") for size in (2, 4, 8)},
}


def gpu_target(device: str) -> Any:
    return GPUTarget("cuda", int(target(device).removeprefix("sm_")), _WARP_SIZE)


def _check_supported(compiled: Any) -> None:
    metadata = compiled.metadata
    needs = {
        "a cooperative launch": metadata.launch_cooperative_grid,
        "num_ctas > 1": metadata.num_ctas > 1,
        "Triton's allocator": metadata.global_scratch_size or metadata.profile_scratch_size,
        # Nothing would order it with the other users of that memory.
        "a pointer that is made from an integer": "tt.int_to_ptr" in compiled.asm["ttir"],
    }
    for what, is_needed in needs.items():
        if is_needed:
            raise UnavailableError(f"{compiled.name} needs {what}, which Reprise does not support")


def _param(name: str, type_name: str, is_aligned: bool) -> ForeignParam:
    dtype = DTYPES.get(type_name.removeprefix("*").removeprefix("k"))
    if dtype is None:
        raise TypeMismatchError(f"{name} is of type {type_name}, which Reprise lacks")
    if not type_name.startswith("*"):
        return ForeignParam("value", dtype, name)
    return ForeignParam(
        "pointer", dtype, name, alignment=DIVISOR if is_aligned else 0, strided=True
    )


class Binary:
    """The arguments but the device are those of Triton's `ASTSource` and `compile`.

    Attributes:
        written: The names of the pointers that it may write through.
    """

    def __init__(
        self,
        function: Any,
        signature: Mapping[str, str],
        constexprs: Mapping[str, Any],
        attributes: Mapping[tuple[int, ...], Any],
        options: Mapping[str, Any],
        device: str,
    ) -> None:
        divisible = {
            function.arg_names[at]
            for (at,), each in attributes.items()
            if ["tt.divisibility", DIVISOR] in map(list, each)
        }
        self._names = [
            name
            for name in function.arg_names
            if name not in constexprs and signature.get(name, "constexpr") != "constexpr"
        ]
        params = [_param(name, signature[name], name in divisible) for name in self._names]

        source = ASTSource(function, dict(signature), dict(constexprs), dict(attributes))
        try:
            compiled = triton.compile(source, target=gpu_target(device), options=dict(options))
        except triton.TritonError as error:
            raise CompileError(str(error)) from error
        _check_supported(compiled)
        self._block = _WARP_SIZE * compiled.metadata.num_warps
        self._shared_bytes = compiled.metadata.shared
        self._kernel = ForeignKernel(
            compiled.asm["ptx"],
            compiled.name,
            [*params, *[("value", np.uint64)] * len(_SCRATCH)],
            device=device,
            may_overlap=True,
        )
        kinds = (param.kind for param in self._kernel.params)
        self.written = {
            name for name, kind in zip(self._names, kinds, strict=False) if kind == "mutable_span"
        }

    def launch(self, grid: Sequence[SizeLike], args: Mapping[str, Any]) -> None:
        """`args` go by name. Those that were compiled in are ignored."""
        self._kernel(
            *(args[name] for name in self._names),
            *_SCRATCH,
            grid=grid,
            block=self._block,
            shared_bytes=self._shared_bytes,
        )
