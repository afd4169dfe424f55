"""One call of a function, and the world that it runs in."""

import enum
import inspect
import types
from collections.abc import Generator, Iterator
from typing import Any, NoReturn

from reprise._interpreter.bytecode import NEWEST_VERSION, VERSION, Catch, decode

# An unbound variable, an absent entry, and the padding that CPython keeps on its stack.
MISSING: Any = object()
# From Python 3.15 on, a global of this class is imported when it is first read.
LAZY_IMPORT = getattr(types, "LazyImportType", None)

_ASYNCHRONOUS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR | inspect.CO_ITERABLE_COROUTINE
_OWN_PACKAGES = (__package__, f"{__package__}.opcodes")
_RAISE = compile("raise __error__", "", "exec")


class Stop(BaseException):
    """Ends every frame at once. No `except`, `finally` or `with` of theirs sees it."""


class Pause(enum.Enum):
    """Why a frame hands back control. The value in question is on top of its stack."""

    RETURN = enum.auto()
    YIELD = enum.auto()
    YIELD_FROM = enum.auto()
    # A generator has done what it does when it is called.
    CREATED = enum.auto()


def can_run(code: types.CodeType) -> bool:
    return (
        VERSION <= NEWEST_VERSION
        and not code.co_flags & _ASYNCHRONOUS
        and all(each.handler for each in decode(code).instructions)
    )


class World:
    """Whatever a frame does beyond moving values about. These methods do as Python does."""

    def __init__(self) -> None:
        # Innermost last.
        self.frames: list[Frame] = []
        # The exception that an `except` block is handling.
        self.handled: BaseException | None = None

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Operators come here too, as calls of `getattr`, `operator.add`, `bool` and so on."""
        return function(*args, **kwargs)

    def iterate(self, iterable: Any) -> Iterator[Any]:
        """An iterator that the frame may advance by itself."""
        return iter(iterable)  # type: ignore[no-any-return]

    def special_method(self, value: Any, name: str) -> Any:
        """The bound method that the class of `value` has under that name."""
        method = inspect.getattr_static(type(value), name, None)
        if method is None:
            raise TypeError(f"{type(value).__name__!r} object has no {name}")
        return method.__get__(value, type(value)) if hasattr(method, "__get__") else method

    def parts_of(self, function: Any) -> tuple[types.CodeType, dict[str, Any], tuple[Any, ...]]:
        """A function's code, globals and cells."""
        return function.__code__, function.__globals__, function.__closure__ or ()

    def load_global(self, namespace: dict[str, Any], name: str) -> Any:
        if type(namespace.get(name)) is LAZY_IMPORT:
            namespace[name] = namespace[name].resolve()
        return namespace.get(name, MISSING)

    def store_global(self, namespace: dict[str, Any], name: str, value: Any) -> None:
        if value is MISSING:
            del namespace[name]
        else:
            namespace[name] = value

    def load_cell(self, cell: types.CellType, name: str) -> Any:
        try:
            return cell.cell_contents
        except ValueError:
            return MISSING

    def store_cell(self, cell: types.CellType, name: str, value: Any) -> None:
        if value is MISSING:
            del cell.cell_contents
        else:
            cell.cell_contents = value

    def review(self, error: BaseException) -> None:
        """Sees each exception before a frame does, and may raise a `Stop` in its place."""

    def give_up(self, what: str) -> NoReturn:
        """The code does something that only CPython can."""
        raise NotImplementedError(what)

    def run(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Calls a Python function in a new frame."""
        code, namespace, cells = self.parts_of(function)
        if VERSION > NEWEST_VERSION:
            self.give_up(f"runs on Python {VERSION[0]}.{VERSION[1]}, which is newer than Reprise")
        if code.co_flags & _ASYNCHRONOUS:
            self.give_up(f"calls the asynchronous {code.co_name}()")
        variables = self._bind(function, code, args, kwargs)
        if variables is None:
            return function(*args, **kwargs)  # Which raises Python's own TypeError.
        frame = Frame(self, code, namespace, function.__builtins__, variables, cells)
        if frame.resume() is Pause.CREATED:
            return frame.generate()
        # A traceback may outlive the call, and lead to the frame.
        frame.variables.clear()
        variables.clear()
        return frame.stack.pop()

    def _bind(
        self, function: Any, code: types.CodeType, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> list[Any] | None:
        """The parameters' values, or None if the arguments do not fit."""
        positional = code.co_argcount
        names = code.co_varnames[: positional + code.co_kwonlyargcount]
        values = list(args[:positional])
        values += [MISSING] * (len(names) - len(values))
        if code.co_flags & inspect.CO_VARARGS:
            values.append(args[positional:])
        elif len(args) > positional:
            return None
        others = {}
        for name, value in kwargs.items():
            if name not in names[code.co_posonlyargcount :]:
                others[name] = value
            elif values[names.index(name)] is MISSING:
                values[names.index(name)] = value
            else:
                return None
        if code.co_flags & inspect.CO_VARKEYWORDS:
            values.append(others)
        elif others:
            return None
        for index, name in enumerate(names):
            if values[index] is not MISSING:
                continue
            if index < positional:
                defaults = self.call(getattr, function, "__defaults__") or ()
                if positional - index <= len(defaults):
                    values[index] = defaults[index - positional]
            elif (defaults := self.call(getattr, function, "__kwdefaults__")) is not None:
                values[index] = self.call(dict.get, defaults, name, MISSING)
            if values[index] is MISSING:
                return None
        return values


class Frame:
    def __init__(
        self,
        world: World,
        code: types.CodeType,
        namespace: dict[str, Any],
        builtins: dict[str, Any],
        parameters: list[Any],
        cells: tuple[Any, ...],
    ) -> None:
        self.world, self.code, self.globals, self.builtins = world, code, namespace, builtins
        self.instructions, self.catches = decode(code)
        own_cells = [name for name in code.co_cellvars if name not in code.co_varnames]
        # As CPython numbers them. A variable that inner functions share holds its cell.
        self.names = [*code.co_varnames, *own_cells, *code.co_freevars]
        unbound = len(self.names) - len(parameters) - len(cells)
        self.variables = [*parameters, *[MISSING] * unbound, *cells]
        self.stack: list[Any] = []
        # The index of the instruction after the one that is running.
        self.next = 0
        # For the next call.
        self.keywords: tuple[str, ...] = ()
        # Python 3.10 tracks `try` blocks as it runs. None marks a handler that is running.
        self.blocks: list[tuple[int | None, int]] = []
        if VERSION < (3, 11):
            for name in code.co_cellvars:
                self.make_cell(self.names.index(name))

    def make_cell(self, index: int) -> None:
        value = self.variables[index]
        self.variables[index] = types.CellType() if value is MISSING else types.CellType(value)

    def pop(self, count: int) -> list[Any]:
        """The top of the stack, deepest first."""
        start = len(self.stack) - count
        values = self.stack[start:]
        del self.stack[start:]
        return values

    def line(self) -> int:
        offset = self.instructions[max(self.next - 1, 0)].offset
        lines = (line for start, end, line in self.code.co_lines() if start <= offset < end)
        return next(lines, None) or self.code.co_firstlineno

    def may_catch(self) -> bool:
        return bool(self.blocks) or self.next - 1 in self.catches

    def resume(self, error: BaseException | None = None) -> Pause:
        """Runs until the frame pauses, after raising `error` in it."""
        self.world.frames.append(self)
        try:
            while True:
                if error is not None:
                    self._catch(error)
                try:
                    return self._run()
                except Stop:
                    raise
                except BaseException as raised:
                    error = raised
        finally:
            self.world.frames.pop()
            del error  # Its traceback leads back here.

    def generate(self) -> Generator[Any, Any, Any]:
        thrown = None
        try:
            pause = self.resume()
            while pause is not Pause.RETURN:
                try:
                    if pause is Pause.YIELD:
                        self.stack.append((yield self.stack.pop()))
                    else:
                        self.stack.append((yield from self.stack.pop()))
                        # Where the instruction is a jump, that is taken now.
                        self.next = self.instructions[self.next - 1].value or self.next
                    thrown = None
                except Stop:
                    raise
                except BaseException as error:
                    thrown = error
                pause = self.resume(thrown)
        except Stop:
            # Nothing could catch it while the generator is being collected. The world remembers.
            if not isinstance(thrown, GeneratorExit):
                raise
            return None
        return self.stack.pop()

    def _run(self) -> Pause:
        instructions = self.instructions
        while True:
            instruction = instructions[self.next]
            self.next += 1
            if instruction.handler is None:
                self.world.give_up(f"uses a statement that compiles to {instruction.name}")
            pause: Pause | None = instruction.handler(self, instruction)
            if pause is not None:
                return pause

    def _catch(self, error: BaseException) -> None:
        """Goes to the handler, or raises if there is none."""
        self.world.review(error)
        if error.__context__ is None and error is not self.world.handled:
            error.__context__ = self.world.handled
        self._add_to_traceback(error)
        catch = self._innermost_block() if self.blocks else self.catches.get(self.next - 1)
        if catch is None:
            raise error
        del self.stack[catch.depth :]
        if VERSION < (3, 11):
            self.blocks.append((None, catch.depth))
            self.stack += (None, self.world.handled, None, None, error, type(error))
            self.world.handled = error
        else:
            self.stack += (0, error) if catch.pushes_offset else (error,)
        self.next = catch.target

    def _innermost_block(self) -> Catch | None:
        while self.blocks:
            target, depth = self.blocks.pop()
            if target is not None:
                return Catch(target, depth, False)
            self.world.handled = self.stack[depth + 1]
        return None

    def _add_to_traceback(self, error: BaseException) -> None:
        """Puts this frame's line in the place of the interpreter's own."""
        kept = error.__traceback__
        while kept is not None and kept.tb_frame.f_globals.get("__package__") in _OWN_PACKAGES:
            kept = kept.tb_next
        if self.instructions[self.next - 1].name != "RERAISE":
            kept = self.traceback(kept)
        error.__traceback__ = kept

    def traceback(self, inner: types.TracebackType | None) -> types.TracebackType:
        """An entry that shows where the frame is, as one of CPython's own would."""
        code = _RAISE.replace(
            co_filename=self.code.co_filename, co_name=self.code.co_name, co_firstlineno=self.line()
        )
        try:
            exec(code, {"__name__": self.globals.get("__name__"), "__error__": Exception})
        except Exception as error:
            assert error.__traceback__ is not None and error.__traceback__.tb_next is not None
            return types.TracebackType(inner, error.__traceback__.tb_next.tb_frame, -1, self.line())
        raise AssertionError
