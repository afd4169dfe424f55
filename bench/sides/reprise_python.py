"""Reprise's side through Python."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import reprise_examples
import reprise_kernels
from breadth_first_search import make_search
from conjugate_gradient import make_solver
from fluid import Fluid
from particles import Particles, World
from worker import Call, Case, Inputs, each, serve

import reprise as rp

SOURCE = """
void step(float x, float scale, float shift, rp::Out<float> y) { y = fma(x, scale, shift); }

void smooth(rp::Index i, rp::Span<const float> x, rp::Out<float> y) {
  y = (x[i] + x[i + 1 < x.size() ? i + 1 : i]) * 0.5f;
}
"""
SCALE = "void scale(rp::vec3f x, float by, rp::Out<rp::vec3f> y) { y = x * by; }"
# A batch of replays, which is long beside the time that waking its threads takes.
BATCH = {1: 2000, 100: 200}


def frozen_chain(length: int) -> rp.Frozen[list[rp.Array]]:
    step = rp.Kernel(SOURCE, "step")

    @rp.freeze
    def run(x: rp.Array) -> list[rp.Array]:
        for _ in range(length):
            x = step(x, 0.999, 0.001)
        return [x]

    return run


def floats(inputs: Inputs, square: bool) -> Any:
    x = inputs.array("x", np.float32)
    return x.reshape(math.isqrt(x.size), -1) if square else x


def chain(length: int, wrapped: bool = True, square: bool = False) -> Case:
    def prepare(inputs: Inputs) -> Call:
        x = floats(inputs, square)
        return partial(frozen_chain(length), rp.asarray(x) if wrapped else x)

    return each(prepare)


def stencil(inputs: Inputs) -> Call:
    smooth = rp.Kernel(SOURCE, "smooth")

    def run(x: rp.Array) -> list[rp.Array]:
        for _ in range(100):
            x = smooth(x, width=x.width)
        return [x]

    return partial(rp.freeze(run), rp.asarray(floats(inputs, square=False)))


def primitive(op: Any, name: str, dtype: Any) -> Case:
    def prepare(inputs: Inputs) -> Call:
        return partial(rp.freeze(lambda x: [op(x)]), rp.copy(inputs.array(name, dtype)))

    return each(prepare)


def mkperm(inputs: Inputs) -> Call:
    keys, buckets = rp.copy(inputs.array("keys", np.uint32)), inputs.scalar("buckets", np.uint32)
    return partial(rp.freeze(lambda keys: [rp.mkperm(keys, buckets)[0]]), keys)


def direct_launch(inputs: Inputs, square: bool = False) -> Call:
    step, x = rp.Kernel(SOURCE, "step"), rp.asarray(floats(inputs, square))
    return lambda: [step(x, 0.999, 0.001)]


def total(frozen: bool) -> Case:
    def run(x: rp.Array) -> list[rp.Array]:
        return [rp.reduce(x)]

    def prepare(inputs: Inputs) -> Call:
        return partial(rp.freeze(run) if frozen else run, rp.asarray(inputs.array("x", np.float32)))

    return each(prepare)


def sorting(function: Any, inputs: Inputs) -> Call:
    keys = rp.asarray(inputs.array("keys", np.float32))
    return lambda: [function(keys)]


def batch(length: int, threads: int) -> Case:
    """Shares a batch among Python threads, which replay one function on an array each."""

    def prepare(inputs: Inputs) -> Call:
        run, pool = frozen_chain(length), ThreadPoolExecutor(threads)
        arrays = [rp.copy(inputs.array("x", np.float32)) for _ in range(threads)]

        def replay_share(x: rp.Array) -> Any:
            for _ in range(BATCH[length] // threads - 1):
                run(x)
            return run(x)

        return lambda: list(pool.map(replay_share, arrays))[-1]

    return each(prepare)


def indices(inputs: Inputs) -> list[rp.Array]:
    return [rp.asarray(inputs.array(name, np.int32)) for name in ("starts", "columns")]


def solve(inputs: Inputs) -> Call:
    run = make_solver()
    system = [rp.asarray(inputs.array(name, np.float64)) for name in ("values", "b")]
    arguments = [*indices(inputs), *system, inputs.scalar("tolerance", np.float64)]
    return lambda: [run(*arguments)["x"]]


def search(inputs: Inputs) -> Call:
    run, graph = make_search(), indices(inputs)
    return lambda: [run(*graph, 0)["distances"]]


def project(inputs: Inputs, unchecked: bool) -> Call:
    width = inputs.scalar("width", np.uint32)
    flow = (rp.asarray(inputs.array(name, np.float32)).reshape(-1, width) for name in "uv")
    return partial(rp.freeze(Fluid(unchecked=unchecked).project), *flow)


def vectors(inputs: Inputs, name: str) -> rp.Array:
    return rp.asarray(inputs.array(name, np.float32)).reshape(-1, 3)


def scale_vectors(inputs: Inputs) -> Call:
    scale = rp.Kernel(SCALE, "scale")
    return partial(rp.freeze(lambda x: [scale(x, 1.5)]), vectors(inputs, "x"))


def particles(inputs: Inputs) -> Call:
    names = ("dt", "diameter", "stiffness", "damping")
    world = World(
        **{name: inputs.scalar(name, np.float64) for name in names},
        gravity=tuple(inputs.array("gravity", np.float64).tolist()),
        cells=inputs.scalar("cells", np.int64),
    )
    state = (vectors(inputs, name) for name in ("x", "v", "added_x", "added_v"))
    return partial(Particles().step, world, *state)


if __name__ == "__main__":
    cases = {"single": chain(1), "single_numpy": chain(1, wrapped=False), "chain": chain(100)}
    cases |= {"single_direct": each(direct_launch), "sum": total(True), "sum_direct": total(False)}
    cases |= {
        "sort": each(partial(sorting, rp.sort)),
        "argsort": each(partial(sorting, rp.argsort)),
    }
    cases |= {"matrix": chain(1, square=True), "matrix_numpy": chain(1, False, square=True)}
    cases["matrix_direct"] = each(partial(direct_launch, square=True))
    cases |= {"scale_vectors": each(scale_vectors), "particles": each(particles)}
    for name, length in (("single", 1), ("chain", 100)):
        cases |= {f"{name}_threads_{count}": batch(length, count) for count in (1, 2)}
    for suffix, unchecked in (("", False), ("_unchecked", True)):
        cases[f"project{suffix}"] = each(partial(project, unchecked=unchecked))
    cases |= {"solve": each(solve), "search": each(search), "stencil": each(stencil)}
    cases |= {
        "prefix_u32": primitive(rp.prefix_reduce, "x", np.uint32),
        "prefix_f32": primitive(rp.prefix_reduce, "x", np.float32),
        "compress": primitive(rp.compress, "mask", np.bool_),
        "mkperm": each(mkperm),
    }
    # As on the other sides, loading the compiler is not part of a case's preparation.
    rp.target()
    serve(cases | reprise_examples.CASES | reprise_kernels.CASES, rp.set_thread_count)
