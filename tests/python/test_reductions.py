"""Reductions and scans of every type and along axes, against NumPy."""

import os

import numpy as np
import pytest
from support import UFUNCS

import reprise as rp

DEVICE = os.environ.get("REPRISE_TEST_DEVICE", "cpu")


def on_device(host):
    return rp.copy(host, rp.empty(host.shape, host.dtype, DEVICE))


def exact_input(op, shape, dtype):
    """Values whose results fit every type, and are the same in any order."""
    random = np.random.default_rng(1)
    choices = {"add": [-1, 0, 1], "mul": [-1, 1, 1]}.get(op, np.arange(-100, 100))
    return random.choice(choices, shape).astype(dtype)


def assert_same(array, expected):
    np.testing.assert_array_equal(array.numpy(), expected, strict=True)


def operators_for(dtype):
    return [op for op in UFUNCS if np.dtype(dtype).kind != "f" or op not in ("and", "or")]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "uint16", "float16"])
def test_small_types_keep_their_type(dtype):
    for op in operators_for(dtype):
        x, ufunc = exact_input(op, 300, dtype), UFUNCS[op]
        result = np.int64 if (dtype, op) == ("bool", "add") else dtype
        assert_same(rp.reduce(on_device(x), op), ufunc.reduce(x, 0, result, keepdims=True))
        assert_same(rp.prefix_reduce(on_device(x), op), ufunc.accumulate(x, 0, result))


def test_a_half_sum_is_rounded_once():
    x = np.ones(5003, np.float16)
    assert_same(rp.reduce(on_device(x)), np.array([5003], np.float16))
    assert_same(rp.prefix_reduce(on_device(x)), np.arange(1, 5004).astype(np.float16))
    assert rp.reduce(rp.full(1001, 1, rp.bfloat16, DEVICE)).item() == 1000


def test_only_the_true_result_of_a_small_signed_type_must_fit():
    x = on_device(np.array([100, 100, -100], np.int8))
    assert rp.reduce(x).item() == 100
    assert rp.prefix_reduce(x, dtype=np.int16).numpy().tolist() == [100, 200, 100]
    with pytest.raises(rp.DataError, match=r"a sum of .* does not fit in i8"):
        rp.prefix_reduce(x).numpy()
    with pytest.raises(rp.DataError, match=r"a product of .* does not fit in i16"):
        rp.reduce(x, "mul", dtype=np.int16).numpy()


def test_a_loop_may_scan_a_small_type():
    @rp.freeze
    def thrice(x):
        return rp.repeat(3, lambda y: (rp.prefix_reduce(y),), (x,))[0]

    for width in (4, 20):
        x = np.ones(width, np.int16)
        assert_same(thrice(on_device(x)), x.cumsum().cumsum().cumsum().astype(np.int16))


VIEWS = {
    "contiguous": lambda x: x,
    "transposed": lambda x: x.T,
    "sliced": lambda x: x[::-1, 1:, ::2],
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_one_recording_serves_every_shape(axis, view):
    @rp.freeze
    def both(x):
        x = VIEWS[view](x)
        return rp.reduce(x, axis=axis), rp.prefix_reduce(x, axis=axis), rp.prefix_reduce(x)

    for shape in ((2, 3, 4), (5, 1, 40), (3, 4, 0), (0, 2, 2), (70, 2, 1)):
        x = exact_input("add", shape, np.int16)
        totals, sums, flat = both(on_device(x))
        x = VIEWS[view](x)
        assert_same(totals, x.sum(axis, np.int16))
        assert_same(sums, x.cumsum(axis, np.int16))
        assert_same(flat, x.cumsum(dtype=np.int16))
    assert len(both.recordings) == 1


@pytest.mark.parametrize("axis", [0, 1])
def test_options_work_along_an_axis(axis):
    host = np.array([[1, np.nan, 3], [np.nan, 5, -6]], np.float16)
    x = on_device(host)
    assert_same(rp.reduce(x, "max", axis=axis), host.max(axis))
    least = rp.reduce(x, "min", axis=axis, nan="ignore", dtype=np.float64)
    assert_same(least, np.fmin.reduce(host, axis, np.float64))

    mask = host > 0
    later = rp.prefix_reduce(on_device(mask), exclusive=True, reverse=True, axis=axis)
    assert_same(later, mask.sum(axis, keepdims=True) - mask.cumsum(axis))


def test_the_only_axis_reduces_to_rank_0():
    assert_same(rp.reduce(on_device(np.arange(5.0)), axis=0), np.array(10.0))


def test_a_result_may_go_to_a_strided_view():
    host = np.arange(6, dtype=np.int32).reshape(2, 3)
    x, table = on_device(host), rp.zeros((3, 2), np.int32, DEVICE)
    rp.reduce(x, axis=0, out=table[:, 1])
    assert table.numpy().tolist() == [[0, 3], [0, 5], [0, 7]]
    rp.prefix_reduce(x.T, axis=0, out=x.T)
    assert_same(x, host.cumsum(1, np.int32))


@pytest.mark.parametrize("axis", [0, 1])
def test_an_extent_may_be_a_run_time_count(axis):
    @rp.freeze
    def peaks(x, rows):
        top = x[: rp.count(rows, 0, len(x))]
        return rp.reduce(top, "max", axis=axis), rp.reduce(top.T, "max", axis=axis)

    host = exact_input("max", (200, 3), np.int8)
    for rows in (2, 0, 200):
        plain, transposed = peaks(on_device(host), on_device(np.array([rows])))
        assert_same(plain, host[:rows].max(axis, initial=-128))
        assert_same(transposed, host[:rows].T.max(axis, initial=-128))


def test_a_saved_recording_keeps_its_axes(tmp_path):
    @rp.freeze
    def summed_areas(x):
        return rp.repeat(
            2,
            lambda y: (rp.prefix_reduce(y, axis=0),),
            (rp.prefix_reduce(x, axis=-1, dtype=np.int32),),
        )[0]

    summed_areas(on_device(np.ones((2, 2), np.uint8)))
    summed_areas.recordings[0].save(tmp_path / "areas.rpr")
    host = exact_input("max", (7, 5), np.uint8)
    result = rp.load(tmp_path / "areas.rpr")(on_device(host))
    assert_same(result, host.cumsum(1).cumsum(0).cumsum(0).astype(np.int32))


def test_a_bad_axis_is_refused():
    x = on_device(np.zeros((2, 3)))
    with pytest.raises(rp.ArgumentError, match=r"the axis is 2 but .* has rank 2"):
        rp.reduce(x, axis=2)
    with pytest.raises(rp.ArgumentError, match="an axis or a block size"):
        rp.prefix_reduce(x, block=2, axis=0)
    with pytest.raises(TypeError):
        rp.reduce(x, axis=(0, 1))
