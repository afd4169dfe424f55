"""PyTorch's models at changing shapes, under reprise.torch and under PyTorch's own compilers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from harness import HERE, Inputs, Problem, Rival, Row, Warm
from libraries import PACKAGE_PYTHON
from problems import Random

WORKER = [*PACKAGE_PYTHON, str(HERE / "sides" / "torch_models.py")]
LABELS = {
    "backend": "Reprise back end",
    "export": "Reprise export",
    "inductor": "torch.compile",
    "aot": "AOTInductor, boxed_run",
}


def equals_eager(_inputs: Inputs, result: bytes) -> None:
    ours, eager = np.frombuffer(result, np.float32).reshape(2, -1)
    np.testing.assert_allclose(ours, eager, rtol=1e-3, atol=1e-3)


def problem(draw: Callable[[Random, Any], Any], shapes: list[tuple[int, ...]]) -> Problem:
    return Problem(
        lambda random: [{"x": draw(random, each), "shape": each} for each in shapes], equals_eager
    )


def floats(random: Random, shape: Any) -> Any:
    return random.standard_normal(shape, np.float32)


PROBLEMS = {
    "deep": problem(floats, [(batch, 32) for batch in range(1, 9)]),
    "minilm": problem(
        lambda random, shape: random.integers(30_000, size=shape), [(2, 16), (4, 32), (3, 64)]
    ),
    "resnet": problem(floats, [(2, 3, 224, 224), (4, 3, 160, 160)]),
}


def row(name: str, title: str, ways: tuple[str, str], threads: int, faster: float) -> Row:
    model = name.split("-")[0]
    ours, theirs = (Warm(LABELS[way], WORKER, f"{model}:{way}", PROBLEMS[model]) for way in ways)
    return Row(f"model-{name}", title, ours, [Rival([theirs], faster)], threads=(threads,))


DEEP = "24 layers of width 32, batch 1 to 8"
ROWS = [
    row("deep", DEEP, ("backend", "inductor"), 1, 1.8),
    row("deep-export", f"{DEEP}, exported", ("export", "aot"), 1, 2),
    row("minilm", "MiniLM, 32 to 192 tokens", ("backend", "inductor"), 2, 1),
    row("resnet", "ResNet-18, batch 2 and 4", ("backend", "inductor"), 2, 1),
]
