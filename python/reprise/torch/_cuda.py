"""Inductor's Triton kernels, as foreign launches."""

import contextlib
import functools
import types
from collections.abc import Sequence
from typing import Any

import torch
from torch._inductor.runtime.triton_heuristics import CachingAutotuner, GridExpr

import reprise as rp
from reprise.torch._device import Device
from reprise.torch._inductor import Graph
from reprise.torch._program import Launch, Operator, Program, Tensor, Unsupported
from reprise.torch._recorder import Recorder
from reprise.torch._rows import round_rows
from reprise.torch._sizes import apply, is_same
from reprise.torch._wrapper import Tracer
from reprise.triton._binary import Binary

_IN_GRIDS = {
    "min": lambda *sizes: functools.reduce(rp.minimum, sizes),
    "max": lambda *sizes: functools.reduce(rp.maximum, sizes),
}


class _Kernel:
    """The configuration that one of Inductor's autotuners has settled on."""

    def __init__(self, tuner: Any, device: str) -> None:
        config = tuner.launchers[0].config
        # A tuner that comes from a cache or another process has only its function's name.
        function = tuner.fn if tuner.fn.fn is not None else tuner._reload_kernel().fn
        meta = tuner._create_compile_meta(config)
        options = tuner._create_compile_options(config, meta)
        self._types, constants = meta["signature"], meta["constants"]
        self._binary = Binary(function, self._types, constants, meta["configs"][0], options, device)
        self._grid = GridExpr.from_meta(tuner.inductor_meta, config)
        self._names = [
            each.name
            for each in function.params
            if each.name not in constants
            or not (each.is_constexpr or each.name in ("num_warps", "num_stages"))
        ]
        self._names += tuner.inductor_meta.get("extra_launcher_args", ())

    def launch(self, recorder: Recorder, values: Sequence[Any]) -> None:
        args = {
            name: self._argument(recorder, name, value)
            for name, value in zip(self._names, values, strict=True)
        }
        grid, scope = self._grid, _IN_GRIDS | args
        exec("\n".join(grid.prefix), scope)
        extents = [eval(str(each), scope) for each in (grid.x_grid, grid.y_grid, grid.z_grid)]
        self._binary.launch(extents, args)

    def _argument(self, recorder: Recorder, name: str, value: Any) -> Any:
        if not isinstance(value, Tensor):
            is_float = self._types.get(name, "").startswith(("fp", "bf"))
            return recorder.number(apply("float", value) if is_float else value)
        if name in self._binary.written:
            return recorder.written(value, recorder.pointer(value)).array
        return recorder.read(value, recorder.pointer(value))


def _is_random(step: Operator) -> bool:
    """Attention is tagged so even without dropout."""
    names = (each.name for each in step.op._schema.arguments)
    dropout = dict(zip(names, step.args, strict=True)).get("dropout_p", 1)
    return torch.Tag.nondeterministic_seeded in step.op.tags and not is_same(dropout * 1.0, 0.0)


class Cuda(Device):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.product_options = {"tf32": torch.backends.cuda.matmul.fp32_precision == "tf32"}
        self._kernels: dict[Any, _Kernel] = {}

    def stand_ins(self, tracer: Tracer) -> dict[str, Any]:
        def stand_in(tuner: Any) -> Any:
            return types.SimpleNamespace(run=lambda *args, stream: tracer.add(Launch(tuner, args)))

        tuners = self.graph.namespace.items()
        return {
            **{name: stand_in(each) for name, each in tuners if isinstance(each, CachingAutotuner)},
            "torch.cuda._DeviceGuard": contextlib.nullcontext,
            "torch.cuda.set_device": lambda index: None,
            "get_raw_stream": lambda index: None,
            # A kernel that needs alignment declares it, so a replay checks.
            "copy_if_misaligned": lambda tensor: tensor,
        }

    def prepare(self, program: Program, args: Sequence[Any]) -> None:
        for step in program.steps:
            if isinstance(step, Operator) and _is_random(step):
                raise Unsupported(f"{step.op} draws random numbers, which a capture would repeat")
            if isinstance(step, Operator) and torch.Tag.cudagraph_unsafe in step.op.tags:
                raise Unsupported(f"{step.op} cannot be captured")
        round_rows(program)
        tuners = {step.kernel: None for step in program.steps if isinstance(step, Launch)}
        if tuners:
            # Its first run times each kernel's configurations, and keeps the fastest.
            self.graph.run(list(args))
        self._kernels = {tuner: _Kernel(tuner, self.name) for tuner in tuners}

    def allocator(self) -> Any:
        # PyTorch's quicker function uses the current device.
        if torch.cuda.device_count() > 1:
            return super().allocator()
        return torch._C._dynamo.guards._empty_strided_cuda

    def launch(self, recorder: Recorder, step: Launch) -> None:
        self._kernels[step.kernel].launch(recorder, step.args)
