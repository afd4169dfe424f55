"""Numba's side: binds each case's inputs, and outputs that are allocated beforehand."""

import sys
from functools import partial
from typing import Any

import numba
import numba_examples as examples
import numba_kernels as kernels
import numpy as np
from numba_settings import Array, Function
from worker import Call, Inputs, each, serve

F32, F64, U32 = np.float32, np.float64, np.uint32


def aligned(array: Array) -> Array:
    """A copy that starts at a cache line, as the other libraries' own arrays do."""
    room = np.empty(array.nbytes + 64, np.uint8)
    copy = room[-room.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def output(shape: Any, dtype: Any) -> Array:
    return aligned(np.zeros(shape, dtype))


def arrays(inputs: Inputs, dtype: Any, *names: str) -> list[Array]:
    return [aligned(inputs.array(name, dtype)) for name in names]


def mapping(function: Function, dtype: Any, result: Any, names: str, inputs: Inputs) -> Call:
    """The output is as wide as the inputs."""
    given = arrays(inputs, dtype, *names.split())
    return partial(function, *given, output(given[0].size, result))


def matrix(inputs: Inputs) -> list[Array]:
    return [*arrays(inputs, U32, "starts", "columns"), *arrays(inputs, F64, "values", "b")]


def solve(inputs: Inputs) -> Call:
    return partial(examples.conjugate_gradient, *matrix(inputs), inputs.scalar("tolerance", F64))


def sparse(inputs: Inputs) -> Call:
    given = matrix(inputs)
    return partial(kernels.sparse, *given, output(given[-1].size, F64))


def search(inputs: Inputs) -> Call:
    return partial(examples.breadth_first, *arrays(inputs, U32, "starts", "columns"))


def project(is_split: bool, inputs: Inputs) -> Call:
    width = inputs.scalar("width", U32)
    u, v = (each.reshape(-1, width) for each in arrays(inputs, F32, "u", "v"))
    return partial(examples.project_flow, u, v, is_split)


def laplacian(inputs: Inputs) -> Call:
    (x,) = arrays(inputs, F32, "x")
    return partial(kernels.laplacian, x.reshape(512, 512), output((510, 510), F32))


def correlate(inputs: Inputs) -> Call:
    x, taps = arrays(inputs, F32, "x", "taps")
    return partial(kernels.correlate, x, taps, output(x.size - 8, F32))


def total(inputs: Inputs) -> Call:
    return partial(kernels.total, *arrays(inputs, F32, "x"), output(1, F32))


def axis_sum(function: Function, inputs: Inputs) -> Call:
    x = aligned(inputs.array("x", F32).reshape(inputs.array("shape", np.int64)))
    return partial(function, x, output(x.shape[1 - inputs.scalar("axis", np.int64)], F32))


def mkperm(inputs: Inputs) -> Call:
    (keys,) = arrays(inputs, U32, "keys")
    return partial(kernels.mkperm, keys, inputs.scalar("buckets", U32), output(keys.size, U32))


def adjoint(inputs: Inputs) -> Call:
    (x,) = arrays(inputs, F64, "x")
    return partial(examples.adjoint, x, inputs.scalar("rate", F64), output((3, x.size), F64))


def hessian(function: Function, inputs: Inputs) -> Call:
    x, inverses, volumes = arrays(inputs, F64, "corners", "rest_inverses", "volumes")
    mesh = x.reshape(-1, 4, 3), inverses.reshape(-1, 3, 3), volumes
    moduli = (inputs.scalar(name, F64) for name in ("mu", "lam"))
    return partial(function, *mesh, *moduli, output((volumes.size, 12, 12), F64))


def sample(inputs: Inputs) -> Call:
    (weights,) = arrays(inputs, F32, "weights")
    columns, count, seed = (inputs.scalar(name, U32) for name in ("columns", "count", "seed"))
    sums = output(weights.size, F32), output(weights.size // columns, F32)
    return partial(examples.sample, weights, columns, seed, *sums, output(count, U32))


def resample(inputs: Inputs) -> Call:
    (field,) = arrays(inputs, F64, "field")
    sources, targets, picks = (
        [inputs.array(f"{name}{i}", U32) for i in range(16)] for name in ("from", "to", "pick")
    )
    batches = np.cumsum([0, *map(len, sources)]), np.hstack(sources), np.hstack(targets)
    return partial(
        examples.resample, field, *batches, np.stack(picks), output((2, field.size), F64)
    )


def particles(inputs: Inputs) -> Call:
    state = (each.reshape(-1, 3) for each in arrays(inputs, F32, "x", "v", "added_x", "added_v"))
    names = ("dt", "diameter", "stiffness", "damping")
    world = np.array([inputs.scalar(name, F64) for name in names], F32)
    gravity, cells = inputs.array("gravity", F64).astype(F32), inputs.scalar("cells", np.int64)
    return partial(examples.particles, *state, world, gravity, cells)


CASES: dict[str, Any] = {
    **{
        name: partial(mapping, getattr(kernels, name), F32, F32, "x")
        for name in ("single", "chain", "stencil", "scale")
    },
    "copy": partial(mapping, kernels.copy, U32, U32, "x"),
    "prefix_u32": partial(mapping, kernels.prefix_sum, U32, U32, "x"),
    "prefix_f32": partial(mapping, kernels.prefix_sum, F32, F32, "x"),
    "compress": partial(mapping, kernels.compress, np.uint8, U32, "mask"),
    "escape": partial(mapping, kernels.escape, F32, U32, "x y"),
    "march": partial(mapping, kernels.march, F32, F32, "x y"),
    "sum": total,
    "sum_axis_0": partial(axis_sum, kernels.sum_axis_0),
    "sum_axis_1": partial(axis_sum, kernels.sum_axis_1),
    "mkperm": mkperm,
    "laplacian": laplacian,
    "filter": correlate,
    "sparse": sparse,
    "solve": solve,
    "search": search,
    "project": partial(project, False),
    "project_split": partial(project, True),
    "adjoint": adjoint,
    "hessian": partial(hessian, examples.hessian),
    "hessian_traffic": partial(hessian, examples.hessian_traffic),
    "sample_list": sample,
    "sample_table": sample,
    "resample": resample,
    "particles": particles,
}

if __name__ == "__main__":
    case = sys.argv[1]
    set_threads: Any = numba.set_num_threads if case.endswith(":prange") else lambda count: None
    serve({case: each(CASES[case.partition(":")[0]])}, set_threads, np.ndarray.tobytes)
