"""Array primitives on 32-bit elements."""

import numpy as np
import problems
from harness import Problem, Rival, Row
from libraries import drjit_c, numba, reprise, reprise_python

WIDTHS = {"1M": 1 << 20, "16M": 16 << 20}
ROUNDS = {"1M": 11, "16M": 7}


def against_numba(case: str, size: str, problem: Problem) -> list[Rival]:
    """Only at 1M, as the rows of 16M take long to prepare."""
    return [Rival(numba(case, problem), ours=reprise_python(case, problem))] * (size == "1M")


def against_drjit(name: str, title: str, size: str, problem: Problem, faster: float) -> Row:
    case = name.split("-")[0]
    rivals = [Rival([drjit_c(case, problem)], faster), *against_numba(case, size, problem)]
    return Row(
        f"{name}-{size}", f"{title}, {size}", reprise(case, problem), rivals, rounds=ROUNDS[size]
    )


def prefix_sum(size: str, type_name: str, dtype: type[np.generic]) -> Row:
    case = f"prefix_{type_name}"
    problem = problems.bits(WIDTHS[size], dtype, np.cumsum)
    copy = problems.bits(WIDTHS[size], np.uint32, np.asarray)
    libc, drjit = reprise("memcpy", copy, "memcpy, libc"), [drjit_c(case, problem)]
    if size == "1M":
        floor = [libc, *numba("copy", copy, "A bare copy")]
        rivals = [
            Rival(drjit, faster=2, floor=floor, at_v3=True),
            *against_numba(case, size, problem),
        ]
    else:
        copies = [libc, reprise("copy", copy, "memcpy, Reprise")]
        rivals = [Rival(drjit), Rival(copies, within=1.25, peer=False)]
    return Row(
        f"prefix-{type_name}-{size}",
        f"Prefix sum, {type_name}, {size}",
        reprise(case, problem),
        rivals,
        rounds=ROUNDS[size],
    )


ROWS = [
    *(prefix_sum(size, "u32", np.uint32) for size in WIDTHS),
    *(prefix_sum(size, "f32", np.float32) for size in WIDTHS),
    *(
        against_drjit("compress", "Compress, half true", size, problems.compress(n), 8)
        for size, n in WIDTHS.items()
    ),
    *(
        against_drjit("sum", "Sum, f32", size, problems.bits(n, np.float32, np.sum), 1)
        for size, n in WIDTHS.items()
    ),
    *(
        against_drjit(f"mkperm-{b}", f"mkperm, {b} buckets", size, problems.mkperm(n, b), 1.3)
        for b in (16, 4096)
        for size, n in WIDTHS.items()
    ),
]
