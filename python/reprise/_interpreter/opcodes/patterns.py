"""The `match` statement."""

import itertools
from typing import Any

from reprise._interpreter.bytecode import Instruction, handles
from reprise._interpreter.frame import MISSING, Frame

# Bits of a class's flags.
_MATCHES_AS = {"MATCH_SEQUENCE": 1 << 5, "MATCH_MAPPING": 1 << 6}
_MATCHES_SELF = 1 << 22


@handles(*_MATCHES_AS)
def match_container(frame: Frame, instruction: Instruction) -> None:
    flags = frame.world.call(type, frame.stack[-1]).__flags__
    frame.stack.append(bool(flags & _MATCHES_AS[instruction.name]))


@handles("GET_LEN")
def push_length(frame: Frame, _: Instruction) -> None:
    frame.stack.append(frame.world.call(len, frame.stack[-1]))


def _push_if_all_found(frame: Frame, values: Any) -> None:
    found = []
    for value in values:
        if value is MISSING:
            return frame.stack.append(None)
        found.append(value)
    return frame.stack.append(tuple(found))


@handles("MATCH_KEYS")
def match_keys(frame: Frame, _: Instruction) -> None:
    get = frame.world.call(getattr, frame.stack[-2], "get")
    _push_if_all_found(frame, (frame.world.call(get, key, MISSING) for key in frame.stack[-1]))


@handles("MATCH_CLASS")
def match_class(frame: Frame, instruction: Instruction) -> None:
    world, count = frame.world, instruction.arg
    subject, cls, keywords = frame.pop(3)
    if not world.call(isinstance, subject, cls):
        return frame.stack.append(None)
    names = world.call(getattr, cls, "__match_args__", ())[:count] if count else ()
    itself = [subject] if count and not names and cls.__flags__ & _MATCHES_SELF else []
    if len(itself) + len(names) < count:
        raise TypeError(f"{cls.__name__}() accepts fewer than {count} positional sub-patterns")
    attributes = (world.call(getattr, subject, name, MISSING) for name in (*names, *keywords))
    return _push_if_all_found(frame, itertools.chain(itself, attributes))
