"""The ways to run the models of model_zoo.py, and the timing of one way in this process."""

import gc
import random
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import model_zoo
import torch
from model_results import EXPORTED, OURS, Settings, Timing

import reprise as rp

Run = Callable[..., Any]

SHORTEST = 8
# With a smaller one, Dynamo may take it for the same size as the number of heads.
PROMPT = 17
# reduce-overhead runs a length plainly, then captures it, and only then replays it.
PASSES = 4


class Workload:
    """Its methods are called in the order in which they stand."""

    def __init__(self, model: Any, size: model_zoo.Dimensions, settings: Settings) -> None:
        self.size, self.device, self.steps = size, settings.device, settings.steps
        self.model = model(size).to(settings.device, getattr(torch, settings.dtype)).eval()

    def ids(self, length: int) -> Any:
        return torch.randint(self.size.vocabulary, (1, length), device=self.device)

    def wait(self) -> None:
        torch.get_device_module(self.device).synchronize()

    def compiled(self, side: str, example: tuple[Any, ...], dynamic_shapes: Any) -> Any:
        if side in (OURS, EXPORTED):
            import reprise.torch

            warnings.simplefilter("error", reprise.torch.FallbackWarning)
            if side == EXPORTED:
                return reprise.torch.export(self.model, example, dynamic_shapes=dynamic_shapes)
            return torch.compile(self.model, backend="reprise", dynamic=True)
        if side == "eager":
            return self.model
        mode = side if side == "reduce-overhead" else None
        return torch.compile(self.model, dynamic=side != "padded", mode=mode)

    def compile(self, side: str) -> None:
        """Other processes do this at the same time."""
        raise NotImplementedError

    def capture(self) -> None:
        """Makes the graphs of a side that has them beforehand."""

    def measure(self) -> list[float]:
        raise NotImplementedError

    def results(self) -> Iterator[tuple[Any, Any]]:
        """The side's, each with that of eager PyTorch."""
        raise NotImplementedError


class Encoding(Workload):
    """Its times are of a step, averaged over each pass through the lengths."""

    def __init__(self, settings: Settings) -> None:
        size = model_zoo.TINY if settings.tiny else model_zoo.BERT_BASE
        super().__init__(model_zoo.Encoder, size, settings)
        self.warm_up_lengths = [size.longest // 2, SHORTEST, size.longest]
        others = sorted(set(range(SHORTEST, size.longest)) - set(self.warm_up_lengths))
        lengths = random.Random(0).sample(others, min(self.steps, len(others)))
        self.inputs = [self.ids(length) for length in lengths]

    def compile(self, side: str) -> None:
        examples = [self.ids(length) for length in self.warm_up_lengths]
        self.side = side
        self.run = self.compiled(side, (examples[0],), ({1: torch.export.Dim.DYNAMIC},))
        for ids in examples[-1:] if side == "padded" else examples:
            self.run(ids, *([self.length()] if side in ("padded", "buckets") else []))

    def length(self) -> Any:
        return torch.ones((), dtype=torch.int64, device=self.device)

    def graphs(self, calls: list[tuple[Any, ...]]) -> list[Run]:
        """For each list of arguments, a function that runs the model on what they hold by then."""
        run = self.run
        if self.device == "cpu":
            return [lambda args=args: run(*args) for args in calls]
        replays: list[Run] = []
        pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
        self.wait()
        with torch.cuda.stream(stream):
            for args in calls:
                run(*args)
                graph = torch.cuda.CUDAGraph()
                # torch.cuda.graph would also empty the allocator's cache each time.
                graph.capture_begin(pool)
                out = run(*args)
                graph.capture_end()
                replays.append(lambda graph=graph, out=out: graph.replay() or out)
        self.wait()
        return replays

    def padded_to(self, buckets: list[int]) -> Run:
        length, held = self.length(), [self.ids(bucket) for bucket in buckets]
        replays = self.graphs([(ids, length) for ids in held])

        def run(ids: Any) -> Any:
            count = ids.shape[1]
            at = next(at for at, bucket in enumerate(buckets) if bucket >= count)
            held[at][:, :count] = ids
            length.fill_(count)
            return replays[at]()[:, :count]

        return run

    def capture(self) -> None:
        longest = self.size.longest
        if self.side == "padded":
            self.run = self.padded_to([longest])
        elif self.side == "buckets":
            self.run = self.padded_to(list(range(longest // 8, longest + 1, longest // 8)))
        elif self.side == "static graph":
            replays = self.graphs([(ids,) for ids in self.inputs])
            by_input = dict(zip(map(id, self.inputs), replays, strict=True))
            self.run = lambda ids: by_input[id(ids)]()

    def measure(self) -> list[float]:
        seconds = []
        for seed in range(PASSES):
            order = random.Random(seed).sample(self.inputs, len(self.inputs))
            self.wait()
            start = time.perf_counter()
            for ids in order:
                self.run(ids)
            self.wait()
            seconds.append((time.perf_counter() - start) / len(order))
        return seconds

    def results(self) -> Iterator[tuple[Any, Any]]:
        for ids in self.inputs[:20]:
            yield self.run(ids).clone(), self.model(ids)


class Decoding(Workload):
    """Its times are of each step, which ends when the host has the likeliest token."""

    WARM_UP_STEPS = 4

    def __init__(self, settings: Settings) -> None:
        size = model_zoo.TINY if settings.tiny else model_zoo.DISTILGPT2
        super().__init__(model_zoo.Decoder, size, settings)
        # Every side is fed this text, so that rounding cannot make them part ways.
        self.text = self.ids(min(PROMPT + self.WARM_UP_STEPS + self.steps, size.longest - 1))
        self.tokens = [self.text[0, at].clone().view(1, 1) for at in range(self.text.shape[1])]
        _, self.cache = self.model(self.text[:, :PROMPT], [])

    def compile(self, side: str) -> None:
        growing = [{2: torch.export.Dim.DYNAMIC}] * len(self.cache)
        self.run = self.compiled(side, (self.tokens[PROMPT], self.cache), (None, growing))
        for token in self.tokens[PROMPT : PROMPT + self.WARM_UP_STEPS]:
            _, self.cache = self.run(token, self.cache)

    def measure(self) -> list[float]:
        seconds = []
        self.model(self.text[:, :PROMPT], [])[0].argmax().item()
        for token in self.tokens[PROMPT + self.WARM_UP_STEPS :]:
            start = time.perf_counter()
            self.logits, self.cache = self.run(token, self.cache)
            self.logits.argmax().item()
            seconds.append(time.perf_counter() - start)
        return seconds

    def results(self) -> Iterator[tuple[Any, Any]]:
        logits, cache = self.model(self.text, [])
        yield from zip([self.logits, *self.cache], [logits, *cache], strict=True)


class Memory:
    """What a side holds on the GPU beyond the weights and inputs."""

    def __init__(self, device: str) -> None:
        self.is_gpu = device != "cpu"
        self.before = self.in_allocators()

    def in_allocators(self) -> int:
        ours = rp.stats()
        return int(torch.cuda.memory_reserved()) + ours.live_bytes + ours.pooled_bytes

    def free(self) -> int:
        return int(torch.cuda.mem_get_info()[0]) if self.is_gpu else 0

    def have_device_alone(self) -> None:
        """From now on the driver's own count serves, which includes what graphs take."""
        self.most_free = self.free() + self.in_allocators() - self.before

    def bytes(self) -> int:
        return self.most_free - self.free()


def counts() -> dict[str, int]:
    ours, dynamo = rp.stats(), torch._dynamo.utils.counters["stats"]["unique_graphs"]
    return {"compiles": dynamo, "captures": ours.captures, "instantiations": ours.instantiations}


def time_side(model: str, side: str, settings: Settings, await_turn: Callable[[], None]) -> Timing:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    # cuDNN's attention builds a plan for each new length, which would swamp every side's time.
    torch.backends.cuda.enable_cudnn_sdp(False)
    workload = Encoding(settings) if model == "encoder" else Decoding(settings)
    torch.cuda.empty_cache()
    memory = Memory(settings.device)

    start = time.perf_counter()
    workload.compile(side)
    workload.wait()
    compile_seconds = time.perf_counter() - start
    gc.collect()
    gc.freeze()

    await_turn()
    memory.have_device_alone()
    start = time.perf_counter()
    workload.capture()
    capture_seconds, before = time.perf_counter() - start, counts()
    seconds = workload.measure()
    added = {name: count - before[name] for name, count in counts().items()}
    used = memory.bytes()

    errors = [float((a - b).float().norm() / b.float().norm()) for a, b in workload.results()]
    tolerance = max(1e-4, 20 * torch.finfo(getattr(torch, settings.dtype)).eps)
    is_right = all(error < tolerance for error in errors)
    return Timing(seconds, compile_seconds, capture_seconds, used, added, max(errors), is_right)
