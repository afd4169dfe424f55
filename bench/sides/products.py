"""Matrix products by Reprise or by PyTorch. A process imports only one of them."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from worker import Call, Inputs, each, serve

Wrap = Callable[[Any], Any]


def product(wrap: Wrap, multiply: Callable[..., Any]) -> Callable[[Inputs], Call]:
    def prepare(inputs: Inputs) -> Call:
        depth = inputs.scalar("depth", np.int64)
        a = wrap(inputs.array("a", np.float32).reshape(-1, depth))
        b = wrap(inputs.array("b", np.float32).reshape(depth, -1))
        return lambda: [multiply(a, b)]

    return prepare


def layer(wrap: Wrap, inputs: Inputs) -> tuple[Any, Any, Any]:
    """The input, the weights transposed, and the bias."""
    depth = inputs.scalar("depth", np.int64)
    x, weights = (wrap(inputs.array(name, np.float32).reshape(-1, depth)) for name in "ab")
    return x, weights.T, wrap(inputs.array("bias", np.float32))


def serve_reprise() -> None:
    import reprise as rp

    def wrap(host: Any) -> Any:
        return rp.copy(host)

    def linear(inputs: Inputs) -> Call:
        x, weights, bias = layer(wrap, inputs)
        return lambda: [rp.matmul(x, weights, bias=bias)]

    serve({"product": each(product(wrap, rp.matmul)), "linear": each(linear)}, rp.set_thread_count)


def serve_torch() -> None:
    import torch

    def linear(inputs: Inputs) -> Call:
        x, weights, bias = layer(torch.tensor, inputs)
        return lambda: [torch.addmm(bias, x, weights)]

    cases = {"torch_product": each(product(torch.tensor, torch.mm)), "torch_linear": each(linear)}
    with torch.inference_mode():
        serve(cases, torch.set_num_threads)


if __name__ == "__main__":
    serve_torch() if sys.argv[1].startswith("torch_") else serve_reprise()
