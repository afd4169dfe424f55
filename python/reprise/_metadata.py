"""Writes how a recording is called without its function, as JSON for its metadata.

The object "python" has these members. Values are as _literals.py encodes them.

    parameters  [name, inspect's kind, default if it has one]
    steps       Those that start from an argument: [name, how, operands, check, expected].
                An operand {"step": n} is what that step found.
    inputs      By name, the step that finds it.
    forms       By name, "axes" for an array whose shape or views were used, or a number's classes.
    parts       [kind, detail, output, children, keys], as in _recipe.py.
    changes     The parts that assign.
    result      The part that is returned.

A call is refused if it needs a step, a check or a part that is "unknown".
"""

import contextlib
import inspect
import json
from collections.abc import Sequence
from typing import Any

from reprise import _core
from reprise._frameworks import IMITATING, MEASURING, REARRANGING
from reprise._interpreter import MISSING
from reprise._literals import NoLiteralError, encode, fingerprint, has_fingerprint
from reprise._parameters import Parameters
from reprise._recipe import Effects, Kind, Part
from reprise._steps import Access, Call, Check, Conditions, Input, Slot, Step, items_of

PREFIX = b'{"python":'
FUNCTIONS: dict[str, Any] = {
    each.__name__: each for each in (len, tuple, bool, _core.are_distinct, _core.overlaps)
}
ARRAY_FUNCTIONS = (*MEASURING, *REARRANGING, *IMITATING)
# Each computes as the other does.
_TWINS = ({"int", "int64"}, {"float", "float64"})


def describe_call(parameters: Parameters, conditions: Conditions, effects: Effects) -> str:
    # The steps that start from an argument, renumbered.
    numbers: dict[int, int] = {}
    steps: list[Any] = []
    for slot, step in enumerate(conditions.steps):
        if (entry := _describe_step(step, parameters, numbers)) is not None:
            numbers[slot] = len(steps)
            steps.append(entry)
    inputs = [each for each in conditions.inputs if each.slot in numbers]
    described = {
        "parameters": [_describe_parameter(each) for each in parameters.all],
        "steps": steps,
        "inputs": {each.name: numbers[each.slot] for each in inputs},
        "forms": {each.name: form for each in inputs if (form := _describe_form(each))},
        "parts": [_describe_part(each, effects.parts, numbers) for each in effects.parts],
        "changes": effects.changes,
        "result": effects.result,
    }
    return json.dumps({"python": described}, separators=(",", ":"))


def _describe_parameter(parameter: inspect.Parameter) -> list[Any]:
    described = [parameter.name, int(parameter.kind)]
    if parameter.default is not parameter.empty:
        with contextlib.suppress(NoLiteralError):
            described.append(encode(parameter.default))
    return described


def _describe_form(entry: Input) -> Any:
    if entry.number_class is None:
        return None if entry.followed_class is None else "axes"
    name = entry.number_class.__name__
    return sorted(next((each for each in _TWINS if name in each and not entry.shows_class), {name}))


def _is_described(operand: Any, numbers: dict[int, int]) -> bool:
    return type(operand) is Slot and operand in numbers


def _describe_step(step: Step, parameters: Parameters, numbers: dict[int, int]) -> list[Any] | None:
    """[name, how, operands, check, expected], or None if no argument is involved."""
    if step.access == Access.ARGUMENT:
        if step.key >= len(parameters.all):
            return None
        if step.expected is MISSING and step.check == Check.IDENTICAL:  # It took its default.
            default = fingerprint(parameters.all[step.key].default)
            return [step.name, "argument", [step.name], "equal", default]
    operands = () if step.access == Access.ARGUMENT else step.operands()
    involved = [each for each in (*operands, step.expected) if _is_described(each, numbers)]
    if not involved and step.access != Access.ARGUMENT:
        return None
    if step.holder is _core.overlaps and not _is_described(operands[0], numbers):
        return None

    def refer(operand: Any) -> Any:
        if type(operand) is not Slot:
            return encode(operand)
        if operand not in numbers:
            raise NoLiteralError
        return {"step": numbers[operand]}

    try:
        how, used = _describe_access(step, numbers)
        found_by = [step.name, how, list(map(refer, used))]
    except NoLiteralError:
        return [step.name, "unknown", list(map(refer, involved)), "any", None]
    try:
        return [*found_by, *_describe_check(step, refer)]
    except NoLiteralError:
        return [*found_by, "unknown", None]


def _describe_access(step: Step, numbers: dict[int, int]) -> tuple[str, Sequence[Any]]:
    match step.access:
        case Access.ARGUMENT:
            return "argument", [step.name]
        case Access.ITEM | Access.ATTRIBUTE:
            return step.access.name.lower(), step.operands()
        case Access.CELL:
            return "attribute", [step.holder, "cell_contents"]
        case Access.DICT:
            return "vars", [step.holder]
    call = step.holder if type(step.holder) is Call else Call(step.holder)
    function, name = call.function, getattr(call.function, "__name__", None)
    if function is _core.are_distinct or function is _core.overlaps:
        # What is no part of an argument is the file's own.
        return function.__name__, [each for each in step.key if _is_described(each, numbers)]
    if function in FUNCTIONS.values():
        return function.__name__, step.key
    if function is items_of:
        return "tuple", step.key[1:]
    if name == "__get__":
        return "attribute", [*step.key, function.__self__.__name__]
    options = call.keywords, call.grad_mode
    if hasattr(function, "__objclass__"):
        return "method", [name, *options, *step.key]
    if (path := f"{getattr(function, '__module__', None)}.{name}") in ARRAY_FUNCTIONS:
        return "function", [path, *options, *step.key]
    raise NoLiteralError


def _describe_check(step: Step, refer: Any) -> tuple[str, Any]:
    if type(step.expected) is Slot:
        return "identical", refer(step.expected)
    if step.check in (Check.PRESENT, Check.ARRAY):
        return step.check.name.lower(), None
    if step.check == Check.TYPE:
        return "type", step.expected.__qualname__
    if step.access == Access.ATTRIBUTE and step.key == "__globals__":
        return "any", None
    if not has_fingerprint(step.expected):
        raise NoLiteralError
    return "equal", fingerprint(step.expected)


def _describe_part(part: Part, parts: Sequence[Part], numbers: dict[int, int]) -> list[Any]:
    """[kind, detail, output, children, keys]."""
    kind, detail, children = part.kind, part.detail, part.children
    try:
        if any(type(key) is Slot for key in part.keys):
            raise NoLiteralError("an entry whose key is an object")
        keys = list(map(encode, part.keys))
        if kind == Kind.FOUND and detail in numbers:
            detail = numbers[detail]
        elif kind == Kind.VIEW and parts[part.children[0]].detail in numbers:
            pass
        elif part.output is not None and kind != Kind.NUMBER:
            is_constant = kind in (Kind.CONSTANT, Kind.VALUE)
            kind, detail, children = Kind.CONSTANT if is_constant else Kind.ARRAY, None, ()
        elif kind == Kind.FOUND:
            raise NoLiteralError("an object from outside its arguments")
        elif kind in (Kind.SEQUENCE, Kind.MAPPING):
            detail = _describe_class(getattr(detail, "func", detail), detail)
        else:
            detail = encode(detail)
    except NoLiteralError as error:
        return ["unknown", str(error), None, [], []]
    return [kind.value, detail, part.output, children, keys]


def _describe_class(cls: type, maker: Any) -> list[Any]:
    """[module, name, a named tuple's fields or a defaultdict's factory]."""
    more = encode(maker.args) if maker is not cls else list(getattr(cls, "_fields", ()))
    return [cls.__module__, cls.__qualname__, more]
