"""Dr.Jit's side through Python: the programs of drjit.cpp, behind dr.freeze."""

import ctypes
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import drjit as dr
import numpy as np
from drjit.llvm import Array3f, Float, Float64, UInt32
from worker import Call, Case, Inputs, serve


def frozen(function: Callable[..., Any], bind: Callable[[Inputs], list[Any]]) -> Case:
    replay = dr.freeze(function)

    def call(arguments: list[Any]) -> Any:
        outputs = replay(*arguments)
        dr.sync_thread()
        return outputs

    return lambda sets: [partial(call, bind(inputs)) for inputs in sets]


def bind_x(inputs: Inputs) -> list[Any]:
    return [Float(inputs.array("x", np.float32))]


def chain(length: int, launch_each: bool) -> Case:
    def run(x: Any) -> list[Any]:
        for _ in range(length):
            x = dr.fma(x, 0.999, 0.001)
            if launch_each:
                dr.eval(x)
        return [x]

    return frozen(run, bind_x)


def stencil(x: Any, last: Any) -> list[Any]:
    for _ in range(100):
        x = (x + dr.gather(Float, x, dr.minimum(dr.arange(UInt32, len(x)) + 1, last))) * 0.5
        dr.eval(x)
    return [x]


def bind_stencil(inputs: Inputs) -> list[Any]:
    (x,) = bind_x(inputs)
    return [x, dr.opaque(UInt32, len(x) - 1)]


def uniform(seed: Any, count: int) -> Any:
    x = dr.arange(UInt32, count) + seed * 0x9E3779B9
    x = (x ^ x >> 16) * 0x7FEB352D
    x = (x ^ x >> 15) * 0x846CA68B
    return Float((x ^ x >> 16) >> 8) * 2**-24


def search(sums: Any, first: Any, count: Any, most: int, level: Any) -> Any:
    for _ in range((most - 1).bit_length()):
        half = count >> 1
        below = dr.gather(Float, sums, first + dr.maximum(half, 1) - 1) <= level
        first = dr.select(below, first + half, first)
        count = count - half
    return first


def sample(sets: list[Inputs]) -> list[Call]:
    count, columns = sets[0].scalar("count", np.uint32), sets[0].scalar("columns", np.uint32)
    most_rows = max(inputs.array("weights", np.float32).size for inputs in sets) // columns

    def run(weights: Any, seed: Any, rows: Any) -> list[Any]:
        if columns > 1:
            within = dr.block_prefix_sum(weights, columns, exclusive=False)
            ends = dr.arange(UInt32, len(weights) // columns) * columns + (columns - 1)
            weights = dr.gather(Float, within, ends)
        sums = dr.cumsum(weights)
        cdf = sums / dr.gather(Float, sums, rows - 1)
        dr.eval(cdf)
        row = search(cdf, UInt32(0), rows, most_rows, uniform(seed, count))
        if columns == 1:
            return [row]
        level = uniform(~seed, count) * dr.gather(Float, within, row * columns + (columns - 1))
        return [search(within, row * columns, UInt32(columns), columns, level)]

    def bind(inputs: Inputs) -> list[Any]:
        weights = Float(inputs.array("weights", np.float32))
        seed = dr.opaque(UInt32, inputs.scalar("seed", np.uint32))
        return [weights, seed, dr.opaque(UInt32, len(weights) // columns)]

    return frozen(run, bind)(sets)


def resample(field: Any, batches: list[list[Any]]) -> list[Any]:
    opposite = dr.zeros(Float64, len(field))
    for _ in range(16):
        for source, target, pick in batches:
            value = dr.arange(UInt32, len(source) * 10)
            face, node = value // 10, value % 10
            origin = dr.gather(UInt32, source, face) * 10 + dr.gather(UInt32, pick, node)
            place = dr.gather(UInt32, target, face) * 10 + node
            dr.scatter(
                opposite, dr.gather(Float64, field, origin), place, mode=dr.ReduceMode.Permute
            )
        field = opposite * 0.125 + field * 0.875
        dr.eval(field)
    return [field]


def bind_resample(inputs: Inputs) -> list[Any]:
    batches = [
        [UInt32(inputs.array(f"{name}{i}", np.uint32)) for name in ("from", "to", "pick")]
        for i in range(16)
    ]
    return [Float64(inputs.array("field", np.float64)), batches]


def adjoint(x: Any, rate: Any) -> list[Any]:
    """The tape is a local array, so both sweeps are one kernel. It has no overflow check."""

    def forward(x: Any, loss: Any, size: Any, tape: Any) -> tuple[Any, ...]:
        tape[size] = x
        return x + 0.125 * (rate * x + 1 / (1 + x * x)), loss + 0.125 * x * x, size + 1, tape

    def backward(later: Any, by_rate: Any, size: Any, tape: Any) -> tuple[Any, ...]:
        state = tape[size - 1]
        slope = 1 + 0.125 * (rate - 2 * state / dr.square(1 + state * state))
        return 0.25 * state + later * slope, by_rate + later * 0.125 * state, size - 1, tape

    start: Any = (Float64(x), Float64(0), UInt32(0), dr.alloc_local(Float64, 64))
    _, loss, size, tape = dr.while_loop(start, lambda x, *_: x < 4, forward)
    turn: Any = (Float64(0), Float64(0), size, tape)
    by_x, by_rate, _, _ = dr.while_loop(turn, lambda _a, _b, size, _c: size > 0, backward)
    return [loss, by_x, by_rate]


def bind_adjoint(inputs: Inputs) -> list[Any]:
    rate = dr.opaque(Float64, inputs.scalar("rate", np.float64))
    return [Float64(inputs.array("x", np.float64)), rate]


def escape(cx: Any, cy: Any) -> list[Any]:
    def step(x: Any, y: Any, n: Any) -> tuple[Any, ...]:
        return dr.fma(x, x, dr.fma(-y, y, cx)), dr.fma(x + x, y, cy), n + 1

    start: Any = (dr.zeros(Float, len(cx)), dr.zeros(Float, len(cx)), dr.zeros(UInt32, len(cx)))
    return [dr.while_loop(start, lambda x, y, n: (n < 256) & (dr.fma(x, x, y * y) <= 4), step)[2]]


def march(u: Any, v: Any) -> list[Any]:
    direction = Array3f(u, v, 1) / dr.sqrt(dr.fma(u, u, dr.fma(v, v, 1)))

    def step(t: Any, n: Any, _going: Any) -> tuple[Any, ...]:
        p: Any = direction * t - Array3f(0, 0, 4)
        ring = dr.sqrt(dr.fma(p.x, p.x, p.z * p.z)) - 1.75
        torus = dr.sqrt(dr.fma(ring, ring, dr.square(p.y + 0.5))) - 0.25
        gap = dr.minimum(dr.minimum(dr.norm(p) - 1, torus), p.y + 1)
        t = t + gap
        return t, n + 1, (gap >= 1e-3) & (t <= 20) & (n < 95)

    start: Any = (dr.zeros(Float, len(u)), dr.zeros(UInt32, len(u)), dr.mask_t(Float)(True))
    return [dr.while_loop(start, lambda _t, _n, going: going, step)[0]]


def bind_pixels(inputs: Inputs) -> list[Any]:
    return [Float(inputs.array(name, np.float32)) for name in "xy"]


def hold_to(level: str) -> None:
    """Calls jit_llvm_set_target, which has no binding."""
    core = ctypes.CDLL(str(Path(dr.__file__).with_name("libdrjit-core.so")))
    core["_Z19jit_llvm_set_targetPKcS0_j"](level.encode(), b"+avx2,+fma", 8)


if __name__ == "__main__":
    if "REPRISE_CPU" in os.environ:
        # Starts the back end, which would otherwise choose its own target later.
        dr.eval(dr.opaque(Float, 0))
        hold_to(os.environ["REPRISE_CPU"])
    serve(
        {
            "single": chain(1, launch_each=False),
            "chain": chain(100, launch_each=False),
            "chain_launches": chain(100, launch_each=True),
            "stencil": frozen(stencil, bind_stencil),
            "sample_list": sample,
            "sample_table": sample,
            "resample": frozen(resample, bind_resample),
            "adjoint": frozen(adjoint, bind_adjoint),
            "escape": frozen(escape, bind_pixels),
            "march": frozen(march, bind_pixels),
        },
        dr.set_thread_count,
    )
