"""Calls of registered functions."""

import contextlib
import ctypes
import dataclasses
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from reprise import _control, _core, _errors, _numbers, _ops
from reprise._core import Array
from reprise._errors import ArgumentError, TypeMismatchError, UnavailableError
from reprise._types import DTYPES, ArrayLike, SizeLike, checked_text

# As rp_access.
_READ, _WRITE, _UPDATE, _RETURN = range(4)
_EXTRAS = ("attributes", "scratch", "stream")
_ALIGNMENT = 16


class Written:
    """An argument of `call` that the function writes."""

    _access: ClassVar[int]

    def __init__(self, array: ArrayLike) -> None:
        self.array = array


class Write(Written):
    """Marks an array of which the function writes every element, before it reads it."""

    _access = _WRITE


class Update(Written):
    """Marks an array of which the function may read and write any elements."""

    _access = _UPDATE


class Return(Written):
    """Marks an array that stands for one which the function returns."""

    _access = _RETURN


def _version(version: int) -> int:
    if not isinstance(version, int) or not 0 <= version < 2**32:
        raise ArgumentError(f"the version must be an int of 32 bits with no sign, not {version!r}")
    return version


def call(
    name: str,
    /,
    *args: Any,
    version: int = 0,
    attributes: bytes = b"",
    scratch_bytes: SizeLike | None = None,
    takes_strides: bool = False,
    may_overlap: bool = False,
    needs: str | Sequence[str] = (),
    label: str | None = None,
) -> Any:
    """Runs the function that is registered as `name` for the arrays' device.

    An argument is an array that it reads, a number, a size, None, or an array in `Write`, `Update`
    or `Return`. Those last arrays are the result: None, the one, or a tuple.

    Args:
        attributes: Any bytes, which are the same in every replay.
        scratch_bytes: How much working memory the function gets.
        takes_strides: It follows strides. Otherwise every array reaches it contiguous.
        may_overlap: An array that it writes may overlap other arguments.
        needs: The libraries that it needs, for `reprise inspect` and for errors.
    """
    if not isinstance(attributes, bytes):
        raise TypeMismatchError(f"attributes must be bytes, not {type(attributes).__name__}")
    return _core.call(
        checked_text("the name", name),
        [each.array if isinstance(each, Written) else each for each in args],
        [each._access if isinstance(each, Written) else _READ for each in args],
        _version(version),
        attributes,
        scratch_bytes,
        bool(takes_strides),
        bool(may_overlap),
        checked_text("needs", needs if isinstance(needs, str) else ", ".join(needs)),
        label,
    )


def scalar(type_code: int, bits: bytes) -> Any:
    return np.frombuffer(bits, DTYPES[type_code])[0]


@contextlib.contextmanager
def _outside_any_trace() -> Iterator[None]:
    """The function may itself call frozen functions, while its caller records."""
    states = [vars(each) for each in (_numbers.current, _control.nesting)]
    outer = [each.copy() for each in states]
    for state in states:
        state.clear()
    try:
        yield
    finally:
        for state, saved in zip(states, outer, strict=True):
            state.clear()
            state.update(saved)


@contextlib.contextmanager
def _finishing(stream: "_core.Stream") -> Iterator[None]:
    """Waits for the function's work on a GPU, so that an error there is the replay's too."""
    try:
        yield
    except BaseException:
        with contextlib.suppress(_errors.Error):
            stream.wait()
        raise
    if stream.device != "cpu":
        stream.wait()


@dataclasses.dataclass
class _Stretch:
    """Addresses that some arguments share, with the places of those."""

    begin: int
    end: int
    places: list[int]


def _stretches(views: dict[int, Any]) -> list[_Stretch]:
    bounds = []
    for place, view in views.items():
        reaches = [(n - 1) * step for n, step in zip(view.shape, view.strides, strict=True)]
        begin = view.ctypes.data + sum(each for each in reaches if each < 0)
        end = begin + sum(map(abs, reaches)) + view.itemsize
        bounds.append((begin, end, place) if view.size else (0, 0, place))
    found: list[_Stretch] = []
    for begin, end, place in sorted(bounds):
        if found and begin < found[-1].end:
            found[-1].end = max(found[-1].end, end)
            found[-1].places.append(place)
        else:
            found.append(_Stretch(begin, end, [place]))
    return found


def _host_copies(args: list[tuple[Any, int]]) -> list[Any]:
    """Python code may keep what it is given, and a traceback does, so it gets no bare memory.

    The copies of arrays that overlap a written one overlap in the same way.
    """
    given = [arg for arg, _ in args]
    views = {place: arg.numpy() for place, arg in enumerate(given) if isinstance(arg, Array)}
    for stretch in _stretches(views):
        is_shared = len(stretch.places) > 1 and any(args[k][1] != _READ for k in stretch.places)
        begin = stretch.begin - stretch.begin % _ALIGNMENT
        memory = np.zeros(stretch.end - begin if is_shared else 0, np.uint8)
        for place in stretch.places:
            view, access = views[place], args[place][1]
            given[place] = copy = (
                np.ndarray(view.shape, view.dtype, memory, view.ctypes.data - begin, view.strides)
                if is_shared
                else np.zeros(view.shape, view.dtype)
            )
            if access != _WRITE:
                copy[...] = view
            copy.flags.writeable = access != _READ
    return given


def _store(results: Any, declared: list[Array], given: list[Any]) -> None:
    if not declared:
        if results is not None and not any(results is each for each in given):
            raise TypeMismatchError("it returns a value, but no argument is an rp.Return")
        return
    several = results if isinstance(results, tuple) else (results,)
    if results is None or len(several) != len(declared):
        raise TypeMismatchError(f"it must return {len(declared)} of its own arrays")
    for result, out in zip(several, declared, strict=True):
        array = _core.import_array(np.asarray(result) if np.isscalar(result) else result)
        if array.dtype != out.dtype or (array.shape or (1,)) != (out.shape or (1,)):
            raise TypeMismatchError(
                f"it returns {array.dtype} of shape {array.shape} for an rp.Return of {out.dtype} "
                f"and shape {out.shape}"
            )
        _ops.copy(array, out)


class _Function:
    """Calls a Python function with one frame."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._extras: list[str] = []
        with contextlib.suppress(ValueError):  # Some native functions have no signature.
            self._extras = [
                name
                for name, each in inspect.signature(function).parameters.items()
                if each.kind is each.KEYWORD_ONLY and name in _EXTRAS
            ]

    def __call__(
        self,
        args: list[Any],
        accesses: list[int],
        attributes: bytes,
        scratch: Array,
        stream: "_core.Stream",
    ) -> bytes | None:
        stream.enter()
        try:
            with _outside_any_trace(), _finishing(stream):
                self._run(list(zip(args, accesses, strict=True)), attributes, scratch, stream)
        except BaseException as error:
            _errors.raised.error = error
            return f"{type(error).__name__}: {error}".encode(errors="backslashreplace")
        finally:
            stream.leave()
        return None

    def _run(
        self, args: list[tuple[Any, int]], attributes: bytes, scratch: Array, stream: "_core.Stream"
    ) -> None:
        is_on_host = stream.device == "cpu"
        passed = [(arg, access) for arg, access in args if access != _RETURN]
        given = _host_copies(passed) if is_on_host else [arg for arg, _ in passed]
        extras = {"attributes": attributes, "stream": stream.native}
        if "scratch" in self._extras:
            extras["scratch"] = np.zeros(scratch.shape, scratch.dtype) if is_on_host else scratch
        results = self.function(*given, **{name: extras[name] for name in self._extras})
        _store(results, [arg for arg, access in args if access == _RETURN], given)
        for (arg, access), copy in zip(passed, given, strict=True):
            if access != _READ and copy is not arg:
                arg.numpy()[...] = copy


_functions: dict[tuple[str, int, str], _Function] = {}


def register_call(
    name: str, function: Callable[..., Any], *, version: int = 0, platform: str = "cpu"
) -> None:
    """Makes a Python function the one that `call` runs, for the life of the process.

    It takes the call's arguments, except those in `Return`, which it returns. Arrays are NumPy's on
    "cpu", and `Array`s that last only as long as it runs on "cuda". It also gets those of
    `attributes`, `scratch` and `stream` that it has as keyword-only parameters.

    On "cuda" it runs in every replay, which is then no graph, and the host waits for its work.
    `stream` is the handle of the current stream, where its work has to go.
    """
    if not callable(function):
        raise TypeMismatchError(f"the function must be callable, not {type(function).__name__}")
    key = (
        checked_text("the name", name),
        _version(version),
        checked_text("the platform", platform),
    )
    known = _functions.get(key)
    wrapper = known if known is not None and known.function == function else _Function(function)
    _core.register_call(*key, wrapper)
    _functions[key] = wrapper


def load_calls(path: str | os.PathLike[str]) -> None:
    """Loads a shared library, and registers the functions that its `rp_register_calls` names."""
    try:
        entry = ctypes.CDLL(os.path.abspath(path)).rp_register_calls
    except (OSError, AttributeError) as error:
        raise UnavailableError(f"cannot load the calls: {error}") from None
    _core.register_library(ctypes.cast(entry, ctypes.c_void_p).value or 0)
