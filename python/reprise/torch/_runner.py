"""Records a graph, and replays it on tensors."""

import contextlib
import importlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import torch

import reprise as rp
from reprise import _core
from reprise._types import type_code
from reprise.torch._cpu import Cpu
from reprise.torch._device import Device
from reprise.torch._inductor import Boxed, Graph
from reprise.torch._program import Program, Tensor, Unsupported
from reprise.torch._recorder import Recorder, flat_array
from reprise.torch._report import Tally
from reprise.torch._sizes import FUNCTIONS, Number, Size, are_same, is_same, text_of
from reprise.torch._wrapper import Tracer

# A dict and a key, where each call finds a tensor anew.
Held: TypeAlias = tuple[dict[str, Any], str]

# A replay that raises one of these has written nothing.
REFUSALS = (rp.GuardError, rp.ArgumentError, rp.SizeOverflowError, rp.LimitError)


def device_for(graph: Graph) -> Device:
    others = sorted(graph.devices - {"cpu"})
    if not others:
        return Cpu(graph)
    if len(others) > 1 or not others[0].startswith("cuda:"):
        raise Unsupported(f"it works on {' and '.join(others)}")
    device: Device = importlib.import_module("reprise.torch._cuda").Cuda(graph)
    return device


@contextlib.contextmanager
def refusing() -> Iterator[None]:
    """A refusal while recording is a reason to fall back, unless the call is at fault."""
    try:
        yield
    except (rp.DataError, rp.OutOfMemoryError, rp.CancelledError, rp.DeviceError):
        raise
    except rp.Error as error:
        raise Unsupported(str(error)) from error


def keeping_seeds(device: Device) -> contextlib.AbstractContextManager[Any]:
    gpus = [] if device.name == "cpu" else [torch.device(device.name)]
    context: contextlib.AbstractContextManager[Any] = torch.random.fork_rng(gpus)
    return context


def with_spares(inputs: Sequence[Any], places: set[int]) -> list[Any]:
    """The inputs, with copies of the same layout at those places."""

    def spare(tensor: Any) -> Any:
        return tensor.new_empty_strided(tensor.shape, tensor.stride()).copy_(tensor.detach())

    return [spare(each) if place in places else each for place, each in enumerate(inputs)]


def _listed(texts: Iterable[str]) -> str:
    return f"({''.join(f'{each}, ' for each in texts)})"


def _tuple_text(numbers: Sequence[Number]) -> str:
    return _listed(map(text_of, numbers))


class Runner:
    """One graph's program and its recording.

    A call passes a list of the first inputs. The rest, and then the constants, are `held`.

    Attributes:
        replay: Takes that list and gives the outputs, once `record` has succeeded.
    """

    replay: Boxed

    def __init__(
        self,
        graph: Graph,
        args: Sequence[Any],
        tally: Tally,
        held: Sequence[Held] = (),
        names: Mapping[int, str] | None = None,
    ) -> None:
        self.graph, self._tally = graph, tally
        self.held = [*held, *((graph.constants, name) for name in graph.constants)]
        self._passed = len(args)
        self._names = names or {}
        self.device = device_for(graph)
        inputs = self.inputs(args)
        self.tracer = Tracer(graph, self.device, inputs)
        self.program: Program = self.tracer.run()
        is_gpu = self.device.name != "cpu"
        with refusing(), keeping_seeds(self.device) if is_gpu else contextlib.nullcontext():
            spared = with_spares(inputs, graph.mutated)
            self.device.prepare(self.program, spared[: len(graph.inputs)])

    def inputs(self, args: Sequence[Any]) -> list[Any]:
        return [*args, *(holder[key] for holder, key in self.held)]

    def record(self, args: list[Any], has_effects: bool = True) -> Any:
        """Gives the outputs for `args`. It writes inputs only if it succeeds and `has_effects`."""
        graph, inputs = self.graph, self.inputs(args)
        spared = with_spares(inputs, graph.mutated)
        with refusing():
            handle, arrays = self._record(spared)

        def fill_outputs(_args: Any, _numbers: Any, outputs: Sequence[Any]) -> None:
            for array, output in zip(arrays, outputs, strict=True):
                rp.copy(array, flat_array(output))

        numbers, sources = self._sources()
        replayer = _core.TensorReplay(handle, self.device.name, torch.Tensor, sources)
        outputs = self._function(numbers, fill_outputs)(args)
        # Only so does PyTorch let any tensor be written.
        with torch.inference_mode():
            for place in graph.mutated if has_effects else ():
                inputs[place].copy_(spared[place])
        self.replay = self._function(numbers, replayer.run)
        self._tally.recording, self._tally.replayer = rp.Recording(handle), replayer
        return outputs

    def laid_out(self, place: int, args: Sequence[Any]) -> Any:
        """That input with the strides that the graph expects, which may take a copy."""
        scope = {n.text: eval(source, {"args": args}) for n, source in self.program.numbers}
        tensor, expected = args[place], self.program.inputs[place]
        shape, strides = (
            eval(_tuple_text(each), dict(FUNCTIONS), scope)
            for each in (expected.shape, expected.strides)
        )
        if tensor.layout != torch.strided or tensor.shape != shape or tensor.stride() == strides:
            return tensor
        return tensor.new_empty_strided(shape, strides).copy_(tensor.detach())

    def _name(self, place: int) -> str:
        return self._names.get(place, f"arg{place}")

    def _record(self, inputs: Sequence[Any]) -> tuple[_core.Recording, list[rp.Array]]:
        program = self.program
        recorder = Recorder(self.device, program)
        flat = {place: flat_array(inputs[place]) for place in program.inputs}
        with recorder.recording(self._tally.name):
            for place, array in flat.items():
                recorder.bind_tensor(place, recorder.add_input(self._name(place), array))
            for number, source in program.numbers:
                name = re.sub(r"^args\[(\d+)\]", lambda found: self._name(int(found[1])), source)
                recorder.bind_number(number, recorder.add_input(name, number.hint))
            recorder.issue()
            wholes = [Tensor(each, 0, (), ()) for each in program.made]
            arrays = [recorder.read(each, recorder.pointer(each)) for each in wholes]
            return recorder.finish([f"out{i}" for i in range(len(arrays))], arrays), arrays

    def _sources(self) -> tuple[list[str], list[Any]]:
        """The numbers that `TensorReplay` is to be given, and its description of the inputs."""
        numbers = {number.text: k for k, (number, _) in enumerate(self.program.numbers)}

        def code(number: Number) -> Any:
            if not isinstance(number, Size):
                return number
            return ~numbers.setdefault(number.text, len(numbers))

        sources = [
            (
                self._name(place),
                *((None, place) if place < self._passed else self.held[place - self._passed]),
                type_code(tensor.dtype),
                [code(each) for each in tensor.shape],
                [code(each) for each in tensor.strides],
            )
            for place, tensor in self.program.inputs.items()
        ]
        return list(numbers), sources

    def _function(self, numbers: Sequence[str], run: Any) -> Boxed:
        """Works out the sizes, has PyTorch allocate the outputs, and calls `run` to fill them."""
        program, guards = self.program, torch._C._dynamo.guards
        scope: dict[str, Any] = FUNCTIONS | {
            "run": run,
            "held": self.held,
            "empty": self.device.allocator(),
            "reinterpret": guards._reinterpret_tensor,
        }
        lines = [f"{number.text} = {source}" for number, source in program.numbers]
        made = {storage: f"out{i}" for i, storage in enumerate(program.made)}
        for storage, name in made.items():
            scope[f"{name}_type"] = storage.dtype
            layout = f"{_tuple_text(storage.shape or ())}, {_tuple_text(storage.strides)}"
            lines.append(f"{name} = empty({layout}, {name}_type)")
        lines.append(f"run(args, {_listed(numbers)}, {_listed(made.values())})")

        # An output that is listed twice is one object.
        results: dict[int, str] = {}
        for output in program.outputs:
            if id(output) not in results:
                results[id(output)] = name = f"result{len(results)}"
                lines.append(f"{name} = {self._output_text(output, made)}")
        lines.append(f"return [{', '.join(results[id(each)] for each in program.outputs)}]")
        source = "def replay(args):\n" + "".join(f"    {line}\n" for line in lines)
        exec(compile(source, f"<replay of {self._tally.name}>", "exec"), scope)
        function: Boxed = scope.pop("replay")
        return function

    def _output_text(self, output: Any, made: Mapping[Any, str]) -> str:
        if not isinstance(output, Tensor):
            return f"float('{output}')" if isinstance(output, float) else text_of(output)
        storage, place = output.storage, output.storage.place
        if place is None:
            base = made[storage]
        elif place < self._passed:
            base = f"args[{place}]"
        else:
            base = f"held[{place - self._passed}][0][held[{place - self._passed}][1]]"
        if (
            is_same(output.offset, 0)
            and are_same(output.shape, storage.shape or ())
            and are_same(output.strides, storage.strides)
        ):
            return base
        layout = f"{_tuple_text(output.shape)}, {_tuple_text(output.strides)}"
        return f"reinterpret({base}, {layout}, {text_of(output.offset)})"
