"""Issues a program's steps, so that they become a recording."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import torch

import reprise as rp
from reprise import _core, _numbers
from reprise._core import Array
from reprise.torch._program import (
    Blend,
    Launch,
    Operator,
    Product,
    Program,
    Storage,
    Tensor,
    Unsupported,
    Zero,
)
from reprise.torch._sizes import FUNCTIONS, Condition, Number, Size, is_same, product

if TYPE_CHECKING:
    from reprise.torch._device import Device


def _at_least(a: Any, b: Any) -> Any:
    return rp.minimum(rp.maximum(a - b + 1, 0), 1)


# What the functions of sizes are for tracked numbers. None adds a guard.
_TRACKED: dict[str, Callable[..., Any]] = FUNCTIONS | {
    "ge": _at_least,
    "le": lambda a, b: _at_least(b, a),
    "gt": lambda a, b: _at_least(a, b + 1),
    "lt": lambda a, b: _at_least(b, a + 1),
    "eq": lambda a, b: 1 - rp.minimum(abs(a - b), 1),
    "ne": lambda a, b: rp.minimum(abs(a - b), 1),
    "min": rp.minimum,
    "max": rp.maximum,
    "float": lambda x: x * 1.0,
    "sqrt": functools.partial(_numbers.call_math, math.sqrt),
    "log": functools.partial(_numbers.call_math, math.log),
}
_ELEMENTS = {
    torch.float16: "rp::half",
    torch.bfloat16: "rp::bfloat16",
    torch.float32: "float",
    torch.float64: "double",
}


@functools.cache
def _blend_kernel(dtype: Any, device: str) -> rp.Kernel:
    element, real = _ELEMENTS[dtype], "double" if dtype == torch.float64 else "float"
    source = f"""void blend({element}& out, {element} addend, {real} alpha, {real} beta) {{
      out = {element}(alpha * {real}(out) + beta * {real}(addend));
    }}"""
    return rp.Kernel(source, "blend", device=device)


def flat_array(tensor: Any) -> Array:
    """A tensor's memory, from its first element to its last."""
    reach = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    return _core.import_array(tensor.detach().as_strided([reach + 1 if tensor.numel() else 0], [1]))


class Recorder:
    """Makes one recording of a program. The caller adds the inputs, and says what each is."""

    def __init__(self, device: "Device", program: Program) -> None:
        self.device, self.program = device, program
        self._input_names: list[str] = []
        self._numbers: dict[str, Any] = {}
        self._arrays: dict[Storage, Array] = {}
        self._has_contents: set[Storage] = set()

    @contextlib.contextmanager
    def recording(self, place: str) -> Iterator[None]:
        """`place` is where guards are said to come from."""
        _core.start(self.device.name)
        _numbers.current.place = lambda: place
        try:
            yield
        finally:
            del _numbers.current.place
            _core.abort()

    def add_input(self, name: str, value: Any) -> Any:
        """Returns the array, or the number as the recording tracks it."""
        self._input_names.append(name)
        symbol = _core.add_input(name, value)
        return value if symbol is None else _numbers.track(symbol, value)

    def bind_number(self, number: Size, value: Any) -> None:
        self._numbers[number.text] = value

    def bind_tensor(self, place: int, flat: Array) -> None:
        storage = self.program.inputs[place].storage
        self._arrays[storage] = flat
        self._has_contents.add(storage)

    def issue(self) -> None:
        for condition in self.program.conditions:
            self.require(condition)
        for step in self.program.steps:
            match step:
                case Launch():
                    self.device.launch(self, step)
                case Product():
                    self.device.product(self, step)
                case Operator():
                    self.device.operator(self, step)
                case Blend():
                    self._blend(step)
                case Zero(out):
                    rp.fill(self.written(out, self.view(out)).array, 0)

    def finish(self, names: Sequence[str], arrays: Sequence[Array]) -> _core.Recording:
        return _core.stop(self._input_names, list(names), list(arrays), 0, "")

    def number(self, number: Number) -> Any:
        if not isinstance(number, Size):
            return number
        if number.text not in self._numbers:
            self._numbers[number.text] = eval(number.text, dict(_TRACKED), self._numbers)
        return self._numbers[number.text]

    def require(self, condition: Condition | Size) -> None:
        """A size stands for the condition that it is not 0."""
        if isinstance(condition, Size):
            condition = condition.condition or (condition, "!=", 0)
        a, comparison, b = condition
        rp.require(self.number(a), comparison, self.number(b))  # type: ignore[arg-type]

    def memory(self, storage: Storage) -> Array:
        if str(storage.device) != self.device.name:
            raise Unsupported(f"it works on both {self.device.name} and {storage.device}")
        if storage not in self._arrays:
            width = self.number(storage.width)
            self._arrays[storage] = rp.empty(width, storage.dtype, self.device.name)
        return self._arrays[storage]

    def pointer(self, tensor: Tensor) -> Array:
        """From the tensor's first element to the end of its storage, on one axis."""
        memory = self.memory(tensor.storage)
        if is_same(tensor.offset, 0):
            return memory
        # An empty view may start past the end.
        offset = rp.minimum(self.number(tensor.offset), memory.width)
        return memory.view(offset, memory.width - offset)

    def view(self, tensor: Tensor) -> Array:
        """With the tensor's shape and strides."""
        order = tensor.dense_order
        # These views need fewer guards than free strides do.
        if order is not None and is_same(tensor.offset, 0):
            packed = self._packed(tensor.storage, [tensor.shape[k] for k in order])
            return packed.permute([order.index(k) for k in range(len(order))]) if order else packed
        shape, strides = ([self.number(n) for n in each] for each in (tensor.shape, tensor.strides))
        return self.memory(tensor.storage).as_strided(shape, strides, self.number(tensor.offset))

    def output(self, tensor: Tensor) -> Array:
        """As `view`, but contiguous wherever it can be."""
        is_packed = tensor.is_contiguous and is_same(tensor.offset, 0)
        array = self._packed(tensor.storage, tensor.shape) if is_packed else self.view(tensor)
        return self.read(tensor, array)

    def read(self, tensor: Tensor, array: Array) -> Array:
        """Marks a view of the tensor as read. A model may read memory that it never wrote."""
        if tensor.storage not in self._has_contents:
            self._has_contents.add(tensor.storage)
            rp.fill(self.memory(tensor.storage), False if tensor.dtype == torch.bool else 0)
        return array

    def written(self, tensor: Tensor, array: Array) -> rp.Write | rp.Update:
        """Marks a view of the tensor as written, and perhaps read."""
        is_first = tensor.storage not in self._has_contents
        self._has_contents.add(tensor.storage)
        return rp.Write(array) if is_first else rp.Update(array)

    def returned(self, tensor: Tensor) -> rp.Return:
        self._has_contents.add(tensor.storage)
        return rp.Return(self.view(tensor))

    def _packed(self, storage: Storage, shape: Sequence[Number]) -> Array:
        memory, count = self.memory(storage), product(shape)
        if not is_same(count, storage.width):
            memory = memory.view(0, self.number(count))
        return memory.reshape([self.number(n) for n in shape])

    def _blend(self, step: Blend) -> None:
        addend = 0 if step.addend is None else self.read(step.addend, self.view(step.addend))
        kernel = _blend_kernel(step.out.dtype, self.device.name)
        kernel(self.view(step.out), addend, self.number(step.alpha), self.number(step.beta))
