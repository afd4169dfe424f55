"""Python values as JSON, for saved recordings."""

import ast
import enum
import functools
import hashlib
import sys
import types
from typing import Any

import numpy as np

from reprise import _core
from reprise._bfloat16 import bfloat16, holds_bfloat16, rounded
from reprise._interpreter import MISSING
from reprise._kernel import Launchable
from reprise._values import CACHED_FUNCTION, NATIVE_METHODS, is_annotation, is_plain_class

_NAMED: Any = (type, types.BuiltinFunctionType, CACHED_FUNCTION, type(np.sum), *NATIVE_METHODS)


class NoLiteralError(Exception):
    """A file cannot hold the value, or this process cannot make it again."""


def encode(value: Any) -> Any:
    """Classes, functions and enumerators go by their names."""
    cls = type(value)
    if value is None or cls in (bool, str):
        return value
    if cls in (int, bytes, types.EllipsisType):
        return ["literal", "..." if value is Ellipsis else repr(value)]
    if cls in (float, complex):
        return [cls.__name__, repr(value)]
    if cls in (tuple, frozenset):
        return [cls.__name__, *map(encode, value)]
    if cls in (slice, range):
        return [cls.__name__, *map(encode, (value.start, value.stop, value.step))]
    if isinstance(value, np.generic) and is_plain_class(cls):
        if holds_bfloat16(value):
            return ["bfloat16", repr(float(value))]
        return ["numpy", value.dtype.str, value.tobytes().hex()]
    if isinstance(value, np.dtype) and value == bfloat16:
        return ["bfloat16"]
    if isinstance(value, np.dtype) and value.names is None:
        return (
            ["dtype", value.str]
            if value.subdtype is None
            else ["dtype", *map(encode, value.subdtype)]
        )
    if isinstance(value, np.dtype):
        formats, offsets = zip(*(value.fields[name][:2] for name in value.names), strict=True)  # type: ignore[index,union-attr]
        return ["record", encode(value.names), encode(formats), encode(offsets), value.itemsize]
    if isinstance(value, enum.Enum) and value.name in cls.__members__:
        return ["global", cls.__module__, f"{cls.__qualname__}.{value.name}"]
    if issubclass(cls, type | types.FunctionType) and "<" not in value.__qualname__:
        return ["global", value.__module__, value.__qualname__]
    raise NoLiteralError(f"a {cls.__name__}")


def decode(data: Any) -> Any:
    """The inverse of `encode`. It imports nothing."""
    match data:
        case None | bool() | str():
            return data
        case ["literal", text]:
            return ast.literal_eval(text)
        case ["float" | "complex" as name, text]:
            return float(text) if name == "float" else complex(text)
        case ["tuple" | "frozenset" as name, *items]:
            return (tuple if name == "tuple" else frozenset)(map(decode, items))
        case ["slice" | "range" as name, *bounds]:
            return (slice if name == "slice" else range)(*map(decode, bounds))
        case ["numpy", dtype, contents]:
            return (
                np.frombuffer(bytes.fromhex(contents), dtype)[0]
                if contents
                else np.dtype(dtype).type()
            )
        case ["bfloat16"]:
            return bfloat16
        case ["bfloat16", text]:
            return rounded(float(text))[()]
        case ["dtype", dtype]:
            return np.dtype(dtype)
        case ["dtype", base, shape]:
            return np.dtype((decode(base), decode(shape)))
        case ["record", *parts]:
            keys = ("names", "formats", "offsets", "itemsize")
            return np.dtype(dict(zip(keys, map(decode, parts), strict=True)))  # type: ignore[call-overload]
        case ["global", module, name]:
            try:
                return functools.reduce(getattr, name.split("."), sys.modules[module])
            except (KeyError, AttributeError):
                raise NoLiteralError(f"{module}.{name}, which has not been imported") from None
    raise ValueError(f"{data!r} is not a value")


def fingerprint(value: Any) -> str:
    """Text that the same value has in another process too. None of its code runs."""
    cls = type(value)
    if value is MISSING:
        return "absent"
    if cls in (tuple, frozenset):
        items = list(map(fingerprint, value))
        return f"({', '.join(items if cls is tuple else sorted(items))})"
    if is_plain_class(cls) or cls is slice or is_annotation(value):
        return repr(value)
    if isinstance(value, enum.Enum):
        return f"{cls.__qualname__}.{value.name}"
    if isinstance(value, Launchable):
        return f"the kernel {value.name} {_digest(value._remake.args)}"
    if cls is types.FunctionType:
        return fingerprint(value.__code__)
    if cls is types.CodeType:
        name = getattr(value, "co_qualname", value.co_name)
        # Only their code tells lambdas apart.
        parts = (value.co_code, value.co_names, fingerprint(value.co_consts))
        return f"{name} {_digest(parts)}" if value.co_name == "<lambda>" else name
    if isinstance(value, _NAMED):
        return str(value.__qualname__)
    if isinstance(value, _core.Dispatcher):
        return fingerprint(value.__wrapped__)  # type: ignore[attr-defined]
    if isinstance(value, types.ModuleType | np.ufunc):
        return value.__name__
    return f"a {cls.__qualname__}"


def has_fingerprint(value: Any) -> bool:
    """Whether that tells it from others of its class."""
    if type(value) in (tuple, frozenset):
        return all(map(has_fingerprint, value))
    if isinstance(value, _core.Dispatcher):
        return has_fingerprint(value.__wrapped__)  # type: ignore[attr-defined]
    return fingerprint(value) != f"a {type(value).__qualname__}"


def _digest(parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:12]
