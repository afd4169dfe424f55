"""How time and memory grow with the size of a recording, and what a saved one costs to use."""

import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import problems
from harness import BIN, CACHE, Fresh, Problem, Rival, Row, Warm, cache_environment, output_of
from libraries import drjit_c, reprise

PROBE = BIN / "bench_probe"


def probe(*arguments: object) -> Any:
    return json.loads(output_of([PROBE, *arguments]))


def recording(ops: int, unit: str) -> Fresh:
    return Fresh(f"{ops:,} ops", lambda *_: probe("record", ops)[unit])


def loading(label: str, save: str, amount: int, unit: str) -> Fresh:
    def measure(folder: Path, _threads: int) -> float:
        file = folder / "saved.rpr"
        if not file.exists():
            probe(save, file, amount)
        return float(probe("load", file)[unit])

    return Fresh(label, measure)


def growth(side: Callable[[str, Problem], Warm]) -> Fresh:
    """How much higher a worker's memory peaks for 100 stencils at width 1M than at 16."""
    narrow, wide = (side("stencil", problems.stencil([width])) for width in (16, 1 << 20))

    def peak(each: Warm, parent: Path) -> int:
        folder = Path(tempfile.mkdtemp(dir=parent))
        sets = each.problem.write(folder)
        with each.connect(folder, CACHE) as worker:
            worker.ask("threads", 1)
            worker.ask("run", 2)
            status = Path(f"/proc/{worker.process.pid}/status").read_text()
            worker.verify(each.problem, sets)
        return int(status.split("VmHWM:")[1].split()[0]) << 10

    def measure(folder: Path, _threads: int) -> float:
        # The first of each fills the kernel cache, so that no compiler adds to the second.
        high, low = (min(peak(each, folder), peak(each, folder)) for each in (wide, narrow))
        return high - low

    return Fresh(wide.label, measure)


def tenfold(name: str, title: str, unit: str, large: Fresh, small: Fresh) -> Row:
    what = "time" if unit == "seconds" else "memory"
    rivals = [Rival([small], within=12, peer=False)]
    return Row(f"{name}-{what}", f"{title}: {what}", large, rivals, [1], rounds=5, unit=unit)


def process_seconds(command: list[object], cache: Path, output: Path) -> float:
    """From start to exit. subprocess would add its own cost to an empty process."""
    arguments = [str(word) for word in command]
    environment = cache_environment(cache)
    with output.open("w") as stream:
        redirect = [(os.POSIX_SPAWN_DUP2, stream.fileno(), 1)]
        start = time.perf_counter()
        child = os.posix_spawn(arguments[0], arguments, environment, file_actions=redirect)
        _, status = os.waitpid(child, 0)
        seconds = time.perf_counter() - start
    if status != 0:
        raise RuntimeError(f"{arguments} failed")
    return seconds


def saved_demo(folder: Path) -> Path:
    file = folder / "demo.rpr"
    if not file.exists():
        (folder / "expected").write_text(output_of([PROBE, "record-demo", file]))
    return file


def first_frame(folder: Path, from_file: bool) -> float:
    file = saved_demo(folder)
    command: list[object] = [PROBE, "load-demo", file] if from_file else [PROBE, "record-demo"]
    seconds = process_seconds(command, Path(tempfile.mkdtemp(dir=folder)), folder / "output")
    if (folder / "output").read_text() != (folder / "expected").read_text():
        raise RuntimeError(f"{command} is wrong")
    return seconds


def quickest(folder: Path, *command: object) -> float:
    return min(process_seconds([*command], CACHE, folder / "output") for _ in range(20))


ROWS = [
    Row(
        "stencil-memory",
        "Memory of 100 stencil kernels, width 1M",
        growth(reprise),
        # The resident size of one program differs by a few pages from run to run.
        [Rival([growth(drjit_c)], within=1.05)],
        threads=[1],
        rounds=1,
        unit="bytes",
    ),
    *(
        row
        for unit in ("seconds", "bytes")
        for row in (
            tenfold(
                "record",
                "Record and plan 100,000 ops",
                unit,
                recording(100_000, unit),
                recording(10_000, unit),
            ),
            tenfold(
                "load-ops",
                "Load 100,000 ops",
                unit,
                loading("100,000 ops", "save-ops", 100_000, unit),
                loading("10,000 ops", "save-ops", 10_000, unit),
            ),
            tenfold(
                "load-constant",
                "Load 100 MB of constants",
                unit,
                loading("100 MB", "save-constant", 100_000_000, unit),
                loading("10 MB", "save-constant", 10_000_000, unit),
            ),
        )
    ),
    Row(
        "demo-load",
        "A new process loads the demo and replays it",
        Fresh("Reprise", lambda folder, _: first_frame(folder, from_file=True)),
        [
            Rival(
                [Fresh("Compiling and recording", lambda folder, _: first_frame(folder, False))],
                faster=5,
                peer=False,
            )
        ],
        threads=[2],
        rounds=3,
    ),
    Row(
        "demo-validate",
        "reprise validate on the demo",
        Fresh("Reprise", lambda at, _: quickest(at, BIN / "reprise", "validate", saved_demo(at))),
        [
            Rival(
                [Fresh("/bin/true", lambda at, _: quickest(at, "/bin/true"))], within=10, peer=False
            )
        ],
        threads=[1],
    ),
]
