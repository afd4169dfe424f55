"""Measures the sides of a row in turn, round after round, and checks their results.

Each side is a process of its own, so that no two libraries share a compiler or a thread pool.
A worker is started as `COMMAND CASE FOLDER`. FOLDER/0, FOLDER/1 and so on each hold a set of
inputs, as raw arrays. The worker prepares a call for each set, and then obeys lines on stdin:

    threads N   use N threads from now on
    run N       make every set's call in turn, N times over
    save K      make set K's call, and write its outputs' bytes to FOLDER/K/result

After the preparation and after each line it prints the seconds taken. sides/worker.h and
sides/worker.py do all this, given a table of cases.

To add rows, put a module in rows/ that defines `ROWS: list[Row]`, and name it in compare.py. To add
a side, copy sides/drjit_python.py, and name it with `python_worker`.
"""

import os
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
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
ANSWER_SECONDS = 600
# A slow row stops short of its rounds when it has had this many, and this long since the first.
FEWEST_ROUNDS, ROUNDS_SECONDS = 3, 1.5

HOST, V3 = "host", "x86-64-v3"
# What holds each library to AVX2. The workers of Dr.Jit and Warp follow REPRISE_CPU.
V3_ENVIRONMENT = {
    "REPRISE_CPU": V3,
    "NUMBA_CPU_NAME": V3,
    # Left unset, it would add the host's features to that name's.
    "NUMBA_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}

Inputs = dict[str, Any]
# Takes a thread count and gives one measurement.
Sampler = Callable[[int], float]
Record = dict[str, Any]


class Side(Protocol):
    @property
    def label(self) -> str: ...

    @property
    def threads(self) -> Sequence[int]:
        """The thread counts at which it takes part."""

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
    names |= {"TORCHINDUCTOR_CACHE_DIR": "inductor", "NUMBA_CACHE_DIR": "numba"}
    return os.environ | {variable: str(folder / name) for variable, name in names.items()}


def hold_to(level: str) -> None:
    """Sets the processor level of the workers that start from now on."""
    for variable in V3_ENVIRONMENT:
        os.environ.pop(variable, None)
    if level == V3:
        os.environ.update(V3_ENVIRONMENT)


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
        if not select.select([self.process.stdout], [], [], ANSWER_SECONDS)[0]:
            raise RuntimeError(f"{self.process.args!r} gave no answer in {ANSWER_SECONDS} s")
        line = self.process.stdout.readline()
        if not line:
            status, log = self.process.wait(), (self.folder / "log").read_text()
            raise RuntimeError(f"{self.process.args!r} ended with status {status}: {log}")
        return float(line)

    def ask(self, command: str, number: int) -> float:
        assert self.process.stdin is not None
        # If it has ended, `answer` says how.
        with suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), f"{command} {number}\n".encode())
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
    threads: Sequence[int] = (1, 2)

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
            try:
                yield Connection(process, folder)
            except BaseException:
                process.kill()
                raise

    @contextmanager
    def start(self, folder: Path) -> Iterator[Sampler]:
        sets = self.problem.write(folder)
        call_seconds: dict[int, float] = {}
        with self.connect(folder, CACHE) as worker:

            def sample(threads: int) -> float:
                if threads not in call_seconds:
                    worker.ask("threads", threads)
                    worker.verify(self.problem, sets)
                    repeats = 1
                    while (seconds := worker.ask("run", repeats)) < BATCH_SECONDS / 4:
                        repeats *= 4
                else:
                    repeats = max(1, round(BATCH_SECONDS / call_seconds[threads]))
                    # Wakes the threads and refills the caches, which a long call hardly needs.
                    if call_seconds[threads] < 5 * BATCH_SECONDS:
                        worker.ask("run", 1 + repeats // 4)
                    seconds = worker.ask("run", repeats)
                call_seconds[threads] = seconds / repeats
                return seconds / (repeats * len(sets))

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
    threads: Sequence[int] = (1, 2)

    @contextmanager
    def start(self, folder: Path) -> Iterator[Sampler]:
        yield lambda threads: self.measure(folder, threads)


@dataclass(frozen=True)
class Slowest:
    """The highest figure among several sides, each of which has its least sample so far."""

    label: str
    sides: Sequence[Side]
    threads: Sequence[int] = (1, 2)

    @contextmanager
    def start(self, folder: Path) -> Iterator[Sampler]:
        with ExitStack() as stack:
            samplers = [
                stack.enter_context(side.start(Path(tempfile.mkdtemp(dir=folder))))
                for side in self.sides
            ]
            rounds: dict[int, list[list[float]]] = {}

            def sample(threads: int) -> float:
                rounds.setdefault(threads, []).append([each(threads) for each in samplers])
                return float(np.min(rounds[threads], axis=0).max())

            yield sample


@dataclass(frozen=True)
class Rival:
    """The best of several ways to do a row's work, and the target against it."""

    sides: Sequence[Side]
    # Ours must be this many times faster.
    faster: float = 1
    # If given, ours may instead cost this many times as much.
    within: float | None = None
    # Whether it is another library, and so belongs in the chart.
    peer: bool = True
    # Stands in for the row's own side, so that both are called from one language.
    ours: Side | None = None
    # Bare hand-written loops, of which the best is held to the same target.
    floor: Sequence[Side] = ()
    # Whether the target holds at x86-64-v3 too.
    at_v3: bool = False

    def is_met(self, ours: float, theirs: float) -> bool:
        return ours * self.faster <= theirs if self.within is None else ours <= theirs * self.within


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    ours: Side
    # The table spells out the first.
    rivals: Sequence[Rival]
    threads: Sequence[int] = (1, 2)
    rounds: int = 11
    unit: str = "seconds"


def measure(row: Row, thread_counts: Sequence[int], level: str) -> list[Record]:
    """Gives a record for each thread count and rival. A side's figure is its least sample."""
    hold_to(level)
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
            rivals = [
                rival
                for rival in row.rivals
                if (level == HOST or rival.at_v3) and any(threads in s.threads for s in rival.sides)
            ]
            sides = {
                id(side): side
                for rival in rivals
                for side in (rival.ours or row.ours, *rival.sides, *rival.floor)
                if threads in side.threads
            }
            # Compiling and checking take most of a row's time, so two workers do so at once.
            # Those samples are thrown away.
            warm = [side for side in sides.values() if type(side) is Warm]
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(sample, warm, [threads] * len(warm)))
            samples = {key: [sample(side, threads)] for key, side in sides.items()}
            deadline = time.monotonic() + ROUNDS_SECONDS
            for done in range(1, row.rounds):
                if done >= FEWEST_ROUNDS and time.monotonic() > deadline:
                    break
                for key, side in sides.items():
                    samples[key].append(sample(side, threads))
            setting = {"level": level, "threads": threads}
            records += [
                setting | {"comparison": number} | compare(rival.ours or row.ours, rival, samples)
                for number, rival in enumerate(row.rivals)
                if any(rival is each for each in rivals)
            ]
        return records


def compare(ours: Side, rival: Rival, samples: dict[int, list[float]]) -> Record:
    def timed(sides: Sequence[Side]) -> list[Side]:
        return [side for side in sides if id(side) in samples]

    def figure(side: Side) -> float:
        return min(samples[id(side)])

    best, floor = min(timed(rival.sides), key=figure), None
    if bare := min(timed(rival.floor), key=figure, default=None):
        is_met = rival.is_met(figure(bare), figure(best))
        floor = {"side": bare.label, "figure": figure(bare), "met": is_met}
    return {
        "side": ours.label,
        "ours": figure(ours),
        "rival": best.label,
        "theirs": figure(best),
        "peer": rival.peer,
        "faster": rival.faster if rival.within is None else None,
        "within": rival.within,
        "met": rival.is_met(figure(ours), figure(best)),
        "floor": floor,
        "samples": {
            side.label: [float(f"{value:.4g}") for value in samples[id(side)]]
            for side in timed([ours, *rival.sides, *rival.floor])
        },
    }
