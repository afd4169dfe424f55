"""What a body read, as a list of steps. src/probe.cpp takes them again at each call."""

import dataclasses
import enum
import reprlib
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from reprise import _core
from reprise._errors import Error
from reprise._interpreter import MISSING
from reprise._types import DTYPES
from reprise._values import is_number, is_value

# As rp_kind numbers them.
BUFFER, SCALAR, SIZE = 1, 2, 3


class Slot(int):
    """Stands for what the step of that number finds. Anything else in a step is a constant."""


class Access(enum.IntEnum):
    """Where there is nothing to find, a step finds `MISSING`."""

    ARGUMENT = 0  # The key is the parameter's number.
    ITEM = 1  # Of a dict, list or tuple.
    CELL = 2
    DICT = 3  # The holder's `__dict__`.
    ATTRIBUTE = 4
    CALL = 5  # The holder is called, and the key has the arguments.


class Check(enum.IntEnum):
    """How what a step finds must relate to what it expects."""

    EQUAL = 0
    IDENTICAL = 1
    TYPE = 2
    PRESENT = 3  # It is not the expected object, which is `MISSING`.
    ARRAY = 4  # Of any library. The expected class is only the likeliest.


@dataclasses.dataclass(slots=True)
class Step:
    """Finds something by an access, and checks it. `name` is for messages and inputs."""

    access: Access
    holder: Any
    key: Any
    name: str
    check: Check = Check.PRESENT
    expected: Any = MISSING

    def operands(self) -> tuple[Any, ...]:
        return self.key if self.access == Access.CALL else (self.holder, self.key)


class Call(NamedTuple):
    """A function, with what a step's arguments cannot give it."""

    function: Any
    keywords: tuple[tuple[str, Any], ...] = ()
    # Whether PyTorch tracks gradients meanwhile. None leaves that as the caller has it.
    grad_mode: bool | None = None

    def __call__(self, *args: Any) -> Any:
        if self.grad_mode is None:
            return self.function(*args, **dict(self.keywords))
        with sys.modules["torch"].set_grad_enabled(self.grad_mode):
            return self.function(*args, **dict(self.keywords))


def items_of(base: Any, container: Any) -> tuple[Any, ...]:
    """For a step to read a container, past whatever a subclass of `base` overrides."""
    return tuple(base.__iter__(container))


class Input(NamedTuple):
    """What a step has to find for the recording to take it."""

    slot: int
    kind: int
    type: int
    # For a number, its class if the body depended on that.
    number_class: Any
    # That of an array as ops see it.
    rank: int
    # An array's class, if the body used its shape or views as an Array's. Any like it will do.
    followed_class: Any
    name: str
    # Whether the body had a number's class itself, beyond computing as that does.
    shows_class: bool = False


class Conditions:
    """All that a call has to be like."""

    def __init__(self, steps: Sequence[Step], inputs: Sequence[Input], device: str) -> None:
        self.steps, self.inputs, self.device = steps, inputs, device
        fields = tuple((s.access, s.holder, s.key, s.check, s.expected) for s in steps)
        self.probe = _core.Probe(fields, tuple(inputs), device)

    def before(self, slot: int) -> "Conditions":
        """Those that come before that step."""
        inputs = [each for each in self.inputs if each.slot < slot]
        return Conditions(self.steps[:slot], inputs, self.device)

    def difference(self, arguments: Sequence[Any]) -> tuple[int, str] | None:
        """The first step that the call fails, and how."""
        failure, slots, _ = self.probe.run(arguments)
        if failure is None:
            return None
        if failure == "device":
            change = f"was {self.device}, now {_core.default_device()}"
            return len(slots), f"the default device: {change}"
        slot, now = len(slots) - 1, slots[-1]
        wanted = next((each for each in self.inputs if each.slot == slot), None)
        step = self.steps[slot]
        if wanted and (failure == "input" or step.check in (Check.PRESENT, Check.ARRAY)):
            return slot, f"{step.name}: {self._input_change(wanted, now)}"
        was = self._expectation(step)
        text = describe(now)
        return slot, f"{step.name}: was {was}, now {'another object' if text == was else text}"

    def _expectation(self, step: Step) -> str:
        if step.check == Check.TYPE:
            return f"a {step.expected.__name__}"
        if step.check in (Check.PRESENT, Check.ARRAY):
            return "present" if step.check == Check.PRESENT else "an array"
        if type(step.expected) is Slot:
            return f"the same object as {self.steps[step.expected].name}"
        return describe(step.expected)

    def _input_change(self, wanted: Input, now: Any) -> str:
        dtype = DTYPES[wanted.type]
        kinds = {BUFFER: f"an array of {dtype} on {self.device}", SIZE: "an int"}
        was, text = kinds.get(wanted.kind, f"a {dtype}"), _describe_input(now)
        if was != text:
            return f"was {was}, now {text}"
        if wanted.kind == BUFFER:
            array = _core.import_array(now)
            if array.ndim != wanted.rank:
                return f"ndim was {wanted.rank}, now {array.ndim}"
            if _core.had_no_axes(array):
                return "ndim was 1, now 0"
            return f"was a {wanted.followed_class.__name__}, now a {type(now).__name__}"
        return f"was of class {wanted.number_class.__name__}, now {type(now).__name__}"


def describe(value: Any) -> str:
    """A few words on a value, for a message."""
    if value is MISSING:
        return "absent"
    if _core.is_any_array(value):
        return "an array"
    return reprlib.repr(value) if is_value(value) else f"a {type(value).__name__}"


def _describe_input(value: Any) -> str:
    if is_number(value):
        kind, code = _core.kind_of(value)
        return "an int" if kind == SIZE else f"a {DTYPES[code]}"
    if not _core.is_any_array(value):
        return describe(value)
    try:
        array = _core.import_array(value)
    except Error:
        return "an array that no op can take"
    return f"an array of {array.dtype} on {array.device}"
