"""Measures the sides of a row in turn, round after round, and checks their results.

Each side is a process of its own, so that no two libraries share a compiler or a thread pool.
A worker is started as `COMMAND CASE FOLDER`. FOLDER/0, FOLDER/1 and so on each hold a set of
inputs, as raw arrays. The worker prepares a call for each set, and then obeys lines on stdin:

    threads N   use N threads from now on
    run N       make every set's call in turn, N times over
    save K      make set K's call, and write its outputs' bytes to FOLDER/K/result

After the preparation and after each line it prints the seconds taken. sides/worker.h and
sides/worker.py do all this, given a table of cases.

To add rows, put a module in rows/ that defines `ROWS: list[Row]`; compare.py finds it. To add a
side to the rows, copy sides/drjit_python.py, and name it with `python_worker`.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

HERE = Path(__file__).resolve().parent
BIN = HERE.parent / "build" / "release" / "bin"
CACHE = HERE.parent / "build" / "bench-cache"
BATCH_SECONDS = 0.01
# Idle worker threads spin for a while, and would take a core from the next side.
SETTLE_SECONDS = 0.06

Inputs = dict[str, Any]
# Takes a thread count and gives one measurement.
Sampler = Callable[[int], float]


class Side(Protocol):
    @property
    def label(self) -> str: ...

    def start(self, folder: Path) -> AbstractContextManager[Sampler]:
        """Gets ready to be measured, with an empty folder for its files."""


@dataclass(frozen=True)
class Problem:
    """Seeded inputs, and a check that raises unless the bytes are the right result for a set."""

    make: Callable[[np.random.Generator], list[Inputs]]
    check: Callable[[Inputs, bytes], None]
    # The set and hash of each result that passed, as references are slow and most sides agree.
    passed: set[tuple[int, int]] = field(default_factory=set)

    def verify(self, number: int, inputs: Inputs, result: bytes) -> None:
        if (number, hash(result)) not in self.passed:
            self.check(inputs, result)
            self.passed.add((number, hash(result)))

    def write(self, folder: Path) -> list[Inputs]:
        sets = self.make(np.random.default_rng(1))
        for number, inputs in enumerate(sets):
            (folder / str(number)).mkdir()
            for name, value in inputs.items():
                np.asarray(value).tofile(folder / str(number) / name)
        return sets


def cache_environment(folder: Path) -> dict[str, str]:
    """Gives every library a kernel cache under `folder`."""
    names = {"REPRISE_CACHE_DIR": "reprise", "DRJIT_CACHE_DIR": "drjit", "WARP_CACHE_PATH": "warp"}
    names["TORCHINDUCTOR_CACHE_DIR"] = "inductor"
    return os.environ | {variable: str(folder / name) for variable, name in names.items()}


def output_of(command: Sequence[object]) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(
        words, capture_output=True, text=True, env=cache_environment(CACHE), check=False
    )
    if done.returncode != 0:
        raise RuntimeError(f"{words} failed: {done.stderr}")
    return done.stdout


def python_worker(module: str) -> list[str]:
    return [sys.executable, str(HERE / "sides" / f"{module}.py")]


class Connection:
    def __init__(self, process: "subprocess.Popen[str]", folder: Path) -> None:
        self.process = process
        self.folder = folder
        self.preparation_seconds = self.answer()

    def answer(self) -> float:
        assert self.process.stdout is not None
        line = self.process.stdout.readline()
        if not line:
            status, log = self.process.wait(), (self.folder / "log").read_text()
            raise RuntimeError(f"{self.process.args!r} ended with status {status}: {log}")
        return float(line)

    def ask(self, command: str, number: int) -> float:
        print(command, number, file=self.process.stdin, flush=True)
        return self.answer()

    def verify(self, problem: Problem, sets: list[Inputs]) -> None:
        for number, inputs in enumerate(sets):
            self.ask("save", number)
            result = self.folder / str(number) / "result"
            try:
                problem.verify(number, inputs, result.read_bytes())
            except (AssertionError, ValueError, IndexError) as error:
                raise RuntimeError(f"{self.process.args!r} is wrong: {error}") from error
            result.unlink()


@dataclass(frozen=True)
class Warm:
    """The seconds that one call takes in a worker, once it is warm."""

    label: str
    command: Sequence[str]
    case: str
    problem: Problem

    @contextmanager
    def connect(self, folder: Path, cache: Path) -> Iterator[Connection]:
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(
                [*self.command, self.case, str(folder)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=cache_environment(cache),
            ) as process,
        ):
            yield Connection(process, folder)

    @contextmanager
    def start(self, folder: Path) -> Iterator[Sampler]:
        sets = self.problem.write(folder)
        repeats: dict[int, int] = {}
        with self.connect(folder, CACHE) as worker:

            def sample(threads: int) -> float:
                if threads not in repeats:
                    worker.ask("threads", threads)
                    worker.verify(self.problem, sets)
                    count = 1
                    while (seconds := worker.ask("run", count)) < BATCH_SECONDS / 4:
                        count *= 4
                    repeats[threads] = max(1, round(count * BATCH_SECONDS / seconds))
                # Wakes the threads and refills the caches after the other sides' turn.
                worker.ask("run", 1 + repeats[threads] // 4)
                return worker.ask("run", repeats[threads]) / (repeats[threads] * len(sets))

            yield sample


@dataclass(frozen=True)
class FirstResult(Warm):
    """The seconds that a new worker takes from source to its first result."""

    keep_cache: bool = False

    @contextmanager
    def start(self, folder: Path) -> Iterator[Sampler]:
        sets = self.problem.write(folder)

        def sample(_threads: int) -> float:
            cache = folder if self.keep_cache else Path(tempfile.mkdtemp(dir=folder))
            with self.connect(folder, cache) as worker:
                seconds = worker.preparation_seconds + worker.ask("run", 1)
                worker.verify(self.problem, sets)
                return seconds

        if self.keep_cache:
            sample(1)
        yield sample


@dataclass(frozen=True)
class Fresh:
    """Whatever `measure` finds, given a folder that lasts all rounds and a thread count."""

    label: str
    measure: Callable[[Path, int], float]

    @contextmanager
    def start(self, folder: Path) -> Iterator[Sampler]:
        yield lambda threads: self.measure(folder, threads)


@dataclass(frozen=True)
class Rival:
    """The best of several ways to do a row's work, and at most one target against it."""

    sides: Sequence[Side]
    # Ours must be this many times faster.
    faster: float | None = None
    # Ours may cost this many times as much.
    within: float | None = None
    # Whether it is another library, and so belongs in the chart.
    peer: bool = True
    single_threaded: bool = False


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    ours: Side
    rivals: Sequence[Rival]
    threads: Sequence[int] = (1, 2)
    rounds: int = 15
    unit: str = "seconds"


def measure(row: Row, thread_counts: Sequence[int]) -> list[dict[str, Any]]:
    """Gives a record for each thread count and rival. A side's figure is its least sample."""
    with ExitStack() as stack:
        samplers: dict[int, Sampler] = {}

        def sample(side: Side, threads: int) -> float:
            if id(side) not in samplers:
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="reprise-bench-"))
                samplers[id(side)] = stack.enter_context(side.start(Path(folder)))
            value = samplers[id(side)](threads)
            time.sleep(SETTLE_SECONDS if threads > 1 else 0)
            return value

        records = []
        for threads in thread_counts:
            rivals = [rival for rival in row.rivals if threads == 1 or not rival.single_threaded]
            sides = [row.ours, *(side for rival in rivals for side in rival.sides)]
            samples: dict[int, list[float]] = {id(side): [] for side in sides}
            for _ in range(row.rounds):
                for side in sides:
                    samples[id(side)].append(sample(side, threads))
            records += [compare(row, rival, threads, samples) for rival in rivals]
        return records


def compare(
    row: Row, rival: Rival, threads: int, samples: dict[int, list[float]]
) -> dict[str, Any]:
    best = min(rival.sides, key=lambda side: min(samples[id(side)]))
    ours, theirs = min(samples[id(row.ours)]), min(samples[id(best)])
    met = None
    if rival.faster is not None:
        met = ours * rival.faster <= theirs
    elif rival.within is not None:
        met = ours <= theirs * rival.within
    return {
        "row": row.name,
        "title": row.title,
        "threads": threads,
        "unit": row.unit,
        "ours": ours,
        "rival": best.label,
        "theirs": theirs,
        "peer": rival.peer,
        "faster": rival.faster,
        "within": rival.within,
        "met": met,
        "samples": {side.label: samples[id(side)] for side in (row.ours, *rival.sides)},
    }
