"""Replays beside what the machine can do without Reprise: the cases of floors.cpp."""

import json
from pathlib import Path

from harness import BIN, Fresh, Rival, Row, output_of


def case(label: str, pattern: str) -> Fresh:
    """Gives the seconds for each call, over all threads. `{threads}` is the row's count."""

    def measure(_folder: Path, threads: int) -> float:
        selection = f"--benchmark_filter=^{pattern.format(threads=threads)}"
        options = [selection, "--benchmark_min_time=0.02", "--benchmark_format=json"]
        (result,) = json.loads(output_of([BIN / "bench_floors", *options]))["benchmarks"]
        if result.get("error_occurred"):
            raise RuntimeError(f"{result['name']}: {result['error_message']}")
        return 1 / float(result["items_per_second"])

    return Fresh(label, measure)


ROWS = [
    Row(
        "floor-chain",
        "100 unfused kernels, width 16",
        case("Reprise", "replay_chain/unfused"),
        [Rival([case("A bare loop over the same code", "bare_loop")], within=2.5, peer=False)],
        threads=[1],
    ),
    Row(
        "floor-calls",
        "100 calls of an empty C function",
        case("Reprise", "empty_calls"),
        [Rival([case("100 unfused kernels", "replay_chain/unfused")], within=3, peer=False)],
        threads=[1],
    ),
    Row(
        "floor-axpy",
        "One elementwise kernel, width 4M",
        case("Reprise", "axpy_replay/{threads}"),
        [
            Rival(
                [case("-O3 -march=native, oneTBB", "axpy_native/{threads}")], within=1.2, peer=False
            )
        ],
    ),
    Row(
        "floor-threads",
        "Two threads replay one recording, width 16",
        case("Reprise", "replay_chain/fused.*threads:2"),
        [Rival([case("One thread", "replay_chain/fused.*threads:1")], faster=1.8, peer=False)],
        threads=[2],
    ),
]
