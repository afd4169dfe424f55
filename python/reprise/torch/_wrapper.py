"""Runs Inductor's wrapper on stand-ins, which list its steps and compute nothing."""

import builtins
import functools
import types
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import sympy
import torch
from torch.utils._sympy.printers import PythonPrinter

from reprise._errors import TypeMismatchError
from reprise._types import type_code
from reprise.torch import _operators
from reprise.torch._inductor import Graph
from reprise.torch._program import Program, Step, Storage, Tensor, Unsupported, Zero
from reprise.torch._sizes import Number, Size, apply

if TYPE_CHECKING:
    from reprise.torch._device import Device

_VALUES = (int, float, str, type(None), torch.dtype, torch.layout, torch.memory_format)
_SYMBOLIC = (torch.SymInt, torch.SymFloat)
_OPERATORS = (torch._ops.OpOverload, torch._ops.OpOverloadPacket)


def _fold(name: str) -> Callable[..., Any]:
    return lambda *numbers: functools.reduce(functools.partial(apply, name), numbers)


_BUILTINS = vars(builtins) | {
    "min": _fold("min"),
    "max": _fold("max"),
    "float": functools.partial(apply, "float"),
    "int": functools.partial(apply, "trunc"),
}
_ARITHMETIC: dict[str, Any] = {
    **{
        f"math.{name}": functools.partial(apply, name)
        for name in ("floor", "ceil", "trunc", "sqrt", "log")
    },
    "math.pow": lambda a, b: apply("float", a) ** b,
    "torch.sym_float": _BUILTINS["float"],
    "torch._sym_sqrt": functools.partial(apply, "sqrt"),
}


def check_dtype(dtype: Any) -> Any:
    try:
        type_code(dtype)
    except TypeMismatchError:
        raise Unsupported(f"it has a tensor of {dtype}") from None
    return dtype


class _StandIn(Tensor):
    """Has the methods that a wrapper calls."""

    tracer: "Tracer"

    def size(self, axis: int | None = None) -> Any:
        return self.shape if axis is None else self.shape[axis]

    def stride(self, axis: int | None = None) -> Any:
        return self.strides if axis is None else self.strides[axis]

    def item(self) -> Number:
        return self.tracer.read_input(self)

    def copy_(self, source: Tensor, non_blocking: bool = False) -> Any:
        return _operators.trace(self.tracer, torch.ops.aten.copy_.default, self, source)

    def zero_(self) -> Any:
        self.tracer.add(Zero(self))
        return self

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise Unsupported(f"Inductor's wrapper uses Tensor.{name}")


class _Global:
    """A module or a function, of which only what has a stand-in can be used."""

    def __init__(self, tracer: "Tracer", path: str, real: Any) -> None:
        self._tracer, self._path, self._real = tracer, path, real

    def __getattr__(self, name: str) -> Any:
        return self._tracer.stand_in(f"{self._path}.{name}", getattr(self._real, name))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(self._real, _OPERATORS):
            return _operators.trace(self._tracer, self._real, *args, **kwargs)
        if self._path.startswith("extern_kernels."):
            return _operators.trace_library(self._tracer, self._path.split(".")[1], *args, **kwargs)
        raise Unsupported(f"Inductor's wrapper calls {self._path}")


class Tracer:
    """Makes the program of one graph. `args` are the inputs of a call, which give the hints."""

    def __init__(self, graph: Graph, device: "Device", args: Sequence[Any]) -> None:
        self.program = Program()
        self.device = torch.device(device.name)
        self._graph, self._args = graph, args
        self._by_source: dict[str, Size] = {}
        self._symbols: dict[str, Any] = {}
        self._known = _ARITHMETIC | self._common_stand_ins() | device.stand_ins(self)
        self._namespace: dict[str, Any] = {"__builtins__": _BUILTINS}
        for name, real in graph.namespace.items():
            if isinstance(real, types.FunctionType) and real.__globals__ is graph.namespace:
                self._namespace[name] = types.FunctionType(real.__code__, self._namespace)
            elif not name.startswith("__"):
                self._namespace[name] = self.stand_in(name, real)

    def run(self) -> Program:
        inputs = self._inputs()
        try:
            outputs = list(self._namespace["call"](inputs))
        except Unsupported:
            raise
        except Exception as error:
            raise Unsupported(f"Inductor's wrapper cannot be followed: {error!r}") from error
        for output in outputs:
            if not isinstance(output, Tensor | Size | int | float | None):
                raise Unsupported(f"it returns {type(output).__name__}")
        self.program.outputs = outputs
        return self.program

    def add(self, step: Step) -> None:
        self.program.steps.append(step)

    def stand_in(self, path: str, real: Any) -> Any:
        if path in self._known:
            return self._known[path]
        is_plain = isinstance(real, _VALUES) or real is torch.device
        return real if is_plain else _Global(self, path, real)

    def tensor(
        self, storage: Storage, offset: Number, shape: Sequence[Number], strides: Sequence[Number]
    ) -> Tensor:
        made = _StandIn(storage, offset, tuple(shape), tuple(strides))
        made.tracer = self
        return made

    def allocate(
        self, shape: Sequence[Number], strides: Sequence[Number], dtype: Any, device: Any = None
    ) -> Tensor:
        if device is not None and torch.device(device).type != self.device.type:
            raise Unsupported(f"it works on both {self.device} and {device}")
        storage = Storage(check_dtype(dtype), self.device, None, tuple(shape), tuple(strides))
        return self.tensor(storage, 0, shape, strides)

    def read_input(self, tensor: Tensor) -> Number:
        """The only element of an input on the CPU, which is how Dynamo passes a float."""
        place = tensor.storage.place
        if place is None or place >= len(self._args) or place in self._graph.mutated:
            raise Unsupported("it reads a number from a tensor that it computes")
        if tensor.storage.device.type != "cpu" or tensor.storage.shape != ():
            raise Unsupported("it reads a number from a tensor")
        return self._number(f"args[{place}].item()")

    def size(self, expression: Any) -> Any:
        """The value of a SymPy expression of the inputs' symbols."""
        if isinstance(expression, sympy.And | sympy.Or):
            combine = _fold("min" if isinstance(expression, sympy.And) else "max")
            return combine(*map(self.size, expression.args))
        scope = {name: _Global(self, name, __import__(name)) for name in ("math", "torch")}
        text = PythonPrinter().doprint(expression)
        return eval(text, {"__builtins__": _BUILTINS, **scope}, self._symbols)

    def require(self, expression: Any) -> None:
        """Adds a condition, in SymPy, that holds for the hints."""
        if any(symbol.name not in self._symbols for symbol in expression.free_symbols):
            raise Unsupported(f"it assumes {expression}, which its inputs do not decide")
        if isinstance(expression, sympy.core.relational.Relational):
            a, b = map(self.size, expression.args)
            self.program.conditions.append((a, expression.rel_op, b))
        elif not self.size(expression):
            raise Unsupported(f"its example breaks {expression}")

    def _number(self, source: str) -> Size:
        if source not in self._by_source:
            hint = eval(source, {"args": self._args})
            name = f"n{len(self.program.numbers)}"
            size = Size(
                name, hint if isinstance(hint, float) else int(hint), self.program.conditions
            )
            self._by_source[source] = size
            self.program.numbers.append((size, source))
        return self._by_source[source]

    def _find_symbols(self) -> None:
        """Finds each in a number, an extent or a stride, which are ever slower to read."""
        examples = list(enumerate(self._graph.inputs))
        found = [(each, f"args[{place}]") for place, each in examples]
        tensors = [(place, each) for place, each in examples if isinstance(each, torch.Tensor)]
        for form, measure in (
            ("shape[{}]", torch.Tensor.size),
            ("stride({})", torch.Tensor.stride),
        ):
            for place, each in tensors:
                found += [
                    (n, f"args[{place}].{form.format(k)}") for k, n in enumerate(measure(each))
                ]
        symbolic = [(n.node.expr, source) for n, source in found if isinstance(n, _SYMBOLIC)]
        for expression, source in sorted(symbolic, key=lambda each: not each[0].is_Symbol):
            unknown = [each for each in expression.free_symbols if each.name not in self._symbols]
            start, term = expression.as_coeff_Add()
            factor, symbol = term.as_coeff_Mul()
            if unknown == [symbol]:
                number = self._number(source) - int(start) if start else self._number(source)
                self._symbols[symbol.name] = number if factor == 1 else number // int(factor)

    def _symbolic(self, example: Any, source: str) -> Any:
        """The size that `example` is, or else the one that `source` finds."""
        if not isinstance(example, _SYMBOLIC):
            return example
        expression = example.node.expr
        is_known = all(symbol.name in self._symbols for symbol in expression.free_symbols)
        return self.size(expression) if is_known else self._number(source)

    def _input_tensor(self, place: int, example: Any) -> Tensor:
        if example.layout != torch.strided:
            raise Unsupported(f"it has a tensor of {example.layout}")
        shape, strides = (
            tuple(self._symbolic(n, f"args[{place}].{form.format(k)}") for k, n in enumerate(each))
            for form, each in (("shape[{}]", example.shape), ("stride({})", example.stride()))
        )
        storage = Storage(check_dtype(example.dtype), example.device, place, shape, strides)
        tensor = self.tensor(storage, 0, shape, strides)
        if example.device == self.device:
            self.program.inputs[place] = tensor
        return tensor

    def _input(self, place: int, example: Any) -> Any:
        if isinstance(example, torch.Tensor):
            return self._input_tensor(place, example)
        if not isinstance(example, (*_SYMBOLIC, int, float)):
            return _Global(self, f"input {place}", None)
        return self._symbolic(example, f"args[{place}]")

    def _inputs(self) -> list[Any]:
        self._find_symbols()
        self._namespace |= self._symbols
        inputs = [self._input(place, each) for place, each in enumerate(self._graph.inputs)]
        for place, (name, constant) in enumerate(self._graph.constants.items(), len(inputs)):
            self._namespace[name] = self._input_tensor(place, constant)
        return inputs

    def _reinterpret(
        self, tensor: Tensor, shape: Sequence[Number], strides: Sequence[Number], offset: Number = 0
    ) -> Tensor:
        return self.tensor(tensor.storage, tensor.offset + offset, shape, strides)

    @staticmethod
    def _state_layout(
        tensor: Tensor, shape: Sequence[Number], strides: Sequence[Number], *_: Any
    ) -> None:
        """Each replay checks the layouts of inputs and of what operators return."""
        if tensor.storage.shape is None:
            tensor.storage.shape = tensor.shape = tuple(shape)
            tensor.storage.strides = tensor.strides = tuple(strides)

    def _common_stand_ins(self) -> dict[str, Any]:
        def allocate(shape: Any, strides: Any, *, dtype: Any, device: Any) -> Tensor:
            return self.allocate(shape, strides, dtype, device)

        return {
            "empty_strided": allocate,
            "empty_strided_cpu": functools.partial(self.allocate, device="cpu"),
            "empty_strided_cuda": functools.partial(self.allocate, device="cuda"),
            "reinterpret_tensor": self._reinterpret,
            "assert_size_stride": self._state_layout,
            "assert_tensor_metadata": self._state_layout,
            # These are of inputs.
            "assert_size_stride_grouped": lambda *_: None,
            "assert_alignment": lambda *_: None,
        }


def trace(graph: Graph, device: "Device", args: Sequence[Any]) -> Program:
    return Tracer(graph, device, args).run()
