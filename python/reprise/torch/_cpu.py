"""Inductor's C++ kernels, as calls of "reprise.object"."""

import ast
import concurrent.futures
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import torch

import reprise as rp
from reprise.torch import _cpu_object
from reprise.torch._device import Device
from reprise.torch._inductor import Graph
from reprise.torch._program import Launch, Program, Tensor, Unsupported
from reprise.torch._recorder import Recorder
from reprise.torch._sizes import apply
from reprise.torch._wrapper import Tracer


@dataclasses.dataclass(frozen=True)
class _Kernel:
    name: str = dataclasses.field(compare=False)
    types: tuple[str, ...]
    source: str


def _kernels_in(source: str) -> Iterator[_Kernel]:
    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign(
                targets=[ast.Name(name)],
                value=ast.Call(
                    ast.Attribute(attr="cpp_pybinding"), [types, ast.Constant(str(code))]
                ),
            ):
                yield _Kernel(name, tuple(ast.literal_eval(types)), code)


class Cpu(Device):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.product_options = {"openmp": True}
        self._objects: dict[_Kernel, _cpu_object.Object] = {}

    def stand_ins(self, tracer: Tracer) -> dict[str, Any]:
        def stand_in(kernel: _Kernel) -> Any:
            return lambda *args: tracer.add(Launch(kernel, args))

        return {kernel.name: stand_in(kernel) for kernel in _kernels_in(self.graph.source)}

    def prepare(self, program: Program, args: Sequence[Any]) -> None:
        kernels = list({step.kernel: None for step in program.steps if isinstance(step, Launch)})
        if not kernels:
            return
        with torch._inductor.config.patch(self.graph.options):
            compiler = _cpu_object.Compiler()
            threads = torch._inductor.async_compile.get_compile_threads()
        with concurrent.futures.ThreadPoolExecutor(threads) as pool:
            objects = pool.map(lambda kernel: compiler.build(kernel.types, kernel.source), kernels)
            self._objects = dict(zip(kernels, objects, strict=True))

    def allocator(self) -> Any:
        return torch._C._dynamo.guards._empty_strided_cpu

    def launch(self, recorder: Recorder, step: Launch) -> None:
        args = list(zip(step.kernel.types, step.args, strict=True))
        operands = [self._operand(recorder, declared, value) for declared, value in args]
        built = self._objects[step.kernel]
        rp.call(
            "reprise.object",
            *operands,
            version=1,
            attributes=built.attributes,
            may_overlap=True,
            needs=built.needs,
            label=step.kernel.name[:200],
        )

    @staticmethod
    def _operand(recorder: Recorder, declared: str, value: Any) -> Any:
        if declared.endswith("*") != isinstance(value, Tensor):
            raise Unsupported(f"a kernel takes {type(value).__name__} as {declared}")
        if isinstance(value, Tensor):
            use = recorder.read if declared.startswith("const ") else recorder.written
            return use(value, recorder.pointer(value))
        return recorder.number(apply("float", value) if _cpu_object.is_float(declared) else value)
