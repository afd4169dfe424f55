"""NumPy's arithmetic, into an array that is allocated beforehand where it can take one."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from worker import Call, Inputs, each, serve


def scale(inputs: Inputs) -> Call:
    x, by = inputs.array("x", np.float32).reshape(-1, 3), np.float32(1.5)
    y = np.empty_like(x)
    results = [SimpleNamespace(numpy=lambda: y)]

    def call() -> list[Any]:
        np.multiply(x, by, out=y)
        return results

    return call


def correlate(inputs: Inputs) -> Call:
    x, taps = (inputs.array(name, np.float32) for name in ("x", "taps"))
    return lambda: [SimpleNamespace(numpy=np.correlate(x, taps).view)]


if __name__ == "__main__":
    serve({"scale": each(scale), "filter": each(correlate)}, lambda count: None)
