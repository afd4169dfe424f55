"""Recordings: calling, checking, saving and loading them."""

import collections
import dataclasses
import json
import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from reprise import _core
from reprise._core import Array, Context
from reprise._errors import ArgumentError, SizeOverflowError, TypeMismatchError
from reprise._tree import Step
from reprise._types import DTYPES, ArrayLike, PathLike, encode_path

_KINDS = {1: "array", 2: "scalar", 3: "size"}
# A file's names must not decide how long a tuple of Nones is built.
_LONGEST_GAP = 64


@dataclasses.dataclass(frozen=True)
class Input:
    """An input of a recording.

    Attributes:
        name: The parameter, with dots for what was inside it: "x", "self.rate", "layers.0".
        kind: "array", "scalar" or "size".
        dtype: The element type.
        written: Whether a replay writes the array in place.
    """

    name: str
    kind: str
    dtype: np.dtype[Any]
    written: bool


@dataclasses.dataclass(frozen=True)
class Output:
    """An output of a recording. If it is `data_dependent`, a dry run only bounds its width."""

    name: str
    dtype: np.dtype[Any]
    data_dependent: bool


@dataclasses.dataclass(frozen=True)
class DryRun:
    """What a replay would need.

    Attributes:
        output_widths: By output name. A bound where the width depends on data.
        scratch_bytes: For temporaries.
        output_bytes: For the outputs that it would allocate.
        input_bytes: In its input arrays.
        constant_bytes: In the recording's constants.
    """

    output_widths: dict[str, int]
    scratch_bytes: int
    output_bytes: int
    input_bytes: int
    constant_bytes: int


def _container(parts: dict[str, Any], prefix: str = "") -> tuple[Any, ...]:
    """The recipe of a tuple if the keys are `prefix` and a number, and else of a dict."""
    if all(re.fullmatch(prefix + r"(0|[1-9][0-9]{0,5})", key) for key in parts):
        length = max(int(key.removeprefix(prefix)) for key in parts) + 1
        if length <= len(parts) + _LONGEST_GAP:
            nothing = (int(Step.LITERAL), None)
            return (
                int(Step.TUPLE),
                None,
                *(parts.get(f"{prefix}{i}", nothing) for i in range(length)),
            )
    return (int(Step.DICT), tuple(parts), *parts.values())


def _regroup(outputs: dict[str, int], prefix: str, depth: int = 0) -> tuple[Any, ...]:
    """The recipe that nests outputs as their dotted names say."""
    groups: dict[str, dict[str, int]] = {}
    for name, index in outputs.items():
        head, _, rest = name.partition(".")
        if not rest or head in outputs or depth == 16:
            head, rest = name, ""
        groups.setdefault(head, {})[rest] = index
    parts = {
        head: group[""] if "" in group else _regroup(group, "", depth + 1)
        for head, group in groups.items()
    }
    return _container(parts, prefix)


def _look_up(value: Any, path: str) -> Any:
    """The part of `value` that a dotted name leads to."""
    while path:
        if isinstance(value, Mapping):
            # A key may have dots of its own, or be a number.
            keys = {str(key): key for key in value if f"{path}.".startswith(f"{key}.")}
            head = max(keys, key=len)
            value = value[keys[head]]
        else:
            head = path.partition(".")[0]
            value = value[int(head)] if head.isdecimal() else getattr(value, head)
        path = path[len(head) + 1 :]
    return value


def _input_count(value: Any) -> int:
    """How many inputs a frozen function would find in `value`, or 0 if it would refuse it."""
    try:
        return _core.input_count(value)
    except TypeMismatchError:
        return 0


def _target_list(targets: Sequence[str]) -> list[str]:
    if isinstance(targets, str):
        raise TypeMismatchError(f"targets must be a list, such as [{targets!r}]")
    return list(targets)


class Recording:
    """An immutable recording, from `Frozen.recordings` or `load`. It can be pickled.

    Attributes:
        inputs: In the order that `replay` takes them.
        outputs: In the order that `replay` gives them.
        op_count: How many ops were recorded.
    """

    def __init__(self, handle: _core.Recording) -> None:
        self._handle = handle
        self.inputs = tuple(
            Input(name, _KINDS[kind], DTYPES[code], written)
            for name, kind, code, written in handle.inputs()
        )
        self.outputs = tuple(
            Output(name, DTYPES[code], data_dependent)
            for name, code, data_dependent in handle.outputs()
        )
        self.op_count = handle.op_count()
        # With the number of inputs in each.
        self._parameters = collections.Counter(each.name.partition(".")[0] for each in self.inputs)
        self._is_flat = list(self._parameters) == [each.name for each in self.inputs]
        indices = {output.name: index for index, output in enumerate(self.outputs)}
        self._as_list = (int(Step.LIST), None, *indices.values())
        self._recipe: Any = (int(Step.LITERAL), None)
        if indices:
            self._recipe = 0 if list(indices) == ["out"] else _regroup(indices, "out")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Replays it with arguments as the frozen function took them, less those with no input.

        A keyword may also be an input's full dotted name. An output named "out" is returned alone,
        "out0", "out1" and so on as a tuple, and others as a dict.

        Raises:
            GuardError: The arguments break a guard. Nothing was written.
        """
        if kwargs or not self._is_flat or len(args) != len(self.inputs):
            args = self._bind(args, kwargs)
        return self._handle.replay(args, self._recipe, None, None)

    def replay(
        self,
        inputs: Sequence[Any],
        *,
        into: Sequence[ArrayLike | None] | None = None,
        context: Context | None = None,
    ) -> list[Array]:
        """Replays it with a value for each of `inputs`, and gives an array for each output.

        Args:
            inputs: The arrays and numbers.
            into: For each output, None or an array to write it to, of the width that a dry run
                reports.
            context: From `context()`. None leases one from the recording.
        """
        outputs: list[Array] = self._handle.replay(tuple(inputs), self._as_list, into, context)
        return outputs

    def context(self) -> Context:
        """Makes the scratch memory of one replay at a time, which is freed with the result."""
        return self._handle.context()

    def dry_run(self, /, *args: Any, **kwargs: Any) -> DryRun:
        """Checks every size and guard that does not depend on data, and runs nothing.

        It takes the arguments of a call, in which a width may stand for an array. Unless an input
        has that name, `device` says what to plan for; that device need not be present.

        Raises:
            GuardError: A replay would be refused.
        """
        device = None if "device" in self._parameters else kwargs.pop("device", None)
        values = list(self._bind(args, kwargs))
        for index, each in enumerate(self.inputs):
            if each.kind == "array" and isinstance(values[index], int | np.integer):
                values[index] = operator.index(values[index])
                if abs(values[index]) >= 2**63:
                    raise SizeOverflowError(f"the width of {each.name} does not fit in 64 bits")
        widths, *totals = self._handle.dry_run(tuple(values), device)
        names = (output.name for output in self.outputs)
        return DryRun(dict(zip(names, widths, strict=True)), *totals)

    def describe(
        self,
        *,
        ops: bool = False,
        plan: bool = False,
        sources: bool = False,
        device: str | None = None,
    ) -> dict[str, Any]:
        """Its signature, guards and kernels, and on request more, as `reprise inspect --json`."""
        description: dict[str, Any] = json.loads(self._handle.describe(device, ops, plan, sources))
        return description

    def save(self, path: PathLike, *, targets: Sequence[str] = ()) -> None:
        """Writes a .rpr file atomically, with code for more `targets` too, such as "sm_90"."""
        self._handle.save(encode_path(path), _target_list(targets))

    def dumps(self, *, targets: Sequence[str] = ()) -> bytes:
        """The bytes that `save` would write."""
        data: bytes = self._handle.save(None, _target_list(targets))
        return data

    def __reduce__(self) -> tuple[Any, ...]:
        return loads, (self.dumps(),)

    def __repr__(self) -> str:
        inputs = ", ".join(each.name for each in self.inputs)
        outputs = ", ".join(each.name for each in self.outputs)
        return f"<reprise.Recording ({inputs}) -> ({outputs}), {self.op_count} ops>"

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        def refuse(problem: str) -> ArgumentError:
            return ArgumentError(f"{problem}; the recording takes ({', '.join(self._parameters)})")

        if len(args) > len(self._parameters):
            raise refuse(f"{len(args)} arguments were given")
        given = dict(zip(self._parameters, args, strict=False))
        names = [each.name for each in self.inputs]
        for name in kwargs:
            if name in given:
                raise refuse(f"{name} was given twice")
            if name not in self._parameters and name not in names:
                raise refuse(f"no input is named {name}")
        given |= kwargs
        values = []
        for name in names:
            parameter, _, path = name.partition(".")
            try:
                values.append(given[name] if name in given else _look_up(given[parameter], path))
            except (LookupError, AttributeError, TypeError, ValueError):
                raise refuse(f"{name} is missing") from None
        for name, value in given.items():
            if name not in names and (count := _input_count(value)) > self._parameters[name]:
                raise refuse(
                    f"{name} holds {count} arrays and numbers but was recorded with "
                    f"{self._parameters[name]}"
                )
        return tuple(values)


def load(path: PathLike) -> Recording:
    """Loads and checks a .rpr file. A replay runs its code, so trust it as you would a program."""
    return Recording(_core.Recording.load(encode_path(path), True))


def loads(data: bytes) -> Recording:
    """`load` for the bytes of such a file."""
    return Recording(_core.Recording.load(bytes(memoryview(data)), False))
