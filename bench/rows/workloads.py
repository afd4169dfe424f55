"""The programs under examples/."""

import problems
from harness import FirstResult, Problem, Rival, Row
from libraries import (
    REPRISE_PYTHON,
    WARP,
    drjit_c,
    drjit_python,
    numba,
    reprise,
    reprise_python,
    warp,
)


def sampler(name: str, title: str, case: str, problem: Problem, faster: float) -> Row:
    peers = numba(case, problem, prange=name.endswith("large"))
    if name.endswith("small"):
        peers.append(drjit_python(case, problem))
    rivals = [
        Rival([drjit_c(case, problem)], faster, at_v3=True),
        Rival(peers, ours=reprise_python(case, problem)),
    ]
    return Row(f"sampler-{name}", f"sampler, {title}", reprise(case, problem), rivals)


def resample(name: str, title: str, problem: Problem, faster: float) -> Row:
    ways = [
        drjit_c(f"resample_by_{unit}{suffix}", problem, f"by {unit}, {launches}")
        for unit in ("face", "value")
        for suffix, launches in (("", "256 launches"), ("_merged", "launches merged"))
    ]
    peers = [*numba("resample", problem, prange=name == "large"), warp("resample", problem)]
    if name == "small":
        peers.append(drjit_python("resample", problem))
    rivals = [Rival(ways, faster), Rival(peers, ours=reprise_python("resample", problem))]
    return Row(f"resample-{name}", f"resample, {title}", reprise("resample", problem), rivals)


def first_hessian(label: str, keep_cache: bool = False) -> FirstResult:
    return FirstResult(label, REPRISE_PYTHON, "hessian", FEW_TETS, keep_cache=keep_cache)


FEW_TETS = problems.hessian(16)
MANY_TETS = problems.hessian(10_000)
GRADIENTS = problems.adjoint(100_000)

ROWS = [
    sampler(
        "1d-small",
        "about 100 entries, 100 samples",
        "sample_list",
        problems.sampler(range(72, 129, 8), 1, 100),
        faster=2,
    ),
    sampler(
        "1d-large",
        "about 1M entries, 1M samples",
        "sample_list",
        problems.sampler([900_001, 1 << 20], 1, 1 << 20),
        faster=1.3,
    ),
    sampler(
        "2d-small",
        "about 12x16 entries, 100 samples",
        "sample_table",
        problems.sampler(range(9, 17), 16, 100),
        faster=2,
    ),
    sampler(
        "2d-large",
        "about 1024x1024 entries, 1M samples",
        "sample_table",
        problems.sampler([901, 1024], 1024, 1 << 20),
        faster=1.3,
    ),
    resample("small", "batches of 100 values", problems.resample(100, 100), faster=2),
    resample("large", "batches of 100 to 700,000", problems.resample(100, 700_000), faster=1),
    Row(
        "hessian-cold",
        "hessian, cold compile, from Python",
        first_hessian("Reprise Python"),
        [
            Rival([FirstResult("Warp", WARP, "hessian", FEW_TETS)], 10),
            Rival([FirstResult("Warp, no unrolling", WARP, "hessian_rolled", FEW_TETS)], 10),
        ],
        threads=[1],
        rounds=2,
    ),
    Row(
        "hessian-cached",
        "hessian, from the disk cache, from Python",
        first_hessian("Reprise Python", keep_cache=True),
        [
            Rival([FirstResult("Warp, cached", WARP, "hessian_rolled", FEW_TETS, keep_cache=True)]),
            Rival([first_hessian("Reprise, cold")], 10, peer=False),
        ],
        threads=[1],
        rounds=3,
    ),
    Row(
        "hessian-run",
        "hessian, 10,000 tetrahedra, from Python",
        reprise_python("hessian", MANY_TETS),
        [
            Rival(
                [warp("hessian", MANY_TETS), warp("hessian_rolled", MANY_TETS, "no unrolling")],
                faster=2,
                floor=numba("hessian_traffic", problems.hessian_traffic(10_000), "A bare loop"),
                at_v3=True,
            ),
            Rival(numba("hessian", MANY_TETS)),
        ],
    ),
    Row(
        "adjoint",
        "adjoint, 100,000 gradients, from Python",
        reprise_python("adjoint", GRADIENTS),
        [
            Rival([drjit_python("adjoint", GRADIENTS)], faster=1.3, at_v3=True),
            Rival([*numba("adjoint", GRADIENTS), warp("adjoint", GRADIENTS)]),
        ],
    ),
]
