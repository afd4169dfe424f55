"""Runs a frozen function's body on the caller's own objects, as a plain call does.

A body may also use what only an `Array` has, such as `width`, on other libraries' arrays. Python
cannot give those new attributes, so a body that may do that is interpreted.
"""

import collections
import functools
import itertools
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from reprise import _control, _core
from reprise._core import Array
from reprise._frameworks import is_tensor
from reprise._interpreter import World, can_run
from reprise._recipe import fields_of
from reprise._values import is_mutable_class, is_value

# What an Array has, and another library's array may lack.
ARRAY_ATTRIBUTES = {*"width read_only numpy wait view permute dtype device item".split()}
# Of those, the ones that NumPy's arrays lack or have in another form.
_TELLING = {"width", "read_only", "numpy", "wait", "view", "permute"}
# Code that names these may need a frame of CPython's.
_NEED_FRAMES = {"breakpoint", "set_trace", "exec", "eval", "dir", "_getframe", "currentframe"}
# How many objects a search for arrays looks at, in all and in one container.
_MOST_SEARCHED, _MOST_ITEMS = 4096, 256


def is_foreign(value: Any) -> bool:
    """Whether it is another library's array."""
    return type(value) is not Array and _core.is_any_array(value)


def means_array_view(array: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether a call of another library's `view` is meant for `Array.view`."""
    if "offset" in kwargs or "width" in kwargs:
        return True
    return not is_tensor(array) and len(args) == 2 and not isinstance(args[1], type)


def arrays_in(roots: Iterable[Any]) -> Iterator[Any]:
    """The arrays near the top of some containers and objects, nearest first."""
    pending = collections.deque(roots)
    seen: set[int] = set()
    while pending and len(seen) < _MOST_SEARCHED:
        value = pending.popleft()
        cls = type(value)
        if id(value) in seen or is_value(value, depth=0):
            continue
        seen.add(id(value))
        parts: Iterable[Any] = ()
        if _core.is_any_array(value):
            yield value
        elif issubclass(cls, list | tuple):
            parts = list.__iter__(value) if issubclass(cls, list) else tuple.__iter__(value)
        elif issubclass(cls, dict):
            parts = dict.values(value)
        elif cls is types.MethodType:
            parts = [value.__self__]
        elif is_mutable_class(cls) or cls is types.SimpleNamespace:
            parts = fields_of(value).values()
        pending += itertools.islice(parts, _MOST_ITEMS)


def device_of(roots: Iterable[Any]) -> str:
    """Where the first array among them is, or else the default device."""
    for array in arrays_in(roots):
        if isinstance(array, Array):
            return array.device
        if _core.has_buffer(array) and not hasattr(array, "__cuda_array_interface__"):
            return "cpu"
        kind, ordinal = array.__dlpack_device__()
        return f"cuda:{ordinal}" if kind in (2, 13) else "cpu"  # DLPack's CUDA and managed memory.
    return _core.default_device()


def _view(array: Any, *args: Any, **kwargs: Any) -> Any:
    holder = _core.import_array(array) if means_array_view(array, args, kwargs) else array
    return holder.view(*args, **kwargs)


def _names_in(code: types.CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*inner)


class Lenient(World):
    """Plain Python, except that every array has an Array's attributes.

    Attributes:
        may_be_needed: Whether any code that it has run names such an attribute.
    """

    def __init__(self) -> None:
        super().__init__()
        self.may_be_needed = False

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if function is getattr and len(args) == 2 and args[1] in ARRAY_ATTRIBUTES:
            holder, name = args
            if is_foreign(holder) and name == "view":
                return functools.partial(_view, holder)
            if is_foreign(holder) and not hasattr(holder, name):
                return getattr(_core.import_array(holder), name)
        if isinstance(function, functools.partial):
            return self.call(function.func, *function.args, *args, **function.keywords | kwargs)
        if type(function) is types.MethodType:
            return self.call(function.__func__, function.__self__, *args, **kwargs)
        if type(function) is types.FunctionType:
            return self._call_function(function, args, kwargs)
        hook = type(function).__call__ if callable(function) else None
        if type(hook) is types.FunctionType:
            return self._call_function(hook, (function, *args), kwargs)
        return self._call_natively(function, args, kwargs)

    def _call_function(
        self, function: types.FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        code = function.__code__
        package = str(function.__globals__.get("__name__")).partition(".")[0]
        if function in (_control.while_loop, _control.repeat, _control.cond):
            args = tuple(map(self._interpreted, args))
            kwargs = {name: self._interpreted(each) for name, each in kwargs.items()}
        if package in sys.stdlib_module_names or package in ("numpy", "reprise"):
            return self._call_natively(function, args, kwargs)
        given = [*args, *kwargs.values()]
        is_inner = bool(self.frames) and code in self.frames[-1].code.co_consts
        if not (is_inner or code.co_freevars or any(map(is_foreign, arrays_in(given)))):
            return self._call_natively(function, args, kwargs)
        names = _names_in(code)
        self.may_be_needed |= not names.isdisjoint(_TELLING)
        # A debugger has to see the frames.
        is_watched = sys.gettrace() is not None and not any(
            map(is_foreign, arrays_in(each for each in given if not is_foreign(each)))
        )
        if can_run(code) and names.isdisjoint(_NEED_FRAMES) and not is_watched:
            return self.run(function, args, kwargs)
        args = tuple(_with_attributes(names, each) for each in args)
        kwargs = {name: _with_attributes(names, each) for name, each in kwargs.items()}
        return self._call_natively(function, args, kwargs)

    def _interpreted(self, value: Any) -> Any:
        return functools.partial(self.call, value) if callable(value) else value

    def _call_natively(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.handled is None:
            return function(*args, **kwargs)
        # So that `sys.exc_info` has it.
        traceback = self.handled.__traceback__
        try:
            raise self.handled
        except BaseException as error:
            error.__traceback__ = traceback
            return function(*args, **kwargs)


def _with_attributes(names: set[str], value: Any) -> Any:
    """For code that cannot be interpreted: an Array, if it may need one."""
    if not is_foreign(value):
        return value
    # Unlike NumPy's, a tensor's `view` is commonly meant as it is.
    own = {"view", "numpy", "permute"} if is_tensor(value) else set()
    return value if names.isdisjoint(_TELLING - own) else _core.import_array(value)


class Body:
    """Calls a function, and learns whether that takes the interpreter."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._is_lenient: bool | None = None

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = [*args, *kwargs.values()]
        # New arrays go where they would in a recording.
        stream = _core.current_stream(device_of(given))
        stream.enter()
        try:
            if self._is_lenient is False or not any(map(is_foreign, arrays_in(given))):
                return self._function(*args, **kwargs)
            world = Lenient()
            result = world.call(self._function, *args, **kwargs)
            self._is_lenient = self._is_lenient or world.may_be_needed
            return result
        except AttributeError as error:
            if error.name in _TELLING:
                self._is_lenient = True
            raise
        finally:
            stream.leave()
