"""The cases of reprise_python.py that launch the kernels of the C++ examples."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from worker import Call, Case, Inputs, each

import reprise as rp

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def kernels(example: str, *names: str) -> list[rp.Kernel]:
    header = (EXAMPLES / example / f"{example}.h").read_text()
    source = header.split('R"cpp(')[1].split(')cpp"')[0]
    return [rp.Kernel(source, name) for name in names]


def doubles(inputs: Inputs, *names: str) -> list[rp.Array]:
    return [rp.asarray(inputs.array(name, np.float64)) for name in names]


def adjoint(inputs: Inputs) -> Call:
    (gradient,) = kernels("adjoint", "gradient")
    run = rp.freeze(lambda x, rate: gradient(x, rate))
    return partial(run, *doubles(inputs, "x"), inputs.scalar("rate", np.float64))


def hessian(inputs: Inputs) -> Call:
    (kernel,) = kernels("hessian", "hessian")

    def run(corners: Any, inverses: Any, volumes: Any, mu: float, lam: float) -> list[rp.Array]:
        result = rp.empty(volumes.width * 144, np.float64)
        kernel(corners, inverses, volumes, mu, lam, result)
        return [result]

    mesh = doubles(inputs, "corners", "rest_inverses", "volumes")
    return partial(rp.freeze(run), *mesh, *(inputs.scalar(n, np.float64) for n in ("mu", "lam")))


def sample(sets: list[Inputs]) -> list[Call]:
    names = ("normalise", "row_total", "draw", "draw_in_row")
    normalise, row_total, draw, draw_in_row = kernels("sampler", *names)
    count, columns = (sets[0].scalar(name, np.uint32) for name in ("count", "columns"))

    def from_list(weights: rp.Array, seed: int) -> list[rp.Array]:
        sums = rp.prefix_reduce(weights)
        return [draw(seed, normalise(sums, sums.view(sums.width - 1, 1)), width=count)]

    def from_table(weights: rp.Array, seed: int) -> list[rp.Array]:
        sums = rp.prefix_reduce(weights, block=columns)
        (rows,) = from_list(row_total(columns, sums, width=weights.width // columns), seed)
        return [draw_in_row(seed, columns, sums, rows, width=count)]

    run = rp.freeze(from_list if columns == 1 else from_table)
    return [
        partial(run, rp.copy(inputs.array("weights", np.float32)), inputs.scalar("seed", np.uint32))
        for inputs in sets
    ]


def resample(inputs: Inputs) -> Call:
    move, axpby = kernels("resample", "resample", "axpby")

    def run(field: rp.Array, batches: list[list[rp.Array]]) -> list[rp.Array]:
        opposite = rp.zeros(field.width, np.float64)
        for _ in range(16):
            for batch in batches:
                move(*batch, field, opposite)
            field = axpby(0.125, opposite, 0.875, field)
        return [field]

    batches = [
        [rp.asarray(inputs.array(f"{name}{i}", np.uint32)) for name in ("from", "to", "pick")]
        for i in range(16)
    ]
    return partial(rp.freeze(run), doubles(inputs, "field")[0], batches)


CASES: dict[str, Case] = {
    "adjoint": each(adjoint),
    "hessian": each(hessian),
    "sample_list": sample,
    "sample_table": sample,
    "resample": each(resample),
}
