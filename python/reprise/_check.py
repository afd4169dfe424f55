"""Runs a frozen function's body beside a replay, and compares the two."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from reprise import _core
from reprise._arrays import to_numpy
from reprise._bfloat16 import widened
from reprise._core import Array
from reprise._errors import DataError, MismatchError
from reprise._frameworks import detached
from reprise._interpreter import MISSING
from reprise._ops import copy
from reprise._recipe import Kind, fields_of, keys_recipe
from reprise._steps import describe
from reprise._values import is_value
from reprise._variant import Variant


class Trial:
    """A replay whose writes have been undone, and what it gave.

    Raises:
        Error: The replay was refused.
    """

    def __init__(self, variant: Variant, values: Sequence[Any]) -> None:
        self._variant, recording = variant, variant.recording
        _, self._slots, inputs = variant.probe.run(values)
        _, _, again = variant.probe.run(values)
        # What a step makes anew each time, such as `np.empty_like(x)`, the body does not share.
        self._arrays = {
            each.name: array
            for each, array, other in zip(recording.inputs, inputs, again, strict=True)
            if each.kind == "array" and _core.overlaps(array, other)
        }
        written = (self._arrays.get(each.name) for each in recording.inputs if each.written)
        saved = [(array, copy(array)) for array in written if array is not None]
        self._error: DataError | None = None
        try:
            self._outputs = [copy(each) for each in recording.replay(inputs)]
            self._replayed = {name: copy(each) for name, each in self._arrays.items()}
            for each in (*self._outputs, *self._replayed.values()):
                each.wait()
        except DataError as error:
            self._error = error
        finally:
            for array, contents in saved:
                if not array.read_only:
                    copy(contents, array)

    def compare(self, result: Any) -> None:
        """Raises `MismatchError` unless the body, which has run since, did the same."""
        if self._error is not None:
            if self._variant.catches:
                return
            _core.wait(self._variant.conditions.device)  # A GPU reports the body's own error late.
            raise MismatchError(f"the replay fails, but the body does not: {self._error}")
        for name, expected, actual in _pairs(self._variant, self._slots, self._outputs, result):
            _require_same(name, expected, actual)
        for name, array in self._arrays.items():
            _require_same(name, self._replayed[name], array)


def _pairs(
    variant: Variant, slots: list[Any], outputs: list[Array], result: Any
) -> Iterator[tuple[str, Any, Any]]:
    """What the replay would return and assign, each with its name and what the body did."""
    effects = variant.effects
    recipes = effects.recipes()
    yield "the result", _core.build(recipes[effects.result], outputs, slots), result
    for change in (effects.parts[each] for each in effects.changes):
        slot = effects.parts[change.children[0]].detail
        holder, name = slots[slot], variant.conditions.steps[slot].name.removesuffix(".__dict__")
        values = [_core.build(recipes[each], outputs, slots) for each in change.children[1:]]
        if change.kind == Kind.APPEND:
            count = min(len(values), len(holder))  # A deque may have dropped some.
            end = list(itertools.islice(reversed(holder), count))[::-1]
            yield f"the end of {name}", values[len(values) - count :], end
            continue
        keys = _core.build(keys_recipe(change.keys), outputs, slots)
        for key, value in zip(keys, values, strict=True):
            yield (
                f"{name}.{key if is_value(key) else describe(key)}",
                value,
                _entries(holder).get(key, MISSING),
            )


def _entries(value: Any) -> dict[Any, Any]:
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else fields_of(value)


def _describe_array(array: Any) -> str:
    return f"{'x'.join(map(str, array.shape)) or 'one'} of {array.dtype}"


def _require_same(name: str, replayed: Any, plain: Any) -> None:
    def mismatch(part: str, first: Any, second: Any) -> MismatchError:
        return MismatchError(f"{part} is {first} in the replay but {second} when the body runs")

    if _core.is_same(replayed, plain):
        return
    if _core.is_any_array(replayed) and _core.is_any_array(plain):
        a, b = (to_numpy(_core.import_array(detached(each))) for each in (replayed, plain))
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            raise mismatch(name, _describe_array(a), _describe_array(b))
        a, b = widened(a), widened(b)
        if a.dtype.names is not None:
            for field in a.dtype.names:
                _require_same(f"{name}[{field!r}]", a[field].copy(), b[field].copy())
            return
        bits = f"u{a.itemsize}"
        # A NaN's sign and payload are unspecified.
        for index in np.argwhere((a.view(bits) != b.view(bits)) & ((a == a) | (b == b)))[:1]:
            at = tuple(index.tolist())
            raise mismatch(f"{name}{list(at)}", a[at], b[at])
    elif type(replayed) is not type(plain) or is_value(replayed, depth=0):
        raise mismatch(name, describe(replayed), describe(plain))
    elif isinstance(replayed, set | frozenset) or type(replayed).__name__ == "method":
        if replayed != plain:
            raise mismatch(name, replayed, plain)
    else:
        first, second = _entries(replayed), _entries(plain)
        for key in first | second:
            _require_same(f"{name}[{key!r}]", first.get(key, MISSING), second.get(key, MISSING))
