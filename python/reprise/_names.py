"""What a function's bytecode names, and which of those values can steer what it does."""

import dis
import functools
import types
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_VARIABLE_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
# Methods of the built-in containers that tell their caller nothing.
_ADDERS = ("add", "append", "appendleft", "extend")
_PROBES = {"getattr", "hasattr"}
_WHOLE_READS = {"vars", "asdict", "astuple", "__dict__"}


class Names(NamedTuple):
    variables: list[str]  # Global ones.
    attributes: set[str]  # Those that it loads.
    assigned: set[str]  # Attributes too.
    modules: set[str]  # Those that it imports.
    # The variables and attributes that it does more with than add to.
    used: set[str]
    # Whether it may ask if an attribute exists, and whether it may read them all at once.
    probes: bool
    reads_whole: bool


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from (each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _is_in_place(instruction: dis.Instruction) -> bool:
    is_binary = instruction.opname == "BINARY_OP"
    return instruction.opname.startswith("INPLACE_") or (is_binary and "=" in instruction.argrepr)


def _is_subscript(instruction: dis.Instruction) -> bool:
    is_binary = instruction.opname == "BINARY_OP"
    return instruction.opname == "BINARY_SUBSCR" or (is_binary and instruction.argrepr == "[]")


def _only_adds(instructions: Sequence[dis.Instruction], load: int) -> bool:
    """Whether the loaded value is the `v` of `v += x`, `v[k] += x`, `v[k] = x` or `v.append(x)`.

    `v` may have more subscripts. This follows the height of the stack to what takes `v` off it.
    """
    height, is_augmented = 1, False
    for index in range(load + 1, len(instructions)):
        instruction = instructions[index]
        if instruction.opcode in _JUMPS:
            break
        if height == 1 and instruction.opname in _ATTRIBUTE_LOADS:
            return instruction.argval in _ADDERS
        is_augmented |= _is_in_place(instruction)
        height += dis.stack_effect(instruction.opcode, instruction.arg)
        if height > 1 or (height == 1 and _is_subscript(instruction)):
            continue
        if instruction.opname == "STORE_SUBSCR":
            return height == (0 if is_augmented else -1)
        return height == 1 and _is_in_place(instruction)
    return False


@functools.lru_cache(maxsize=1024)
def names_in(code: types.CodeType) -> Names:
    instructions = list(_instructions(code))

    def operands(*opnames: str) -> list[str]:
        found = (each.argval for each in instructions if each.opname in opnames)
        return [name for name in found if isinstance(name, str)]

    variables = operands(*_VARIABLE_LOADS)
    attributes = set(operands(*_ATTRIBUTE_LOADS))
    used = {
        each.argval
        for index, each in enumerate(instructions)
        if each.opname in (*_VARIABLE_LOADS, *_ATTRIBUTE_LOADS, "LOAD_DEREF")
        and not _only_adds(instructions, index)
    }
    probes = not _PROBES.isdisjoint(variables)
    texts = set(operands("LOAD_CONST") if probes else ())
    matches_class = any(each.opname == "MATCH_CLASS" for each in instructions)
    return Names(
        variables,
        attributes | texts,
        set(operands("STORE_ATTR", "DELETE_ATTR")),
        set(operands("IMPORT_NAME")),
        used | texts,
        probes,
        matches_class or not _WHOLE_READS.isdisjoint(used),
    )
