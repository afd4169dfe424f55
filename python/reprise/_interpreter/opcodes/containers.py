"""Building and unpacking containers, and formatting text."""

import itertools
import operator
from typing import Any

from reprise._interpreter.bytecode import Instruction, handles
from reprise._interpreter.frame import Frame

_CONVERSIONS = (None, str, repr, ascii)


@handles("BUILD_TUPLE")
def build_tuple(frame: Frame, instruction: Instruction) -> None:
    frame.stack.append(tuple(frame.pop(instruction.arg)))


@handles("BUILD_LIST")
def build_list(frame: Frame, instruction: Instruction) -> None:
    frame.stack.append(frame.pop(instruction.arg))


@handles("BUILD_SET")
def build_set(frame: Frame, instruction: Instruction) -> None:
    frame.stack.append(frame.world.call(set, frame.pop(instruction.arg)))


@handles("BUILD_MAP", "BUILD_CONST_KEY_MAP")
def build_dict(frame: Frame, instruction: Instruction) -> None:
    if instruction.name == "BUILD_MAP":
        entries = frame.pop(2 * instruction.arg)
        keys, values = entries[::2], entries[1::2]
    else:
        keys, values = frame.stack.pop(), frame.pop(instruction.arg)
    frame.stack.append(frame.world.call(dict, list(zip(keys, values, strict=True))))


@handles("BUILD_SLICE")
def build_slice(frame: Frame, instruction: Instruction) -> None:
    frame.stack.append(slice(*frame.pop(instruction.arg)))


@handles("BUILD_STRING")
def build_string(frame: Frame, instruction: Instruction) -> None:
    frame.stack.append("".join(frame.pop(instruction.arg)))


_ADDERS: dict[str, Any] = {
    "LIST_APPEND": list.append,
    "LIST_EXTEND": list.extend,
    "SET_ADD": set.add,
    "SET_UPDATE": set.update,
    "MAP_ADD": operator.setitem,
    "DICT_UPDATE": dict.update,
}


@handles(*_ADDERS)
def add_to_container(frame: Frame, instruction: Instruction) -> None:
    operands = frame.pop(-instruction.effect)
    frame.world.call(_ADDERS[instruction.name], frame.stack[-instruction.arg], *operands)


@handles("DICT_MERGE")
def add_keywords(frame: Frame, instruction: Instruction) -> None:
    added = frame.world.call(dict, frame.stack.pop())
    keywords = frame.stack[-instruction.arg]
    for name in keywords.keys() & added.keys():
        raise TypeError(f"got multiple values for keyword argument {name!r}")
    keywords.update(added)


@handles("UNPACK_SEQUENCE")
def unpack(frame: Frame, instruction: Instruction) -> None:
    count = instruction.arg
    items = list(itertools.islice(frame.world.iterate(frame.stack.pop()), count + 1))
    if len(items) > count:
        raise ValueError(f"too many values to unpack (expected {count})")
    if len(items) < count:
        raise ValueError(f"not enough values to unpack (expected {count}, got {len(items)})")
    frame.stack += reversed(items)


@handles("UNPACK_EX")
def unpack_with_rest(frame: Frame, instruction: Instruction) -> None:
    after, before = divmod(instruction.arg, 256)
    items = list(frame.world.iterate(frame.stack.pop()))
    end = len(items) - after
    if end < before:
        raise ValueError(
            f"not enough values to unpack (expected at least {before + after}, got {len(items)})"
        )
    frame.stack += reversed([*items[:before], items[before:end], *items[end:]])


@handles("CONVERT_VALUE")
def convert(frame: Frame, instruction: Instruction) -> None:
    frame.stack.append(frame.world.call(_CONVERSIONS[instruction.arg], frame.stack.pop()))


@handles("FORMAT_VALUE")
def format_value(frame: Frame, instruction: Instruction) -> None:
    value, *spec = frame.pop(2 if instruction.arg & 4 else 1)
    if conversion := _CONVERSIONS[instruction.arg & 3]:
        value = frame.world.call(conversion, value)
    frame.stack.append(frame.world.call(format, value, *spec))
