"""What model_bench.py measures, as lines for report.awk."""

import statistics
from collections.abc import Iterator, Mapping
from typing import NamedTuple

OURS, EXPORTED, DYNAMIC = "backend", "export", "dynamic"
# The least speed that is aimed for, as a multiple of each baseline's. 0 is no target.
TARGETS: dict[str, dict[str, float]] = {
    "encoder": {
        "static graph": 1 / 1.2,
        DYNAMIC: 1,
        "eager": 1,
        "padded": 1,
        "buckets": 0,
        "reduce-overhead": 1,
    },
    "decoder": {DYNAMIC: 2, "eager": 0},
}


class Settings(NamedTuple):
    device: str
    dtype: str
    steps: int
    tiny: bool


class Timing(NamedTuple):
    seconds: list[float]
    compile_seconds: float
    capture_seconds: float
    memory_bytes: int
    # Of what happened while it was timed.
    counts: dict[str, int]
    error: float
    is_right: bool


def _figures(model: str, timing: Timing) -> dict[str, float]:
    """The seconds of a step, by the end of a row's name."""
    if model == "decoder":
        return {"mean step": statistics.mean(timing.seconds)}
    return {"new lengths": timing.seconds[0], "seen lengths": min(timing.seconds[1:])}


def note(model: str, side: str, timing: Timing) -> str:
    parts = [f"{name} {1e6 * each:.0f} us" for name, each in _figures(model, timing).items()]
    parts += [
        f"compiles in {timing.compile_seconds:.1f} s",
        f"captures in {timing.capture_seconds:.2f} s",
        f"{timing.memory_bytes / 2**20:.0f} MiB",
        f"error {timing.error:.1e}" + ("" if timing.is_right else " WRONG"),
        *(f"{count} {name} while timed" for name, count in timing.counts.items() if count),
    ]
    return f"note\t{model}, {side}: {', '.join(parts)}"


def _row(name: str, ours: float, baseline: str, theirs: float, target: float, result: str) -> str:
    return "\t".join(map(str, ("row", name, 1e6 * ours, baseline, 1e6 * theirs, target, result)))


def rows(model: str, timings: Mapping[str, Timing]) -> Iterator[str]:
    """A side that failed is missing from `timings`."""
    for side in (side for side in (OURS, EXPORTED) if side in timings):
        ours = timings[side]
        for baseline, target in TARGETS[model].items():
            if (theirs := timings.get(baseline)) is None:
                continue
            result = "right" if theirs.is_right else "WRONG BASELINE"
            result = result if ours.is_right else "WRONG"
            for name, seconds in _figures(model, ours).items():
                their_seconds = _figures(model, theirs)[name]
                yield _row(f"{side}, {name}", seconds, baseline, their_seconds, target, result)
            if (model, baseline) == ("decoder", DYNAMIC):
                steps = list(zip(ours.seconds, theirs.seconds, strict=True))
                seconds, their_seconds = max(steps, key=lambda step: step[0] / step[1])
                yield _row(f"{side}, worst step", seconds, baseline, their_seconds, 1, result)
                slower = f"{sum(a > b for a, b in steps)} of {len(steps)}"
                yield f"note\t{model}, {side}: slower than {baseline} in {slower} steps"
