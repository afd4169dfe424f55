"""Has Warp compile one kernel to PTX."""

import copy
import json
from typing import Any, NamedTuple

import warp as wp

from reprise._errors import CompileError, TypeMismatchError
from reprise.warp._arguments import Parameter, parameter_of


class Compiled(NamedTuple):
    """All that a launch needs."""

    name: str
    ptx: str
    symbol: str
    parameters: list[Parameter]
    # The number of axes of its `wp.tid()`.
    ndim: int
    block_dim: int
    shared_bytes: int
    # Its threads loop over the launch, and count on a grid with one axis.
    strides_over_grid: bool


def _in_own_module(kernel: Any, block_dim: int) -> Any:
    """Warp compiles whole modules, and by default their derivatives too."""
    own = copy.copy(kernel)
    own.options = kernel.options | {"enable_backward": False}
    own.module = wp.Module(f"reprise.{kernel.key}")
    own.module.options = kernel.module.options | {"block_dim": block_dim, "enable_backward": False}
    own.module.register_kernel(own)
    return own


def compile_kernel(kernel: Any, block_dim: int, architecture: int) -> Compiled:
    if not isinstance(kernel, wp.Kernel):
        raise TypeMismatchError(f"expected a @wp.kernel function but got {kernel!r}")
    name = kernel.func.__name__
    if kernel.is_generic:
        raise TypeMismatchError(f"{name} is generic; pass what wp.overload makes of it")
    parameters = [parameter_of(each.label, each.type) for each in kernel.adj.args]
    own = _in_own_module(kernel, block_dim)
    try:
        (path,) = wp.compile_aot_module(own.module, arch=architecture, use_ptx=True)
    except Exception as error:
        raise CompileError(f"Warp cannot compile {name}: {error}") from error
    symbol = f"{own.get_mangled_name()}_cuda_kernel_forward"
    facts = json.loads((path.parent / f"{own.module.get_module_identifier()}.meta").read_text())
    return Compiled(
        name=name,
        ptx=path.read_text(),
        symbol=symbol,
        parameters=parameters,
        ndim=own.adj.kernel_dim,
        block_dim=block_dim,
        shared_bytes=facts[f"{symbol}_smem_bytes"],
        strides_over_grid=own.grid_stride,
    )
