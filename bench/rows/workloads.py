"""The programs under examples/."""

import problems
from harness import FirstResult, Problem, Rival, Row
from libraries import REPRISE, WARP, drjit_c, drjit_python, reprise, warp


def rounds(name: str) -> int:
    return 3 if name.endswith("large") else 15


def sampler(name: str, title: str, case: str, problem: Problem, faster: float) -> Row:
    rivals = [Rival([drjit_c(case, problem)], faster), Rival([drjit_python(case, problem)])]
    return Row(
        f"sampler-{name}", f"sampler, {title}", reprise(case, problem), rivals, rounds=rounds(name)
    )


def resample(name: str, title: str, problem: Problem, faster: float) -> Row:
    ways = [
        drjit_c(f"resample_by_{unit}{suffix}", problem, f"by {unit}, {launches}")
        for unit in ("face", "value")
        for suffix, launches in (("", "256 launches"), ("_merged", "launches merged"))
    ]
    rivals = [
        Rival(ways, faster),
        Rival([drjit_python("resample", problem)]),
        Rival([warp("resample", problem)], single_threaded=True),
    ]
    ours = reprise("resample", problem)
    return Row(f"resample-{name}", f"resample, {title}", ours, rivals, rounds=rounds(name))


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
        faster=1,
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
        faster=1,
    ),
    resample("small", "batches of 100 values", problems.resample(100, 100), faster=2),
    resample("large", "batches of 100 to 700,000", problems.resample(100, 700_000), faster=1),
    Row(
        "hessian-cold",
        "hessian, cold compile",
        FirstResult("Reprise", REPRISE, "hessian", FEW_TETS),
        [
            Rival([FirstResult("Warp, no backward pass", WARP, "hessian", FEW_TETS)], faster=10),
            Rival([FirstResult("Warp, no unrolling either", WARP, "hessian_rolled", FEW_TETS)]),
        ],
        threads=[1],
        rounds=3,
    ),
    Row(
        "hessian-cached",
        "hessian, from the disk cache",
        FirstResult("Reprise", REPRISE, "hessian", FEW_TETS, keep_cache=True),
        [
            Rival([FirstResult("Reprise, cold", REPRISE, "hessian", FEW_TETS)], 10, peer=False),
            Rival([FirstResult("Warp, cached", WARP, "hessian", FEW_TETS, keep_cache=True)]),
        ],
        threads=[1],
        rounds=3,
    ),
    Row(
        "hessian-run",
        "hessian, 10,000 tetrahedra",
        reprise("hessian", MANY_TETS),
        [Rival([warp("hessian", MANY_TETS), warp("hessian_rolled", MANY_TETS, "no unrolling")])],
        threads=[1],
    ),
    Row(
        "adjoint",
        "adjoint, 100,000 gradients",
        reprise("adjoint", GRADIENTS),
        [
            Rival([drjit_python("adjoint", GRADIENTS)]),
            Rival([warp("adjoint", GRADIENTS)], single_threaded=True),
        ],
    ),
]
