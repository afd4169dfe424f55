"""One attempt to record a call, from its arguments to a recording or to nothing at all."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from reprise import _core, _numbers
from reprise._direct import device_of
from reprise._errors import DataError, GuardError
from reprise._interpreter import Stop
from reprise._metadata import describe_call
from reprise._parameters import Parameters
from reprise._recipe import Effects
from reprise._steps import Access, Conditions, Step
from reprise._trace.inputs import OtherDevice
from reprise._trace.results import Results, assign_numbers
from reprise._trace.tracer import Refusal, Trace, Unrepeatable


class Recorded(NamedTuple):
    """The ops have run, but the body's assignments have yet to be made."""

    conditions: Conditions
    handle: _core.Recording
    effects: Effects
    catches: bool
    # What this call's outputs and steps hold.
    arrays: list[_core.Array]
    found: list[Any]


class Obstructed(NamedTuple):
    """The body has to run plainly. Nothing that the trace did is left."""

    conditions: Conditions
    stop: Unrepeatable
    uses_sizes: bool


def _check_strides(trace: Trace, handle: _core.Recording, values: list[Any]) -> None:
    """Some recordings need contiguous inputs, even if they were made on others."""
    if all(_core.is_contiguous(each) for each in values if type(each) is _core.Array):
        return
    try:
        handle.dry_run(tuple(values), None)
    except GuardError as error:
        trace.uses_sizes = True
        trace.give_up(f"has a strided input that a replay refuses: {error}")


class Attempt:
    """`values` has one for each parameter.

    `may_interleave` is false once a replay has taken arrays that share no element to overlap.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        parameters: Parameters,
        values: Sequence[Any],
        *,
        may_interleave: bool = True,
    ) -> None:
        self._may_interleave = may_interleave
        self._function, self._parameters, self._values = function, parameters, values

    def record(self, disabled_passes: int, device: str | None = None) -> Recorded | Obstructed:
        trace = Trace(device or device_of(self._values))
        try:
            with self._recording(trace):
                recorded = self._finish(trace, self._run(trace), disabled_passes)
                trace.inputs.journal.close(undo=False)
                return recorded
        except OtherDevice as other:
            return self.record(disabled_passes, other.device)
        except Unrepeatable as stop:
            if stop.error is not None and trace.has_run_paused:
                # To run the body again would repeat its paused blocks.
                raise stop.error from stop.error.__cause__
            inputs, _ = trace.inputs.in_order()
            conditions = Conditions(trace.state.steps, inputs, trace.inputs.device)
            return Obstructed(conditions, stop.with_traceback(None), trace.uses_sizes)
        except Refusal as refusal:
            raise refusal.error from None
        finally:
            trace.close()

    def count_until_failure(self) -> None:
        """After a replay has failed halfway, assigns the numbers that the body had by then."""
        trace = Trace(device_of(self._values))
        try:
            with self._recording(trace):
                self._run(trace)
        except Stop as stop:
            if isinstance(getattr(stop, "error", None), DataError):
                assign_numbers(trace)
        finally:
            trace.close()

    @staticmethod
    @contextlib.contextmanager
    def _recording(trace: Trace) -> Iterator[None]:
        _core.start(trace.inputs.device)
        _numbers.current.place = trace.place_of_guard
        try:
            try:
                yield
            except (Exception, SystemExit) as error:
                trace.review(error)
                trace.give_up(f"raises {type(error).__name__} only when it is recorded", error)
        finally:
            del _numbers.current.place
            _core.abort()
            trace.inputs.journal.close(undo=True)
            if trace.grad_mode is not None:
                sys.modules["torch"].set_grad_enabled(trace.grad_mode)

    def _run(self, trace: Trace) -> Any:
        state, parameters = trace.state, self._parameters
        held = []
        for index, (name, value) in enumerate(zip(parameters.names, self._values, strict=True)):
            slot, step = len(state.steps), Step(Access.ARGUMENT, None, index, name)
            held.append(state.watch(step, value, is_argument=index < len(parameters.all)))
            # A parameter is an input even if the body has no use for it.
            if (outer := state.outer(value)) is not None and outer.is_array:
                with contextlib.suppress(TypeError):
                    trace.inputs.view_of(outer, slot)
        state.constant(self._function, getattr(self._function, "__name__", "the function"))
        if parameters.function is not None and not parameters.are_current():
            trace.give_up("has been replaced by code with other parameters")
        args, kwargs = parameters.unbind(held, lambda entries: trace.call(dict, entries))
        return trace.call(self._function, *args, **kwargs)

    def _finish(self, trace: Trace, result: Any, disabled_passes: int) -> Recorded:
        trace.end_generators()
        if trace.stop is not None:
            raise trace.stop
        if trace.grad_mode is not None and trace.grad_mode != trace.is_grad_enabled():
            trace.give_up("changes whether PyTorch tracks gradients")
        trace.host.check()
        results = Results(trace, result)
        trace.inputs.check_overlap(may_interleave=self._may_interleave)
        trace.state.add_checks_of_identity()
        inputs, values = trace.inputs.in_order()
        conditions = Conditions(trace.state.steps, inputs, trace.inputs.device)
        metadata = describe_call(self._parameters, conditions, results.effects)
        names = [each.name for each in inputs]
        handle = trace.with_ops(
            _core.stop, names, results.names, results.arrays, disabled_passes, metadata
        )
        handle.check_copies(values)
        _check_strides(trace, handle, values)
        return Recorded(
            conditions, handle, results.effects, trace.catches, results.arrays, trace.state.found
        )
