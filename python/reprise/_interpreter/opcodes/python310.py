"""The instructions that only CPython 3.10 has, or that differ there."""

import operator

from reprise._interpreter.bytecode import Instruction, handles
from reprise._interpreter.frame import Frame
from reprise._interpreter.opcodes import exceptions, operators, patterns

_ARITHMETIC = {
    **{"ADD": "add", "SUBTRACT": "sub", "MULTIPLY": "mul", "MATRIX_MULTIPLY": "matmul"},
    **{"TRUE_DIVIDE": "truediv", "FLOOR_DIVIDE": "floordiv", "MODULO": "mod", "POWER": "pow"},
    **{name.upper(): name for name in ("lshift", "rshift", "and", "or", "xor")},
}
for _opcode, _name in _ARITHMETIC.items():
    operators.calls(f"BINARY_{_opcode}", getattr(operator, f"__{_name}__"), 2)
    operators.calls(f"INPLACE_{_opcode}", getattr(operator, f"__i{_name}__"), 2)

_ROTATED = {"ROT_TWO": 2, "ROT_THREE": 3, "ROT_FOUR": 4}


@handles(*_ROTATED, "ROT_N")
def rotate(frame: Frame, instruction: Instruction) -> None:
    *below, top = frame.pop(_ROTATED.get(instruction.name, instruction.arg))
    frame.stack += (top, *below)


@handles("DUP_TOP", "DUP_TOP_TWO")
def duplicate(frame: Frame, instruction: Instruction) -> None:
    frame.stack += frame.stack[-instruction.effect :]


@handles("SETUP_FINALLY")
def start_block(frame: Frame, instruction: Instruction) -> None:
    frame.blocks.append((instruction.value, len(frame.stack)))


@handles("SETUP_WITH")
def enter(frame: Frame, instruction: Instruction) -> None:
    exceptions.enter(frame, instruction)
    frame.blocks.append((instruction.value, len(frame.stack) - 1))


@handles("POP_BLOCK")
def end_block(frame: Frame, _: Instruction) -> None:
    frame.blocks.pop()


@handles("POP_EXCEPT")
def end_handler(frame: Frame, _: Instruction) -> None:
    frame.blocks.pop()
    frame.world.handled = frame.pop(3)[1]


@handles("JUMP_IF_NOT_EXC_MATCH")
def match_error(frame: Frame, instruction: Instruction) -> None:
    raised, classes = frame.pop(2)
    if not issubclass(raised, classes):
        frame.next = instruction.value


@handles("MATCH_KEYS", "MATCH_CLASS")
def match(frame: Frame, instruction: Instruction) -> None:
    is_class = instruction.name == "MATCH_CLASS"
    (patterns.match_class if is_class else patterns.match_keys)(frame, instruction)
    frame.stack.append(frame.stack[-1] is not None)


@handles("COPY_DICT_WITHOUT_KEYS")
def unmatched_entries(frame: Frame, _: Instruction) -> None:
    keys = frame.stack.pop()
    entries = frame.world.call(dict, frame.stack[-1])
    frame.stack.append({key: value for key, value in entries.items() if key not in keys})
