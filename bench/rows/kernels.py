"""Kernels as a user first writes them, from Python: loops that diverge, and checked indices."""

from typing import Any

import numpy as np
import problems
from harness import Inputs, Problem, Rival, Row, Warm, python_worker
from libraries import bare_checked, drjit_python, numba, reprise_python
from numpy.testing import assert_allclose
from problems import Random


def image(xs: tuple[float, float], ys: tuple[float, float], reference: Any, dtype: Any) -> Problem:
    """512x512 pixels. At an outline, rounding decides a pixel, so one in a hundred may differ."""

    def make(_random: Random) -> list[Inputs]:
        x, y = np.meshgrid(*(np.linspace(*span, 512, dtype=np.float32) for span in (xs, ys)))
        return [{"x": x.ravel(), "y": y.ravel()}]

    def check(inputs: Inputs, result: bytes) -> None:
        expected = reference(inputs["x"].astype(np.float64), inputs["y"].astype(np.float64))
        agreeing = np.isclose(np.frombuffer(result, dtype), expected, rtol=0, atol=2e-3).mean()
        if agreeing < 0.99:
            raise AssertionError(f"only {agreeing:.1%} of the pixels agree with NumPy's")

    return Problem(make, check)


def escape_times(x: Any, y: Any) -> Any:
    c, times = x + 1j * y, np.zeros(x.size)
    z, going = np.zeros_like(c), np.arange(x.size)
    for _ in range(256):
        times[going] += 1
        z = z * z + c
        if not (stays := z.real**2 + z.imag**2 <= 4).all():
            z, c, going = z[stays], c[stays], going[stays]
    return times


def depths(u: Any, v: Any) -> Any:
    """To a sphere, a torus around it and a floor."""
    direction = np.stack([u, v, np.ones_like(u)]) / np.sqrt(u * u + v * v + 1)
    t, going = np.zeros_like(u), np.arange(u.size)
    for _ in range(96):
        x, y, z = direction[:, going] * t[going] - [[0], [0], [4]]
        torus = np.hypot(np.hypot(x, z) - 1.75, y + 0.5) - 0.25
        gap = np.min([np.sqrt(x * x + y * y + z * z) - 1, torus, y + 1], axis=0)
        t[going] += gap
        going = going[(gap >= 1e-3) & (t[going] <= 20)]
    return t


def check_laplacian(inputs: Inputs, result: bytes) -> None:
    x = inputs["x"].astype(np.float64)
    expected = x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] - 4 * x[1:-1, 1:-1]
    assert_allclose(np.frombuffer(result, np.float32), expected.ravel(), atol=1e-5)


def check_filter(inputs: Inputs, result: bytes) -> None:
    expected = np.correlate(inputs["x"].astype(np.float64), inputs["taps"])
    assert_allclose(np.frombuffer(result, np.float32), expected, atol=1e-5)


def check_product(inputs: Inputs, result: bytes) -> None:
    terms = inputs["values"] * inputs["b"][inputs["columns"]]
    assert_allclose(np.frombuffer(result), np.bincount(problems.rows_of(inputs), terms), atol=1e-12)


ESCAPE = image((-2, 0.6), (-1.3, 1.3), escape_times, np.uint32)
MARCH = image((-0.6, 0.6), (-0.6, 0.6), depths, np.float32)
FLOW = problems.projection(384, 512)
LAPLACIAN = Problem(lambda random: [{"x": random.random((512, 512), np.float32)}], check_laplacian)
FILTER = Problem(
    lambda random: [{"x": random.random(1 << 20, "f4"), "taps": random.random(9, "f4")}],
    check_filter,
)
CORRELATE = Warm("np.correlate", python_worker("numpy_elements"), "filter", FILTER)
SPARSE = Problem(problems.poisson(256).make, check_product)


def row(name: str, title: str, case: str, problem: Problem, *rivals: Rival) -> Row:
    ours = reprise_python(case, problem)
    return Row(f"kernel-{name}", f"{title}, from Python", ours, rivals)


def diverging(case: str, title: str, problem: Problem) -> Row:
    drjit = Rival([drjit_python(case, problem)], faster=1.2, at_v3=True)
    return row(case, title, case, problem, drjit, Rival(numba(case, problem)))


def unchecked(case: str, problem: Problem) -> list[Warm]:
    return [reprise_python(f"{case}_unchecked", problem, "Reprise unchecked")]


ROWS = [
    diverging("escape", "An escape-time loop, 512x512", ESCAPE),
    diverging("march", "A ray marcher, 512x512", MARCH),
    row(
        "fluid",
        "Fluid projection, 384x512",
        "project",
        FLOW,
        Rival(numba("project", FLOW), faster=1.3, at_v3=True),
        Rival(numba("project_split", FLOW, "Numba, edges split off")),
        Rival(unchecked("project", FLOW), within=1.15, peer=False, at_v3=True),
    ),
    row(
        "stencil",
        "A five-point stencil, 512x512",
        "laplacian",
        LAPLACIAN,
        Rival(unchecked("laplacian", LAPLACIAN), within=1.15, peer=False, at_v3=True),
        Rival(numba("laplacian", LAPLACIAN)),
    ),
    row(
        "filter",
        "A 9-tap filter, 1M",
        "filter",
        FILTER,
        Rival([CORRELATE], faster=1.4, at_v3=True),
        Rival(unchecked("filter", FILTER), within=1.15, peer=False, at_v3=True),
        Rival(numba("filter", FILTER)),
    ),
    row(
        "sparse",
        "A sparse product, 65,536 rows",
        "sparse",
        SPARSE,
        Rival(
            unchecked("sparse", SPARSE),
            within=1.3,
            peer=False,
            floor=bare_checked("sparse", SPARSE),
            at_v3=True,
        ),
        Rival(numba("sparse", SPARSE), floor=bare_checked("sparse", SPARSE)),
    ),
]
