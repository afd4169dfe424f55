"""Raising and handling exceptions, and `with`."""

from reprise._interpreter.bytecode import VERSION, Instruction, handles
from reprise._interpreter.frame import MISSING, Frame


@handles("RAISE_VARARGS")
def raise_error(frame: Frame, instruction: Instruction) -> None:
    operands = [
        frame.world.call(each) if isinstance(each, type) else each
        for each in frame.pop(instruction.arg)
    ]
    if len(operands) == 2:
        raise operands[0] from operands[1]
    if operands or frame.world.handled is not None:
        raise operands[0] if operands else frame.world.handled  # type: ignore[misc]
    raise


@handles("RERAISE")
def raise_again(frame: Frame, _: Instruction) -> None:
    raise frame.stack.pop() if VERSION >= (3, 11) else frame.pop(3)[1]


@handles("PUSH_EXC_INFO")
def start_handler(frame: Frame, _: Instruction) -> None:
    frame.stack.insert(-1, frame.world.handled)
    frame.world.handled = frame.stack[-1]


@handles("POP_EXCEPT")
def end_handler(frame: Frame, _: Instruction) -> None:
    frame.world.handled = frame.stack.pop()


@handles("CHECK_EXC_MATCH")
def match_error(frame: Frame, _: Instruction) -> None:
    classes = frame.stack.pop()
    frame.stack.append(isinstance(frame.stack[-1], classes))


@handles("BEFORE_WITH")
def enter(frame: Frame, _: Instruction) -> None:
    manager = frame.stack.pop()
    start = frame.world.special_method(manager, "__enter__")
    frame.stack.append(frame.world.special_method(manager, "__exit__"))
    frame.stack.append(frame.world.call(start))


@handles("LOAD_SPECIAL")
def load_special_method(frame: Frame, instruction: Instruction) -> None:
    frame.stack += (frame.world.special_method(frame.stack.pop(), instruction.text), MISSING)


@handles("WITH_EXCEPT_START")
def leave_with_error(frame: Frame, _: Instruction) -> None:
    error = frame.world.handled
    assert error is not None
    depth = 5 if VERSION >= (3, 14) else 4 if VERSION >= (3, 11) else 7
    frame.stack.append(
        frame.world.call(frame.stack[-depth], type(error), error, error.__traceback__)
    )
