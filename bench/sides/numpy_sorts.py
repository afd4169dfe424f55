"""NumPy's sorts, which run on one thread."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from worker import Call, Inputs, each, serve


def sorting(function: Any, stable: bool, inputs: Inputs) -> Call:
    keys = inputs.array("keys", np.float32)

    def call() -> list[Any]:
        result = function(keys, stable=stable)
        return [SimpleNamespace(numpy=lambda: as_ours(result))]

    return call


def as_ours(result: Any) -> Any:
    return result.astype(np.uint32) if result.dtype == np.intp else result


if __name__ == "__main__":
    cases = {
        function.__name__ + suffix: each(partial(sorting, function, stable))
        for function in (np.sort, np.argsort)
        for suffix, stable in (("", True), ("_unstable", False))
    }
    serve(cases, lambda count: None)
