"""Launches of `reprise.triton.Kernel`, and the arithmetic that Triton has for their grids."""

from typing import TYPE_CHECKING, Any

from reprise._numbers import Size
from reprise._steps import Check
from reprise._trace.library import _operand
from reprise._trace.models import models

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace


def _argument(trace: "Trace", value: Any) -> Any:
    """Triton's own objects, such as its types and functions, go by identity."""
    if type(value).__module__.partition(".")[0] != "triton":
        return _operand(trace, value)
    if (outer := trace.state.outer(value)) is not None:
        trace.state.require(outer, Check.IDENTICAL, value)
    return value


@models("reprise.triton._kernel._launch")
def _launch(trace: "Trace", _: Any, kernel: Any, grid: Any, /, *args: Any, **named: Any) -> None:
    def call_heuristic(function: Any, given: dict[str, Any]) -> Any:
        return trace.call(trace.state.constant(function, function.__name__).value, given)

    bound, options = kernel._bind(args, named, call_heuristic)
    if not isinstance(grid, tuple | list):
        grid = trace.call(grid, dict(bound))
    arguments = {name: _argument(trace, each) for name, each in bound.items()}
    trace.with_ops(kernel._issue, _operand(trace, grid), arguments, _operand(trace, options))


def _next_power_of_2(size: Size) -> int:
    """Replays need only a size that has the same result."""
    if size <= 0:
        return 0
    power = 1
    while size > power:
        power *= 2
    return power


@models("triton.runtime.jit.ConstexprFunction.__call__")
def _on_host(trace: "Trace", _: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    body = trace.call(getattr, function, "fn")
    is_of_size = len(args) == 1 and type(args[0]) is Size and not kwargs
    if is_of_size and (body.__module__, body.__name__) == ("triton", "next_power_of_2"):
        return trace.with_ops(_next_power_of_2, *args)
    return trace.call(body, *args, **kwargs)
