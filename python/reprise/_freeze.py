"""The @freeze decorator. Its replay path is src/dispatcher.cpp."""

import collections
import enum
import functools
import inspect
import os
import re
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, overload

from reprise import _core, _tree
from reprise._errors import GuardError, RecordingWarning, TypeMismatchError
from reprise._numbers import needed_class, track
from reprise._recording import Recording
from reprise._surroundings import Surroundings, forget_captures
from reprise._trace import Arguments, Results
from reprise._tree import Category, Forest, Node, Token
from reprise._types import in_range
from reprise._variant import Call, Variant
from reprise._watch import can_hold

R = TypeVar("R")

_KEPT_REASONS = 100


class Pass(enum.IntFlag):
    """The optimiser's passes. None of them changes a result."""

    NONE = 0
    DEAD_OPS = 1 << 0
    ELIDE_COPIES = 1 << 1
    ELIDE_FILLS = 1 << 2
    FUSE_CHAINS = 1 << 3
    FUSE_REDUCTIONS = 1 << 4
    MERGE_LAUNCHES = 1 << 5
    REUSE_SCRATCH = 1 << 6
    IN_PLACE = 1 << 7
    ALL = 0x7FFFFFFF


def set_freezing(enabled: bool) -> bool:
    """Turns freezing on or off for the process, and returns the old setting.

    While it is off, every call of a frozen function runs its Python body on plain numbers.
    REPRISE_FREEZE=0 in the environment starts the process so.
    """
    return _core.set_freezing(bool(enabled))


set_freezing(os.environ.get("REPRISE_FREEZE") != "0")


def _reword(refusal: str) -> str:
    """A guard's message, with the input first and no op number."""
    message = re.sub(r"^guard before op \d+: ", "", refusal)
    return re.sub(r"^width\(([^()]+)\) was read", r"\1: width was read", message)


def _own_views(inputs: list[Node]) -> list[Any]:
    """The inputs' values, with a new view for each array.

    The recording knows an array by its identity. Were the body to reach an argument through a
    global too, that use must not pass for a use of the input.
    """
    views: dict[int, _core.Array] = {}
    for node in inputs:
        if node.array is not None and id(node.source) not in views:
            views[id(node.source)] = node.array.view(offset=0, width=node.array.width)
            _core.mark_constant(views[id(node.source)], False)
    return [views.get(id(node.source), node.source) for node in inputs]


class Frozen(_core.Dispatcher[R]):
    """A function that records on its first call and replays on later ones. `freeze` makes it.

    Attributes:
        reasons: Why it recorded again, for each of the latest times that it did.
        record_count: How often it has recorded.
    """

    __wrapped__: Callable[..., R]
    __qualname__: str

    def __init__(
        self,
        function: Callable[..., R],
        max_variants: int,
        warn_after: int | None,
        disabled_passes: Pass,
    ) -> None:
        if warn_after is not None:
            warn_after = in_range("warn_after", warn_after, least=1)
        self.__qualname__ = type(function).__qualname__
        functools.update_wrapper(self, function, updated=())
        self.reasons: collections.deque[str] = collections.deque(maxlen=_KEPT_REASONS)
        self.record_count = 0
        self._home = str(getattr(function, "__module__", None))
        self._signature = inspect.signature(function)
        self._max_variants = in_range("max_variants", max_variants, least=1)
        self._warn_after = self._next_warning = warn_after
        self._disabled_passes = in_range("disabled_passes", disabled_passes, most=Pass.ALL)
        self._variants: list[Variant] = []

        parameters = self._signature.parameters.values()
        kinds = collections.Counter(parameter.kind for parameter in parameters)
        only_positional = kinds[inspect.Parameter.POSITIONAL_ONLY]
        super().__init__(
            tuple(self._signature.parameters),
            {each.name: each.default for each in parameters if each.default is not each.empty},
            only_positional,
            only_positional + kinds[inspect.Parameter.POSITIONAL_OR_KEYWORD],
            kinds[inspect.Parameter.VAR_POSITIONAL] + kinds[inspect.Parameter.VAR_KEYWORD] > 0,
            self._variants,
        )

    @property
    def recordings(self) -> list[Recording]:
        """The recordings that it keeps, oldest first."""
        return [each.recording for each in sorted(self._variants[:], key=lambda each: each.number)]

    def clear(self) -> None:
        """Forgets its recordings, so that the next call runs the body."""
        self._variants.clear()
        self.reasons.clear()
        self.record_count = 0
        self._next_warning = self._warn_after

    def __get__(self, instance: object, owner: type | None = None) -> "Frozen[R]":
        # A bound method forwards attributes to its function.
        return self if instance is None else types.MethodType(self, instance)  # type: ignore[return-value]

    def __repr__(self) -> str:
        return f"<reprise.Frozen {self.__qualname__}{self._signature}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        found: object = sys.modules.get(self.__module__)
        for name in self.__qualname__.split("."):
            found = getattr(found, name, None)
        if found is self:
            return self.__qualname__
        options = (self._max_variants, self._warn_after, self._disabled_passes)
        return Frozen, (self.__wrapped__, *options)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def _roots(self, forest: Forest) -> dict[str, Node]:
        return dict(zip(self._signature.parameters, forest.roots, strict=True))

    def _surroundings(self, call: Call) -> Surroundings:
        unnamed = (("an argument", each) for each in call.forest.statics)
        dicts = ((name, node) for name, node in call.nodes if node.token == Token.DICT)
        keys = ((name, frozenset(node.children)) for name, node in dicts)
        return Surroundings(self.__wrapped__, self._home, [*call.selectors, *keys, *unnamed])

    def _call(self, arguments: Arguments, surroundings: Surroundings | None) -> R:
        """Runs the body. With `surroundings`, refuses if it could tell a copy from the original."""
        bound = inspect.BoundArguments(self._signature, collections.OrderedDict(arguments.values))
        if surroundings is None:
            return self.__wrapped__(*bound.args, **bound.kwargs)
        for container in arguments.copies():
            surroundings.check_copy(container.name, container.original)
        result = self.__wrapped__(*bound.args, **bound.kwargs)
        for change in arguments.changes():
            container = arguments.containers[change.number]
            if container.is_copy():
                keys = (*change.assigned, *change.removed)
                surroundings.check_change(container.name, container.original, keys)
        return result

    def _run_directly(self, values: tuple[Any, ...]) -> R:
        forest = _tree.flatten(values)
        roots = self._roots(forest)
        nodes = [node for root in roots.values() for _, node in root.walk("")]
        wrapped = {n: n.array for n in nodes if n.token == Token.ARRAY and n.array is not n.source}
        arguments = Arguments(roots, wrapped)
        surroundings = self._surroundings(Call(forest, roots)) if arguments.copies() else None
        # New arrays go where they would in a recording.
        stream = _core.current_stream(forest.device)
        stream.enter()
        try:
            result: R = arguments.write_back(self._call(arguments, surroundings))
        finally:
            stream.leave()
        return result

    def _explain(self, call: Call, refusals: list[str]) -> str | None:
        """Why no variant fits, or None if there is none yet."""
        if refusals:
            return _reword(refusals[0])
        known = [variant.differences(call) for variant in self._variants[:]]
        fewest = min(known, key=len, default=None)
        return "; ".join(fewest) if fewest else None

    def _warn_if_due(self, reason: str) -> None:
        if self._next_warning is not None and self.record_count >= self._next_warning:
            self._next_warning *= 4
            message = (
                f"{self.__qualname__} has recorded {self.record_count} times "
                f"and must record again, because {reason}"
            )
            warnings.warn(message, RecordingWarning, stacklevel=3)

    def _keep(self, variant: Variant) -> None:
        # One that cannot replay stays only to explain the next recording.
        if not all(can_hold(each.watches) for each in self._variants[:]):
            self._variants[:] = [each for each in self._variants[:] if can_hold(each.watches)]
        self._variants.insert(0, variant)
        del self._variants[self._max_variants :]

    def _record(self, values: tuple[Any, ...], refusals: list[str]) -> R:
        # Checks run in program order, so the body would take the same path to the same error.
        for refusal in refusals:
            if re.match(
                r"op \d|(view|the buffer created) before op \d|guard .* is required", refusal
            ):
                raise GuardError(refusal)
        refusing = self._variants[:] if refusals else []
        forest = _tree.flatten(values)
        roots = self._roots(forest)
        call = Call(forest, roots)
        reason = self._explain(call, refusals)
        if reason is not None:
            self._warn_if_due(reason)
        surroundings = self._surroundings(call)
        forget_captures()

        used_names: set[str] = set()
        inputs = [(name, node) for name, node in call.nodes if node.token in _tree.INPUTS]
        names = [_tree.unique(name, used_names) for name, _ in inputs]
        leaves = [node for _, node in inputs]
        given = _own_views(leaves)
        try:
            started = zip(_core.start(forest.device, names, given), leaves, strict=True)
            tracked = {
                node: value if isinstance(value, _core.Array) else track(value, node.source)
                for value, node in started
            }
            arguments = Arguments(roots, tracked)
            with arguments.undone_on_error():
                results = Results(self._call(arguments, surroundings), arguments, forest.statics)
                handle = _core.stop(results.names, results.arrays, self._disabled_passes)
                handle.check_copies(given)
        finally:
            _core.abort()

        # Another thread may have recorded the same meanwhile.
        added = [each for each in self._variants[:] if all(each is not old for old in refusing)]
        watches = surroundings.watches([node.source for node in leaves])
        if not can_hold(watches) or not any(each.serves(call, given) for each in added):
            self.record_count += 1
            numbers = (each for each in tracked.values() if isinstance(each, _core.Symbol))
            variant = Variant(
                forest.codes,
                forest.statics,
                tuple(map(needed_class, numbers)),
                watches,
                handle,
                results.recipe,
                Recording(handle),
                self.record_count,
                call.shape,
                dict(call.selectors),
            )
            self._keep(variant)
            if reason is not None:
                self.reasons.append(reason)
        originals = [container.original for container in arguments.containers]
        result: R = _core.build(results.recipe, results.arrays, originals)
        return result


@overload
def freeze(
    function: Callable[..., R],
    /,
    *,
    max_variants: int = ...,
    warn_after: int | None = ...,
    disabled_passes: Pass = ...,
) -> Frozen[R]: ...
@overload
def freeze(
    *, max_variants: int = ..., warn_after: int | None = ..., disabled_passes: Pass = ...
) -> Callable[[Callable[..., R]], Frozen[R]]: ...
def freeze(
    function: Callable[..., R] | None = None,
    /,
    *,
    max_variants: int = 16,
    warn_after: int | None = 8,
    disabled_passes: Pass = Pass.NONE,
) -> Any:
    """Makes a function or method record its ops once and replay them from then on.

    Arrays, ints and floats among the arguments are run-time inputs, also inside tuples, lists,
    dicts, dataclasses and `self`. The body sees them as `Array`, `Size` and `Scalar`. Everything
    else about the arguments selects a variant, and so do the guards that the body adds by using a
    size or scalar as a plain number, and the globals and closure variables that it reads.

    Args:
        function: A function, a method or an object with `__call__`. None returns a decorator.
        max_variants: How many recordings to keep. The least recently used goes first.
        warn_after: How many recordings to make before a `RecordingWarning`. None never warns.
        disabled_passes: The optimiser's passes to leave out.
    """
    if function is None:
        return functools.partial(
            freeze,
            max_variants=max_variants,
            warn_after=warn_after,
            disabled_passes=disabled_passes,
        )
    options = (max_variants, warn_after, disabled_passes)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(Frozen(function.__func__, *options))
    if not callable(function):
        raise TypeMismatchError(f"cannot freeze {function!r}, which is not callable")
    if _tree.category(function) in (Category.RECORD, Category.PLAIN):
        frozen = Frozen(type(function).__call__, *options)
        # Its `__call__` may be inherited from a library, whose code is not to be followed.
        frozen._home = sys._getframe(1).f_globals.get("__name__", "")
        return types.MethodType(frozen, function)
    if isinstance(function, types.MethodType):
        return types.MethodType(Frozen(function.__func__, *options), function.__self__)
    return Frozen(function, *options)
