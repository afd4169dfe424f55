"""Making functions, calling them and returning."""

import types
from typing import Any

from reprise._interpreter.bytecode import VERSION, Instruction, handles
from reprise._interpreter.frame import MISSING, Frame, Pause


def call(frame: Frame, callee: list[Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
    """`callee` has the function, and padding or its first argument."""
    function, *args = [each for each in callee if each is not MISSING] + args
    if not args and not kwargs:
        # These look at the calling frame.
        if function is globals:
            return frame.globals
        if function is locals or function is vars:
            values = ((name, _value_of(frame, name)) for name in frame.names)
            return {name: value for name, value in values if value is not MISSING}
        if function is super and "__class__" in frame.names and frame.code.co_argcount:
            args = [_value_of(frame, "__class__"), _value_of(frame, frame.names[0])]
    return frame.world.call(function, *args, **kwargs)


def _value_of(frame: Frame, name: str) -> Any:
    value = frame.variables[frame.names.index(name)]
    is_shared = name in frame.code.co_cellvars or name in frame.code.co_freevars
    return frame.world.load_cell(value, name) if is_shared else value


@handles("KW_NAMES")
def name_keywords(frame: Frame, instruction: Instruction) -> None:
    frame.keywords = frame.code.co_consts[instruction.arg]


@handles("CALL", "CALL_KW", "CALL_METHOD", "CALL_FUNCTION", "CALL_FUNCTION_KW")
def call_directly(frame: Frame, instruction: Instruction) -> None:
    names = frame.stack.pop() if instruction.name.endswith("KW") else frame.keywords
    frame.keywords = ()
    kwargs = dict(zip(names, frame.pop(len(names)), strict=True))
    args = frame.pop(instruction.arg - len(names))
    callee = frame.pop(1 if "FUNCTION" in instruction.name else 2)
    frame.stack.append(call(frame, callee, args, kwargs))


@handles("CALL_FUNCTION_EX")
def call_with_stars(frame: Frame, instruction: Instruction) -> None:
    kwargs = frame.stack.pop() if VERSION >= (3, 14) or instruction.arg & 1 else MISSING
    args = list(frame.world.iterate(frame.stack.pop()))
    callee = frame.pop(2 if VERSION >= (3, 11) else 1)
    frame.stack.append(call(frame, callee, args, {} if kwargs is MISSING else kwargs))


def _set_part(function: types.FunctionType, flag: int, value: Any) -> None:
    names = {1: "__defaults__", 2: "__kwdefaults__", 4: "__annotations__", 16: "__annotate__"}
    if flag == 4 and isinstance(value, tuple):
        value = dict(zip(value[::2], value[1::2], strict=True))
    if flag in names:
        setattr(function, names[flag], value)


@handles("MAKE_FUNCTION")
def make_function(frame: Frame, instruction: Instruction) -> None:
    code, *qualified_name = frame.pop(1 if VERSION >= (3, 11) else 2)
    cells = frame.stack[-1] if code.co_freevars else None
    function = types.FunctionType(code, frame.globals, closure=cells)
    for name in qualified_name:
        function.__qualname__ = name
    for flag in (8, 4, 2, 1):
        if instruction.arg & flag:
            _set_part(function, flag, frame.stack.pop())
    frame.stack.append(function)


@handles("SET_FUNCTION_ATTRIBUTE")
def set_function_part(frame: Frame, instruction: Instruction) -> None:
    _set_part(frame.stack[-1], instruction.arg, frame.stack.pop(-2))


@handles("RETURN_VALUE", "RETURN_CONST")
def return_value(frame: Frame, instruction: Instruction) -> Pause:
    if instruction.name == "RETURN_CONST":
        frame.stack.append(instruction.value)
    return Pause.RETURN
