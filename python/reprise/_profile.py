"""Kernel history and profiling. Times are in nanoseconds."""

import dataclasses

from reprise import _core
from reprise._errors import StateError
from reprise._types import PathLike, encode_path, in_range


@dataclasses.dataclass(frozen=True)
class KernelProfile:
    """A piece of compiled code that was obtained or run.

    Attributes:
        name: Of the function, or of the fused functions.
        target: What it was compiled for.
        key: Identifies it in the cache.
        signature: Whether it is only the compiler's check of a source, which never runs.
        preloaded: Whether it was obtained before the profile began.
        cache: Where it came from, such as "hit in memory".
        generate_ns: Writing its source.
        compile_ns: In the compiler.
        load_ns: Reading and writing the cache, and loading it on the device.
        calls: With the three times after it, over all the steps that ran it.
    """

    name: str
    target: str
    key: str
    signature: bool
    preloaded: bool
    cache: str
    generate_ns: int
    compile_ns: int
    load_ns: int
    calls: int
    total_ns: int
    min_ns: int
    max_ns: int


@dataclasses.dataclass(frozen=True)
class StepProfile:
    """What a device ran as a unit: one op, or several that were fused.

    Attributes:
        label: Such as "launch scale + reduce".
        recording: Recordings are numbered from 1 as they are first replayed. Direct ops have 0.
        ops: The ops' numbers in the recording.
        kernel: None for a built-in op.
        unfused: Why it was not fused into the step that needs it next.
        bytes_read: Like `bytes_written`, the sizes of its arrays summed over the calls.
        scalar: Why its last call ran a kernel on the CPU without vector lanes.
    """

    label: str
    device: str
    recording: int
    ops: tuple[int, ...]
    op_labels: tuple[str, ...]
    kernel: KernelProfile | None
    unfused: str | None
    calls: int
    total_ns: int
    min_ns: int
    max_ns: int
    bytes_read: int
    bytes_written: int
    scalar: str | None = None


class Profile:
    """Profiles every thread of the process for the length of a `with` block.

    Meanwhile steps run one after another, and results do not change. Print it for a table.

    Args:
        trace_events: The most events that the trace keeps. 0 selects the default.

    Attributes:
        kernels: After the block, the compiled code in order of first appearance.
        steps: Likewise, the steps.
    """

    def __init__(self, *, trace_events: int = 0) -> None:
        self._trace_events = in_range("trace_events", trace_events)
        self._handle: _core.Profile | None = None
        self.kernels: list[KernelProfile] = []
        self.steps: list[StepProfile] = []

    def __enter__(self) -> "Profile":
        _core.Profile.start(self._trace_events)
        return self

    def __exit__(self, *exception: object) -> None:
        self._handle = _core.Profile.stop()
        self.kernels = [KernelProfile(*row) for row in self._handle.kernels()]
        self.steps = [StepProfile(*row) for row in self._handle.steps(self.kernels)]

    def save_trace(self, path: PathLike) -> None:
        """Writes the timeline in Chrome's trace event format, which Perfetto opens."""
        if self._handle is None:
            raise StateError("a profile has a trace only after its `with` block")
        self._handle.save_trace(encode_path(path))

    def __str__(self) -> str:
        total = sum(step.total_ns for step in self.steps) or 1
        lines = [f"{'share':>6} {'calls':>8} {'mean us':>10} {'min us':>10} {'max us':>10}  step"]
        for step in sorted(self.steps, key=lambda step: -step.total_ns):
            times = (step.total_ns / max(step.calls, 1), step.min_ns, step.max_ns)
            columns = " ".join(f"{time / 1000:10.2f}" for time in times)
            label = step.label + (f" (scalar: {step.scalar})" if step.scalar else "")
            lines.append(f"{step.total_ns / total:6.1%} {step.calls:8} {columns}  {label}")
        return "\n".join(lines)
