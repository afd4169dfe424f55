"""Recordings: calling, checking, saving and loading them."""

import dataclasses
import functools
import json
import operator
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from reprise import _core
from reprise._core import Array, Context
from reprise._errors import ArgumentError, SizeOverflowError, TypeMismatchError
from reprise._frameworks import detached
from reprise._interpreter import MISSING
from reprise._metadata import PREFIX
from reprise._recipe import Step, fields_of
from reprise._signature import Signature
from reprise._steps import BUFFER, Conditions
from reprise._types import DTYPES, ArrayLike, PathLike, encode_path
from reprise._values import Immutable, is_number, is_value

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
        ndim: An array's number of axes. None for a number, and for an array in a file of format 1,
            which may have any shape.
    """

    name: str
    kind: str
    dtype: np.dtype[Any]
    written: bool
    ndim: int | None = None


@dataclasses.dataclass(frozen=True)
class Output:
    """An output of a recording. If it is `data_dependent`, a dry run only bounds its shape."""

    name: str
    dtype: np.dtype[Any]
    data_dependent: bool
    ndim: int = 1


@dataclasses.dataclass(frozen=True)
class DryRun:
    """What a replay would need.

    Attributes:
        output_widths: By output name. A bound where the width depends on data.
        scratch_bytes: For temporaries.
        output_bytes: For the outputs that it would allocate.
        input_bytes: In its input arrays.
        constant_bytes: In the recording's constants.
        output_shapes: By output name. An extent that depends on data is a bound.
    """

    output_widths: dict[str, int]
    scratch_bytes: int
    output_bytes: int
    input_bytes: int
    constant_bytes: int
    output_shapes: dict[str, tuple[int, ...]] = dataclasses.field(default_factory=dict)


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


def _by_input(name: str, value: Any, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """The arrays and numbers in an argument, with their dotted names."""
    if is_number(value) or _core.is_any_array(value):
        yield name, value
    elif id(value) not in seen and not is_value(value, depth=0):
        seen |= set() if isinstance(value, tuple) else {id(value)}
        parts: dict[Any, Any]
        if isinstance(value, list | tuple):
            parts = dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
        else:
            parts = dict(value) if isinstance(value, Mapping) else fields_of(value)
        for key, part in parts.items():
            yield from _by_input(f"{name}.{key}", part, seen)


def _extent(name: str, extent: Any) -> int:
    if not isinstance(extent, int | np.integer):
        raise TypeMismatchError(f"the shape of {name} holds {extent!r}, which is not an integer")
    if abs(operator.index(extent)) >= 2**63:
        raise SizeOverflowError(f"the width of {name} does not fit in 64 bits")
    return operator.index(extent)


def _target_list(targets: Sequence[str]) -> list[str]:
    if isinstance(targets, str):
        raise TypeMismatchError(f"targets must be a list, such as [{targets!r}]")
    return list(targets)


class Recording(Immutable):
    """An immutable recording, from `Frozen.recordings` or `load`. It can be pickled.

    Attributes:
        inputs: In the order that `replay` takes them.
        outputs: In the order that `replay` gives them.
        op_count: How many ops were recorded.
    """

    def __init__(self, handle: _core.Recording, conditions: Conditions | None = None) -> None:
        self._handle = handle
        # Its function's, which lead to the inputs that are no part of an argument.
        self._conditions = conditions
        self.inputs = tuple(
            Input(
                name,
                _KINDS[kind],
                DTYPES[code],
                written,
                rank if kind == BUFFER and rank >= 0 else None,
            )
            for name, kind, code, written, rank in handle.inputs()
        )
        self.outputs = tuple(
            Output(name, DTYPES[code], data_dependent, rank)
            for name, code, data_dependent, rank in handle.outputs()
        )
        self.op_count = handle.op_count()
        self._names = [each.name for each in self.inputs]
        self._as_list = (int(Step.LIST), None, *range(len(self.outputs)))

    @functools.cached_property
    def _signature(self) -> Signature | None:
        """None if no frozen function made it, or if its file is of format 1."""
        metadata = self._handle.metadata()
        if not metadata.startswith(PREFIX):
            return None
        return Signature(metadata, self._names, len(self.outputs))

    @functools.cached_property
    def _by_name(self) -> Any:
        """The recipe of a result that goes by the outputs' names alone."""
        indices = {output.name: index for index, output in enumerate(self.outputs)}
        if not indices:
            return int(Step.LITERAL), None
        return 0 if list(indices) == ["out"] else _regroup(indices, "out")

    @functools.cached_property
    def _flat_recipe(self) -> Any:
        """That of a call whose arguments are just the inputs, or None if there is more to do."""
        if self._signature is None:
            return None if any("." in name for name in self._names) else self._by_name
        return self._signature.recipe([]) if self._signature.is_flat else None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Does what its frozen function does with these arguments, or refuses them.

        A keyword may also be an input's full dotted name. If no frozen function made it, it takes
        its inputs, and returns an output named "out" alone, "out0", "out1" and so on as a tuple,
        and others as a dict.

        Raises:
            ArgumentError: The arguments are not like the recorded ones. Nothing was written.
            GuardError: They break a guard. Nothing was written.
        """
        if not kwargs and len(args) == len(self._names) and self._flat_recipe is not None:
            if self._signature is not None:
                self._signature.check_forms(args)
            return self._handle.replay(args, self._flat_recipe, None, None)
        inputs, found = self._bind(args, kwargs)
        recipe = None if self._signature is None else self._signature.recipe(found)
        outputs = self._handle.replay(inputs, self._as_list, None, None)
        return _core.build(self._by_name if recipe is None else recipe, outputs, found)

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
            into: For each output, None or an array to write it to, of the shape that a dry run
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

        It takes the arguments of a call, in which a width or a tuple of extents may stand for an
        array. Unless an input has that name, `device` says what to plan for; that device need not
        be present.

        Raises:
            GuardError: A replay would be refused.
        """
        is_taken = "device" in self._names or (
            self._signature and self._signature.has_parameter("device")
        )
        device = None if is_taken else kwargs.pop("device", None)
        arrays = {each.name for each in self.inputs if each.kind == "array"}
        values = list(self._bind(args, kwargs, arrays)[0])
        for index, each in enumerate(self.inputs):
            if each.kind == "array" and isinstance(values[index], tuple):
                values[index] = tuple(_extent(each.name, extent) for extent in values[index])
            elif each.kind == "array" and isinstance(values[index], int | np.integer):
                values[index] = _extent(each.name, values[index])
        widths, shapes, totals = self._handle.dry_run(tuple(values), device)
        names = [output.name for output in self.outputs]
        return DryRun(
            dict(zip(names, widths, strict=True)), *totals, dict(zip(names, shapes, strict=True))
        )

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
        """Writes a .rpr file atomically, with code for more `targets` too, such as "sm_90".

        An array that the function found outside its arguments is saved as it is now, unless a
        replay writes it.
        """
        self._to_save().save(encode_path(path), _target_list(targets))

    def dumps(self, *, targets: Sequence[str] = ()) -> bytes:
        """The bytes that `save` would write."""
        data: bytes = self._to_save().save(None, _target_list(targets))
        return data

    def __reduce__(self) -> tuple[Any, ...]:
        return loads, (self.dumps(),)

    def __repr__(self) -> str:
        inputs = ", ".join(each.name for each in self.inputs)
        outputs = ", ".join(each.name for each in self.outputs)
        return f"<reprise.Recording ({inputs}) -> ({outputs}), {self.op_count} ops>"

    def _outer_inputs(self) -> dict[str, Any]:
        """What the function would find now in its globals and closures."""
        if self._conditions is None:
            return {}
        found = self._conditions.probe.read(())
        inputs = {each.name: found[each.slot] for each in self._conditions.inputs}
        return {name: value for name, value in inputs.items() if value is not MISSING}

    def _is_only_ops(self) -> bool:
        """Whether a call just makes arrays of its inputs, and so can join another recording."""
        return not self._outer_inputs() and not (self._signature and self._signature.needs_host)

    def _to_save(self) -> _core.Recording:
        outer = self._outer_inputs()
        names = [each.name for each in self.inputs if each.name in outer and not each.written]
        arrays = [detached(outer[name]) for name in names]
        return self._handle.bind(names, arrays) if names else self._handle

    def _refuse(self, problem: str) -> ArgumentError:
        if self._signature is not None:
            return self._signature.refuse(problem)
        parameters = dict.fromkeys(name.partition(".")[0] for name in self._names)
        return ArgumentError(f"{problem}; the recording takes ({', '.join(parameters)})")

    def _bind(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], widths: Collection[str] = ()
    ) -> tuple[tuple[Any, ...], list[Any]]:
        """The inputs, and what the signature's steps find."""
        if self._signature is None:
            values, found = self._bind_by_name(args, kwargs), list[Any]()
        else:
            inputs, is_parameter = set(self._names), self._signature.has_parameter
            named = {k: kwargs.pop(k) for k in list(kwargs) if k in inputs and not is_parameter(k)}
            values, found = self._signature.bind(args, kwargs, widths)
            values |= named
        if len(values) < len(self._names):
            values = self._outer_inputs() | values
        for name in self._names:
            if name not in values:
                raise self._refuse(f"{name} is missing")
        ordered = tuple(values[name] for name in self._names)
        if self._signature is not None:
            self._signature.check_forms(ordered)
        return ordered, found

    def _bind_by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        parameters = dict.fromkeys(name.partition(".")[0] for name in self._names)
        if len(args) > len(parameters):
            raise self._refuse(f"{len(args)} arguments were given")
        given, inputs = dict(zip(parameters, args, strict=False)), set(self._names)
        for name in kwargs:
            if name in given:
                raise self._refuse(f"{name} was given twice")
            if name not in parameters and name not in inputs:
                raise self._refuse(f"no input is named {name}")
        values: dict[str, Any] = {}
        for name, value in (given | kwargs).items():
            values |= {name: value} if name in inputs else dict(_by_input(name, value, set()))
        for name in values.keys() - inputs:
            raise self._refuse(f"{name} was not there when it was recorded")
        return values


def load(path: PathLike) -> Recording:
    """Loads and checks a .rpr file. A replay runs its code, so trust it as you would a program."""
    return Recording(_core.Recording.load(encode_path(path), True))


def loads(data: bytes) -> Recording:
    """`load` for the bytes of such a file."""
    return Recording(_core.Recording.load(bytes(memoryview(data)), False))
