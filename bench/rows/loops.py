"""Loops on data: the cost of a trip, and the examples that are one loop each."""

import json
from dataclasses import replace

import problems
from harness import BIN, Fresh, Problem, Rival, Row, output_of
from libraries import bare_checked, numba, reprise, reprise_python, warp

CHAIN = problems.chain([16])


def trips(form: str) -> Row:
    """A trip is its kernel, and may add as much as two more."""
    unfused = reprise("chain_launches", CHAIN, "100 unfused kernels")
    return Row(
        f"loop-{form}",
        f"100 trips of one kernel in a {form} loop, width 16",
        reprise(f"chain_{form}", CHAIN),
        [Rival([unfused], within=3, peer=False)],
        threads=[1],
    )


def memory(what: str, title: str, within: float) -> Row:
    def peak(count: int) -> Fresh:
        command = [BIN / "bench_probe", "loop-memory", count]
        return Fresh(f"{count:,} trips", lambda *_: json.loads(output_of(command))[what])

    rivals = [Rival([peak(10)], within=within, peer=False)]
    title = f"1,000,000 trips: {title}"
    return Row(f"loop-{what}", title, peak(1_000_000), rivals, [1], rounds=3, unit="bytes")


def solve(side: int) -> Row:
    problem = problems.poisson(side)
    warps = [warp("solve", problem, "own kernels"), warp("solve_library", problem, "its solver")]
    return Row(
        f"loop-cg-{side}",
        f"Conjugate gradient, {side}x{side}, from Python",
        reprise_python("solve", problem),
        [
            Rival(numba("solve", problem), floor=bare_checked("solve", problem), at_v3=True),
            Rival([replace(each, threads=[1]) for each in warps]),
        ],
    )


def search(name: str, title: str, problem: Problem) -> Row:
    """Numba has no atomics on the CPU, so its queue is serial."""
    return Row(
        f"loop-bfs-{name}",
        f"Breadth-first search, {title}, from Python",
        reprise_python("search", problem),
        [
            Rival(
                numba("search", problem, prange=False),
                floor=bare_checked("search", problem, prange=False),
                at_v3=True,
            ),
            Rival([warp("search", problem)]),
        ],
    )


ROWS = [
    trips("repeat"),
    trips("while"),
    memory("buffers", "peak of the buffers", within=1),
    # The resident size of one program differs by a few pages from run to run.
    memory("resident", "peak of the process", within=1.01),
    solve(16),
    solve(256),
    search("grid", "599 levels of a grid", problems.grid_search(300)),
    search("random", "200,000 random nodes", problems.random_search(200_000, 800_000)),
]
