"""Has Inductor generate its CUDA code with no GPU, and records that as the back end does."""

import contextlib
import dataclasses
import types
from unittest import mock

import torch
from cuda_support import GPU
from torch._subclasses import FakeTensorMode

import reprise as rp
from reprise.torch._cuda import Cuda
from reprise.torch._inductor import compile_graph
from reprise.torch._program import Tensor
from reprise.torch._recorder import Recorder
from reprise.torch._sizes import FUNCTIONS, text_of
from reprise.torch._wrapper import trace


@contextlib.contextmanager
def _stated_gpu():
    """Answers Inductor's questions about the device, and keeps it from loading its kernels."""
    major, minor = divmod(int(rp.target(GPU).removeprefix("sm_")), 10)
    properties = types.SimpleNamespace(
        name="Simulated",
        gcnArchName="Simulated",
        major=major,
        minor=minor,
        multi_processor_count=2,
        regs_per_multiprocessor=65536,
        max_threads_per_multi_processor=1024,
        max_threads_per_block=1024,
        warp_size=32,
        total_memory=1 << 30,
        L2_cache_size=1 << 22,
    )
    answers = {
        "torch.cuda._lazy_init": None,
        "torch.cuda._get_device_properties": properties,
        "torch.cuda.get_device_properties": properties,
        "torch.cuda.current_device": 0,
        "torch.cuda.device_count": 1,
        "torch.utils._triton.triton_hash_with_backend": "SIMULATED",
        "torch._inductor.scheduler.has_triton": True,
        "torch._inductor.runtime.triton_helpers.set_driver_to_gpu": None,
        "torch._inductor.runtime.triton_heuristics.CachingAutotuner.precompile": None,
    }
    with contextlib.ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(mock.patch(name, mock.Mock(return_value=answer), create=True))
        yield


class _Compiled(BaseException):
    """Ends the call, which has no memory to run on."""


def _graph_of(function, args, static):
    def stop(graph):
        raise _Compiled(graph)

    def backend(module, inputs):
        # Folding makes real tensors.
        options = {"joint_graph_constant_folding": False, "compile_threads": 1}
        return compile_graph(module, inputs, options | {"fx_graph_cache": False}, stop, None)

    torch.compiler.reset()
    with _stated_gpu(), torch.no_grad():
        with FakeTensorMode():
            fakes = [torch.empty(each.shape, dtype=each.dtype, device=GPU) for each in args]
        for fake, each in zip(fakes, args, strict=True):
            if any(each is other for other in static):
                torch._dynamo.mark_static(fake)
        try:
            torch.compile(function, backend=backend, dynamic=True, fullgraph=True)(*fakes)
        except _Compiled as done:
            return done.args[0]
    raise AssertionError("nothing was compiled")


class OnSimulator:
    """A function of contiguous tensors, which must first use them in the order that it takes them.

    It is called with tensors on the CPU, and copies them and its results. Those that are
    `static` have a fixed shape, as weights do.
    """

    def __init__(self, function, args, static=(), compiled_for=None):
        graph = _graph_of(function, compiled_for or args, static)

        def tune(_):
            for each in graph.namespace.values():
                if hasattr(each, "launchers"):
                    each.launchers = [types.SimpleNamespace(config=each.configs[-1])]

        self.graph = dataclasses.replace(graph, run=tune)
        device, inputs = Cuda(self.graph), self._inputs(args)
        self.program = program = trace(self.graph, device, inputs)
        device.prepare(program, inputs)
        recorder, arrays = Recorder(device, program), self._upload(inputs)
        with recorder.recording("the test"):
            for place, array in arrays.items():
                recorder.bind_tensor(place, recorder.add_input(f"arg{place}", array))
            for number, _ in program.numbers:
                recorder.bind_number(number, recorder.add_input(number.text, number.hint))
            recorder.issue()
            wholes = [recorder.pointer(Tensor(each, 0, (), ())) for each in program.made]
            names = [f"out{i}" for i in range(len(wholes))]
            self.recording = rp.Recording(recorder.finish(names, wholes))

    def _inputs(self, args):
        """The graph's, which has the sizes too."""
        examples, tensors = self.graph.inputs, iter(args)
        inputs = [next(tensors) if isinstance(each, torch.Tensor) else None for each in examples]
        sizes = {
            str(size): extent
            for example, tensor in zip(examples, inputs, strict=True)
            if tensor is not None
            for size, extent in zip(example.shape, tensor.shape, strict=True)
        }
        pairs = zip(examples, inputs, strict=True)
        return [sizes[str(example)] if tensor is None else tensor for example, tensor in pairs]

    def _upload(self, inputs):
        return {at: rp.asarray(inputs[at].flatten(), device=GPU) for at in self.program.inputs}

    def __call__(self, *args):
        program, inputs = self.program, self._inputs(args)
        numbers = {each.text: eval(source, {"args": inputs}) for each, source in program.numbers}
        arrays = self._upload(inputs)
        made = self.recording.replay([*arrays.values(), *numbers.values()])
        for place in self.graph.mutated:
            inputs[place].view(-1).copy_(torch.from_numpy(arrays[place].numpy()))

        def values(sizes):
            return [eval(text_of(each), FUNCTIONS | numbers) for each in sizes]

        return [
            torch.from_numpy(made[program.made.index(each.storage)].numpy()).as_strided(
                values(each.shape), values(each.strides), *values([each.offset])
            )
            for each in program.outputs
        ]
