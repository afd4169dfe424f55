"""Warp's step of examples/particles.py, on its own hash grid and arrays allocated beforehand."""

# Warp's annotations are calls, which a type checker cannot read.
# mypy: ignore-errors

from types import SimpleNamespace
from typing import Any

import numpy as np
import warp as wp
from worker import Call, Inputs

Vectors: Any = wp.array(dtype=wp.vec3)
Integers: Any = wp.array(dtype=int)


@wp.kernel(module="unique", module_options={"fast_math": True})
def advance(
    grid: wp.uint64,
    dt: float,
    diameter: float,
    stiffness: float,
    damping: float,
    gravity: wp.vec3,
    xs: Vectors,
    vs: Vectors,
    new_xs: Vectors,
    new_vs: Vectors,
    is_aloft: Integers,
):
    i = wp.hash_grid_point_id(grid, wp.tid())
    x = xs[i]
    v = vs[i]
    force = gravity
    for j in wp.hash_grid_query(grid, x, diameter):
        apart = x - xs[j]
        square = wp.dot(apart, apart)
        if j != i and square < diameter * diameter:
            distance = wp.sqrt(square)
            force += (apart * (stiffness / distance) + (vs[j] - v) * damping) * (
                diameter - distance
            )
    v += force * dt
    x += v * dt
    new_xs[i] = x
    new_vs[i] = v
    is_aloft[i] = int(x[2] > 0.0)


@wp.kernel
def join(
    is_aloft: Integers,
    ranks: Integers,
    xs: Vectors,
    vs: Vectors,
    added_xs: Vectors,
    added_vs: Vectors,
    all_xs: Vectors,
    all_vs: Vectors,
):
    i = wp.tid()
    count = xs.shape[0]
    if i >= count:
        place = ranks[count - 1] + i - count
        all_xs[place] = added_xs[i - count]
        all_vs[place] = added_vs[i - count]
    elif is_aloft[i] != 0:
        all_xs[ranks[i] - 1] = xs[i]
        all_vs[ranks[i] - 1] = vs[i]


def step(inputs: Inputs) -> Call:
    x, v, *added = (
        wp.array(inputs.array(name, np.float32).reshape(-1, 3), wp.vec3)
        for name in ("x", "v", "added_x", "added_v")
    )
    world = [inputs.scalar(name, np.float64) for name in ("dt", "diameter", "stiffness", "damping")]
    gravity = wp.vec3(*inputs.array("gravity", np.float64))
    grid = wp.HashGrid(*[inputs.scalar("cells", np.int64)] * 3)
    moved = [wp.empty_like(x) for _ in range(2)]
    is_aloft, ranks = (wp.empty(len(x), int) for _ in range(2))
    total = len(x) + len(added[0])
    joined = [wp.empty(total, wp.vec3) for _ in range(2)]
    grid.build(x, world[1])
    arguments = [grid.id, *world, gravity, x, v, *moved, is_aloft]
    moving = wp.launch(advance, len(x), arguments, record_cmd=True)
    joining = wp.launch(join, total, [is_aloft, ranks, *moved, *added, *joined], record_cmd=True)

    def used(array: Any) -> Any:
        return SimpleNamespace(numpy=lambda: array.numpy()[: ranks.numpy()[-1] + len(added[0])])

    results = list(map(used, joined))

    def call() -> list[Any]:
        grid.build(x, world[1])
        moving.launch()
        wp.utils.array_scan(is_aloft, ranks)
        joining.launch()
        return results

    return call
