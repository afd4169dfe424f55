"""Frozen functions and direct ops, called from Python."""

import numpy as np
import problems
from harness import Rival, Row
from libraries import drjit_python, numba, reprise_python, warp

SINGLE = problems.chain([16], length=1)
CHAIN = problems.chain([16])
STENCIL = problems.stencil([16])
SUM = problems.bits(16, np.float32, np.sum)


def two_threads(case: str, title: str, length: int) -> Row:
    problem = problems.chain([65536], length=length)
    one = reprise_python(f"{case}_threads_1", problem, "One Python thread")
    return Row(
        f"python-{case}-pair",
        f"Two Python threads share a batch of replays: {title}, width 65536",
        reprise_python(f"{case}_threads_2", problem),
        [Rival([one], faster=1.7, peer=False)],
        threads=[1],
    )


ROWS = [
    Row(
        "python-single-16",
        "One kernel from Python, width 16",
        reprise_python("single", SINGLE),
        [
            Rival([*numba("single", SINGLE, prange=False), warp("single", SINGLE)]),
            Rival([drjit_python("single", SINGLE)], faster=4),
        ],
    ),
    Row(
        "python-numpy-16",
        "One kernel from Python on a NumPy array, width 16",
        reprise_python("single_numpy", SINGLE),
        [Rival(numba("single", SINGLE, prange=False))],
        threads=[1],
    ),
    *(
        Row(
            f"python-direct-{case}-16",
            f"{title} called directly from Python, width 16",
            reprise_python(f"{case}_direct", problem),
            [Rival([reprise_python(case, problem, "Its frozen call")], within=3, peer=False)],
            threads=[1],
        )
        for case, title, problem in (("single", "One kernel", SINGLE), ("sum", "A sum", SUM))
    ),
    Row(
        "python-chain-16",
        "100 elementwise kernels from Python, width 16",
        reprise_python("chain", CHAIN),
        [
            Rival([*numba("chain", CHAIN, prange=False), warp("chain_launches", CHAIN)]),
            Rival([drjit_python("chain", CHAIN, "traced as one kernel")]),
            Rival([drjit_python("chain_launches", CHAIN, "100 launches")], faster=15),
        ],
    ),
    Row(
        "python-stencil-16",
        "100 stencil kernels from Python, width 16",
        reprise_python("stencil", STENCIL),
        [
            Rival(numba("stencil", STENCIL, prange=False)),
            Rival([warp("stencil", STENCIL)], faster=3),
            Rival([drjit_python("stencil", STENCIL)]),
        ],
    ),
    two_threads("chain", "100 kernels", 100),
    two_threads("single", "one kernel", 1),
]
