"""Sums along an axis. The case names the library, and the others are not imported."""

import sys
from types import SimpleNamespace
from typing import Any

import numpy as np
from worker import Call, Inputs, each, serve


def matrix_and_axis(inputs: Inputs) -> tuple[Any, int]:
    x = inputs.array("x", np.float32).reshape(inputs.array("shape", np.int64))
    return x, inputs.scalar("axis", np.int64)


def serve_reprise(case: str) -> None:
    import reprise as rp

    def prepare(inputs: Inputs) -> Call:
        host, axis = matrix_and_axis(inputs)
        x = rp.asarray(host)
        return lambda: [rp.reduce(x, axis=axis)]

    serve({case: each(prepare)}, rp.set_thread_count)


def serve_numpy(case: str) -> None:
    def prepare(inputs: Inputs) -> Call:
        x, axis = matrix_and_axis(inputs)
        return lambda: [SimpleNamespace(numpy=x.sum(axis).view)]

    serve({case: each(prepare)}, lambda count: None)


def serve_pytorch(case: str) -> None:
    import torch

    def prepare(inputs: Inputs) -> Call:
        host, axis = matrix_and_axis(inputs)
        x = torch.from_numpy(host)
        return lambda: [x.sum(axis)]

    serve({case: each(prepare)}, torch.set_num_threads)


if __name__ == "__main__":
    servers = {"Reprise Python": serve_reprise, "NumPy": serve_numpy, "PyTorch": serve_pytorch}
    servers[sys.argv[1]](sys.argv[1])
