"""Attributes, operators and subscripts."""

import operator
from typing import Any

from reprise._interpreter.bytecode import Instruction, handles
from reprise._interpreter.frame import MISSING, Frame
from reprise._interpreter.opcodes.functions import call

_ARITHMETIC = {
    **{"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod"},
    **{"**": "pow", "@": "matmul", "<<": "lshift", ">>": "rshift"},
    **{"&": "and", "|": "or", "^": "xor"},
}
_OPERATORS = {
    **{symbol: getattr(operator, f"__{name}__") for symbol, name in _ARITHMETIC.items()},
    **{f"{symbol}=": getattr(operator, f"__i{name}__") for symbol, name in _ARITHMETIC.items()},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"==": operator.eq, "!=": operator.ne, "[]": operator.getitem},
}


def calls(name: str, function: Any, operands: int) -> None:
    """Registers an opcode that replaces its operands by the function's result."""

    @handles(name)
    def apply(frame: Frame, _: Instruction) -> None:
        frame.stack.append(frame.world.call(function, *frame.pop(operands)))


@handles("LOAD_ATTR", "LOAD_METHOD")
def load_attribute(frame: Frame, instruction: Instruction) -> None:
    frame.stack.append(frame.world.call(getattr, frame.stack.pop(), instruction.value))
    if instruction.effect == 1:
        frame.stack.append(MISSING)


@handles("LOAD_SUPER_ATTR")
def load_inherited_attribute(frame: Frame, instruction: Instruction) -> None:
    function, *args = frame.pop(3)
    proxy = call(frame, [function], args if instruction.arg & 2 else [], {})
    frame.stack.append(frame.world.call(getattr, proxy, instruction.value))
    if instruction.arg & 1:
        frame.stack.append(MISSING)


@handles("STORE_ATTR")
def store_attribute(frame: Frame, instruction: Instruction) -> None:
    value, holder = frame.pop(2)
    frame.world.call(setattr, holder, instruction.value, value)


@handles("DELETE_ATTR")
def delete_attribute(frame: Frame, instruction: Instruction) -> None:
    frame.world.call(delattr, frame.stack.pop(), instruction.value)


calls("UNARY_POSITIVE", operator.pos, 1)
calls("UNARY_NEGATIVE", operator.neg, 1)
calls("UNARY_INVERT", operator.invert, 1)
calls("UNARY_NOT", operator.not_, 1)
calls("TO_BOOL", bool, 1)
calls("BINARY_SUBSCR", operator.getitem, 2)
calls("LIST_TO_TUPLE", tuple, 1)
calls("FORMAT_SIMPLE", format, 1)
calls("FORMAT_WITH_SPEC", format, 2)


@handles("BINARY_OP", "COMPARE_OP")
def binary(frame: Frame, instruction: Instruction) -> None:
    symbol = instruction.text if instruction.name == "BINARY_OP" else instruction.value
    frame.stack.append(frame.world.call(_OPERATORS[symbol], *frame.pop(2)))


@handles("IS_OP")
def identical(frame: Frame, instruction: Instruction) -> None:
    frame.stack.append(frame.world.call(operator.is_, *frame.pop(2)) != bool(instruction.arg))


@handles("CONTAINS_OP")
def contains(frame: Frame, instruction: Instruction) -> None:
    item, holder = frame.pop(2)
    frame.stack.append(frame.world.call(operator.contains, holder, item) != bool(instruction.arg))


@handles("STORE_SUBSCR")
def store_item(frame: Frame, _: Instruction) -> None:
    value, holder, key = frame.pop(3)
    frame.world.call(operator.setitem, holder, key, value)


@handles("DELETE_SUBSCR")
def delete_item(frame: Frame, _: Instruction) -> None:
    frame.world.call(operator.delitem, *frame.pop(2))


@handles("BINARY_SLICE")
def load_slice(frame: Frame, _: Instruction) -> None:
    holder, start, stop = frame.pop(3)
    frame.stack.append(frame.world.call(operator.getitem, holder, slice(start, stop)))


@handles("STORE_SLICE")
def store_slice(frame: Frame, _: Instruction) -> None:
    value, holder, start, stop = frame.pop(4)
    frame.world.call(operator.setitem, holder, slice(start, stop), value)


@handles("CALL_INTRINSIC_1")
def intrinsic(frame: Frame, instruction: Instruction) -> None:
    functions = {"INTRINSIC_UNARY_POSITIVE": operator.pos, "INTRINSIC_LIST_TO_TUPLE": tuple}
    if instruction.text in functions:
        frame.stack.append(frame.world.call(functions[instruction.text], frame.stack.pop()))
    # The generator that runs the frame turns StopIteration into an error by itself.
    elif instruction.text != "INTRINSIC_STOPITERATION_ERROR":
        frame.world.give_up(f"uses a statement that compiles to {instruction.text}")
