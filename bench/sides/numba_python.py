"""Numba's side: serial loops, with fast math, no checks and unsigned indices, which never wrap."""

from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray
from worker import Call, Inputs, each, serve

Array = NDArray[Any]
compiled = numba.njit(fastmath=True, error_model="numpy", boundscheck=False)


@compiled
def conjugate_gradient(
    starts: Array, columns: Array, values: Array, b: Array, tolerance: float
) -> Array:
    x, r, p, q = np.zeros_like(b), b.copy(), b.copy(), np.empty_like(b)
    rr = np.sum(b * b)
    enough = rr * tolerance**2
    while rr > enough:
        pq = 0.0
        for row in range(b.size):
            total = 0.0
            for k in range(starts[row], starts[row + 1]):
                total += values[k] * p[columns[k]]
            q[row] = total
            pq += p[row] * total
        alpha, previous, rr = rr / pq, rr, 0.0
        for i in range(b.size):
            x[i] += alpha * p[i]
            r[i] -= alpha * q[i]
            rr += r[i] * r[i]
        beta = rr / previous
        for i in range(b.size):
            p[i] = r[i] + beta * p[i]
    return x


@compiled
def breadth_first(starts: Array, columns: Array) -> Array:
    distances, queue = np.full(starts.size - 1, -1, np.int32), np.empty_like(starts)
    distances[0] = queue[0] = 0
    one = np.uint64(1)
    taken, added = np.uint64(0), one
    while taken < added:
        node = queue[taken]
        taken += one
        level = distances[node] + 1
        for k in range(starts[node], starts[node + one]):
            target = columns[k]
            if distances[target] < 0:
                distances[target], queue[added] = level, target
                added += one
    return distances


@compiled
def project_flow(u: Array, v: Array) -> Array:
    """Here unsigned indices are no faster."""
    half, quarter = np.float32(0.5), np.float32(0.25)
    height, width = u.shape
    d, p, q = np.empty_like(u), np.zeros_like(u), np.empty_like(u)
    flow = np.empty((2, height, width), np.float32)
    for i in range(height):
        up, down = max(i - 1, 0), min(i + 1, height - 1)
        for j in range(width):
            left, right = max(j - 1, 0), min(j + 1, width - 1)
            d[i, j] = half * (u[i, right] - u[i, left] + v[down, j] - v[up, j])
    for _ in range(40):
        for i in range(height):
            up, down = max(i - 1, 0), min(i + 1, height - 1)
            for j in range(width):
                left, right = max(j - 1, 0), min(j + 1, width - 1)
                q[i, j] = quarter * (p[i, left] + p[i, right] + p[up, j] + p[down, j] - d[i, j])
        p, q = q, p
    for i in range(height):
        up, down = max(i - 1, 0), min(i + 1, height - 1)
        for j in range(width):
            left, right = max(j - 1, 0), min(j + 1, width - 1)
            flow[0, i, j] = u[i, j] - half * (p[i, right] - p[i, left])
            flow[1, i, j] = v[i, j] - half * (p[down, j] - p[up, j])
    return flow


def calling(function: Any, *arguments: Any) -> Call:
    def call() -> list[Any]:
        result = function(*arguments)
        return [SimpleNamespace(numpy=lambda: result)]

    return call


def indices(inputs: Inputs) -> list[Array]:
    return [inputs.array(name, np.uint32) for name in ("starts", "columns")]


def solve(inputs: Inputs) -> Call:
    floats = [inputs.array(name, np.float64) for name in ("values", "b")]
    tolerance = inputs.scalar("tolerance", np.float64)
    return calling(conjugate_gradient, *indices(inputs), *floats, tolerance)


def search(inputs: Inputs) -> Call:
    return calling(breadth_first, *indices(inputs))


def project(inputs: Inputs) -> Call:
    width = inputs.scalar("width", np.uint32)
    return calling(
        project_flow, *(inputs.array(name, np.float32).reshape(-1, width) for name in "uv")
    )


def set_threads(count: int) -> None:
    if count != 1:
        raise ValueError("these loops are serial")


if __name__ == "__main__":
    serve({"solve": each(solve), "search": each(search), "project": each(project)}, set_threads)
