"""Array primitives on 32-bit elements."""

import numpy as np
import problems
from harness import Problem, Rival, Row
from libraries import drjit_c, reprise

WIDTHS = {"1M": 1 << 20, "16M": 16 << 20}


def against_drjit(name: str, title: str, case: str, problem: Problem, faster: float) -> Row:
    return Row(name, title, reprise(case, problem), [Rival([drjit_c(case, problem)], faster)])


def prefix_sum(size: str, type_name: str, dtype: type[np.generic]) -> Row:
    case = f"prefix_{type_name}"
    problem = problems.bits(WIDTHS[size], dtype, np.cumsum)
    rivals = [Rival([drjit_c(case, problem)], faster=2 if size == "1M" else None)]
    if size == "16M":
        copy = problems.bits(WIDTHS[size], np.uint32, np.asarray)
        copies = [reprise("memcpy", copy, "memcpy, libc"), reprise("copy", copy, "memcpy, Reprise")]
        rivals.append(Rival(copies, within=1.25, peer=False))
    title = f"Prefix sum, {type_name}, {size}"
    return Row(f"prefix-{type_name}-{size}", title, reprise(case, problem), rivals)


ROWS = [
    *(prefix_sum(size, "u32", np.uint32) for size in WIDTHS),
    *(prefix_sum(size, "f32", np.float32) for size in WIDTHS),
    *(
        against_drjit(
            f"compress-{size}", f"Compress, half true, {size}", "compress", problems.compress(n), 8
        )
        for size, n in WIDTHS.items()
    ),
    *(
        against_drjit(
            f"sum-{size}", f"Sum, f32, {size}", "sum", problems.bits(n, np.float32, np.sum), 1
        )
        for size, n in WIDTHS.items()
    ),
    *(
        against_drjit(
            f"mkperm-{buckets}-{size}",
            f"mkperm, {buckets} buckets, {size}",
            "mkperm",
            problems.mkperm(n, buckets),
            1.3,
        )
        for buckets in (16, 4096)
        for size, n in WIDTHS.items()
    ),
]
