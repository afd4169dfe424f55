"""Record device operations once, and replay them at any width.

Write kernels with `Kernel`, combine them with ops such as `reduce` in a function, and decorate it
with `freeze`. Its first call records; later calls replay.
"""

from reprise import _ops
from reprise._aggregate import Field, aggregate
from reprise._arrays import asarray, constant
from reprise._bfloat16 import bfloat16
from reprise._calls import Return, Update, Write, call, load_calls, register_call
from reprise._control import cond, repeat, while_loop
from reprise._core import Array, Context
from reprise._errors import (
    ArgumentError,
    CallError,
    CancelledError,
    CompileError,
    DataError,
    DeviceError,
    Error,
    FileError,
    FormatError,
    GuardError,
    InternalError,
    LimitError,
    MismatchError,
    OutOfMemoryError,
    RecordingWarning,
    SizeOverflowError,
    StateError,
    TypeMismatchError,
    UnavailableError,
)
from reprise._foreign import CudaKernel, ForeignKernel
from reprise._foreign_params import ForeignParam, ForeignStruct
from reprise._freeze import Frozen, Pass, freeze, set_freezing
from reprise._kernel import Kernel, Param
from reprise._numbers import (
    Scalar,
    Size,
    ceil_div,
    cos,
    count,
    exp,
    log,
    maximum,
    minimum,
    require,
    sin,
    sqrt,
)
from reprise._ops import *  # noqa: F403
from reprise._profile import KernelProfile, Profile, StepProfile
from reprise._recording import DryRun, Input, Output, Recording, load, loads
from reprise._runtime import (
    Event,
    Stats,
    Stream,
    __version__,
    cache_directory,
    clear_caches,
    configure_cache,
    is_recording,
    paused,
    record_event,
    reset_peak,
    set_thread_count,
    stats,
    target,
    thread_count,
    wait,
    wait_event,
)

__all__ = [
    "ArgumentError",
    "Array",
    "CallError",
    "CancelledError",
    "CompileError",
    "Context",
    "CudaKernel",
    "DataError",
    "DeviceError",
    "DryRun",
    "Error",
    "Event",
    "Field",
    "FileError",
    "ForeignKernel",
    "ForeignParam",
    "ForeignStruct",
    "FormatError",
    "Frozen",
    "GuardError",
    "Input",
    "InternalError",
    "Kernel",
    "KernelProfile",
    "LimitError",
    "MismatchError",
    "OutOfMemoryError",
    "Output",
    "Param",
    "Pass",
    "Profile",
    "Recording",
    "RecordingWarning",
    "Return",
    "Scalar",
    "Size",
    "SizeOverflowError",
    "StateError",
    "Stats",
    "StepProfile",
    "Stream",
    "TypeMismatchError",
    "UnavailableError",
    "Update",
    "Write",
    "__version__",
    "aggregate",
    "asarray",
    "bfloat16",
    "cache_directory",
    "call",
    "ceil_div",
    "clear_caches",
    "cond",
    "configure_cache",
    "constant",
    "cos",
    "count",
    "exp",
    "freeze",
    "is_recording",
    "load",
    "load_calls",
    "loads",
    "log",
    "maximum",
    "minimum",
    "paused",
    "record_event",
    "register_call",
    "repeat",
    "require",
    "reset_peak",
    "set_freezing",
    "set_thread_count",
    "sin",
    "sqrt",
    "stats",
    "target",
    "thread_count",
    "wait",
    "wait_event",
    "while_loop",
]
__all__ += _ops.__all__

# Pickles and tracebacks then use the public names.
for _name in __all__:
    if callable(globals()[_name]):
        globals()[_name].__module__ = __name__
