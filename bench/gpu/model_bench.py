"""Times PyTorch models at a new length in every step, through Reprise and in other ways.

Each way has a process, so that one's failure spares the rest. They compile at the same time, each
with empty caches, and then have the device in turn.
"""

import argparse
import importlib.util
import multiprocessing
import os
import sys
import tempfile
import time
from multiprocessing.connection import Connection

from model_results import EXPORTED, OURS, TARGETS, Settings, Timing, note, rows


def work(model: str, side: str, settings: Settings, cache: str, parent: Connection) -> None:
    os.environ.update(TORCHINDUCTOR_CACHE_DIR=cache, TRITON_CACHE_DIR=f"{cache}/triton")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    # Inductor's trial builds for the CPU would add to every side's time to compile.
    os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "1")
    from model_sides import time_side

    def await_turn() -> None:
        parent.send("compiled")
        parent.recv()

    parent.send(time_side(model, side, settings, await_turn))


class Worker:
    def __init__(self, model: str, side: str, settings: Settings, cache: str) -> None:
        self.model, self.side = model, side
        spawning = multiprocessing.get_context("spawn")
        self._pipe, theirs = spawning.Pipe()
        self._process = spawning.Process(target=work, args=(model, side, settings, cache, theirs))
        self._process.start()
        theirs.close()

    def _receive(self, seconds: float) -> object:
        try:
            if self._pipe.poll(max(seconds, 0)):
                return self._pipe.recv()
            problem = "ran out of time"
        except (EOFError, ConnectionError):
            problem = "FAILED"
        print(f"note\t{self.model}, {self.side}: {problem}", flush=True)
        self.stop()
        return None

    def has_compiled(self, deadline: float) -> bool:
        return self._receive(deadline - time.monotonic()) is not None

    def timing(self, seconds: float) -> Timing | None:
        self._pipe.send("go")
        timing = self._receive(seconds)
        self.stop()
        return timing if isinstance(timing, Timing) else None

    def stop(self) -> None:
        self._process.kill()
        self._process.join()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", choices=list(TARGETS))
    parser.add_argument("--sides", type=lambda text: text.split(","), help="only these")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--dtype", choices=["float16", "bfloat16", "float32"], default="float16")
    parser.add_argument("--steps", type=int, default=200, help="each of which has a new length")
    parser.add_argument("--tiny", action="store_true", help="small models, to try this script")
    parser.add_argument("--compile-seconds", type=float, default=150, help="for all sides at once")
    parser.add_argument("--side-seconds", type=float, default=30, help="to time each side")
    args = parser.parse_args()
    known = {OURS, EXPORTED, *(side for model in args.models for side in TARGETS[model])}
    if not known.issuperset(args.sides or ()):
        parser.error(f"the sides are {', '.join(sorted(known))}")
    if args.steps < 1:
        parser.error("there must be at least one step")
    if importlib.util.find_spec("torch") is None:
        parser.error("it needs PyTorch")
    return args


def compare(workers: list[Worker], args: argparse.Namespace) -> bool:
    """Whether every side ran and was right."""
    start = time.monotonic()
    ready = [worker for worker in workers if worker.has_compiled(start + args.compile_seconds)]
    print(f"{len(ready)} sides compiled in {time.monotonic() - start:.0f} s", flush=True)
    right = 0
    for model in dict.fromkeys(args.models):
        timings = {}
        for worker in ready:
            if worker.model == model and (timing := worker.timing(args.side_seconds)):
                timings[worker.side] = timing
                right += timing.is_right
                print(note(model, worker.side, timing), flush=True)
        for row in rows(model, timings):
            print(row, flush=True)
    return right == len(workers)


def main() -> int:
    args = parse_arguments()
    settings = Settings(args.device, args.dtype, args.steps, args.tiny)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as caches:
        workers = [
            Worker(model, side, settings, tempfile.mkdtemp(dir=caches))
            for model in dict.fromkeys(args.models)
            for side in (OURS, EXPORTED, *TARGETS[model])
            if args.sides is None or side in args.sides
        ]
        try:
            return 0 if compare(workers, args) else 1
        finally:
            for worker in workers:
                worker.stop()


if __name__ == "__main__":
    sys.exit(main())
