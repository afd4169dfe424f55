"""What Inductor's wrapper does, as plain data."""

import dataclasses
from typing import Any, TypeAlias

from reprise.torch._sizes import Condition, Number, Size, is_same, span


class Unsupported(Exception):
    """PyTorch must run the graph. The message is the reason."""


@dataclasses.dataclass(eq=False)
class Storage:
    """An input's memory, or an allocation, with the layout that it was made in.

    Attributes:
        place: Among the graph's inputs and then its constants, if it is one of them.
        shape: None for an operator's result until the wrapper tells it.
    """

    dtype: Any
    device: Any
    place: int | None = None
    shape: tuple[Number, ...] | None = None
    strides: tuple[Number, ...] = ()

    @property
    def width(self) -> Number:
        if self.shape is None:
            raise Unsupported("Inductor does not tell the layout of an operator's result")
        return span(self.shape, self.strides)


@dataclasses.dataclass(eq=False)
class Tensor:
    storage: Storage
    offset: Number
    shape: tuple[Number, ...]
    strides: tuple[Number, ...]

    @property
    def dtype(self) -> Any:
        return self.storage.dtype

    @property
    def dense_order(self) -> list[int] | None:
        """Its axes from the longest stride to the shortest, if they leave no gaps."""
        order: list[int] = []
        step: Number = 1
        while rest := [k for k in range(len(self.shape)) if k not in order]:
            axes = [k for k in reversed(rest) if is_same(self.strides[k], step)]
            if not axes:
                return None
            order.insert(0, min(axes, key=lambda k: not is_same(self.shape[k], 1)))
            step = step * self.shape[order[0]]
        return order

    @property
    def is_contiguous(self) -> bool:
        step: Number = 1
        for extent, stride in zip(reversed(self.shape), reversed(self.strides), strict=True):
            if not is_same(extent, 1) and not is_same(stride, step):
                return False
            step = step * extent
        return True


@dataclasses.dataclass(eq=False)
class Launch:
    """One of Inductor's kernels, which only its device knows. It takes tensors and numbers."""

    kernel: Any
    args: tuple[Any, ...]


@dataclasses.dataclass(eq=False)
class Product:
    """`out = a @ b + bias`, in floats."""

    out: Tensor
    a: Tensor
    b: Tensor
    bias: Tensor | None


@dataclasses.dataclass(eq=False)
class Blend:
    """`out = alpha * out + beta * addend`, which finishes a product that has factors."""

    out: Tensor
    addend: Tensor | None
    alpha: Number
    beta: Number


@dataclasses.dataclass(eq=False)
class Zero:
    """Clears a kernel's workspace."""

    out: Tensor


@dataclasses.dataclass(eq=False)
class Operator:
    """One of PyTorch's operators.

    Attributes:
        args: One for each argument of its schema.
        results: One for each result of its schema: a new Tensor, a list of them, or else None.
    """

    op: Any
    args: list[Any]
    results: list[Any]


Step: TypeAlias = Launch | Product | Blend | Zero | Operator


@dataclasses.dataclass
class Program:
    """The steps of a graph.

    Attributes:
        numbers: What every other size is made of, each with the expression of `args` that gives it.
        inputs: The tensors on the graph's device, by their places.
        outputs: Tensors, numbers and None.
    """

    numbers: list[tuple[Size, str]] = dataclasses.field(default_factory=list)
    inputs: dict[int, Tensor] = dataclasses.field(default_factory=dict)
    conditions: list[Condition] = dataclasses.field(default_factory=list)
    steps: list[Step] = dataclasses.field(default_factory=list)
    outputs: list[Any] = dataclasses.field(default_factory=list)

    @property
    def has_operators(self) -> bool:
        return any(isinstance(step, Operator) for step in self.steps)

    @property
    def made(self) -> list[Storage]:
        """The allocations that the outputs lie in."""
        storages = (each.storage for each in self.outputs if isinstance(each, Tensor))
        return [each for each in dict.fromkeys(storages) if each.place is None]
