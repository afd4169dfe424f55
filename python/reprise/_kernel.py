"""Kernels in Reprise's own language, and what all kernels have in common."""

import dataclasses
import functools
import operator
from typing import Any

import numpy as np

from reprise import _core
from reprise._arrays import asarray
from reprise._errors import Cause, GuardError
from reprise._keywords import bind_arguments
from reprise._ops import copy
from reprise._runtime import device_or_default
from reprise._structs import Structs
from reprise._types import DTYPES, ShapeLike, SizeLike, checked_text
from reprise._values import Immutable

# In the order of rp_param_kind.
_KINDS = ("value", "inout", "out", "span", "mutable_span", "struct", "view", "mutable_view")


@dataclasses.dataclass(frozen=True)
class Param:
    """A parameter that takes an argument.

    Attributes:
        kind: "value", "inout", "out", "span", "mutable_span", "struct", "view" or "mutable_view".
        dtype: The element type, which is uint8 for the kind "struct".
        name: As in the source. It is empty for one of a pack, and as declared for a ForeignKernel.
        ndim: The number of axes of a view, and None for the other kinds.
        element: The dtype that NumPy makes an array of its elements from. That of a vector or a
            matrix has a shape. None for a struct that no array can hold.
    """

    kind: str
    dtype: np.dtype[Any]
    name: str = ""
    ndim: int | None = None
    element: np.dtype[Any] | None = dataclasses.field(default=None, compare=False, repr=False)


def _param(handle: _core.Kernel, index: int, kind: int, code: int, name: str, rank: int) -> Param:
    held, shape, _ = handle.element(index)
    element = np.dtype((DTYPES[held], shape)) if held >= 0 else None
    ndim = rank if _KINDS[kind].endswith("view") else None
    return Param(_KINDS[kind], DTYPES[code], name, ndim, element)


def _is_strided(arg: Any) -> bool:
    """Whether it is another library's array, and not contiguous."""
    is_foreign = _core.is_any_array(arg) and type(arg) is not _core.Array
    return is_foreign and not _core.is_recording() and not _core.is_contiguous(asarray(arg))


class Launchable(Immutable):
    # Makes it again, from arguments that are the same in any process.
    _remake: functools.partial[Any]

    def __init__(self, handle: _core.Kernel, name: str) -> None:
        self._handle = handle
        self.name = name
        self.params = tuple(_param(handle, i, *each) for i, each in enumerate(handle.params()))

    def __repr__(self) -> str:
        params = ", ".join(f"{param.kind} {param.dtype}" for param in self.params)
        return f"<reprise.{type(self).__name__} {self.name}({params})>"


class Kernel(Launchable):
    """A C++ function of one element, compiled for whichever device its arguments are on.

    Args:
        source: C++ text that defines the function.
        name: The function, which may be qualified or have template arguments.
        fast_math: Allow contraction and reassociation. The kernel is then never fused.
        unchecked: Drop the checks of its `rp::Span` parameters and integer divisions.
        device: Whose compiler checks the source now. None is the default device.

    Attributes:
        name: The function.
        params: Its parameters, apart from the indices.

    Raises:
        CompileError: With the compiler's message and the source's own line numbers.
    """

    def __init__(
        self,
        source: str,
        name: str,
        *,
        fast_math: bool = False,
        unchecked: bool = False,
        device: str | None = None,
    ) -> None:
        checked_text("a kernel's source", source)
        checked_text("a kernel's name", name)
        handle = _core.Kernel.compile(
            device_or_default(device), source, name, bool(fast_math), bool(unchecked)
        )
        super().__init__(handle, name)
        self._structs = Structs(handle, name, self.params) or None
        self._remake = functools.partial(
            Kernel, source, name, fast_math=fast_math, unchecked=unchecked, device=device
        )

    def __call__(
        self,
        /,
        *args: Any,
        width: SizeLike | None = None,
        shape: ShapeLike | None = None,
        label: str | None = None,
        **named: Any,
    ) -> Any:
        """Runs the function once for each element.

        Args:
            *args: An array, number or size for every parameter, or for all but the `rp::Out` ones,
                which are then allocated. A struct also takes a dataclass, a dict or a NumPy record,
                and a vector or a matrix takes a tuple.
            width: The number of elements, along one axis.
            shape: In place of `width`, the extent of each axis. Without either, the per-element
                arrays' shapes are broadcast.
            label: Names the op in messages and profiles.
            **named: Arguments by their parameters' names. `args` then stand for the first of the
                parameters that are no `rp::Out`.

        Returns:
            The `rp::Out` array, a tuple if there are several, or None.
        """
        if named:
            args = bind_arguments(self.name, self.params, args, named)
        if self._structs is not None:
            args = self._structs.pack(args)
        try:
            if width is None and shape is None and label is None:
                return self._handle.launch_simply(args)
            return self._handle.launch(args, width, shape, None, label)
        except GuardError as error:
            if error._cause != Cause.OVERLAP or (apart := self._read_from_copies(args)) is None:
                raise
        return self._handle.launch(apart, width, shape, None, label)

    def _read_from_copies(self, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
        """With copies of other libraries' strided arrays that it only reads, if there are any."""
        given = [
            each for each in self.params if len(args) == len(self.params) or each.kind != "out"
        ]
        apart = tuple(
            copy(arg) if param.kind in ("value", "span", "view") and _is_strided(arg) else arg
            for param, arg in zip(given, args, strict=True)
        )
        return apart if any(map(operator.is_not, apart, args)) else None

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remake, ()
