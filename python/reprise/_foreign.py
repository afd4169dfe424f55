"""Kernels as other compilers made them, and as people write them for nvcc."""

import functools
import os
from collections.abc import Sequence
from typing import Any

from reprise import _core
from reprise._errors import ArgumentError, TypeMismatchError
from reprise._foreign_params import Declaration, Signature
from reprise._kernel import Launchable
from reprise._runtime import device_or_default
from reprise._types import PathLike, SizeLike, checked_text

# The keywords of a launch itself.
LAUNCH_OPTIONS = ("width", "grid", "block", "shared_bytes", "label")

_Extents = SizeLike | Sequence[SizeLike] | None


def _three(what: str, extents: _Extents) -> tuple[Any, ...]:
    given = tuple(extents) if isinstance(extents, Sequence) else (extents,)
    if len(given) > 3:
        raise ArgumentError(f"{what} has {len(given)} extents but can have at most 3")
    return given + (None,) * (3 - len(given))


class ForeignKernel(Launchable):
    """A function that another compiler made. Declarations that it contradicts are refused.

    Args:
        code: LLVM IR or bitcode for the CPU; PTX or a cubin for CUDA.
        name: The function's symbol, or its name in C++, such as "ns::tile<16>".
        params: A (kind, dtype), a ForeignParam or a ForeignStruct for each of its parameters, and
            then for each `__constant__` variable that a launch sets.
        may_overlap: Let an array that it writes overlap others, unless that is an "out".
        device: The kind of device that the code is for. None is the default device.
    """

    def __init__(
        self,
        code: str | bytes,
        name: str,
        params: Sequence[Declaration],
        *,
        may_overlap: bool = False,
        device: str | None = None,
    ) -> None:
        code = code.encode() if isinstance(code, str) else bytes(code)
        device, params = device_or_default(device), list(params)
        self._adopt(device, code, name, Signature(name, params), may_overlap, None)
        self._remake = functools.partial(
            ForeignKernel, code, name, params, may_overlap=may_overlap, device=device
        )

    def _adopt(
        self,
        device: str,
        code: bytes,
        name: str,
        signature: Signature,
        may_overlap: bool,
        options: list[str] | None,
    ) -> None:
        checked_text("a kernel's name", name)
        handle = _core.Kernel.adopt(device, code, name, signature.specs, bool(may_overlap), options)
        super().__init__(handle, name)
        self._signature = signature

    def __call__(
        self,
        /,
        *args: Any,
        width: SizeLike | None = None,
        grid: _Extents = None,
        block: _Extents = None,
        shared_bytes: SizeLike | None = None,
        label: str | None = None,
        **named: Any,
    ) -> Any:
        """Launches it as `Kernel.__call__` does. None for a pointer that is no "out" is null.

        `grid` and `block` have one to three sizes, and like `shared_bytes` matter only on CUDA. By
        default blocks of 256 threads cover the width.
        """
        if named or not self._signature.is_flat:
            args = self._signature.flatten(args, named)
        geometry = (*_three("grid", grid), *_three("block", block), shared_bytes)
        return self._handle.launch(args, width, None, geometry, label)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remake, ()


class CudaKernel(ForeignKernel):
    """A `__global__` function in CUDA C++, which NVRTC compiles. It is called as a ForeignKernel.

    Args:
        source: Device code. It may include the toolkit's headers.
        name: The function, which may be qualified or have template arguments.
        params: As for a ForeignKernel.
        compiler_options: NVRTC's, such as "-DTILE=16" and "--use_fast_math".
        include_dirs: Where the source's own headers are.
        may_overlap: As for a ForeignKernel.
        device: The GPU to compile for. None is the default device, or cuda:0 if that is the CPU.

    Raises:
        CompileError: With the compiler's message and the source's own line numbers.
    """

    def __init__(
        self,
        source: str,
        name: str,
        params: Sequence[Declaration],
        *,
        compiler_options: Sequence[str] = (),
        include_dirs: Sequence[PathLike] = (),
        may_overlap: bool = False,
        device: str | None = None,
    ) -> None:
        if isinstance(compiler_options, str) or isinstance(include_dirs, str | bytes | os.PathLike):
            raise TypeMismatchError("compiler_options and include_dirs must each be a list")
        includes = [f"-I{os.fsdecode(os.path.abspath(each))}" for each in include_dirs]
        flags = [checked_text("a compiler option", each) for each in (*compiler_options, *includes)]
        checked_text("a kernel's source", source)
        device, params = cuda_device(device), list(params)
        self._adopt(device, source.encode(), name, Signature(name, params), may_overlap, flags)
        self._remake = functools.partial(
            CudaKernel,
            source,
            name,
            params,
            compiler_options=flags,
            may_overlap=may_overlap,
            device=device,
        )


def cuda_device(device: str | None) -> str:
    """For code that runs nowhere else."""
    chosen = device_or_default(device)
    return "cuda:0" if device is None and chosen == "cpu" else chosen
