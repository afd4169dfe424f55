"""The Python end of the worker protocol, which harness.py describes."""

import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


@dataclass(frozen=True)
class Inputs:
    """One set of named arrays. A scalar is an array of one."""

    folder: Path

    def array(self, name: str, dtype: DTypeLike) -> NDArray[Any]:
        return np.fromfile(self.folder / name, dtype)

    def scalar(self, name: str, dtype: DTypeLike) -> Any:
        return self.array(name, dtype).item()


# Does the work for one set of inputs, waits for it, and returns what `bytes_of` takes.
Call = Callable[[], Sequence[Any]]
# Prepares a call for each set.
Case = Callable[[list[Inputs]], list[Call]]


def each(prepare: Callable[[Inputs], Call]) -> Case:
    return lambda sets: [prepare(inputs) for inputs in sets]


def joined(outputs: Sequence[Any]) -> bytes:
    return b"".join(output.numpy().tobytes() for output in outputs)


def serve(
    cases: Mapping[str, Case],
    set_threads: Callable[[int], None],
    bytes_of: Callable[[Any], bytes] = joined,
) -> None:
    # What a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    case, folder = sys.argv[1:]
    folders = sorted(Path(folder).glob("[0-9]*"), key=lambda path: int(path.name))
    start = time.perf_counter()
    calls = cases[case]([Inputs(path) for path in folders])
    print(time.perf_counter() - start, file=answers)

    for command, text in map(str.split, sys.stdin):
        number = int(text)
        start = time.perf_counter()
        if command == "threads":
            set_threads(number)
        elif command == "save":
            (folders[number] / "result").write_bytes(bytes_of(calls[number]()))
        else:
            for _ in range(number):
                for call in calls:
                    call()
        print(time.perf_counter() - start, file=answers)
