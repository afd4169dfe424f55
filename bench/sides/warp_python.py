"""Warp's side: CPU graphs captured at the row's width, over arrays allocated beforehand."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp
from worker import Call, Case, Inputs, each, serve

wp.config.enable_backward = False
wp.config.log_level = wp.LOG_WARNING
# Building them pays only from the second module on, and no case has more than two.
wp.config.use_precompiled_headers = False
if level := os.environ.get("REPRISE_CPU"):
    flags = str(wp.config.cpu_compiler_flags)
    wp.config.cpu_compiler_flags = flags.replace("-march=native", f"-target-cpu {level}")
wp.init()
wp.set_device("cpu")

import warp_kernels as kernels  # noqa: E402 (a kernel takes the settings in force)
import warp_loops  # noqa: E402
import warp_particles  # noqa: E402

Launch = tuple[Any, int, list[Any]]


def graph(launches: list[Launch], outputs: Sequence[Any]) -> Call:
    with wp.ScopedCapture(force_module_load=False) as capture:
        for kernel, width, arguments in launches:
            wp.launch(kernel, width, arguments)

    # The default keeps the launches' arrays alive.
    def call(_launches: list[Launch] = launches) -> Sequence[Any]:
        wp.capture_launch(capture.graph)
        return outputs

    return call


def repeated(kernel: Any, length: int) -> Case:
    def prepare(inputs: Inputs) -> Call:
        x = wp.array(inputs.array("x", np.float32))
        pair = [wp.empty_like(x), wp.empty_like(x)]
        arrays = [x, *(pair[i % 2] for i in range(length))]
        return graph([(kernel, len(x), arrays[i : i + 2]) for i in range(length)], arrays[-1:])

    return each(prepare)


def resample(inputs: Inputs) -> Call:
    field = wp.array(inputs.array("field", np.float64))
    opposite, result = wp.zeros_like(field), wp.empty_like(field)
    batches = [
        [wp.array(inputs.array(f"{name}{i}", np.int32)) for name in ("from", "to", "pick")]
        for i in range(16)
    ]
    launches: list[Launch] = []
    for before in [field] + [result] * 15:
        launches += [(kernels.resample, len(b[0]), [*b, before, opposite]) for b in batches]
        launches.append((kernels.axpby, len(field), [opposite, before, result]))
    return graph(launches, [result])


def hessian(options: dict[str, Any]) -> Case:
    def prepare(inputs: Inputs) -> Call:
        kernel = wp.kernel(kernels.hessian, module="unique", module_options=options)
        volumes = wp.array(inputs.array("volumes", np.float64))
        arguments = [
            wp.array(inputs.array("corners", np.float64).reshape(-1, 4, 3), kernels.Matrix4x3),
            wp.array(inputs.array("rest_inverses", np.float64).reshape(-1, 3, 3), wp.mat33d),
            volumes,
            inputs.scalar("mu", np.float64),
            inputs.scalar("lam", np.float64),
            wp.empty(len(volumes), kernels.Matrix12x12),
        ]
        return graph([(kernel, len(volumes), arguments)], arguments[-1:])

    return each(prepare)


def adjoint(inputs: Inputs) -> Call:
    x = wp.array(inputs.array("x", np.float64))
    outputs = [wp.empty_like(x) for _ in range(3)]
    rate = inputs.scalar("rate", np.float64)
    return graph([(kernels.gradient, len(x), [x, rate, *outputs])], outputs)


if __name__ == "__main__":
    serve(
        {
            "single": repeated(kernels.step, 1),
            "chain_launches": repeated(kernels.step, 100),
            "stencil": repeated(kernels.smooth, 100),
            "resample": each(resample),
            "hessian": hessian({}),
            "hessian_rolled": hessian({"max_unroll": 0}),
            "adjoint": each(adjoint),
            "solve": each(warp_loops.solve),
            "solve_library": each(warp_loops.solve_with_library),
            "search": each(warp_loops.search),
            "particles": each(warp_particles.step),
        },
        # Warp runs CPU kernels on one thread.
        lambda count: None,
    )
