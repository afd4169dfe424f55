"""Launches of `reprise.warp.Kernel`."""

from typing import TYPE_CHECKING, Any

from reprise._trace.library import _operand
from reprise._trace.models import models
from reprise._trace.structs import TraceReader

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace


class _WarpReader(TraceReader):
    def opened(self, value: Any) -> Any:
        """Warp's own values can change, so each replay opens them again."""
        from reprise.warp._arguments import as_builtin, is_warp_value

        outer = self._trace.state.outer(value)
        if outer is None or not is_warp_value(self.class_of(value)):
            return value
        return self._trace.state.call(as_builtin, (outer,), outer.name, outer.is_argument)


@models("reprise.warp._kernel.Kernel.__call__")
def _launch(
    trace: "Trace", _: Any, kernel: Any, /, *args: Any, dim: Any, label: Any = None, **named: Any
) -> None:
    read = trace.with_ops(kernel._read, args, named, _WarpReader(trace))
    trace.with_ops(kernel._launch, read, _operand(trace, dim), _operand(trace, label))
