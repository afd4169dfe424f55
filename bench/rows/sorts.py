"""Sorts of normally distributed floats, called from Python."""

from typing import Any

import numpy as np
from harness import Inputs, Problem, Rival, Row, Warm, python_worker
from libraries import reprise_python
from problems import Random, same


def distinct_keys(random: Random) -> list[Inputs]:
    """No two tie, so that a sort that is not stable has the same result."""
    values = np.unique(random.standard_normal(2 << 20, np.float32))
    return [{"keys": random.permutation(values)[: 1 << 20]}]


def against_numpy(function: Any, dtype: type[np.generic], faster: float) -> Row:
    case = function.__name__
    problem = Problem(
        distinct_keys, lambda inputs, result: same(result, function(inputs["keys"]), dtype)
    )
    stable = Warm("NumPy, stable", python_worker("numpy_sorts"), case, problem)
    unstable = Warm("NumPy, not stable", python_worker("numpy_sorts"), f"{case}_unstable", problem)
    rivals = [Rival([unstable]), Rival([stable], faster)]
    return Row(f"{case}-1M", f"{case}, f32, 1M", reprise_python(case, problem), rivals, rounds=7)


ROWS = [against_numpy(np.argsort, np.uint32, 3), against_numpy(np.sort, np.float32, 1)]
