"""What differs between devices: Inductor's kernels, and the settings of libraries."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch

import reprise as rp
from reprise.torch import _aten
from reprise.torch._inductor import Graph
from reprise.torch._program import Launch, Operator, Product, Program
from reprise.torch._recorder import Recorder

if TYPE_CHECKING:
    from reprise.torch._wrapper import Tracer


class Device:
    """The part of one graph's recording that its device has to make.

    Attributes:
        name: "cpu" or "cuda:N".
        product_options: For `rp.matmul`.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.name = max(graph.devices - {"cpu"}, default="cpu")
        self.product_options: dict[str, Any] = {}

    def stand_ins(self, tracer: "Tracer") -> dict[str, Any]:
        """For the wrapper's kernels and other globals, by name or by dotted path."""
        raise NotImplementedError

    def prepare(self, program: Program, args: Sequence[Any]) -> None:
        """Makes the kernels ready. It may run the graph on `args`, which are a call's inputs."""
        raise NotImplementedError

    def allocator(self) -> Callable[..., Any]:
        """Makes an output from a shape, strides and a dtype."""
        return lambda shape, strides, dtype: torch.empty_strided(
            shape, strides, dtype=dtype, device=self.name
        )

    def launch(self, recorder: Recorder, step: Launch) -> None:
        raise NotImplementedError

    def product(self, recorder: Recorder, step: Product) -> None:
        a, b, bias = (
            None if each is None else recorder.read(each, recorder.view(each))
            for each in (step.a, step.b, step.bias)
        )
        out = recorder.written(step.out, recorder.view(step.out)).array
        rp.matmul(a, b, bias=bias, out=out, **self.product_options)

    def operator(self, recorder: Recorder, step: Operator) -> None:
        _aten.issue(recorder, step)
