"""An exported model's recording as other programs see it, with the model's own signature."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import reprise as rp
from reprise import _core
from reprise.torch._program import Storage, Tensor, Unsupported
from reprise.torch._recorder import Recorder, flat_array
from reprise.torch._runner import Held, Runner, with_spares


def _weight_array(tensor: Any) -> rp.Array:
    """One in another order than C's is just its memory."""
    return _core.import_array(tensor.detach()) if tensor.is_contiguous() else flat_array(tensor)


class _WithWeights(rp.Recording):
    """The weights are inputs that a call finds by itself, and that a file holds."""

    def __init__(self, handle: _core.Recording, weights: Mapping[str, Held]) -> None:
        super().__init__(handle)
        self._weights = weights

    def _outer_inputs(self) -> dict[str, Any]:
        return {name: _weight_array(holder[key]) for name, (holder, key) in self._weights.items()}


def _require_shape(recorder: Recorder, array: rp.Array, shape: Sequence[Any]) -> None:
    for given, extent in zip(array.shape, shape or (1,), strict=True):
        rp.require(given, "==", recorder.number(extent))


def _bind_argument(recorder: Recorder, tensor: Tensor, array: rp.Array, example: Any) -> rp.Array:
    """The memory that the kernels expect, which for an example in another order is a copy."""
    _require_shape(recorder, array, tensor.shape)
    if example.is_contiguous():
        return array.ravel()
    spare = Storage(tensor.dtype, tensor.storage.device, None, tensor.shape, tensor.strides)
    rp.copy(array, recorder.view(Tensor(spare, 0, tensor.shape, tensor.strides)))
    return recorder.memory(spare)


def record(
    runner: Runner, args: Sequence[Any], names: Sequence[str], output_names: Sequence[str]
) -> rp.Recording:
    """`names` are those of the runner's inputs. It changes no tensor."""
    program, mutated = runner.program, runner.graph.mutated
    inputs = with_spares(runner.inputs(args), mutated)
    if any(not inputs[place].is_contiguous() for place in mutated if place < len(args)):
        raise Unsupported("it writes an input that is not contiguous")
    if any(".item()" in source or ".stride(" in source for _, source in program.numbers):
        raise Unsupported("it reads a number from a tensor")
    values = [
        each
        if place not in program.inputs
        else _weight_array(each if place >= len(args) else each.contiguous())
        for place, each in enumerate(inputs)
    ]
    recorder = Recorder(runner.device, program)
    with recorder.recording("the export"):
        values = [recorder.add_input(*each) for each in zip(names, values, strict=True)]
        for number, source in program.numbers:
            recorder.bind_number(number, eval(source, {"args": values}))
        for place, tensor in program.inputs.items():
            array = values[place]
            if place < len(args):
                array = _bind_argument(recorder, tensor, array, inputs[place])
            else:
                is_shaped = inputs[place].is_contiguous()
                _require_shape(
                    recorder, array, tensor.shape if is_shaped else [tensor.storage.width]
                )
            recorder.bind_tensor(place, array.ravel())
        recorder.issue()
        outputs = []
        for output in program.outputs:
            if isinstance(output, Tensor):
                outputs.append(recorder.output(output))
            else:
                number = recorder.number(output)
                dtype = np.float64 if isinstance(number, float) else np.int64
                outputs.append(rp.full((), number, dtype, runner.device.name))
        handle = recorder.finish(output_names, outputs)
    return _WithWeights(handle, dict(zip(names[len(args) :], runner.held, strict=True)))
