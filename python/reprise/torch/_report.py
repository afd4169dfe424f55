"""Says which graphs replay, and why the others do not."""

import dataclasses
import itertools
import warnings
import weakref

from reprise import _core
from reprise._recording import Recording


class FallbackWarning(RuntimeWarning):
    """PyTorch runs a graph, or one call of it, in place of a replay. The result is PyTorch's."""


@dataclasses.dataclass(frozen=True)
class GraphReport:
    """What has become of one graph's calls.

    Attributes:
        name: The function, with Dynamo's number for the graph, or the exported model's class.
        recording: None before the first call, and if it cannot be recorded.
        replays: How many calls replayed it. The call that made it is not one of them.
        fallbacks: How many calls PyTorch ran.
        reasons: Why it did.
    """

    name: str
    recording: Recording | None
    replays: int
    fallbacks: int
    reasons: tuple[str, ...]


class Tally:
    """Lives as long as its graph."""

    # Reasons may name sizes, so there is no end to them.
    _MOST_REASONS = 8

    def __init__(self, name: str) -> None:
        self.name = name
        self.recording: Recording | None = None
        self.replayer: _core.TensorReplay | None = None
        self._fallbacks = 0
        self._reasons: list[str] = []
        _tallies[next(_numbers)] = self

    def note_fallback(self, reason: str) -> None:
        self._fallbacks += 1
        if reason not in self._reasons and len(self._reasons) < self._MOST_REASONS:
            self._reasons.append(reason)
            warnings.warn(f"PyTorch runs {self.name}: {reason}", FallbackWarning, stacklevel=2)

    def report(self) -> GraphReport:
        replays = 0 if self.replayer is None else self.replayer.replays
        return GraphReport(self.name, self.recording, replays, self._fallbacks, (*self._reasons,))


_numbers = itertools.count()
_tallies: weakref.WeakValueDictionary[int, Tally] = weakref.WeakValueDictionary()


def report() -> list[GraphReport]:
    """One for each graph that is still compiled or exported, oldest first."""
    return [tally.report() for tally in _tallies.copy().values()]
