"""A Warp kernel as a foreign one."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from reprise._errors import ArgumentError
from reprise._foreign import ForeignKernel, cuda_device
from reprise._foreign_params import ForeignParam, ForeignStruct
from reprise._kernel import Launchable
from reprise._keywords import bind_arguments
from reprise._numbers import ceil_div, minimum, require
from reprise._runtime import target
from reprise._types import ShapeLike, in_range
from reprise.warp._arguments import WarpReader
from reprise.warp._compiler import Compiled, compile_kernel

_MOST_AXES = 4
# A kernel that does not loop numbers the threads along x in 32 bits, so Warp goes on along y.
_THREADS_ALONG_X = 2**24
_PLAIN = WarpReader()


class Kernel(Launchable):
    """A `@wp.kernel` function whose launches are ops on CUDA, to be recorded and saved.

    Which arrays it writes is found from its compiled code, and they may overlap.

    Args:
        kernel: What `@wp.kernel` or `wp.overload` made.
        block_dim: The threads of a block, as for `wp.launch`.
        device: The GPU to compile for. None is the default device, or cuda:0 if that is the CPU.

    Attributes:
        name: The function's.
    """

    def __init__(self, kernel: Any, *, block_dim: int = 256, device: str | None = None) -> None:
        device = cuda_device(device)
        if not device.startswith("cuda"):
            raise ArgumentError(f"Warp's kernels run on CUDA, and not on {device}")
        architecture = int(target(device).removeprefix("sm_"))
        block_dim = in_range("block_dim", block_dim, 1, 1024)
        self._load(compile_kernel(kernel, block_dim, architecture), device)

    def _load(self, compiled: Compiled, device: str) -> None:
        bounds = ForeignStruct(
            ForeignParam("value", (np.int32, (compiled.ndim,)), "shape"),
            ForeignParam("value", np.uint64, "size"),
            ForeignParam("value", np.uint64, "coord_mult"),
            name="dim=",
        )
        params = [bounds, *(each.declared() for each in compiled.parameters)]
        self._foreign = ForeignKernel(
            compiled.ptx, compiled.symbol, params, may_overlap=True, device=device
        )
        super().__init__(self._foreign._handle, compiled.name)
        self._compiled = compiled
        self._remake = functools.partial(_loaded, compiled, device=device)

    def __call__(
        self, /, *args: Any, dim: ShapeLike, label: str | None = None, **named: Any
    ) -> None:
        """Does what `wp.launch(kernel, dim, args)` does.

        Args:
            *args: An array has the axes of a vector or a matrix last. A vector or a matrix by value
                is Warp's own or a tuple, and a struct is Warp's own, a dataclass or a dict.
            dim: One to four sizes. For tiles, end it in `block_dim` as `wp.launch_tiled` does.
            label: Names the op in messages and profiles.
            **named: Arguments by their parameters' names.
        """
        self._launch(self._read(args, named, _PLAIN), dim, label)

    def _read(self, args: tuple[Any, ...], named: dict[str, Any], reader: WarpReader) -> list[Any]:
        parameters = self._compiled.parameters
        if len(args) > len(parameters):
            raise ArgumentError(
                f"{self.name} takes {len(parameters)} arguments but was given {len(args)}"
            )
        bound = bind_arguments(self.name, parameters, args, named)
        return [
            each.argument(value, reader, f"{self.name}: parameter {each.name}")
            for each, value in zip(parameters, bound, strict=True)
        ]

    def _launch(self, args: list[Any], dim: Any, label: str | None) -> None:
        compiled = self._compiled
        extents = list(dim) if isinstance(dim, Sequence) else [dim]
        if not 1 <= len(extents) <= _MOST_AXES:
            raise ArgumentError(f"dim has {len(extents)} sizes but must have 1 to {_MOST_AXES}")
        for extent in extents:
            require(extent, ">=", 0)
        size = math.prod(extents)
        # The threads along any further axes share a `wp.tid()`.
        shape = (extents + [1] * compiled.ndim)[: compiled.ndim]
        bounds = (shape, size, math.prod(extents[compiled.ndim :]))
        grid = [ceil_div(size, compiled.block_dim)]
        if not compiled.strides_over_grid:
            most = _THREADS_ALONG_X // compiled.block_dim
            grid = [minimum(grid[0], most), ceil_div(grid[0], most)]
        self._foreign(
            bounds,
            *args,
            width=size,
            grid=grid,
            block=compiled.block_dim,
            shared_bytes=compiled.shared_bytes,
            label=self.name if label is None else label,
        )

    def __repr__(self) -> str:
        return f"<reprise.warp.Kernel {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remake, ()


def _loaded(compiled: Compiled, device: str) -> Kernel:
    kernel = Kernel.__new__(Kernel)
    kernel._load(compiled, device)
    return kernel
