"""PyTorch's models with random weights, run in each way. A case is named "model:way".

Each result is followed by eager PyTorch's, to check it against.
"""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import nn
from worker import Call, Inputs, serve

import reprise.torch


def deep() -> Any:
    def block() -> list[Any]:
        return [nn.Linear(32, 32), nn.LayerNorm(32), nn.GELU()]

    return nn.Sequential(*(layer for _ in range(24) for layer in block()))


def minilm() -> Any:
    """The architecture of all-MiniLM-L6-v2."""
    from transformers import BertConfig, BertModel

    sizes: dict[str, Any] = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
    return BertModel(BertConfig(**sizes, return_dict=False))


def resnet() -> Any:
    """ResNet-18."""
    from transformers import ResNetConfig, ResNetModel

    sizes: dict[str, Any] = {"depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
    return ResNetModel(ResNetConfig(layer_type="basic", **sizes, return_dict=False))


MODELS = {"deep": (deep, np.float32), "minilm": (minilm, np.int64), "resnet": (resnet, np.float32)}
BATCH = [{0: torch.export.Dim("batch")}]


def ahead_of_time(model: Any, example: Any) -> Any:
    name = f"{torch.__version__}-{torch.get_num_threads()}-{len(model)}-{example.shape[1]}.pt2"
    path = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]) / name
    if not path.exists():
        program = torch.export.export(model, (example,), dynamic_shapes=BATCH)
        torch._inductor.aoti_compile_and_package(program, package_path=str(path))
    loader = torch._inductor.aoti_load_package(str(path), run_single_threaded=True).loader
    return lambda x: loader.boxed_run([x])


WAYS: dict[str, Callable[[Any, Any], Any]] = {
    "backend": lambda model, _: torch.compile(model, backend="reprise", dynamic=True),
    "export": lambda model, x: reprise.torch.export(model, (x,), dynamic_shapes=BATCH),
    "inductor": lambda model, _: torch.compile(model, dynamic=True),
    "aot": ahead_of_time,
}
# Kernels are made for a number of threads, so this runs when that is set.
builders: list[Callable[[], None]] = []


def first(result: Any) -> Any:
    return result if isinstance(result, torch.Tensor) else result[0]


def prepare(name: str, way: str, sets: list[Inputs]) -> list[Call]:
    make, dtype = MODELS[name]
    torch.manual_seed(0)
    model = make().eval()
    inputs = [
        torch.tensor(each.array("x", dtype).reshape(each.array("shape", np.int64))) for each in sets
    ]
    function: Any = None

    def build() -> None:
        nonlocal function
        function = WAYS[way](model, inputs[-1])

    def call_on(x: Any) -> Call:
        def both() -> Any:
            if any(graph.fallbacks for graph in reprise.torch.report()):
                raise RuntimeError(reprise.torch.report())
            return torch.stack([first(function(x)), first(model(x))]).numpy()

        checked = [SimpleNamespace(numpy=both)]

        def call() -> list[Any]:
            function(x)
            return checked

        return call

    builders.append(build)
    return [call_on(x) for x in inputs]


def set_threads(count: int) -> None:
    torch.set_num_threads(count)
    for build in builders:
        build()


if __name__ == "__main__":
    with torch.no_grad():
        cases = {f"{name}:{way}": partial(prepare, name, way) for name in MODELS for way in WAYS}
        serve(cases, set_threads)
