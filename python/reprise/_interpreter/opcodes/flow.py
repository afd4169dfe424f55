"""Jumps, loops and generators."""

from typing import Any

from reprise._interpreter.bytecode import VERSION, Instruction, handles
from reprise._interpreter.frame import MISSING, Frame, Pause

# From 3.15 on, an iterator takes two places on the stack.
_ITERATOR = 2 if VERSION >= (3, 15) else 1


def truth(frame: Frame, value: Any) -> bool:
    return value if type(value) is bool else frame.world.call(bool, value)


@handles("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT", "JUMP_ABSOLUTE")
def jump(frame: Frame, instruction: Instruction) -> None:
    frame.next = instruction.value


def _in_each_direction(*conditions: str) -> list[str]:
    return [
        f"POP_JUMP_{way}IF_{each}" for way in ("", "FORWARD_", "BACKWARD_") for each in conditions
    ]


@handles(*_in_each_direction("TRUE", "FALSE"))
def jump_on_truth(frame: Frame, instruction: Instruction) -> None:
    if truth(frame, frame.stack.pop()) == instruction.name.endswith("TRUE"):
        frame.next = instruction.value


@handles(*_in_each_direction("NONE", "NOT_NONE"))
def jump_on_none(frame: Frame, instruction: Instruction) -> None:
    if (frame.stack.pop() is None) != instruction.name.endswith("NOT_NONE"):
        frame.next = instruction.value


@handles("JUMP_IF_TRUE_OR_POP", "JUMP_IF_FALSE_OR_POP")
def jump_or_pop(frame: Frame, instruction: Instruction) -> None:
    if truth(frame, frame.stack[-1]) == ("TRUE" in instruction.name):
        frame.next = instruction.value
    else:
        frame.stack.pop()


@handles("GET_ITER", "GET_YIELD_FROM_ITER")
def start_loop(frame: Frame, instruction: Instruction) -> None:
    frame.stack += (frame.world.iterate(frame.stack.pop()), *[MISSING] * instruction.effect)


@handles("FOR_ITER")
def advance_loop(frame: Frame, instruction: Instruction) -> None:
    frame.stack.append(next(frame.stack[-_ITERATOR], MISSING))
    if frame.stack[-1] is MISSING:
        frame.next = instruction.value
        if VERSION < (3, 12):
            frame.pop(2)


@handles("RETURN_GENERATOR", "GEN_START")
def create_generator(frame: Frame, instruction: Instruction) -> Pause:
    if instruction.name == "RETURN_GENERATOR":
        frame.stack.append(None)
    return Pause.CREATED


@handles("YIELD_VALUE")
def yield_value(frame: Frame, _: Instruction) -> Pause:
    return Pause.YIELD


# Python's own `yield from` stands in for the loop that this starts, and for its cleanup.
@handles("SEND", "YIELD_FROM", "CLEANUP_THROW")
def yield_from(frame: Frame, _: Instruction) -> Pause:
    frame.stack.pop()
    if VERSION >= (3, 12):
        frame.stack.append(frame.stack[-_ITERATOR])
    return Pause.YIELD_FROM


@handles("END_SEND")
def end_yield_from(frame: Frame, _: Instruction) -> None:
    del frame.stack[-1 - _ITERATOR : -1]
