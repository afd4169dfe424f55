"""The back end of `torch.compile`."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

import reprise as rp
from reprise.torch._inductor import Boxed, Graph, compile_graph
from reprise.torch._program import Unsupported
from reprise.torch._report import Tally
from reprise.torch._runner import REFUSALS, Runner

_TRAINING = "it needs gradients; for inference, call it under torch.no_grad()"


def _falling_back(run: Boxed, tally: Tally, reason: str) -> Boxed:
    def fall_back(args: list[Any]) -> Any:
        tally.note_fallback(reason)
        return run(args)

    return fall_back


def _replaying(graph: Graph, tally: Tally) -> Boxed:
    lock = threading.Lock()
    current: Boxed

    def record(args: list[Any]) -> Any:
        nonlocal current
        with lock:
            if current is record:
                try:
                    # PyTorch watches a graph's first call with a mode, which is written in Python.
                    with _disable_current_modes():
                        runner = Runner(graph, args, tally)
                        outputs = runner.record(args)
                except Unsupported as refusal:
                    reason = str(refusal)
                else:
                    current = runner.replay
                    return outputs
                # If PyTorch refuses this call too, the next one may still be recorded.
                outputs = graph.run(args)
                current = _falling_back(graph.run, tally, reason)
                tally.note_fallback(reason)
                return outputs
        return current(args)

    def run(args: list[Any]) -> Any:
        try:
            return current(args)
        except REFUSALS as refusal:
            # Inductor's wrapper empties the list, so the error is not Reprise's.
            if not args:
                raise
            reason = str(refusal)
        except rp.CallError as error:
            # PyTorch raises the operator's own exception, if the graph can be run twice.
            if not args or graph.mutated:
                raise
            reason = str(error)
        outputs = graph.run(args)
        tally.note_fallback(reason)
        return outputs

    current = record
    return run


def _graph_name() -> str:
    context = torch._guards.TracingContext.try_get()
    function = context.traced_code[0].co_name if context and context.traced_code else "a graph"
    return f"{function} [{torch._guards.CompileContext.current_compile_id()}]"


def backend(
    module: Any,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Any:
    """What `torch.compile(backend="reprise")` finds. `mode` and `options` are Inductor's."""
    name = _graph_name()
    return compile_graph(
        module,
        example_inputs,
        {**(torch._inductor.list_mode_options(mode) if mode else {}), **(options or {})},
        on_inference=lambda graph: _replaying(graph, Tally(name)),
        on_training=lambda run: _falling_back(run, Tally(name), _TRAINING),
    )
