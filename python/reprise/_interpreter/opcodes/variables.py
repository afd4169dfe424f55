"""The stack, constants, variables and imports."""

import dis
from typing import Any

from reprise._interpreter.bytecode import VERSION, Instruction, handles
from reprise._interpreter.frame import MISSING, Frame


@handles("NOP", "EXTENDED_ARG", "RESUME", "PRECALL", "NOT_TAKEN", "COPY_FREE_VARS")
def nothing(frame: Frame, _: Instruction) -> None:
    pass


@handles("POP_TOP", "END_FOR", "POP_ITER")
def discard(frame: Frame, instruction: Instruction) -> None:
    del frame.stack[instruction.effect :]


@handles("PUSH_NULL")
def push_padding(frame: Frame, _: Instruction) -> None:
    frame.stack.append(MISSING)


@handles("COPY")
def copy(frame: Frame, instruction: Instruction) -> None:
    frame.stack.append(frame.stack[-instruction.arg])


@handles("SWAP")
def swap(frame: Frame, instruction: Instruction) -> None:
    stack, other = frame.stack, -instruction.arg
    stack[-1], stack[other] = stack[other], stack[-1]


@handles("LOAD_CONST", "LOAD_SMALL_INT")
def load_constant(frame: Frame, instruction: Instruction) -> None:
    frame.stack.append(instruction.value)


@handles("LOAD_COMMON_CONSTANT", "LOAD_ASSERTION_ERROR")
def load_common_constant(frame: Frame, instruction: Instruction) -> None:
    frame.stack.append(getattr(dis, "_common_constants", [AssertionError])[instruction.arg])


def _push_named(frame: Frame, name: str, value: Any, error: type[NameError]) -> None:
    if value is MISSING:
        raise error(f"name {name!r} is not defined")
    frame.stack.append(value)


def _push_variable(frame: Frame, index: int) -> None:
    _push_named(frame, frame.names[index], frame.variables[index], UnboundLocalError)


@handles("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_BORROW")
def load_variable(frame: Frame, instruction: Instruction) -> None:
    _push_variable(frame, instruction.arg)


@handles("STORE_FAST")
def store_variable(frame: Frame, instruction: Instruction) -> None:
    frame.variables[instruction.arg] = frame.stack.pop()


@handles("DELETE_FAST")
def delete_variable(frame: Frame, instruction: Instruction) -> None:
    _push_variable(frame, instruction.arg)
    frame.stack.pop()
    frame.variables[instruction.arg] = MISSING


@handles("LOAD_FAST_AND_CLEAR")
def take_variable(frame: Frame, instruction: Instruction) -> None:
    frame.stack.append(frame.variables[instruction.arg])
    frame.variables[instruction.arg] = MISSING


@handles("LOAD_FAST_LOAD_FAST", "LOAD_FAST_BORROW_LOAD_FAST_BORROW")
@handles("STORE_FAST_LOAD_FAST", "STORE_FAST_STORE_FAST")
def two_variables(frame: Frame, instruction: Instruction) -> None:
    stores = instruction.name.count("STORE")
    for position, index in enumerate(divmod(instruction.arg, 16)):
        if position < stores:
            frame.variables[index] = frame.stack.pop()
        else:
            _push_variable(frame, index)


def _cell(frame: Frame, instruction: Instruction) -> Any:
    index = instruction.arg if VERSION >= (3, 11) else frame.names.index(instruction.value)
    return frame.variables[index]


@handles("MAKE_CELL")
def make_cell(frame: Frame, instruction: Instruction) -> None:
    frame.make_cell(instruction.arg)


@handles("LOAD_CLOSURE")
def load_closure(frame: Frame, instruction: Instruction) -> None:
    frame.stack.append(_cell(frame, instruction))


@handles("LOAD_DEREF")
def load_cell(frame: Frame, instruction: Instruction) -> None:
    name = instruction.value
    value = frame.world.load_cell(_cell(frame, instruction), name)
    _push_named(
        frame, name, value, NameError if name in frame.code.co_freevars else UnboundLocalError
    )


@handles("STORE_DEREF", "DELETE_DEREF")
def store_cell(frame: Frame, instruction: Instruction) -> None:
    value = frame.stack.pop() if instruction.effect else MISSING
    frame.world.store_cell(_cell(frame, instruction), instruction.value, value)


@handles("LOAD_GLOBAL")
def load_global(frame: Frame, instruction: Instruction) -> None:
    value = frame.world.load_global(frame.globals, instruction.value)
    if value is MISSING:
        value = frame.world.load_global(frame.builtins, instruction.value)
    _push_named(frame, instruction.value, value, NameError)
    if instruction.effect == 2:
        frame.stack.insert(len(frame.stack) - (VERSION < (3, 13)), MISSING)


@handles("STORE_GLOBAL", "DELETE_GLOBAL")
def store_global(frame: Frame, instruction: Instruction) -> None:
    value = frame.stack.pop() if instruction.effect else MISSING
    frame.world.store_global(frame.globals, instruction.value, value)


@handles("IMPORT_NAME")
def import_module(frame: Frame, instruction: Instruction) -> None:
    level, names = frame.pop(2)
    frame.stack.append(
        frame.world.call(__import__, instruction.value, frame.globals, None, names, level)
    )


@handles("IMPORT_FROM")
def import_name(frame: Frame, instruction: Instruction) -> None:
    value = frame.world.call(getattr, frame.stack[-1], instruction.value, MISSING)
    if value is MISSING:
        raise ImportError(f"cannot import name {instruction.value!r}")
    frame.stack.append(value)
