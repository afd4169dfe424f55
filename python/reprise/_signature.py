"""Calls a recording without its function, by following what _metadata.py wrote."""

import collections
import contextlib
import functools
import inspect
import json
import types
from collections.abc import Collection, Sequence
from typing import Any

from reprise import _core
from reprise._errors import ArgumentError, FormatError
from reprise._frameworks import has_own_rules
from reprise._interpreter import MISSING
from reprise._literals import NoLiteralError, decode, fingerprint
from reprise._metadata import ARRAY_FUNCTIONS, FUNCTIONS
from reprise._recipe import Effects, Kind, Part
from reprise._steps import Call
from reprise._types import NUMPY_ARRAY
from reprise._values import is_number

# An argument that the caller left out, and all that would have been found in it.
_OMITTED: Any = object()


class Fields(dict[str, Any]):
    """Stands for an object in a loaded recording's result. Its keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def _find(how: str, operands: list[Any]) -> Any:
    """Takes one step, or gives `MISSING`."""
    holder, *rest = operands or [None]
    try:
        match how:
            case "item" if isinstance(holder, dict):
                return dict.get(holder, rest[0], MISSING)
            case "item":
                return holder[rest[0]]
            case "attribute" if isinstance(holder, dict) and rest[0] in holder:
                return holder[rest[0]]
            case "attribute":
                return getattr(holder, rest[0])
            case "vars":
                return holder if type(holder) in (dict, Fields) else _core.dict_of(holder)
            case "method":
                name, keywords, grad_mode, *args = operands
                return Call(getattr(type(args[0]), name), keywords, grad_mode)(*args)
            case "function" if operands[0] in ARRAY_FUNCTIONS:
                path, keywords, grad_mode, *args = operands
                return Call(decode(["global", *path.split(".")]), keywords, grad_mode)(*args)
        return FUNCTIONS[how](*operands)
    except Exception:  # As a probe does.
        return MISSING


def _is_like(value: Any, class_name: str) -> bool:
    """Plain data may stand for an object, whose class a file does not have."""
    cls = dict if type(value) is Fields else type(value)
    if cls.__qualname__ == class_name or {cls.__name__, class_name} == {"list", "tuple"}:
        return True
    built_in = ("list", "tuple", "dict", "set", "function", "method")
    return cls in (dict, types.SimpleNamespace) and class_name not in built_in


class Signature:
    """A recording's parameters, and what it requires of its arguments and does with them.

    Attributes:
        is_flat: Whether the arguments are just the inputs, in their order.
        needs_host: Whether a call assigns to its arguments, or returns a part of them that is no
            array, or a number that a replay computes.
    """

    def __init__(self, metadata: bytes, input_names: Sequence[str], output_count: int) -> None:
        try:
            self._read(json.loads(metadata)["python"], input_names, output_count)
        except (LookupError, TypeError, ValueError, AssertionError, RecursionError) as error:
            raise FormatError(f"the recording's Python signature is damaged: {error!r}") from None

    def _read(self, data: Any, input_names: Sequence[str], output_count: int) -> None:
        self._signature = inspect.Signature(
            [inspect.Parameter(name, kind) for name, kind, *_ in data["parameters"]]
        )
        self._defaults = {name: default[0] for name, _, *default in data["parameters"] if default}
        self._steps = [tuple(each) for each in data["steps"]]
        self._input_steps = {
            name: range(len(self._steps))[at] for name, at in data["inputs"].items()
        }
        self._forms = [(input_names.index(name), form) for name, form in data["forms"].items()]
        self._input_names = input_names
        self._parts = data["parts"]
        for index, (kind, detail, output, children, _) in enumerate(self._parts):
            known = [(child, index) for child in children]
            if output is not None or kind in ("array", "constant", "number"):
                known.append((output, output_count))
            known += [(detail, len(self._steps))] if kind == "found" else []
            if not all(type(number) is int and 0 <= number < limit for number, limit in known):
                raise ValueError(f"part {index} refers to nothing")
        every_part = range(len(self._parts))
        self._changes = [every_part[each] for each in data["changes"]]
        self._result = every_part[data["result"]]
        self._recipe: Any = None
        self.needs_host = bool(self._changes) or any(
            kind == "number" or (kind == "found" and output is None)
            for kind, _, output, *_ in self._parts
        )
        self._uses_steps = [detail for kind, detail, *_ in self._parts if kind == "found"]
        self.is_flat = (
            list(self._signature.parameters) == list(input_names)
            and not self._uses_steps
            and all(check in ("present", "array") for *_, check, _ in self._steps)
            and all(p.kind <= p.POSITIONAL_OR_KEYWORD for p in self._signature.parameters.values())
        )

    def has_parameter(self, name: str) -> bool:
        return name in self._signature.parameters

    def refuse(self, problem: str) -> ArgumentError:
        return ArgumentError(f"{problem}; the recording takes {self._signature}")

    def bind(
        self, args: Sequence[Any], kwargs: dict[str, Any], widths: Collection[str] = ()
    ) -> tuple[dict[str, Any], list[Any]]:
        """The inputs that the arguments hold, and what each step finds.

        A width or a shape may stand for each of the inputs in `widths`.
        """
        try:
            given = self._signature.bind_partial(*args, **kwargs).arguments
        except TypeError as error:
            raise self.refuse(str(error)) from None
        inputs = {at: name for name, at in self._input_steps.items()}
        found: list[Any] = []
        values = {}
        for index, (name, how, operands, check, expected) in enumerate(self._steps):
            resolved = [self._resolve(each, found) for each in operands]
            if how == "argument":
                value = given[name] if name in given else self._default(name)
            elif any(each is _OMITTED for each in resolved):
                value = _OMITTED
            elif how == "unknown":
                raise self._cannot_check(name)
            else:
                value = _find(how, resolved)
            if index in inputs and value is not _OMITTED and value is not MISSING:
                values[inputs[index]] = value
                if inputs[index] in widths and isinstance(value, int | tuple):
                    value = _OMITTED
            if value is not _OMITTED:
                expected = self._resolve(expected, found) if check == "identical" else expected
                self._check(name, value, check, expected)
            found.append(value)
        return values, found

    def check_forms(self, inputs: Sequence[Any]) -> None:
        """Refuses inputs that a replay would take, but the function would treat otherwise."""
        for index, form in self._forms:
            value, name = inputs[index], self._input_names[index]
            if form == "axes":
                if type(value) is _core.Array or not _core.is_any_array(value):
                    continue
                if getattr(value, "ndim", 1) == 0:
                    raise self.refuse(f"{name} had axes when recorded, but has none")
                if type(value) is not NUMPY_ARRAY and has_own_rules(value):
                    raise self.refuse(f"{name} is a {type(value).__name__}, which slices otherwise")
            elif is_number(value) and type(value).__name__ not in form:
                was, now = form[0], type(value).__name__
                raise self.refuse(f"{name} was of class {was} when recorded, but is of class {now}")

    def _cannot_check(self, name: str) -> ArgumentError:
        return self.refuse(
            f"the function depended on {name} in a way that a recording cannot check; "
            "leave that argument out, and give its inputs by their full names"
        )

    @staticmethod
    def _resolve(operand: Any, found: list[Any]) -> Any:
        return found[operand["step"]] if isinstance(operand, dict) else decode(operand)

    def _default(self, name: str) -> Any:
        with contextlib.suppress(NoLiteralError):
            if name in self._defaults:
                return decode(self._defaults[name])
        return _OMITTED

    def _check(self, name: str, value: Any, check: str, expected: Any) -> None:
        if check == "unknown":
            raise self._cannot_check(name)
        if check == "equal" and fingerprint(value) != expected:
            raise self.refuse(f"{name} was {expected} when recorded, but is {fingerprint(value)}")
        if check != "equal" and check != "any" and value is MISSING:
            raise self.refuse(f"{name} is missing")
        if check == "type" and not _is_like(value, expected):
            raise self.refuse(f"{name} was a {expected} when recorded, but is {fingerprint(value)}")
        if check == "identical" and expected is not _OMITTED and value is not expected:
            raise self.refuse(f"{name} was the same object as an earlier one when recorded")
        if check == "array" and not _core.is_any_array(value):
            raise self.refuse(f"{name} was an array when recorded, but is {fingerprint(value)}")

    def recipe(self, found: Sequence[Any]) -> Any:
        """None if it needs an argument that was left out."""
        if any(found[each] is _OMITTED for each in self._uses_steps):
            return None
        if self._recipe is None:
            assigned = {each for change in self._changes for each in self._below(change)}
            try:
                parts = [
                    self._part(each, index in assigned) for index, each in enumerate(self._parts)
                ]
            except NoLiteralError as error:
                raise ArgumentError(
                    f"the function's result holds {error}, which a recording cannot make; "
                    "`replay` gives its arrays"
                ) from None
            self._recipe = Effects(parts, self._changes, self._result).recipe()
        return self._recipe

    def _below(self, top: int) -> set[int]:
        below, pending = set(), [top]
        while pending:
            below.add(index := pending.pop())
            pending += (each for each in self._parts[index][3] if each not in below)
        return below

    @staticmethod
    def _part(data: list[Any], is_assigned: bool) -> Part:
        kind, detail, output, children, keys = data
        if kind == "unknown":
            raise NoLiteralError(detail)
        if kind in ("sequence", "mapping"):
            detail = _class_for(kind, is_assigned, *detail)
        elif kind != "found":
            detail = decode(detail)
        return Part(Kind(kind), detail, output, tuple(children), tuple(map(decode, keys)))


def _class_for(kind: str, is_assigned: bool, module: str, name: str, more: Any) -> Any:
    """An argument must get objects of the real class, but a result can do with a likeness."""
    if name == "defaultdict" and module == "collections":
        return functools.partial(collections.defaultdict, *decode(more))
    if name == "method" and module == "builtins":
        return types.MethodType
    if is_assigned or module in ("builtins", "collections"):
        return decode(["global", module, name])
    if kind == "sequence":
        return collections.namedtuple(name.rpartition(".")[2], more, rename=True) if more else tuple
    return Fields
