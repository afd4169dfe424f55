"""sort and argsort, against NumPy."""

import numpy as np
import pytest
from support import values

import reprise as rp

TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def stable_order(keys, descending):
    if not descending:
        return np.argsort(keys, kind="stable")
    return np.argsort(-keys if keys.dtype.kind == "f" else ~keys, kind="stable")


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", TYPES)
def test_any_bits_sort_as_in_numpy(dtype, descending):
    raw = np.random.default_rng(1).integers(0, 2 if dtype == "?" else 256, 80_000, np.uint8)
    keys = raw.view(dtype)
    if keys.dtype.kind == "f":
        keys[::7] = np.resize([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf], keys[::7].size)
    order = stable_order(keys, descending)
    indices = rp.argsort(keys, descending=descending).numpy()
    assert indices.dtype == np.uint32
    np.testing.assert_array_equal(indices, order)
    assert rp.sort(keys, descending=descending).numpy().tobytes() == keys[order].tobytes()


def test_a_matrix_is_sorted_along_one_axis():
    keys = np.array([[5, 1, 4], [0, 5, 2]], np.int16)
    assert rp.sort(keys).numpy().tolist() == [0, 1, 2, 4, 5, 5]
    assert rp.argsort(keys.T, descending=True).numpy().tolist() == [0, 3, 4, 5, 2, 1]


def test_a_frozen_function_sorts_a_run_time_count_in_place():
    @rp.freeze
    def last_first(mask):
        indices = rp.compress(mask)
        return rp.sort(indices, descending=True, out=indices), rp.argsort(indices)

    for width in (5, 0, 1000):
        mask = np.arange(width) % 3 != 0
        indices, order = last_first(mask)
        assert values(indices) == np.flatnonzero(mask)[::-1].tolist()
        assert values(order) == list(range(mask.sum()))[::-1]


def test_bfloat16_sorts_as_its_floats():
    bits = np.random.default_rng(2).permutation(1 << 16).astype(np.uint16)
    order = np.argsort((bits.astype(np.uint32) << 16).view(np.float32), kind="stable")
    np.testing.assert_array_equal(rp.argsort(bits.view(rp.bfloat16)).numpy(), order)


def test_records_are_refused():
    with pytest.raises(rp.TypeMismatchError, match="takes only numbers"):
        rp.sort(np.zeros(3, [("x", "f4")]))


def test_a_saved_sort_keeps_its_direction(tmp_path):
    @rp.freeze
    def largest_first(x):
        return rp.sort(x, descending=True), rp.argsort(x, descending=True)

    largest_first(np.int16([1]))
    largest_first.recordings[0].save(tmp_path / "sort.rpr")
    keys, indices = rp.load(tmp_path / "sort.rpr")(np.int16([-4, 9, 0, 9]))
    assert (values(keys), values(indices)) == ([9, 9, 0, -4], [1, 3, 2, 0])
