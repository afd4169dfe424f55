"""One exception for each status of the C API."""

import enum
import threading
from typing import ClassVar


class Cause(enum.IntEnum):
    """As rp_cause."""

    OTHER = 0
    ASSUMPTION = 1
    OVERLAP = 2
    READ_ONLY = 3
    ARITHMETIC = 4


class Error(RuntimeError):
    """The base of every error that Reprise raises. `status` is its name in the C API."""

    status: ClassVar[str] = "RP_ERROR_INTERNAL"
    _cause = Cause.OTHER


class ArgumentError(Error, ValueError):
    """A malformed, missing or surplus argument, or a write to a read-only array."""

    status = "RP_ERROR_ARGUMENT"


class TypeMismatchError(Error, TypeError):
    """A value of the wrong kind or element type."""

    status = "RP_ERROR_TYPE"


class GuardError(Error):
    """A condition on sizes or aliasing fails."""

    status = "RP_ERROR_GUARD"


class SizeOverflowError(Error, OverflowError):
    """A size overflows, divides by zero or does not fit its type."""

    status = "RP_ERROR_OVERFLOW"


class DataError(Error):
    """An index, key or run-time count is out of range."""

    status = "RP_ERROR_DATA"


class CompileError(Error):
    """A kernel does not compile."""

    status = "RP_ERROR_COMPILE"


class StateError(Error):
    """The call breaks a recording rule."""

    status = "RP_ERROR_STATE"


class OutOfMemoryError(Error):
    """Memory ran out on the host or on the device."""

    status = "RP_ERROR_OUT_OF_MEMORY"


class UnavailableError(Error):
    """A device, driver or compiler is missing."""

    status = "RP_ERROR_UNAVAILABLE"


class LimitError(Error):
    """The input is past a documented limit."""

    status = "RP_ERROR_LIMIT"


class DeviceError(Error):
    """The driver reported a failure."""

    status = "RP_ERROR_DEVICE"


class FileError(Error):
    """A file cannot be read or written."""

    status = "RP_ERROR_FILE"


class FormatError(Error):
    """A file is damaged, too new or of another kind."""

    status = "RP_ERROR_FORMAT"


class CancelledError(Error):
    """The call was cancelled by a signal whose handler raised nothing."""

    status = "RP_ERROR_CANCELLED"


class CallError(Error):
    """A registered function failed. A Python function's exception is the `__cause__`."""

    status = "RP_ERROR_CALL"


class MismatchError(Error):
    """With `check=True`, a replay and the function's body differ."""

    status = "RP_ERROR_STATE"


class InternalError(Error):
    """A bug in Reprise."""


class RecordingWarning(RuntimeWarning):
    """A frozen function keeps recording, or runs its body, instead of replaying."""


_CLASSES = {error.status: error for error in reversed(Error.__subclasses__())}


# Its `error` is the exception of the function that is failing this thread's call.
raised = threading.local()


def make(status: str, message: str, cause: int) -> BaseException:
    error = _CLASSES.get(status, Error)(message)
    error._cause = Cause(cause)
    original: BaseException | None = vars(raised).pop("error", None)
    if original is not None and not isinstance(original, Exception):
        return original
    if original is not None and isinstance(error, CallError):
        error.__cause__ = original
    return error
