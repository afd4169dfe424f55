"""Matrix products of f32, called directly from Python."""

import numpy as np
from harness import HERE, Inputs, Problem, Rival, Row, Warm
from libraries import PACKAGE_PYTHON
from problems import Random

WORKER = [*PACKAGE_PYTHON, str(HERE / "sides" / "products.py")]
# The inputs and outputs of the linear layers in one of MiniLM's blocks.
MINILM_LAYERS = [(384, 384)] * 4 + [(384, 1536), (1536, 384)]


def check(inputs: Inputs, result: bytes) -> None:
    a, b = (inputs[name].astype(np.float64) for name in "ab")
    exact = a @ b.T + inputs["bias"] if "bias" in inputs else a @ b
    found = np.frombuffer(result, np.float32).reshape(exact.shape)
    np.testing.assert_allclose(found, exact, atol=1e-3)


def row(name: str, title: str, case: str, shapes: list[dict[str, tuple[int, ...]]]) -> Row:
    def make(random: Random) -> list[Inputs]:
        return [
            {key: random.standard_normal(shape, np.float32) for key, shape in each.items()}
            | {"depth": np.int64(each["a"][1])}
            for each in shapes
        ]

    problem = Problem(make, check)
    theirs = Warm("PyTorch", WORKER, f"torch_{case}", problem)
    ours = Warm("Reprise Python", WORKER, case, problem)
    return Row(f"matmul-{name}", title, ours, [Rival([theirs], within=1.1)])


def square(size: int) -> Row:
    shapes: dict[str, tuple[int, ...]] = {"a": (size, size), "b": (size, size)}
    return row(str(size), f"Matrix product, f32, {size} square", "product", [shapes])


def minilm(tokens: int) -> Row:
    shapes = [{"a": (tokens, k), "b": (n, k), "bias": (n,)} for k, n in MINILM_LAYERS]
    return row(f"minilm-{tokens}", f"A linear layer of MiniLM, length {tokens}", "linear", shapes)


ROWS = [*map(square, (64, 128, 256, 512, 1024)), *map(minilm, (1, 8, 32, 128))]
