"""Streams, counters and process-wide settings."""

import atexit
import contextlib
import dataclasses
import os
import signal
import threading
from typing import Any

from reprise import _core
from reprise._errors import TypeMismatchError
from reprise._types import PathLike, encode_path, in_range

__version__: str = _core.version()

# A thread that is inside the library may hold one of its locks, which a child would inherit.
os.register_at_fork(
    before=_core.keep_gil,
    after_in_parent=_core.allow_gil_release,
    after_in_child=_core.allow_gil_release,
)
_core.set_main_thread(threading.main_thread().ident)
os.register_at_fork(after_in_child=lambda: _core.set_main_thread(threading.get_ident()))
# Python ends a daemon thread that asks for the GIL during shutdown, wherever that thread is.
atexit.register(_core.keep_gil)


def device_or_default(device: str | None) -> str:
    return _core.default_device() if device is None else str(device)


class Event:
    """A point in a stream's work, from `record_event`. It never changes or raises DataError."""

    def __init__(self, handle: _core.Event) -> None:
        self._handle = handle

    @property
    def native(self) -> int:
        """The CUevent, for other libraries' streams to wait for. 0 on the CPU."""
        return self._handle.native()

    def wait(self) -> None:
        """Waits until the stream's work has come this far."""
        self._handle.wait()

    def is_done(self) -> bool:
        """Whether it has."""
        return self._handle.is_done()

    def elapsed(self, end: "Event") -> float:
        """The seconds from this to `end`, which it waits for. Both are timed, and of one device."""
        return self._handle.elapsed(_handle_of(end))


def _handle_of(event: Event) -> _core.Event:
    if not isinstance(event, Event):
        raise TypeMismatchError(f"expected an rp.Event but got {type(event).__name__}")
    return event._handle


class Stream:
    """Where ops are issued. A `with` block makes it and its device the thread's defaults.

    One thread at a time may use it. Outside such a block, each thread has a stream of its own for
    each device. On CUDA it issues to the current stream of PyTorch or CuPy, or else to the legacy
    default stream.

    Args:
        device: "cpu" or "cuda:N".
        native: The CUDA stream to issue to, as an object with `__cuda_stream__` or as a handle
            that outlives the arrays used on it. None makes a new one.
        pool_bytes: The most idle memory to keep for reuse. 0 selects the device's default.
        plain_launches: On CUDA, replay without a graph.
    """

    def __init__(
        self,
        device: str = "cpu",
        *,
        native: Any = None,
        pool_bytes: int = 0,
        plain_launches: bool = False,
    ) -> None:
        handle = 0
        if native is not None:
            has_protocol = hasattr(native, "__cuda_stream__")
            handle = native.__cuda_stream__()[1] if has_protocol else in_range("native", native)
            # Other libraries give the legacy default stream as 0.
            handle = handle or 1
        self._handle = _core.make_stream(
            str(device), handle, native, in_range("pool_bytes", pool_bytes), bool(plain_launches)
        )

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda:N"."""
        return self._handle.device

    @property
    def native(self) -> int:
        """The CUstream that it issues to. 0 on the CPU."""
        return self._handle.native

    def __cuda_stream__(self) -> tuple[int, int]:
        if self.native == 0:
            raise TypeMismatchError("a stream of the CPU is no CUDA stream")
        return 0, self.native

    def record_event(self, *, timed: bool = False) -> Event:
        """Marks the work issued so far. Only a `timed` event has `Event.elapsed`."""
        return Event(_core.Event.record(self._handle, bool(timed)))

    def wait_event(self, event: Event) -> None:
        """Makes later work follow an event of any device. On CUDA the host does not wait."""
        _handle_of(event).order_before(self._handle)

    def wait(self) -> None:
        """Waits for the work issued so far, and raises its first unreported `DataError`."""
        self._handle.wait()

    def __enter__(self) -> "Stream":
        self._handle.enter()
        return self

    def __exit__(self, *exception: object) -> None:
        self._handle.leave()


def wait(device: str | None = None) -> None:
    """`Stream.wait` for this thread's stream on the device."""
    _core.wait(device_or_default(device))


def record_event(device: str | None = None, *, timed: bool = False) -> Event:
    """`Stream.record_event` for this thread's stream on the device."""
    stream = _core.current_stream(device_or_default(device))
    return Event(_core.Event.record(stream, bool(timed)))


def wait_event(event: Event, device: str | None = None) -> None:
    """`Stream.wait_event` for this thread's stream on the device."""
    _handle_of(event).order_before(_core.current_stream(device_or_default(device)))


def target(device: str | None = None) -> str:
    """What the device's kernels are compiled for. Raises `UnavailableError` if they cannot be."""
    return _core.target(device_or_default(device))


def is_recording() -> bool:
    """Whether this thread's ops are being recorded."""
    return _core.is_recording()


class Pause(contextlib.ContextDecorator):
    def __enter__(self) -> None:
        self._was_recording = _core.pause()

    def __exit__(self, *exception: object) -> None:
        if self._was_recording:
            _core.resume()

    def _recreate_cm(self) -> "Pause":
        return Pause()


def paused() -> Pause:
    """What is inside this block happens only while a frozen function records.

    Its ops run but are not recorded, arrays and sizes may be read, and replays check none of it.
    """
    return Pause()


def interrupt_raises() -> bool:
    """Whether Ctrl-C is to raise KeyboardInterrupt."""
    return signal.getsignal(signal.SIGINT) is signal.default_int_handler


@dataclasses.dataclass(frozen=True)
class Stats:
    """Totals for the process, over all devices.

    Attributes:
        compiles: Runs of a compiler.
        live_kernels: Compiled kernels that are loaded now.
        allocations: Blocks obtained from the system or the driver.
        live_bytes: In arrays that Reprise allocated, scratch and constants.
        pooled_bytes: Idle, and kept for reuse.
        peak_bytes: The highest sum of those two.
        captures: Runs of a call's function that were captured for a replay on CUDA.
        instantiations: Executable CUDA graphs that replays have made.
    """

    compiles: int
    live_kernels: int
    allocations: int
    live_bytes: int
    pooled_bytes: int
    peak_bytes: int
    captures: int
    instantiations: int


def stats() -> Stats:
    """Reads the counters."""
    return Stats(*_core.stats())


def reset_peak() -> None:
    """Lowers `Stats.peak_bytes` to the memory held now."""
    _core.reset_peak()


def clear_caches() -> None:
    """Gives back every stream's idle memory and empties the kernel cache in memory."""
    _core.clear_caches()


def configure_cache(
    directory: PathLike | None = None, *, disk_bytes: int = 0, memory_bytes: int = 0
) -> None:
    """Replaces all the kernel cache's settings. None and 0 select defaults; "" keeps no files."""
    path = None if directory is None else encode_path(directory)
    _core.configure_cache(
        path, in_range("disk_bytes", disk_bytes), in_range("memory_bytes", memory_bytes)
    )


def cache_directory() -> str:
    """Where compiled code is kept between processes, or ""."""
    return os.fsdecode(_core.cache_directory())


def thread_count() -> int:
    """How many threads one CPU op may use, the caller's included."""
    return _core.thread_count()


def set_thread_count(count: int) -> None:
    """Sets `thread_count`. 0 restores one for each core. Results do not depend on it."""
    _core.set_thread_count(in_range("the thread count", count, most=2**31 - 1))
