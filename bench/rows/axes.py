"""Sums along an axis of a matrix, called from Python."""

from functools import partial

import numpy as np
from harness import HERE, Inputs, Problem, Rival, Row, Warm
from libraries import PACKAGE_PYTHON, numba
from problems import Random, same

SHAPES = {"2048x2048": (2048, 2048), "1Mx4": (1 << 20, 4), "4x1M": (4, 1 << 20)}
WORKER = [*PACKAGE_PYTHON, str(HERE / "sides" / "axis_sums.py")]


def bits(shape: tuple[int, int], axis: int, random: Random) -> list[Inputs]:
    """Zeros and ones, whose sums are exact in f32 in any order."""
    x = random.integers(0, 2, shape, np.uint8).astype(np.float32)
    return [{"x": x, "shape": np.array(shape, np.int64), "axis": np.int64(axis)}]


def sums(name: str, axis: int) -> Row:
    problem = Problem(
        partial(bits, SHAPES[name], axis),
        lambda inputs, result: same(result, inputs["x"].sum(axis, np.float64), np.float32),
    )
    ours, *peers = (
        Warm(library, WORKER, library, problem)
        for library in ("Reprise Python", "NumPy", "PyTorch")
    )
    title = f"Sum along axis {axis}, f32, {name}"
    rivals = [Rival([*peers, *numba(f"sum_axis_{axis}", problem)])]
    return Row(f"axis-{axis}-{name}", title, ours, rivals)


ROWS = [sums(name, axis) for name in SHAPES for axis in (0, 1)]
