"""Array primitives on 32-bit elements."""

import numpy as np
import problems
from harness import Problem, Rival, Row
from libraries import drjit_c, reprise

WIDTHS = {"1M": 1 << 20, "16M": 16 << 20}
ROUNDS = {"1M": 15, "16M": 7}


def against_drjit(name: str, title: str, size: str, problem: Problem, faster: float) -> Row:
    case = name.split("-")[0]
    rivals = [Rival([drjit_c(case, problem)], faster)]
    return Row(
        f"{name}-{size}", f"{title}, {size}", reprise(case, problem), rivals, rounds=ROUNDS[size]
    )


def prefix_sum(size: str, type_name: str, dtype: type[np.generic]) -> Row:
    case = f"prefix_{type_name}"
    problem = problems.bits(WIDTHS[size], dtype, np.cumsum)
    copy = problems.bits(WIDTHS[size], np.uint32, np.asarray)
    copies = [reprise("memcpy", copy, "memcpy, libc"), reprise("copy", copy, "memcpy, Reprise")]
    rivals = [
        Rival([drjit_c(case, problem)], faster=2 if size == "1M" else None),
        Rival(copies, within=1.25 if size == "16M" else None, peer=False),
    ]
    title = f"Prefix sum, {type_name}, {size}"
    return Row(
        f"prefix-{type_name}-{size}", title, reprise(case, problem), rivals, rounds=ROUNDS[size]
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
