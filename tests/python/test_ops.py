"""Ops and kernels, against NumPy."""

import pickle
import struct

import numpy as np
import pytest
from support import UFUNCS, add, ints, kernel, values

import reprise as rp
from reprise._numbers import pack
from reprise._types import type_code

X = np.random.default_rng(0).integers(1, 99, 50, np.uint64)


@pytest.mark.parametrize("op", UFUNCS)
def test_reductions(op):
    ufunc = UFUNCS[op]
    assert rp.reduce(X, op).item() == ufunc.reduce(X)
    assert values(rp.reduce(X, op, block=7)) == ufunc.reduceat(X, range(0, 50, 7)).tolist()
    assert values(rp.prefix_reduce(X, op)) == ufunc.accumulate(X).tolist()
    assert values(rp.prefix_reduce(X, op, reverse=True)) == ufunc.accumulate(X[::-1])[::-1].tolist()


def test_prefix_modes_and_outputs():
    x = ints(1, 2, 3, 4, 5)
    assert values(rp.prefix_reduce(x, exclusive=True, block=2)) == [0, 1, 0, 3, 0]
    rp.prefix_reduce(x, out=x)
    assert x.tolist() == [1, 3, 6, 10, 15]
    total = rp.empty(1, np.int32)
    assert rp.reduce(x, out=total) is total
    assert total.item() == 35


def test_compress_and_mkperm():
    assert values(rp.compress(X > 50)) == np.flatnonzero(X > 50).tolist()
    keys = (X % 5).astype(np.uint32)
    permutation, offsets = rp.mkperm(keys, 6)
    assert values(permutation) == np.argsort(keys, kind="stable").tolist()
    assert values(offsets) == [0, *np.cumsum(np.bincount(keys, minlength=6))]
    with pytest.raises(rp.DataError):
        rp.mkperm(keys, 2)


def test_full_fill_and_copy():
    assert values(rp.full(2, 2**64 - 1, np.uint64)) == [2**64 - 1] * 2
    assert values(rp.full(1, True, bool)) == [True]
    assert values(rp.fill(rp.empty(2, "float16"), np.float32(0.5))) == [0.5, 0.5]
    x = rp.asarray(ints(1, 2, 3, 4))
    copy = rp.copy(x)
    rp.copy(x[:3], out=x[1:])
    assert (values(copy), values(x)) == ([1, 2, 3, 4], [1, 1, 2, 3])


def test_kernel_outputs_are_allocated_or_given():
    divide = pickle.loads(pickle.dumps(kernel("divide")))
    assert [param.kind for param in divide.params] == ["value", "value", "out", "out"]
    assert list(map(values, divide(ints(7, 9), 4))) == [[1, 2], [3, 1]]
    quotient, rest = ints(0), ints(0)
    divide(7, np.int16(2), quotient, rest)
    assert (quotient[0], rest[0]) == (3, 1)
    assert values(kernel("add")(1, 2, width=2)) == [3, 3]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: rp.Kernel("\nvoid f(int& x) { x = y; }", "f"), rp.CompileError, ":2:"),
        (lambda: kernel("add")(1), rp.ArgumentError, "takes 2 arguments, or 3"),
        (lambda: add(ints(1, 2, 3), ints(1, 2)), rp.GuardError, "width 3 .* width 2"),
        (lambda: add(np.ones(1), 1), rp.TypeMismatchError, "i32"),
        (lambda: add(ints(1), 0.5), rp.TypeMismatchError, "f64"),
        (lambda: add(ints(1), 2**31), rp.SizeOverflowError, "2147483648"),
        (lambda: add(ints(1), 2**64), rp.SizeOverflowError, "64 bits"),
        (lambda: add(ints(1), None), rp.TypeMismatchError, "NoneType"),
        (lambda: add([1], 1), rp.TypeMismatchError, "rp.asarray"),
        (lambda: kernel("diff")(ints(1), width=1, label="edge"), rp.DataError, "edge"),
        (lambda: rp.reduce(X, "sum"), rp.ArgumentError, "add, mul"),
        (lambda: rp.full(1.5, 0, np.int32), rp.TypeMismatchError, "integer"),
        (lambda: rp.full(-1, 0, np.int32), rp.Error, "-1"),
        (lambda: rp.empty(1, "f32"), rp.TypeMismatchError, "f32"),
        (lambda: rp.asarray(X, device="tpu"), rp.ArgumentError, "tpu"),
    ],
)
def test_bad_calls_are_refused(call, error, message):
    with pytest.raises(error, match=message) as raised:
        call()
    assert type(pickle.loads(pickle.dumps(raised.value))) is type(raised.value)


def test_an_aggregate_is_laid_out_as_in_c():
    packed = rp.aggregate(
        rp.Field.value(True, bool), rp.Field.value(0.5, np.float64), rp.Field.element(ints(7))
    )
    assert packed.numpy().tobytes() == struct.pack("?di0d", True, 0.5, 7)
    placed = rp.aggregate(rp.Field.value(1, np.uint8, offset=2), size=4)
    assert values(placed) == [0, 0, 1, 0]
    with pytest.raises(rp.SizeOverflowError):
        rp.aggregate(rp.Field.value(256, np.uint8))


def test_an_aggregate_must_fit_the_struct():
    gain = rp.Kernel("struct S { float g; }; void f(S s, rp::Out<int> y) { y = s.g; }", "f")
    frozen = rp.freeze(lambda s: gain(s, width=1))
    assert values(frozen(rp.aggregate(rp.Field.value(23, np.float32)))) == [23]
    for call in (frozen, lambda s: gain(s, width=1)):
        with pytest.raises(rp.TypeMismatchError, match="is i32 but fills member g"):
            call(rp.aggregate(rp.Field.value(23, np.int32)))

    clear = rp.Kernel("struct S { rp::Ref<int> x; }; void f(S s) { s.x[0] = 0; }", "f")
    x = ints(1)
    with pytest.raises(rp.TypeMismatchError, match="make the field mutable"):
        clear(rp.aggregate(rp.Field.ref(x)), width=1)
    assert x[0] == 1
    clear(rp.aggregate(rp.Field.ref(x, mutable=True)), width=1)
    assert x[0] == 0


def test_an_aggregate_is_refilled_by_each_replay():
    apply = rp.Kernel(
        """struct Scene { float gain; int shift; rp::Ref<const int> table; int64_t n; int* last; };
           void apply(rp::Index i, const Scene& s, rp::Out<float> y) {
             y = s.gain * s.table[i] + s.shift;
             if (i == s.n - 1) *s.last = s.table[i];
           }""",
        "apply",
    )

    @rp.freeze
    def f(table, gain, shift, last):
        scene = rp.aggregate(
            rp.Field.value(gain, np.float32),
            rp.Field.value(shift, np.int32),
            rp.Field.ref(table),
            rp.Field.value(table.width, np.int64),
            rp.Field.pointer(last, mutable=True),
        )
        return apply(scene, width=table.width)

    last = ints(0)
    assert values(f(ints(1, 2), 0.5, 1, last)) == [1.5, 2]
    assert values(f(ints(3, 4, 5), 2.0, 10, last)) == [16, 18, 20]
    assert (last[0], f.record_count) == (5, 1)


def test_a_stream_bounds_its_idle_memory():
    with rp.Stream(pool_bytes=1024) as stream:
        before = rp.stats().pooled_bytes
        assert rp.reduce(rp.full(1 << 20, 1, np.int32)).item() == 1 << 20
        stream.wait()
        assert rp.stats().pooled_bytes <= before + 1024


def test_settings():
    rp.set_thread_count(1)
    assert rp.thread_count() == 1
    rp.set_thread_count(0)
    rp.full(1 << 20, 1, np.int32)
    peak = rp.stats().peak_bytes
    rp.clear_caches()
    rp.reset_peak()
    assert rp.stats().peak_bytes < peak


def test_compress_into_a_callers_array():
    f = rp.freeze(lambda x, out: rp.compress(kernel("above")(x, 0), out=out))
    for x, expected in [(ints(1, 0, 1), [0, 2]), (ints(0, 0, 0, 5), [3])]:
        out = np.full(5, 9, np.uint32)
        assert values(f(x, out)) == expected
        assert out.tolist() == expected + [9] * (5 - len(expected))
    assert f.record_count == 1
    with pytest.raises(rp.GuardError, match="needs room for 2"):
        rp.compress(np.array([False, True]), out=np.zeros(1, np.uint32))


def test_events_on_the_cpu_are_done_at_once():
    start = rp.record_event(timed=True)
    rp.wait_event(start)
    assert start.is_done() and start.native == 0
    assert start.elapsed(rp.record_event(timed=True)) > 0


def test_an_int32_result_that_does_not_fit_is_refused_until_it_is_widened():
    x = np.array([2_000_000_000] * 2, np.int32)
    for op, reference in ((rp.reduce, np.sum), (rp.prefix_reduce, np.cumsum)):
        with pytest.raises(rp.DataError, match=r"dtype=np\.int64"):
            op(x).numpy()
        wide = op(x, dtype=np.int64).numpy()
        assert wide.dtype == np.int64
        np.testing.assert_array_equal(wide, reference(x, dtype=np.int64))
    with pytest.raises(rp.TypeMismatchError, match="must hold every value"):
        rp.reduce(x, dtype=np.float32)


def test_a_bool_array_is_counted_in_int64_or_a_given_type():
    mask = np.arange(10) % 3 == 0
    assert rp.reduce(mask).dtype == np.int64 and rp.reduce(mask).item() == mask.sum()
    assert rp.reduce(mask, dtype=np.int32).item() == mask.sum()


@pytest.mark.parametrize(
    ("op", "keep", "skip"), [("min", np.minimum, np.fmin), ("max", np.maximum, np.fmax)]
)
def test_min_and_max_treat_nan_as_numpy_does(op, keep, skip):
    x = np.array([1, np.nan, 3], np.float32)
    for nan, ufunc in (("propagate", keep), ("ignore", skip)):
        np.testing.assert_array_equal(rp.reduce(x, op, nan=nan).numpy(), ufunc.reduce(x))
        np.testing.assert_array_equal(rp.prefix_reduce(x, op, nan=nan).numpy(), ufunc.accumulate(x))
    assert np.isnan(rp.reduce(x, op).item())


def test_a_finite_number_never_becomes_infinite():
    with pytest.raises(rp.SizeOverflowError, match="70000"):
        rp.full(1, 70000.0, np.float16)
    assert rp.full(1, np.inf, np.float16).item() == np.inf
    for value, dtype in ((70000, np.float16), (1e39, np.float32), (10**400, np.float64)):
        with pytest.raises(rp.SizeOverflowError, match="does not fit"):
            pack(value, type_code(dtype), "x")
