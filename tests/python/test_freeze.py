"""What a frozen function replays, and when it records again."""

import gc
import inspect
import operator
import os
import sys
import weakref

import numpy as np
import pytest
from support import add, ints, kernel, run_python, values

import reprise as rp


def test_new_widths_replay_without_compiling():
    runs = []

    @rp.freeze
    def f(x):
        """Sums differences."""
        with rp.paused():
            runs.append(x)
        return rp.prefix_reduce(kernel("diff")(x, width=x.width - 1))

    first = f(ints(1, 2, 4, 7))
    compiles = rp.stats().compiles
    assert values(f(ints(1, 2, 4, 7, 11, 16))) == [1, 3, 6, 10, 15]
    assert values(f(ints(5))) == []
    assert values(first) == [1, 3, 6]
    assert (len(runs), len(f.recordings), rp.stats().compiles) == (1, 1, compiles)
    assert (f.__name__, f.__doc__, str(inspect.signature(f))) == ("f", "Sums differences.", "(x)")


def test_numbers_are_run_time_inputs():
    @rp.freeze
    def step(w, g, rate, seed):
        kernel("descend")(w, rate, g)
        return rp.full(1, seed, np.uint64)

    w, g = np.array([10, 10], np.float32), np.array([1, 2], np.float32)
    assert step(w, g, 1.0, 5).item() == 5
    assert step(w, g, np.float64(3), np.int32(6)).item() == 6
    assert step(w, g, 0.5, 2**63 - 1).item() == 2**63 - 1
    assert (w.tolist(), step.record_count) == ([5.5, 1], 1)
    for seed in (1, 2**64 - 1):
        assert step(w, g, np.float32(0), np.uint64(seed)).item() == seed
    assert step.record_count == 2


def test_size_arithmetic_adds_no_guard():
    def body(a, b):
        sizes = [a + b, 1 - a, np.int64(3) * a, a // b, a % b, -a, abs(a), *divmod(7, b)]
        return [*sizes, rp.ceil_div(a, b), rp.minimum(a, b), rp.maximum(a, 2)]

    frozen = rp.freeze(body)
    for a, b in [(7, 2), (-7, 2), (7, -3), (0, 5)]:
        assert frozen(a, b) == body(a, b)
    assert frozen.record_count == 1


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("divide", [operator.floordiv, operator.mod, divmod, rp.ceil_div])
def test_a_size_divided_by_zero_does_as_in_the_plain_call(divide):
    frozen = rp.freeze(lambda a, b: divide(a, b))
    for _ in ("records", "replays"):
        with pytest.raises(ZeroDivisionError):
            frozen(1, 0)
        assert frozen(7, 2) == divide(7, 2)
    with pytest.raises(rp.SizeOverflowError, match="divides by zero"):
        frozen.recordings[0](1, 0)


@pytest.mark.parametrize(
    "use",
    [int, float, str, lambda n: n // 0.5, lambda n: n & 6, round, lambda n: f"{n:03}"]
    + [lambda n: len(range(n)), lambda n: {3: "a", 4: "b"}[n], lambda n: float(np.sqrt(n))]
    + [lambda n: n.bit_length(), lambda n: n + 2**70, lambda n: int((np.ones(2) * n).sum())],
)
def test_any_plain_use_of_a_size_is_guarded(use):
    frozen = rp.freeze(lambda n: use(n))
    assert [frozen(n) for n in (3, 4, 3)] == [use(3), use(4), use(3)]
    assert frozen.record_count == 2


def test_reading_a_width_says_where():
    @rp.freeze
    def f(x):
        return add(x, int(x.width))

    line = sys._getframe().f_lineno - 2
    for width in (8, 16, 8, 16):
        assert values(f(np.zeros(width, np.int32))) == [width] * width
    assert list(f.reasons) == [f"x: width was read as 8 at test_freeze.py:{line}, now 16"]


def test_a_plain_use_of_a_scalar_is_guarded():
    f = rp.freeze(lambda rate: rp.full(1, -float(rate) * 2, np.float32))
    assert [f(rate).item() for rate in (0.25, 0.5, 0.25)] == [-0.5, -1, -0.5]
    assert f.record_count == 2
    assert f.reasons[0].startswith("rate was read as 0.25 at test_freeze.py:")


def test_a_branch_guards_only_its_outcome():
    @rp.freeze
    def f(x, y):
        return add(x, y) if x.width == y.width else rp.copy(x)

    assert values(f(ints(1, 2), ints(1, 1))) == [2, 3]
    assert values(f(ints(1, 2, 3), ints(1, 1, 1))) == [2, 3, 4]
    assert values(f(ints(1, 2, 3), ints(1, 1))) == [1, 2, 3]
    assert values(f(ints(1, 2), ints(1, 1, 1, 1))) == [1, 2]
    assert f.record_count == 2
    assert "width(x) == width(y) held when compared at test_freeze.py:" in f.reasons[0]


def test_a_broken_op_is_refused_before_anything_is_written():
    @rp.freeze
    def f(calls, a, b):
        kernel("increment")(calls)
        rp.require(a.width, "<", 5)
        return add(a, b)

    calls = ints(0)
    assert values(f(calls, ints(1, 2, 3), ints(10))) == [11, 12, 13]
    assert values(f(calls, ints(1, 2), ints(10, 20))) == [11, 22]
    with pytest.raises(rp.GuardError, match="a has width 3 but b has width 4"):
        f(calls, ints(1, 2, 3), ints(1, 2, 3, 4))
    with pytest.raises(rp.GuardError, match="is required at test_freeze.py"):
        f(calls, np.zeros(5, np.int32), ints(1))
    assert (calls[0], f.record_count) == (2, 1)


def test_run_time_counts():
    @rp.freeze
    def select(x, level):
        indices = rp.compress(kernel("above")(x, level))
        return rp.reduce(kernel("gather")(indices, x)), indices.width

    results = [select(x, 2) for x in (ints(1, 3, 5), ints(0, 1), ints(9, 0, 9, 9))]
    assert [(total.item(), count) for total, count in results] == [(8, 2), (0, 0), (27, 3)]
    assert select.record_count == 1
    with pytest.raises(rp.StateError, match="run-time count"):
        rp.freeze(lambda mask: int(len(rp.compress(mask))))(np.ones(2, bool))


def test_a_bucket_is_a_slice():
    def bucket(keys, number):
        permutation, offsets = rp.mkperm(keys, 3)
        start, stop = (rp.count(offsets, number + i, keys.width) for i in (0, 1))
        return permutation[start:stop]

    frozen = rp.freeze(bucket)
    for keys, number in [(ints(1, 0, 1), 1), (ints(2, 2, 0, 2), 2), (ints(0), 1)]:
        expected = np.flatnonzero(keys == number).tolist()
        assert values(frozen(keys, number)) == values(bucket(rp.asarray(keys), number)) == expected
    assert frozen.record_count == 1


def test_one_array_twice():
    f = rp.freeze(lambda w, g: kernel("descend")(w, 0.5, g))
    a, b = np.array([4], np.float32), np.array([2], np.float32)
    for arguments, expected in [((a, b), 3), ((a, a), 1.5), ((a, b), 0.5), ((a, a), 0.25)]:
        f(*arguments)
        assert a[0] == expected
    assert f.record_count == 2


def test_constants_are_captured_by_value():
    host = ints(1, 2)
    outside = rp.constant(host)

    @rp.freeze
    def f(x):
        inside = add(rp.constant(host), rp.copy(rp.constant(host)))
        return add(
            add(x, outside[1:]), add(add(inside, outside), rp.asarray([0, 5], dtype="int32"))
        )

    assert values(f(ints(0, 0))) == [5, 13]
    host[:] = 0
    assert values(f(ints(100))) == [105, 113]
    assert values(f(outside)) == [6, 15]
    with pytest.raises(rp.Error, match="read-only"):
        kernel("increment")(outside)


@pytest.mark.parametrize("read", [rp.Array.numpy, rp.Array.item, np.asarray, bool, int])
def test_reading_data_is_refused_unless_it_is_paused(read):
    x = ints(1)
    with pytest.raises(rp.StateError, match="return it and read it after the call") as caught:
        rp.freeze(lambda x: kernel("increment")(x) or read(add(x, 1)))(x)
    assert "pause" not in str(caught.value) and x[0] == 1
    assert "test_freeze.py" in [each.path.name for each in caught.traceback[1:]]
    seen = []

    @rp.freeze
    def f(x):
        with rp.paused():
            seen.append((read(add(x, 1)), rp.is_recording()))
        return add(x, 2)

    assert [f(ints(n)).item() for n in (0, 5)] == [2, 7]
    assert seen == [(1, False)]
    assert f.recordings[0].op_count == 1


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_an_exception_aborts_the_recording(error):
    errors = [error]

    @rp.freeze
    def f(x):
        y = add(x, 1)
        with rp.paused():
            if errors:
                raise errors.pop()
        return y

    with pytest.raises(error):
        f(ints(1))
    assert (rp.is_recording(), f.recordings) == (False, [])
    assert values(f(ints(1))) == [2]


def test_frozen_functions_and_recordings_nest():
    inner = rp.freeze(lambda x, n: add(x, int(n)))
    double = rp.freeze(lambda x, n: add(add(x, x), n))
    inner(ints(0), 1)
    double(ints(0), 0)
    outer = rp.freeze(lambda x, n: double.recordings[0](inner(x, n), x.width))
    assert values(outer(ints(1), 2)) == [7]
    assert values(outer(ints(1, 2), 2)) == [8, 10]
    assert values(outer(ints(1, 2), 3)) == [10, 12]
    assert outer.record_count == 2


def test_the_least_recently_used_variant_goes():
    f = rp.freeze(lambda n: int(n), max_variants=2)
    assert [f(n) for n in (1, 2, 1, 3, 1)] == [1, 2, 1, 3, 1]
    assert (f.record_count, len(f.recordings)) == (3, 2)
    assert (f(2), f.record_count) == (2, 4)
    f.clear()
    assert f.recordings == []


def test_it_warns_when_it_keeps_recording():
    f = rp.freeze(warn_after=2)(lambda n: int(n))
    with pytest.warns(rp.RecordingWarning, match="because n was read as") as caught:
        for n in range(9):
            f(n)
    assert [warning.filename for warning in caught] == [__file__] * 2


def test_freezing_can_be_turned_off():
    seen = []

    @rp.freeze
    def f(x, n):
        seen.append((type(x.width), type(n), values(x)))
        return add(x, n)

    assert rp.set_freezing(False) is True
    try:
        assert [f(ints(n), n).item() for n in (1, 2)] == [2, 4]
    finally:
        rp.set_freezing(True)
    assert (seen, f.recordings) == ([(int, int, [1]), (int, int, [2])], [])
    code = "import reprise as rp; print(rp.freeze(rp.is_recording)())"
    assert run_python(code, env=os.environ | {"REPRISE_FREEZE": "0"}) == "False\n"


def test_passes_can_be_turned_off():
    def chain(x):
        return add(add(add(x, 1), 2), 3)

    plain, fused = rp.freeze(chain, disabled_passes=rp.Pass.ALL), rp.freeze(chain)
    assert plain(ints(0)).item() == fused(ints(0)).item() == 6
    scratch = [f.recordings[0].dry_run(1000).scratch_bytes for f in (plain, fused)]
    assert scratch[0] >= 8000 > scratch[1]


def test_nothing_leaks():
    gc.collect()
    live = rp.stats().live_bytes
    f = rp.freeze(lambda xs, rate: {"y": [add(xs[0], 1)], "n": xs[0].width, "rate": rate})
    f([ints(1)], 0.5)
    gc.collect()
    blocks = sys.getallocatedblocks()
    for n in range(10_000):
        f([ints(n, n)], rate=n / 2)
    gc.collect()
    assert sys.getallocatedblocks() - blocks < 200
    del f
    gc.collect()
    assert rp.stats().live_bytes == live


def test_a_class_with_a_frozen_method_is_collected():
    class Model:
        @rp.freeze
        def forward(self, x):
            return add(x, 1)

    Model().forward(ints(1))
    recording = weakref.ref(Model.forward.recordings[0])
    del Model
    gc.collect()
    assert recording() is None


def test_a_misaligned_view_of_a_written_input_is_refused():
    @rp.freeze
    def f(a, b):
        kernel("increment")(a)
        return rp.copy(b)

    x = np.zeros(8, np.int32)
    shifted = np.frombuffer(x, np.int32, 7, offset=1)
    for _ in range(2):
        with pytest.raises(rp.ArgumentError, match="b is misaligned, .* writes to a"):
            f(x, shifted)
        x[:] = 0
        assert values(f(x[:2], shifted[3:])) == [0] * 4
    with pytest.raises(rp.TypeMismatchError, match="must be a buffer"):
        f.recordings[0](1, shifted)


def test_a_transpose_of_a_written_input_sees_the_write():
    @rp.freeze
    def f(a, b):
        kernel("increment")(a)
        return rp.copy(b)

    x = np.zeros((2, 2), np.int32)
    assert values(f(x.copy(), x.T)) == [[0, 0]] * 2
    with pytest.warns(rp.RecordingWarning, match="a and b share|b and a share"):
        assert values(f(x, x.T)) == [[1, 1]] * 2
