"""Has Inductor compile a graph, and keeps what is needed to record it."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import torch
from torch._inductor import compile_fx
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.codecache import CppPythonBindingsCodeCache, PyCodeCache

from reprise.torch import _attention, _cpu_object

# Takes a list of the inputs, which it may empty.
Boxed: TypeAlias = Callable[[list[Any]], Any]

# The wrapper must be one Python function that states its layouts and takes the weights as inputs.
_REQUIRED = {
    "cpp_wrapper": False,
    "fx_wrapper": False,
    "graph_partition": False,
    "triton.cudagraphs": False,
    "size_asserts": True,
    "freezing": False,
    "memory_planning": False,
}
# Otherwise many steps would work in an output's memory, and be captured again at each new address.
_ON_GPU = {"allow_buffer_reuse": False, "inplace_buffers": False}


@dataclasses.dataclass
class Graph:
    """What Inductor has made of a graph for inference.

    Attributes:
        source: Of the wrapper's module.
        namespace: That module's globals.
        run: Inductor's own way to run it.
        inputs: Fake tensors and symbolic numbers.
        mutated: The places of the inputs that it writes.
        constants: Tensors among the globals, by name.
        devices: Those of its tensors.
        options: Inductor's, as they were patched.
    """

    source: str
    namespace: dict[str, Any]
    run: Boxed
    inputs: list[Any]
    mutated: set[int]
    constants: dict[str, Any]
    devices: set[str]
    options: dict[str, Any] = dataclasses.field(default_factory=dict)


class _DeferredKernel:
    """A recording has its own build of each C++ kernel, so Inductor's is made only if it runs."""

    def __init__(self, types: list[str], source: str) -> None:
        self._types, self._source = types, source
        self.namespace: dict[str, Any] = {}
        self.options: dict[str, Any] = {}

    @functools.cached_property
    def _function(self) -> Any:
        with torch._inductor.config.patch(self.options):
            function = CppPythonBindingsCodeCache.load_pybinding(self._types, self._source)
        # Inductor's own back end may be given the same module.
        self.namespace |= {name: function for name, each in self.namespace.items() if each is self}
        return function

    def __call__(self, *args: Any) -> Any:
        return self._function(*args)


@contextlib.contextmanager
def _deferring_kernels() -> Iterator[None]:
    original = AsyncCompile.cpp_pybinding
    AsyncCompile.cpp_pybinding = staticmethod(_DeferredKernel)
    try:
        yield
    finally:
        AsyncCompile.cpp_pybinding = original


def _describe(compiled: Any, inputs: Sequence[Any], options: dict[str, Any]) -> Graph:
    module = next(each for each in reversed(PyCodeCache.modules) if each.key == compiled.cache_key)
    for kernel in vars(module).values():
        if isinstance(kernel, _DeferredKernel):
            kernel.namespace, kernel.options = vars(module), options
    gpus = [f"cuda:{index}" for index in compiled.device_idxs]
    return Graph(
        source=compiled.source_code,
        namespace=vars(module),
        run=compiled,
        inputs=list(inputs),
        mutated=set(compiled.mutated_input_idxs),
        constants=dict(compiled.constants or {}),
        devices={
            name for each in compiled.device_types for name in (gpus if each == "cuda" else [each])
        },
        options=options,
    )


def compile_graph(
    module: Any,
    inputs: Sequence[Any],
    options: Mapping[str, Any],
    on_inference: Callable[[Graph], Boxed],
    on_training: Callable[[Boxed], Boxed],
) -> Any:
    """As Inductor's back end, where the two functions give what runs in the wrapper's place."""
    is_gpu = any(isinstance(each, torch.Tensor) and each.is_cuda for each in inputs)
    patches = {**(_ON_GPU if is_gpu else _cpu_object.options_for_level()), **options, **_REQUIRED}
    _attention.expand_decoding(module)

    def compile_inner(graph: Any, graph_inputs: Sequence[Any], **settings: Any) -> Any:
        is_inference = settings.get("is_inference", False)
        with _deferring_kernels() if is_inference else contextlib.nullcontext():
            compiled = compile_fx.compile_fx_inner(graph, graph_inputs, **settings)
        # A graph that computes nothing has no wrapper.
        if settings.get("is_backward") or not hasattr(compiled, "source_code"):
            return compiled
        function: Any = (
            on_inference(_describe(compiled, graph_inputs, patches))
            if is_inference
            else on_training(compiled)
        )
        function._boxed_call = True
        return function

    # A hit in that cache would pass over `compile_inner`.
    with torch._functorch.config.patch(
        enable_autograd_cache=False, enable_remote_autograd_cache=False
    ):
        return compile_fx.compile_fx(
            module, inputs, inner_compile=compile_inner, config_patches=patches
        )
