"""Chains of small kernels, where the cost of a launch decides."""

import numpy as np
import problems
from harness import Rival, Row, Slowest
from libraries import drjit_c, numba, reprise, reprise_python

SINGLE = problems.chain([16], length=1)
CHAIN = problems.chain([16])
STENCIL = problems.stencil([16])
SUM = problems.bits(16, np.float32, np.sum)
# Each call has another width than the 14 before it. The mean is 16.
CHANGING = [9 + 7 * i % 15 for i in range(15)]


def wide_chain(name: str, width: int) -> Row:
    problem = problems.chain([width])
    return Row(
        f"chain-{name}",
        f"100 elementwise kernels, width {name}",
        reprise("chain", problem),
        [
            Rival([drjit_c("chain", problem, "traced as one kernel")]),
            Rival(numba("chain", problem), ours=reprise_python("chain", problem)),
        ],
    )


ROWS = [
    Row(
        "single-16",
        "One kernel, width 16",
        reprise("single", SINGLE),
        [Rival([drjit_c("single", SINGLE)])],
    ),
    *(
        Row(
            f"direct-{case}-16",
            f"{title} called directly, width 16",
            reprise(f"{case}_direct", problem),
            [Rival([reprise(case, problem, "Its replay")], within=8, peer=False)],
            threads=[1],
        )
        for case, title, problem in (("single", "One kernel", SINGLE), ("sum", "A sum", SUM))
    ),
    Row(
        "chain-16",
        "100 elementwise kernels, width 16",
        reprise("chain", CHAIN),
        [
            Rival([drjit_c("chain", CHAIN, "traced as one kernel")], at_v3=True),
            Rival([drjit_c("chain_launches", CHAIN, "100 launches")], faster=50, at_v3=True),
        ],
    ),
    Row(
        "chain-worst-width",
        "100 elementwise kernels, the slowest width from 9 to 23",
        Slowest("Reprise", [reprise("chain", problems.chain([n])) for n in sorted(CHANGING)]),
        [Rival([reprise("chain", CHAIN, "Reprise at width 16")], within=2, peer=False, at_v3=True)],
        rounds=5,
    ),
    wide_chain("1024", 1024),
    wide_chain("65536", 65536),
    wide_chain("4M", 4 << 20),
    Row(
        "stencil-16",
        "100 stencil kernels, width 16",
        reprise("stencil", STENCIL),
        [Rival([drjit_c("stencil", STENCIL)], faster=6)],
    ),
    Row(
        "chain-changing",
        "100 elementwise kernels, a new width each call",
        reprise("chain", problems.chain(CHANGING)),
        [Rival([reprise("chain", CHAIN, "Reprise at width 16")], within=2, peer=False)],
    ),
    Row(
        "stencil-changing",
        "100 stencil kernels, a new width each call",
        reprise("stencil", problems.stencil(CHANGING)),
        [Rival([reprise("stencil", STENCIL, "Reprise at width 16")], within=2, peer=False)],
    ),
    Row(
        "profiling-off",
        "100 unfused kernels, width 16, after a profile",
        reprise("chain_after_profile", CHAIN),
        [Rival([reprise("chain_launches", CHAIN, "Never profiled")], within=1.1, peer=False)],
        threads=[1],
    ),
]
