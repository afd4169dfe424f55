"""The world that a body is recorded in."""

import os
import sys
import sysconfig
import types
import weakref
from collections.abc import Generator, Iterator
from typing import Any, NoReturn

from reprise import _core
from reprise._errors import CancelledError, Cause, Error, LimitError, SizeOverflowError, StateError
from reprise._interpreter import MISSING, Frame, Stop, World
from reprise._steps import Access, Step
from reprise._trace import attributes, contents, pausing
from reprise._trace.host import Host, Where
from reprise._trace.inputs import Inputs
from reprise._trace.models import METHODS, model_of, model_of_method
from reprise._trace.state import State
from reprise._values import NATIVE_METHODS, is_unique

# Where code is not the caller's own.
_INSTALLED = (
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
    os.path.dirname(_core.__file__),
    "<frozen",
)


class Unrepeatable(Stop):
    """The body does what a replay can neither check nor repeat.

    Attributes:
        reason: What that is, and where.
        place: The line alone.
        error: The error that it met, if that is the reason.
    """

    def __init__(self, reason: str, place: str, error: BaseException | None) -> None:
        self.reason, self.place, self.error = reason, place, error


class Refusal(Stop):
    """The call is to raise this error, and leave no effect."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


def _line_of(frame: Frame) -> str:
    name = os.path.basename(frame.code.co_filename).encode(errors="replace").decode()
    return f"{name}:{frame.line()}"


def name_of(function: Any) -> str:
    """For a message. It runs no `__getattr__`."""
    if hasattr(type(function), "__getattr__") and not issubclass(type(function), type):
        return f"a {type(function).__name__}"
    name = getattr(function, "__name__", f"a {type(function).__name__}")
    module = getattr(function, "__module__", None)
    return str(name) if module in (None, "builtins") else f"{module}.{name}"


class Trace(World):
    """One attempt to record a call.

    Attributes:
        stop: What has ended it.
        uses_sizes: Whether the path so far depends on more than the steps check.
        catches: Whether an op was issued where the body might handle its error.
        has_run_paused: Whether a paused block has done something that cannot be undone.
        body_depth: How many loops and branches the body is inside of.
        stand_ins: By id, the arrays that have stood for a loop's state.
        grad_mode: What PyTorch's was at the start, once the body has set it.
    """

    def __init__(self, device: str) -> None:
        super().__init__()
        self.state = State(self)
        self.inputs = Inputs(self, device)
        self.stop: Stop | None = None
        self.is_paused = self.has_run_paused = self.uses_sizes = self.catches = False
        self.has_wrapped_strides = False
        self.grad_mode: bool | None = None
        self.body_depth = 0
        self.stand_ins: dict[int, _core.Array] = {}
        self.host = Host(self)
        self.swaps: list[pausing.Swap] = []
        # The id of the error under way, if the plain call would meet it too. To hold the error
        # would keep its frames' variables alive.
        self._plain_error = 0
        self._generators: weakref.WeakSet[Generator[Any, Any, Any]] = weakref.WeakSet()
        # What each (class, name) resolves to.
        self.class_attributes: dict[tuple[Any, ...], Any] = {}

    def end_generators(self) -> None:
        """Runs the `finally` blocks of those that are left over, as collecting them would."""
        for generator in list(self._generators):
            generator.close()

    def close(self) -> None:
        """Lets go of the caller's objects at once."""
        for swap in self.swaps:
            swap.settle()
        vars(self).clear()
        super().__init__()
        self.stop, self.is_paused = Stop(), False

    def place_of_guard(self) -> str:
        """To be called when a size or a scalar decides something."""
        self.uses_sizes = True
        return self.where()[0]

    def where(self) -> Where:
        """The innermost line of the caller's own code, and the function that it has called."""
        if not self.frames:
            return "the end of the call", None
        own = [not each.code.co_filename.startswith(_INSTALLED) for each in self.frames]
        depth = max((depth for depth, is_own in enumerate(own) if is_own), default=0)
        called = self.frames[depth + 1 : depth + 2]
        names = (f"{each.globals.get('__name__')}.{each.code.co_name}" for each in called)
        return _line_of(self.frames[depth]), next(names, None)

    def give_up(
        self, what: str, error: BaseException | None = None, where: Where | None = None
    ) -> NoReturn:
        """Ends the trace, so that the body runs plainly. `what` completes "the body ..."."""
        place, called = where or self.where()
        through = f", through {called}," if called else ""
        self.end(Unrepeatable(f"at {place}{through} the body {what}", place, error))

    def refuse(self, error: BaseException) -> NoReturn:
        """Ends the trace, so that the call raises the error."""
        for frame in reversed(self.frames):
            error.__traceback__ = frame.traceback(error.__traceback__)
        self.end(Refusal(error))

    def end(self, stop: Stop) -> NoReturn:
        # Native code in between may swallow it.
        self.stop = self.stop or stop
        raise self.stop

    def review(self, error: BaseException) -> None:
        if self.stop is not None:
            raise self.stop
        if isinstance(error, RecursionError | MemoryError):
            self.give_up(f"meets a {type(error).__name__} when it is interpreted")
        if isinstance(error, Error) and error._cause == Cause.ARITHMETIC and not self.is_paused:
            # Python has an error of its own for it, or a complex number, or a longer integer.
            self.give_up(f"computes what a recording cannot: {error}", error)
        is_ordinary = isinstance(error, Exception | GeneratorExit | SystemExit)
        if not is_ordinary or (isinstance(error, Error) and not self.is_paused):
            self.refuse(error.with_traceback(None))
        self.as_plain(error)

    def as_plain(self, error: BaseException) -> BaseException:
        """Vouches that the plain call meets this error here. No other may leave a model."""
        self._plain_error = id(error)
        return error

    def natively(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Makes the same call as the plain one does, whose errors the body may therefore see."""
        try:
            return function(*args, **kwargs)
        except Exception as error:
            self.as_plain(error)
            raise

    def may_catch(self) -> bool:
        return any(each.may_catch() for each in self.frames)

    def note_handlers(self) -> None:
        """To be called before the body does what may fail in the middle of a replay."""
        self.catches = self.catches or self.may_catch()

    def with_ops(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Calls into Reprise. An error there drops the recording, so no handler may see it."""
        self.note_handlers()
        try:
            return function(*args, **kwargs)
        except (StateError, LimitError, CancelledError):
            raise
        except Error as error:
            if isinstance(error, SizeOverflowError) and not self.may_catch():
                raise
            self.give_up(f"meets an error only when it is recorded: {error}", error)

    @staticmethod
    def is_grad_enabled() -> bool:
        return bool(sys.modules["torch"].is_grad_enabled())

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self.stop is not None:
            raise self.stop
        if self.is_paused:
            return pausing.call(self, function, args, kwargs)
        self._plain_error = 0
        try:
            return self._follow(function, args, kwargs)
        except (Error, RecursionError, MemoryError):
            raise
        except Exception as error:
            if id(error) == self._plain_error:
                raise
            # It may come of a model's being narrower than its function.
            kind = type(error).__name__
            self.give_up(f"calls {name_of(function)} in a way that raises {kind} when recorded")

    def _follow(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        cls = type(function)
        if cls is types.FunctionType:
            if model := model_of(function):
                return model(self, function, *args, **kwargs)
            result = self.natively(self.run, function, args, kwargs)
            if type(result) is types.GeneratorType and self.state.outer(result) is None:
                self._generators.add(result)
            return result
        if cls is types.MethodType:
            receiver = attributes.field(self, function, "__self__")
            return self.call(
                attributes.field(self, function, "__func__"), receiver, *args, **kwargs
            )
        if cls in NATIVE_METHODS:
            return model_of_method(function)(self, function, *args, **kwargs)
        if issubclass(cls, _core.Dispatcher):  # Its body becomes part of this recording.
            body = self.state.constant(function.__wrapped__, function.__qualname__).value
            return self.call(body, *args, **kwargs)
        if is_unique(function) and (model := model_of(function)):
            return model(self, function, *args, **kwargs)
        if cls in (types.BuiltinFunctionType, types.MethodWrapperType) and not is_unique(function):
            receiver = attributes.field(self, function, "__self__")
            name = attributes.field(self, function, "__name__")
            for base in self.class_of(receiver).__mro__:
                if type(vars(base).get(name)) in NATIVE_METHODS:
                    return self.call(vars(base)[name], receiver, *args, **kwargs)
        hook = attributes.in_class(self, self.class_of(function), "__call__")
        if hook is MISSING:
            raise TypeError("the object is not callable")
        if type(hook) in NATIVE_METHODS and (hook.__objclass__, "__call__") not in METHODS:
            self.give_up(f"calls {name_of(function)}")
        return self.call(attributes.bind(self, hook, function, type(function)), *args, **kwargs)

    def class_of(self, value: Any) -> type:
        """`type(value)`, as the plain call would have it."""
        return attributes.class_of(self, value)

    def iterate(self, iterable: Any) -> Iterator[Any]:
        if self.is_paused:
            return iter(pausing.settle(self, iterable))  # type: ignore[no-any-return]
        return contents.iterate(self, iterable)

    def special_method(self, value: Any, name: str) -> Any:
        if self.is_paused:
            return super().special_method(value, name)
        method = attributes.special(self, value, name)
        if method is MISSING:
            self.give_up(f"uses a {self.class_of(value).__name__}, which has no {name}")
        return method

    def parts_of(self, function: Any) -> tuple[types.CodeType, dict[str, Any], tuple[Any, ...]]:
        outer, state = self.state.outer(function), self.state
        state.constant(function.__globals__, str(function.__globals__.get("__name__")))
        if outer is None:
            return super().parts_of(function)
        code = state.attribute(outer, "__code__")
        if outer.reference is not function:
            state.attribute(outer, "__globals__")
            return code, function.__globals__, state.attribute(outer, "__closure__") or ()
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            state.constant(cell, name)
        return code, function.__globals__, function.__closure__ or ()

    def load_global(self, namespace: dict[str, Any], name: str) -> Any:
        if self.is_paused:
            return super().load_global(namespace, name)
        return self.state.entry(self.state.constant(namespace, "globals()"), name, name)

    def store_global(self, namespace: dict[str, Any], name: str, value: Any) -> None:
        if not self.is_paused:
            self.give_up(f"assigns the global {name}")
        self.has_run_paused = True
        super().store_global(namespace, name, pausing.settle(self, value))

    def load_cell(self, cell: types.CellType, name: str) -> Any:
        found, outer = super().load_cell(cell, name), self.state.outer(cell)
        if outer is None or self.is_paused:
            return found
        return self.state.read(
            outer, None, found, Step(Access.CELL, outer.reference, None, name), False
        )

    def store_cell(self, cell: types.CellType, name: str, value: Any) -> None:
        if self.state.outer(cell) is not None:
            if not self.is_paused:
                self.give_up(f"assigns the nonlocal {name}")
            self.has_run_paused = True
            value = pausing.settle(self, value)
        super().store_cell(cell, name, value)
