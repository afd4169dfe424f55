"""Elements that are vectors, from Python."""

import itertools
from typing import Any

import numpy as np
import problems
from harness import Inputs, Problem, Rival, Row, Warm, python_worker
from libraries import WARP, numba, reprise_python
from numpy.testing import assert_allclose
from numpy.typing import NDArray

WORLD = {"dt": 0.01, "diameter": 1.0, "stiffness": 20.0, "damping": 0.5, "gravity": (0, 0, -9.8)}


def contacts(x: NDArray[Any], diameter: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each pair that is closer than `diameter`, once, from a sweep along one axis."""
    order, pairs = np.argsort(x[:, 0]), []
    x = x[order]
    for gap in itertools.count(1):
        apart = x[gap:] - x[:-gap]
        near = np.flatnonzero(np.einsum("ij,ij->i", apart, apart) < diameter**2)
        pairs.append(np.stack([order[near], order[near + gap]]))
        if not np.any(apart[:, 0] < diameter):
            break
    first, second = np.hstack(pairs)
    return first, second


def check_step(inputs: Inputs, result: bytes) -> None:
    x, v = inputs["x"].astype(np.float64), inputs["v"].astype(np.float64)
    i, j = contacts(x, inputs["diameter"])
    distance = np.linalg.norm(x[i] - x[j], axis=1, keepdims=True)
    push = (x[i] - x[j]) * inputs["stiffness"] / distance + (v[j] - v[i]) * inputs["damping"]
    push *= inputs["diameter"] - distance
    force = np.zeros_like(x) + inputs["gravity"]
    np.add.at(force, i, push)
    np.add.at(force, j, -push)
    v += force * inputs["dt"]
    x += v * inputs["dt"]
    kept = x[:, 2] > 0
    expected = np.vstack([x[kept], inputs["added_x"], v[kept], inputs["added_v"]])
    assert_allclose(np.frombuffer(result, np.float32), expected.ravel(), atol=2e-4)


def particles(count: int, cells: int) -> Row:
    """Two particles in a cell, and a hundredth as many again to add."""

    def make(random: np.random.Generator) -> list[Inputs]:
        inputs: Inputs = {**WORLD, "cells": cells}
        for prefix, size in (("", count), ("added_", count // 100)):
            inputs[f"{prefix}x"] = random.uniform(0, (count / 2) ** (1 / 3), (size, 3)).astype("f4")
            inputs[f"{prefix}v"] = random.normal(0, 3, (size, 3)).astype("f4")
        return [inputs]

    problem = Problem(make, check_step)
    return Row(
        f"elements-particles-{count}",
        f"A step of {count:,} colliding particles, from Python",
        reprise_python("particles", problem),
        [
            Rival([Warm("Warp", WARP, "particles", problem)]),
            Rival(numba("particles", problem, prange=False)),
        ],
        threads=[1],
    )


SCALING = Problem(
    lambda random: [{"x": random.random((1 << 20, 3), np.float32)}],
    lambda inputs, result: problems.same(result, inputs["x"] * np.float32(1.5), np.float32),
)
NUMPY_SCALING = Warm("NumPy", python_worker("numpy_elements"), "scale", SCALING)

ROWS = [
    particles(500, cells=8),
    particles(50_000, cells=32),
    Row(
        "elements-scale",
        "Scaling 1M vec3f, from Python",
        reprise_python("scale_vectors", SCALING),
        [Rival([NUMPY_SCALING, *numba("scale", SCALING)], within=1.3)],
        threads=[1],
    ),
]
