"""Calls of Reprise itself."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from reprise import _aggregate, _arrays, _calls, _core, _numbers, _ops, _runtime, _views
from reprise._aggregate import Field
from reprise._foreign import LAUNCH_OPTIONS, CudaKernel, ForeignKernel
from reprise._foreign_params import ForeignParam, ForeignStruct
from reprise._kernel import Kernel
from reprise._keywords import OPTIONS
from reprise._numbers import is_tracked
from reprise._recording import Recording
from reprise._steps import Check
from reprise._structs import Watched
from reprise._trace import arrays, contents, pure, structs
from reprise._trace.models import Model, models
from reprise._values import is_value

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace

_SIZE_FUNCTIONS = ("ceil_div", "minimum", "maximum", "require", "count")
_FIELDS = ("value", "element", "pointer", "ref")


def _operand(trace: "Trace", value: Any) -> Any:
    """The value as an op is to get it."""
    cls, outer = type(value), trace.state.outer(value)
    if arrays.is_array(trace, value):
        return arrays.for_ops(trace, value)
    if is_tracked(value) or is_value(value, depth=0) or (cls is Field and outer is None):
        return value
    if cls is Watched or (issubclass(cls, _calls.Written) and outer is None):
        return value
    if cls is Field:
        names = (each.name for each in dataclasses.fields(Field))
        return Field(*(_operand(trace, trace.call(getattr, value, name)) for name in names))
    if cls is np.ndarray:
        return trace.host.upload(pure.plain(trace, value))
    if cls is list or issubclass(cls, tuple):
        items = [_operand(trace, each) for each in contents.opened(trace, value)]
        return items if isinstance(value, list) else tuple(items)
    if cls is dict:
        return {key: _operand(trace, each) for key, each in contents.entries(trace, value)}
    return pure.plain(trace, value)


@models(Kernel, ForeignKernel, CudaKernel, ForeignParam, ForeignStruct)
@models(*(getattr(_ops, name) for name in _ops.__all__), _aggregate.aggregate, _views.assign)
@models(_core.Array.__matmul__, _core.Array.__rmatmul__)
@models(_calls.call, _calls.Write, _calls.Update, _calls.Return)
@models(*(getattr(_numbers, name) for name in _SIZE_FUNCTIONS))
@models(*(vars(Field)[name].__func__ for name in _FIELDS), _runtime.is_recording, _runtime.paused)
def _call(trace: "Trace", function: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = trace.with_ops(
        function,
        *[_operand(trace, each) for each in args],
        **{name: _operand(trace, each) for name, each in kwargs.items()},
    )
    if type(result) is tuple:
        return tuple(map(trace.inputs.original_of, result))
    return trace.inputs.original_of(result)


def _launches(options: tuple[str, ...]) -> Model:
    """The model of a kernel whose launch has those keywords of its own."""

    def launch(trace: "Trace", function: Any, /, *args: Any, **kwargs: Any) -> Any:
        def watched(value: Any) -> Any:
            is_struct = structs.may_be_struct(value)
            return Watched(value, structs.TraceReader(trace)) if is_struct else value

        named = {name: each if name in options else watched(each) for name, each in kwargs.items()}
        return _call(trace, function, *map(watched, args), **named)

    return launch


models((Kernel,), Kernel.__call__)(_launches(OPTIONS))
models((ForeignKernel,), (CudaKernel,), ForeignKernel.__call__)(_launches(LAUNCH_OPTIONS))


@models(_arrays.asarray)
def _as_array(trace: "Trace", function: Any, obj: Any, *args: Any, **kwargs: Any) -> Any:
    if arrays.is_array(trace, obj):
        given = arrays.wrapped(trace, obj)
    else:
        given = _operand(trace, obj) if type(obj) is np.ndarray else pure.plain(trace, obj)
    result = trace.with_ops(function, given, *pure.plain(trace, args), **pure.plain(trace, kwargs))
    return trace.inputs.original_of(result)


@models(_arrays.constant)
def _constant(trace: "Trace", function: Any, obj: Any, *args: Any, **kwargs: Any) -> Any:
    outer = trace.state.outer(obj)
    args, kwargs = pure.plain(trace, args), pure.plain(trace, kwargs)
    if outer is not None and outer.is_array and not outer.is_argument:
        # Its contents are fixed on request, but another array in its place is not.
        trace.state.require(outer, Check.IDENTICAL, obj)
        kwargs["device"] = kwargs.get("device") or trace.inputs.device
        with _runtime.paused():
            return trace.with_ops(function, obj, *args, **kwargs)
    given = arrays.for_ops(trace, obj) if arrays.is_array(trace, obj) else pure.plain(trace, obj)
    return trace.with_ops(function, given, *args, **kwargs)


@models((Recording,), Recording.replay)
def _replay(trace: "Trace", function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(function, Recording) and not function._is_only_ops():
        trace.give_up("calls a recording that does more than make arrays of its arguments")
    recording = function if isinstance(function, Recording) else args[0]
    if any(each.written for each in recording.inputs):
        # It may reshape what it writes.
        for each in (*args, *kwargs.values()):
            for given in contents.opened(trace, each) if type(each) in (list, tuple) else (each,):
                if type(given) is arrays.View:
                    arrays.check_reshape(trace, arrays.wrapped(trace, given))
    return _call(trace, function, *args, **kwargs)


@models(_runtime.Pause.__enter__)
def _pause(trace: "Trace", function: Any, pause: Any) -> None:
    function(pause)
    trace.is_paused = True
