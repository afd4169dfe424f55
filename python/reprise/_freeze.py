"""The @freeze decorator. Its replay path is src/dispatcher.cpp."""

import collections
import enum
import functools
import os
import re
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, overload

from reprise import _core
from reprise._check import Trial
from reprise._direct import Body
from reprise._errors import (
    ArgumentError,
    Cause,
    DataError,
    Error,
    GuardError,
    RecordingWarning,
    SizeOverflowError,
    StateError,
    TypeMismatchError,
)
from reprise._parameters import Parameters
from reprise._recording import Recording
from reprise._trace.attempt import Attempt, Obstructed, Recorded
from reprise._types import in_range
from reprise._values import Immutable
from reprise._variant import Obstacle, Variant

R = TypeVar("R")
_Args = tuple[Any, ...]
_Keywords = dict[str, Any]

_KEPT_REASONS = 100
_KEPT_OBSTACLES = 16
_OFF, _ON, _CHECK = range(3)
_MODES = {"0": _OFF, "1": _ON, "": _ON, "check": _CHECK}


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


def _mode_of_process() -> int:
    setting = os.environ.get("REPRISE_FREEZE", "")
    if setting not in _MODES:
        raise ArgumentError(f"REPRISE_FREEZE is {setting!r} but must be 0, 1 or check")
    return _MODES[setting]


_STARTING_MODE = _mode_of_process()
_core.set_mode(_STARTING_MODE)


def set_freezing(enabled: bool) -> bool:
    """Turns freezing on or off for the process, and returns the old setting.

    While it is off, every call of a frozen function runs its Python body on plain numbers.
    REPRISE_FREEZE=0 in the environment starts the process so.
    """
    return _core.set_mode(max(_STARTING_MODE, _ON) if enabled else _OFF) != _OFF


def _reword(refusal: str) -> str:
    """A guard's message, with the input first and no op number."""
    message = re.sub(r"^guard before op \d+: ", "", refusal)
    return re.sub(r"^width\(([^()]+)\) was read", r"\1: width was read", message)


class Frozen(_core.Dispatcher[R]):
    """A function that records on its first call and replays on later ones. `freeze` makes it.

    Attributes:
        reasons: Why it recorded again or ran its body, for each of the latest times.
        record_count: How often it has recorded.
    """

    __wrapped__: Callable[..., R]
    __qualname__: str

    def __init__(self, function: Callable[..., R], options: dict[str, Any]) -> None:
        self.__qualname__ = type(function).__qualname__
        functools.update_wrapper(self, function, updated=())
        self.reasons: collections.deque[str] = collections.deque(maxlen=_KEPT_REASONS)
        self.record_count = 0
        self._options = options
        self._next_warning = options["warn_after"]
        self._parameters = Parameters(function)
        self._body = Body(function)
        self._variants: list[Variant] = []
        # By the line where a trace ended.
        self._obstacles: dict[str, Obstacle] = {}
        super().__init__(*self._parameters.for_dispatcher(), self._variants)
        self.enabled = options["enabled"]

    @property
    def enabled(self) -> bool:
        """Whether it records and replays. It may be assigned."""
        return self._mode != _OFF

    @enabled.setter
    def enabled(self, enabled: bool) -> None:
        self._mode = _OFF if not enabled else _CHECK if self._options["check"] else _ON

    @property
    def recordings(self) -> list[Recording]:
        """The recordings that it keeps, oldest first."""
        return [each.recording for each in sorted(self._variants[:], key=lambda each: each.number)]

    def clear(self) -> None:
        """Forgets its recordings, so that the next call runs the body."""
        self._variants.clear()
        self._obstacles.clear()
        self.reasons.clear()
        self.record_count = 0
        self._next_warning = self._options["warn_after"]

    def __get__(self, instance: object, owner: type | None = None) -> "Frozen[R]":
        # A bound method forwards attributes to its function.
        return self if instance is None else types.MethodType(self, instance)  # type: ignore[return-value]

    def __repr__(self) -> str:
        return f"<reprise.Frozen {self.__qualname__}{self._parameters.signature}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        found: object = sys.modules.get(self.__module__)
        for name in self.__qualname__.split("."):
            found = getattr(found, name, None)
        if found is self:
            return self.__qualname__
        return Frozen, (self.__wrapped__, self._options | {"enabled": self.enabled})

    # The dispatcher calls the next five.

    def _bind(self, args: _Args, kwargs: _Keywords) -> list[Any]:
        return self._parameters.bind(args, kwargs)

    def _run_body(self, args: _Args, kwargs: _Keywords) -> R:
        return self._body.run(args, kwargs)  # type: ignore[no-any-return]

    def _check(self, args: _Args, kwargs: _Keywords) -> R:
        """Takes the place of the dispatcher's own search, with `check=True`."""
        values, refusal = self._bind(args, kwargs), None
        for variant in self._variants[:]:
            if variant.probe.run(values)[0] is not None:
                continue
            try:
                trial = Trial(variant, values)
            except Error as error:
                if error._cause not in (Cause.ASSUMPTION, Cause.OVERLAP):
                    return self._fail(args, kwargs, variant, error)
                refusal = refusal or str(error)
                continue
            trial.compare(result := self._run_body(args, kwargs))
            return result
        return self._miss(args, kwargs, refusal)

    def _fail(self, args: _Args, kwargs: _Keywords, variant: Variant, error: Error) -> R:
        """Leaves what the plain call would have left by the time of a replay's error."""
        is_on_data = isinstance(error, DataError)
        if is_on_data and any(each.written for each in variant.recording.inputs):
            if variant.effects.changes:
                values = self._bind(args, kwargs)
                Attempt(self.__wrapped__, self._parameters, values).count_until_failure()
        elif isinstance(error, DataError | GuardError | SizeOverflowError | ArgumentError):
            # The replay has left nothing, so the body can start afresh.
            is_arithmetic = error._cause == Cause.ARITHMETIC
            if variant.catches or is_arithmetic or (is_on_data and variant.effects.changes):
                return self._run_body(args, kwargs)
        raise error

    def _miss(self, args: _Args, kwargs: _Keywords, refusal: str | None) -> R:
        """No variant fits. `refusal` is the message of a guard, if only that stood in the way."""
        values = self._bind(args, kwargs)
        if any(each.applies(values) for each in list(self._obstacles.values())):
            return self._run_body(args, kwargs)
        known = self._variants[:]
        reason = _reword(refusal) if refusal else self._explain(known, values)
        if reason is not None:
            self._warn_if_due(reason)
        # Overlap is the one refusal that a dry run does not foresee.
        overlaps = refusal is not None and any(each.serves(values) for each in known)
        attempt = Attempt(self.__wrapped__, self._parameters, values, may_interleave=not overlaps)
        outcome = attempt.record(self._options["disabled_passes"])
        if isinstance(outcome, Obstructed):
            return self._go_around(outcome, values, args, kwargs)
        recipe = outcome.effects.recipe()
        # Another thread may have recorded the same meanwhile.
        added = [each for each in self._variants[:] if not any(each is old for old in known)]
        if not any(each.serves(values) for each in added):
            self._keep(outcome, recipe, reason)
        return _core.build(recipe, outcome.arrays, outcome.found)  # type: ignore[no-any-return]

    @staticmethod
    def _explain(variants: list[Variant], values: list[Any]) -> str | None:
        """Why the variant that comes closest does not fit, or None if there is none."""
        differences = (each.conditions.difference(values) for each in variants)
        return max(filter(None, differences), key=lambda each: each[0], default=(0, None))[1]

    def _warn_if_due(self, reason: str) -> None:
        if self._next_warning is not None and self.record_count >= self._next_warning:
            self._next_warning *= 4
            message = (
                f"{self.__qualname__} has recorded {self.record_count} times "
                f"and must record again, because {reason}"
            )
            warnings.warn(message, RecordingWarning, stacklevel=3)

    def _keep(self, recorded: Recorded, recipe: Any, reason: str | None) -> None:
        self.record_count += 1
        conditions, handle = recorded.conditions, recorded.handle
        variant = Variant(
            probe=conditions.probe,
            handle=handle,
            recipe=recipe,
            conditions=conditions,
            effects=recorded.effects,
            recording=Recording(handle, conditions),
            number=self.record_count,
            catches=recorded.catches,
        )
        self._variants.insert(0, variant)
        if self._options["max_variants"] is not None:
            del self._variants[self._options["max_variants"] :]
        if reason is not None:
            self.reasons.append(reason)

    def _go_around(
        self, outcome: Obstructed, values: list[Any], args: _Args, kwargs: _Keywords
    ) -> R:
        """Runs the body after a trace has ended, and remembers to do so for such calls."""
        stop = outcome.stop
        if self._options["strict"] and stop.error is None:
            raise StateError(f"{self.__qualname__} cannot be replayed, because {stop.reason}")
        if self._options["strict"] and isinstance(stop.error, Error):
            if stop.error._cause != Cause.ARITHMETIC:
                raise stop.error
        # After an error, which the body is likely to raise too, this comes first.
        result = self._run_body(args, kwargs)
        obstacle = Obstacle(
            outcome.conditions, stop.place, not outcome.uses_sizes and not stop.error
        )
        if (earlier := self._obstacles.pop(stop.place, None)) is not None:
            obstacle = earlier.followed_by(obstacle, values)
        self._obstacles[stop.place] = obstacle
        for place in list(self._obstacles)[:-_KEPT_OBSTACLES]:
            self._obstacles.pop(place, None)
        if stop.reason not in self.reasons:
            self.reasons.append(stop.reason)
        has_warned = any(each.has_warned for each in list(self._obstacles.values()))
        if not has_warned and (earlier is not None or not obstacle.has_filled_a_gap(values)):
            obstacle.has_warned = True
            message = (
                f"{self.__qualname__} runs its body at every such call, because {stop.reason}. "
                "To get the replay back, do that outside the function, and pass in or return "
                "what it needs"
            )
            warnings.warn(message, RecordingWarning, stacklevel=3)
        return result


@overload
def freeze(
    function: Callable[..., R],
    /,
    *,
    max_variants: int | None = ...,
    warn_after: int | None = ...,
    disabled_passes: Pass = ...,
    strict: bool = ...,
    check: bool = ...,
    enabled: bool = ...,
) -> Frozen[R]: ...


@overload
def freeze(
    *,
    max_variants: int | None = ...,
    warn_after: int | None = ...,
    disabled_passes: Pass = ...,
    strict: bool = ...,
    check: bool = ...,
    enabled: bool = ...,
) -> Callable[[Callable[..., R]], Frozen[R]]: ...


def freeze(
    function: Callable[..., R] | None = None,
    /,
    *,
    max_variants: int | None = 16,
    warn_after: int | None = 8,
    disabled_passes: Pass = Pass.NONE,
    strict: bool = False,
    check: bool = False,
    enabled: bool = True,
) -> Any:
    """Makes a function or method record its ops once and replay them from then on.

    A call returns what the plain call would and has the same effects, or raises. The arrays that
    the body uses, and the ints and floats that it finds among its arguments, are run-time inputs.
    Whatever else it reads selects a variant. If it does something that a replay can neither check
    nor repeat, each call runs the body, and a `RecordingWarning` says why.

    Args:
        function: A function, a method or an object with `__call__`. None returns a decorator.
        max_variants: How many recordings to keep, or None for all. The least recently used goes.
        warn_after: How many recordings to make before a `RecordingWarning`. None never warns.
        disabled_passes: The optimiser's passes to leave out.
        strict: Raise `StateError` where each call would have to run the body.
        check: Run the body beside each replay, and raise `MismatchError` if they differ.
        enabled: False makes every call run the body, until `Frozen.enabled` is set.
    """
    options = {
        "max_variants": None if max_variants is None else in_range("max_variants", max_variants, 1),
        "warn_after": None if warn_after is None else in_range("warn_after", warn_after, 1),
        "disabled_passes": in_range("disabled_passes", disabled_passes, most=Pass.ALL),
        **{"strict": bool(strict), "check": bool(check), "enabled": bool(enabled)},
    }
    if function is None:
        return functools.partial(freeze, **options)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(Frozen(function.__func__, options))
    if not callable(function):
        raise TypeMismatchError(f"cannot freeze {function!r}, which is not callable")
    if isinstance(function, types.MethodType):
        return types.MethodType(Frozen(function.__func__, options), function.__self__)
    hook = type(function).__call__
    if isinstance(hook, types.FunctionType) and not isinstance(function, Immutable):
        return types.MethodType(Frozen(hook, options), function)
    return Frozen(function, options)
