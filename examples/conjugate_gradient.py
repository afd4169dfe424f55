"""Solves a sparse, symmetric, positive definite system. One recording serves every matrix.

    python examples/conjugate_gradient.py cg.rpr
    reprise run cg.rpr -i starts=starts.npy -i columns=columns.npy -i values=values.npy \\
        -i b=b.npy -i tolerance=1e-8 -i max_trips=10000 -o solved

The matrix is in CSR form: `starts`, `columns` and `values` are SciPy's `indptr`, `indices` and
`data`.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

import reprise as rp

SOURCE = """
using Doubles = rp::Span<const double>;

void multiply(int first, int end, rp::Span<const int> columns, Doubles values, Doubles p,
              rp::Out<double> q) {
  double sum = 0;
  for (int k = first; k < end; ++k) sum += values[k] * p[columns[k]];
  q = sum;
}
void product(double a, double b, rp::Out<double> y) { y = a * b; }
void quotient(double a, double b, rp::Out<double> y) { y = a / b; }
void advance(double alpha, double p, double q, double& x, double& r) {
  x += alpha * p;
  r -= alpha * q;
}
void turn(double beta, double r, double& p) { p = r + beta * p; }

// A NaN is not small enough, so a solve that breaks down ends in an error.
void too_large(double rr, double bb, double tolerance, rp::Out<bool> y) {
  y = !(rr <= tolerance * tolerance * bb);
}
"""


def make_solver(*, unchecked: bool = False) -> rp.Frozen[dict[str, rp.Array]]:
    multiply, product, quotient, advance, turn, too_large = (
        rp.Kernel(SOURCE, name, unchecked=unchecked)
        for name in ("multiply", "product", "quotient", "advance", "turn", "too_large")
    )

    def dot(a: rp.Array, b: rp.Array) -> rp.Array:
        return rp.reduce(product(a, b))

    @rp.freeze(strict=True)
    def solve(
        starts: rp.Array,
        columns: rp.Array,
        values: rp.Array,
        b: rp.Array,
        tolerance: float = 1e-8,
        max_trips: int = 10_000,
    ) -> dict[str, rp.Array]:
        rp.require(starts.width - 1, "==", b.width)
        firsts, ends = starts.view(0, b.width), starts.view(1, b.width)
        # The loop updates these in place, so it carries only the residual's squared norm.
        x, r, p = rp.full(b.width, 0, np.float64), rp.copy(b), rp.copy(b)
        bb = dot(b, b)

        def step(rr: rp.Array) -> rp.Array:
            q = multiply(firsts, ends, columns, values, p)
            advance(quotient(rr, dot(p, q)), p, q, x, r)
            next_rr = dot(r, r)
            turn(quotient(next_rr, rr), r, p)
            return next_rr

        rp.while_loop(lambda rr: too_large(rr, bb, tolerance), step, (bb,), max_trips=max_trips)
        return {"x": x}

    return solve


def to_csr(matrix: NDArray[np.float64]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    rows, columns = np.nonzero(matrix)
    starts = np.searchsorted(rows, np.arange(len(matrix) + 1))
    return starts.astype(np.int32), columns.astype(np.int32), matrix[rows, columns]


def main(path: str | None = None) -> None:
    solve = make_solver()
    for side in (4, 12, 25):
        line = 2 * np.eye(side) - np.eye(side, k=1) - np.eye(side, k=-1)
        poisson = np.kron(line, np.eye(side)) + np.kron(np.eye(side), line)
        b = np.random.default_rng(side).normal(size=side * side)
        x = solve(*to_csr(poisson), b)["x"].numpy()
        error = np.abs(x - np.linalg.solve(poisson, b)).max()
        assert error < 1e-6
        print(f"Poisson's equation on {side}x{side} points: within {error:.0e} of NumPy")

    (recording,) = solve.recordings
    if path is not None:
        recording.save(path)
        print(f"saved the one recording as {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
