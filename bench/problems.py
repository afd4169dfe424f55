"""The inputs of each row, and NumPy references for its results."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from harness import Inputs, Problem
from numpy.testing import assert_allclose, assert_array_equal
from numpy.typing import NDArray

Random = np.random.Generator


def floats(widths: Iterable[int], random: Random) -> list[Inputs]:
    return [{"x": random.random(width, np.float32)} for width in widths]


def chain(widths: Iterable[int], length: int = 100) -> Problem:
    def check(inputs: Inputs, result: bytes) -> None:
        scale, shift = float(np.float32(0.999)), float(np.float32(0.001))
        power = scale**length
        expected = inputs["x"].astype(np.float64) * power + shift * (1 - power) / (1 - scale)
        assert_allclose(np.frombuffer(result, np.float32), expected, atol=1e-5)

    return Problem(lambda random: floats(widths, random), check)


def stencil(widths: Iterable[int]) -> Problem:
    def check(inputs: Inputs, result: bytes) -> None:
        x = inputs["x"]
        for _ in range(100):
            x = (x + np.append(x[1:], x[-1])) * np.float32(0.5)
        assert_array_equal(np.frombuffer(result, np.float32), x)

    return Problem(lambda random: floats(widths, random), check)


def bits(width: int, dtype: type[np.generic], reference: Any) -> Problem:
    """Zeros and ones, whose sums are exact in f32 in any order."""
    return Problem(
        lambda random: [{"x": random.integers(0, 2, width, np.uint8).astype(dtype)}],
        lambda inputs, result: same(result, reference(inputs["x"]), dtype),
    )


def same(result: bytes, expected: Any, dtype: type[np.generic]) -> None:
    if result != np.asarray(expected).astype(dtype).tobytes():
        raise AssertionError("the result differs from NumPy's")


def compress(width: int) -> Problem:
    return Problem(
        lambda random: [{"mask": random.integers(0, 2, width, np.uint8)}],
        lambda inputs, result: same(result, np.flatnonzero(inputs["mask"]), np.uint32),
    )


def mkperm(width: int, buckets: int) -> Problem:
    def make(random: Random) -> list[Inputs]:
        return [
            {"keys": random.integers(0, buckets, width, np.uint32), "buckets": np.uint32(buckets)}
        ]

    def check(inputs: Inputs, result: bytes) -> None:
        same(result, np.argsort(inputs["keys"].astype(np.uint16), kind="stable"), np.uint32)

    return Problem(make, check)


def uniform(seed: int, count: int) -> NDArray[np.float64]:
    x = np.arange(count, dtype=np.uint32) + np.uint32(seed * 0x9E3779B9 % 2**32)
    x = (x ^ x >> 16) * np.uint32(0x7FEB352D)
    x = (x ^ x >> 15) * np.uint32(0x846CA68B)
    return ((x ^ x >> 16) >> 8).astype(np.float64) / 2**24


def sampler(rows: Iterable[int], columns: int, count: int) -> Problem:
    """A set for each number of rows. A list is a table of one column."""

    def make(random: Random) -> list[Inputs]:
        return [
            {
                "weights": random.integers(1, 10, n * columns).astype(np.float32),
                "columns": np.uint32(columns),
                "count": np.uint32(count),
                "seed": np.uint32(random.integers(2**32)),
            }
            for n in rows
        ]

    def require_between(level: Any, high: Any, weight: Any, total: Any) -> None:
        slack = total * 2**-22
        if not np.all((high - weight - slack <= level * total) & (level * total <= high + slack)):
            raise AssertionError("a sample lies outside its entry's interval")

    def check(inputs: Inputs, result: bytes) -> None:
        weights = inputs["weights"].astype(np.float64)
        index = np.frombuffer(result, np.uint32)
        row = index // columns
        within = weights.reshape(-1, columns).cumsum(axis=1)
        totals = within[:, -1]
        seed = int(inputs["seed"])
        require_between(uniform(seed, count), totals.cumsum()[row], totals[row], totals.sum())
        level = uniform(seed ^ 0xFFFFFFFF, count)
        require_between(level, within.ravel()[index], weights[index], totals[row])

    return Problem(make, check)


def resample(smallest: int, largest: int) -> Problem:
    """Batch sizes are in values. As in a mesh numbered for locality, opposite faces are near."""

    def make(random: Random) -> list[Inputs]:
        sizes = np.geomspace(smallest // 10, largest // 10, 16).round().astype(int)
        batch_of = random.permutation(np.repeat(np.arange(16), sizes))
        opposite = np.argsort(np.arange(sizes.sum()) + random.uniform(0, 1000, sizes.sum()))
        inputs: Inputs = {"field": random.random(sizes.sum() * 10)}
        for i in range(16):
            inputs[f"to{i}"] = np.flatnonzero(batch_of == i).astype(np.uint32)
            inputs[f"from{i}"] = opposite[inputs[f"to{i}"]].astype(np.uint32)
            inputs[f"pick{i}"] = random.permutation(10).astype(np.uint32)
        return [inputs]

    def check(inputs: Inputs, result: bytes) -> None:
        field = inputs["field"]
        source = np.empty((field.size // 10, 10), np.int64)
        for i in range(16):
            source[inputs[f"to{i}"]] = inputs[f"from{i}"][:, None] * 10 + inputs[f"pick{i}"]
        for _ in range(16):
            field = 0.125 * field[source.ravel()] + 0.875 * field
        assert_allclose(np.frombuffer(result), field, rtol=1e-12)

    return Problem(make, check)


def hessian(tets: int) -> Problem:
    def make(random: Random) -> list[Inputs]:
        return [
            {
                "corners": random.uniform(-1, 1, (tets, 4, 3)),
                "rest_inverses": random.uniform(-1, 1, (tets, 3, 3)),
                "volumes": random.uniform(0.5, 1, tets),
                "mu": 1.5,
                "lam": 4.0,
            }
        ]

    def forces(inputs: Inputs, x: Any) -> Any:
        inverse = inputs["rest_inverses"]
        f = (x[:, 1:] - x[:, :1]).mT @ inverse
        strain = (f.mT @ f - np.eye(3)) / 2
        trace = np.trace(strain, axis1=1, axis2=2)[:, None, None]
        edges = inverse @ (f @ (2 * inputs["mu"] * strain + inputs["lam"] * trace * np.eye(3))).mT
        gradient = np.concatenate([-edges.sum(axis=1, keepdims=True), edges], axis=1)
        return gradient.reshape(tets, 12) * inputs["volumes"][:, None]

    def check(inputs: Inputs, result: bytes) -> None:
        # The complex-step derivative of the gradient, which is exact to rounding.
        steps = np.eye(12).reshape(12, 4, 3) * 1e-30j
        expected = [forces(inputs, inputs["corners"] + step).imag * 1e30 for step in steps]
        assert_allclose(np.frombuffer(result), np.stack(expected, axis=1).ravel(), atol=1e-9)

    return Problem(make, check)


def hessian_traffic(tets: int) -> Problem:
    """Reads what `hessian` reads and writes as much, with next to no arithmetic."""

    def check(inputs: Inputs, result: bytes) -> None:
        total = inputs["corners"].sum((1, 2)) + inputs["rest_inverses"].sum((1, 2))
        assert_allclose(np.frombuffer(result), np.repeat(total * inputs["volumes"], 144), atol=1e-9)

    return Problem(hessian(tets).make, check)


def adjoint(width: int) -> Problem:
    def loss(x: Any, rate: complex) -> Any:
        total = np.zeros_like(x)
        while (going := x.real < 4).any():
            total = total + going * x * x / 8
            x = x + going * (rate * x + 1 / (1 + x * x)) / 8
        return total

    def check(inputs: Inputs, result: bytes) -> None:
        by_x = loss(inputs["x"] + 1e-30j, inputs["rate"])
        by_rate = loss(inputs["x"] + 0j, inputs["rate"] + 1e-30j)
        expected = np.concatenate([by_x.real, by_x.imag * 1e30, by_rate.imag * 1e30])
        assert_allclose(np.frombuffer(result), expected, rtol=1e-9, atol=1e-12)

    return Problem(lambda random: [{"x": random.uniform(0, 4.5, width), "rate": 0.5}], check)


def projection(height: int, width: int) -> Problem:
    """The divergence, 40 Jacobi sweeps and the gradient, with clamped edges."""

    def make(random: Random) -> list[Inputs]:
        u, v = random.normal(size=(2, height, width)).astype(np.float32)
        return [{"u": u, "v": v, "width": np.uint32(width)}]

    def near(field: NDArray[Any]) -> list[NDArray[Any]]:
        """Left, right, up and down."""
        field = np.pad(field, 1, "edge")
        return [field[1:-1, :-2], field[1:-1, 2:], field[:-2, 1:-1], field[2:, 1:-1]]

    def check(inputs: Inputs, result: bytes) -> None:
        u, v = inputs["u"].astype(np.float64), inputs["v"].astype(np.float64)
        d, p = (near(u)[1] - near(u)[0] + near(v)[3] - near(v)[2]) / 2, np.zeros_like(u)
        for _ in range(40):
            p = (sum(near(p)) - d) / 4
        left, right, up, down = near(p)
        expected = np.stack([u - (right - left) / 2, v - (down - up) / 2])
        assert_allclose(np.frombuffer(result, np.float32), expected.ravel(), atol=1e-4)

    return Problem(make, check)


def compressed(rows: NDArray[Any], columns: NDArray[Any], count: int) -> tuple[Inputs, Any]:
    """The indices of a matrix in CSR form, and the order that they give to its entries."""
    order = np.lexsort((columns, rows))
    starts = np.searchsorted(rows[order], np.arange(count + 1))
    return {"starts": starts.astype(np.int32), "columns": columns[order].astype(np.int32)}, order


def rows_of(inputs: Inputs) -> NDArray[Any]:
    return np.repeat(np.arange(inputs["starts"].size - 1), np.diff(inputs["starts"]))


def both_ways(edges: NDArray[Any]) -> NDArray[Any]:
    return np.hstack([edges, edges[::-1]])


def grid_edges(side: int) -> NDArray[Any]:
    at = np.arange(side * side).reshape(side, side)
    pairs = (at[:-1], at[1:]), (at[:, :-1], at[:, 1:])
    return both_ways(np.hstack([np.stack(pair).reshape(2, -1) for pair in pairs]))


def poisson(side: int, tolerance: float = 1e-8) -> Problem:
    def make(random: Random) -> list[Inputs]:
        count = side * side
        rows, columns = np.hstack([grid_edges(side), np.tile(np.arange(count), (2, 1))])
        matrix, order = compressed(rows, columns, count)
        values = np.where(rows == columns, 4.0, -1.0)[order]
        return [matrix | {"values": values, "b": random.normal(size=count), "tolerance": tolerance}]

    def check(inputs: Inputs, result: bytes) -> None:
        x, b = np.pad(np.frombuffer(result).reshape(side, side), 1), inputs["b"]
        product = 4 * x[1:-1, 1:-1] - x[:-2, 1:-1] - x[2:, 1:-1] - x[1:-1, :-2] - x[1:-1, 2:]
        # A solver's own residual drifts a little from the true one.
        if not np.linalg.norm(b - product.ravel()) <= 1.1 * tolerance * np.linalg.norm(b):
            raise AssertionError("the residual is too large")

    return Problem(make, check)


def check_distances(inputs: Inputs, result: bytes) -> None:
    """From node 0."""
    rows, distances = rows_of(inputs), np.full(inputs["starts"].size - 1, -1)
    reached, level = np.array([0]), 0
    while reached.size:
        distances[reached] = level
        reached = inputs["columns"][distances[rows] == level]
        reached, level = reached[distances[reached] < 0], level + 1
    same(result, distances, np.int32)


def grid_search(side: int) -> Problem:
    def make(_random: Random) -> list[Inputs]:
        rows, columns = grid_edges(side)
        return [compressed(rows, columns, side * side)[0]]

    return Problem(make, check_distances)


def random_search(nodes: int, edges: int) -> Problem:
    def make(random: Random) -> list[Inputs]:
        rows, columns = both_ways(random.integers(0, nodes, (2, edges)))
        return [compressed(rows, columns, nodes)[0]]

    return Problem(make, check_distances)
