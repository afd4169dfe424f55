"""The golden files that Python made, which are never made again. test_models.py has the model's."""

import collections
import dataclasses

import numpy as np
import pytest
from support import ROOT, add, ints, values

import reprise as rp

PAIR = np.dtype([("left", np.int32), ("right", np.int32)])
SECOND = """
define void @second(ptr %pairs, ptr %out, i64 %i) {
  %from = getelementptr {i32, i32}, ptr %pairs, i64 %i, i32 1
  %value = load i32, ptr %from
  %to = getelementptr i32, ptr %out, i64 %i
  store i32 %value, ptr %to
  ret void
}"""
second = rp.ForeignKernel(SECOND, "second", [("in", PAIR), ("out", np.int32), ("index", np.int64)])
TABLE = ints(100)
Summary = collections.namedtuple("Summary", "total unit")


@dataclasses.dataclass
class Model:
    layers: list
    history: collections.deque
    steps: int = 0


def recorded(model, x, pairs, rate=0.5, *, mode="fast"):
    """The function of frozen.rpr."""
    y = rp.matmul(x.T, model.layers[0]["weights"], bias=model.layers[0]["bias"])
    model.steps += 1
    model.history.append(rate * 2)
    seconds = add(second(pairs), TABLE)
    return {"y": y, "rest": [seconds[1:], Summary(rp.reduce(seconds), mode)], "rows": x.shape[1]}


def arguments(rows):
    layer = {"weights": np.float32([[1, 2], [3, 4]]), "bias": np.float32([10, 20])}
    x = np.arange(2 * rows, dtype=np.float32).reshape(2, rows)
    return Model([layer], collections.deque(), 7), x, np.array([(1, 2), (3, 4), (5, 6)], PAIR)


def test_a_frozen_functions_file_is_still_called_like_it():
    loaded = rp.load(ROOT / "tests/golden/frozen.rpr")
    model, x, pairs = arguments(3)
    result = loaded(model, x, pairs=pairs, rate=1.5)
    assert values(result["y"]) == [[19, 32], [23, 38], [27, 44]] and result["rows"] == 3
    tail, (total, unit) = result["rest"]
    assert (values(tail), total.item(), unit) == ([104, 106], 312, "fast")
    loaded(model, x, pairs)
    assert (model.steps, list(model.history)) == (9, [3, 1])
    with pytest.raises(rp.ArgumentError, match="mode was 'fast'"):
        loaded(model, x, pairs, mode="slow")
