"""Arrays coming from and going to other libraries."""

import array
import ctypes
import gc
import itertools
import pickle
import weakref

import numpy as np
import pytest
from support import add, ints, kernel, values

import reprise as rp

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


class OnlyDLPack:
    def __init__(self, inner):
        self.inner = inner

    def __dlpack__(self, **options):
        return self.inner.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()


class OldDLPack(OnlyDLPack):
    def __dlpack__(self, stream=None):
        return self.inner.__dlpack__(stream=stream)


@pytest.fixture(params=[lambda x: x, OnlyDLPack], ids=["buffer", "dlpack"])
def through(request):
    return request.param


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_goes_both_ways_without_a_copy(dtype, through):
    host = np.array([1, 0, 1], dtype)
    x = rp.asarray(through(host))
    assert (x.dtype, x.width, len(x), x.device) == (host.dtype, 3, 3, "cpu")
    for back in (x.numpy(), np.asarray(x), np.from_dlpack(x), np.asarray(memoryview(x))):
        assert back.dtype.type is host.dtype.type
        assert back.shape == (3,)
        assert back.ctypes.data == host.ctypes.data


def test_dlpack_before_version_1():
    host = ints(1, 2)
    assert np.from_dlpack(OldDLPack(rp.asarray(host))).ctypes.data == host.ctypes.data
    x = rp.asarray(OldDLPack(host))
    assert x.numpy().ctypes.data == host.ctypes.data
    # It cannot say that it may be written, and JAX's may not.
    with pytest.raises(rp.ArgumentError, match="read-only"):
        kernel("increment")(x)
    assert host.tolist() == [1, 2]


def test_masked_elements_are_refused_and_the_advice_works():
    masked = np.ma.array(ints(1, 1000), mask=[False, True])
    frozen = rp.freeze(lambda x: rp.reduce(x))
    assert frozen(np.ma.array(ints(1, 2))).item() == 3
    for total in (rp.reduce, frozen, rp.asarray, rp.constant):
        with pytest.raises(rp.TypeMismatchError, match=r"compressed\(\) or array.filled"):
            total(masked)
    assert frozen(masked.compressed()).item() == frozen(masked.filled(0)).item() == 1


def test_a_view_takes_its_range_by_position_too():
    x = rp.asarray(ints(1, 2, 3))
    assert values(x.view(1, 2)) == values(x.view(offset=1, width=2)) == [2, 3]
    with pytest.raises(rp.TypeMismatchError, match="a size must be an integer"):
        x.view(None, 1)


def test_other_buffers():
    assert values(add(array.array("i", [1, 2]), (ctypes.c_int32 * 2)(10, 20))) == [11, 22]
    assert values(rp.asarray(b"ab")) == [97, 98]
    assert rp.asarray(b"ab").read_only
    assert not rp.asarray(bytearray(2)).read_only


def test_lists_and_numbers():
    assert rp.asarray([[1, 2], [3, 4]], dtype=np.int16).numpy().tobytes() == b"\1\0\2\0\3\0\4\0"
    assert rp.asarray([[1, 2]]).shape == (1, 2)
    assert rp.asarray(2.5).item() == 2.5
    assert rp.asarray(np.float32(2)).dtype == np.float32
    with pytest.raises(rp.ArgumentError):
        rp.asarray([[1], [2, 3]])
    with pytest.raises(rp.TypeMismatchError, match="holds int32, not float32"):
        rp.asarray(ints(1), dtype=np.float32)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (2, 3, 4), (1, 5, 1)])
def test_contiguous_arrays_keep_their_shapes(shape, through):
    host = np.arange(np.prod(shape, dtype=int), dtype=np.int32).reshape(shape)
    expected = np.atleast_1d(host + 1).tolist()
    kernel("increment")(through(host))
    assert np.atleast_1d(host).tolist() == values(rp.asarray(through(host))) == expected
    assert rp.asarray(through(host)).shape == (shape or (1,))


STRIDED = {
    "step": lambda x: x.ravel()[::2],
    "reversed": lambda x: x[::-1, ::-1],
    "transposed": lambda x: x.T,
    "columns": lambda x: x[:, 1:3],
}


@pytest.mark.parametrize("name", STRIDED)
def test_a_strided_array_is_read_and_written_in_place(name, through):
    host, expected = (np.arange(12, dtype=np.int32).reshape(3, 4) for _ in range(2))
    view = STRIDED[name](host)
    assert values(add(through(view), 1)) == (view + 1).tolist()
    frozen = rp.freeze(lambda x: kernel("increment")(x))
    frozen(view.copy())
    for write in (kernel("increment"), frozen):
        write(through(view))
    STRIDED[name](expected)[...] += 2
    assert (host.tolist(), frozen.record_count) == (expected.tolist(), 1)


def test_an_array_whose_elements_share_memory_is_read_only(through):
    host = np.lib.stride_tricks.as_strided(ints(1, 2, 3), (2, 2), (4, 4))
    assert values(add(through(host), 1)) == [[2, 3], [3, 4]]
    with pytest.raises(rp.ArgumentError, match="read-only"):
        kernel("increment")(through(host))


def test_a_misaligned_array_is_copied():
    host = np.frombuffer(bytearray(b"\0" + ints(5, 6).tobytes()), np.int32, offset=1)
    assert not host.flags.aligned
    assert values(add(host, 1)) == [6, 7]
    packed = np.array([[(1, 0), (2, 0)], [(3, 0), (4, 0)]], "i4, u1")["f0"].T
    assert values(add(packed, 1)) == [[2, 4], [3, 5]]
    with pytest.raises(rp.ArgumentError, match="misaligned"):
        kernel("increment")(packed)


def test_read_only_arrays_stay_so(through):
    host = ints(1, 2)
    host.flags.writeable = False
    with pytest.raises(rp.ArgumentError, match="read-only"):
        kernel("increment")(through(host))
    tail = rp.freeze(lambda x: x[1:])
    for result in (tail(through(host)), tail(through(host))):
        assert result.read_only
        assert not result.numpy().flags.writeable
        assert not np.from_dlpack(result).flags.writeable
        with pytest.raises(BufferError):
            result.__dlpack__()
    assert host.tolist() == [1, 2]


@pytest.mark.parametrize("dtype", [np.complex64, ">i4", "U1", object, "M8[s]", np.longdouble])
def test_other_element_types_are_refused(dtype):
    with pytest.raises(rp.TypeMismatchError):
        rp.asarray(np.zeros(2, dtype))


def test_wrapped_memory_lives_exactly_as_long_as_its_users(through):
    host = ints(1, 2, 3)
    alive = weakref.ref(host)
    exported = np.from_dlpack(rp.asarray(through(host))[1:])
    del host
    gc.collect()
    assert alive() is not None
    assert exported.tolist() == [2, 3]
    del exported
    assert alive() is None


def test_an_unused_capsule_frees_its_array():
    before = rp.stats().live_bytes
    capsule = rp.full(1000, 1, np.int32).__dlpack__(max_version=(1, 0))
    assert rp.stats().live_bytes > before
    del capsule
    assert rp.stats().live_bytes == before


def test_dlpack_copy():
    host = ints(1, 2)
    copy = np.from_dlpack(rp.asarray(host), copy=True)
    host[0] = 9
    assert copy.tolist() == [1, 2]
    with pytest.raises(BufferError):
        rp.asarray(host).__dlpack__(dl_device=(2, 0))


def test_slices_follow_python():
    bounds = [None, -9, -2, 0, 1, 3, 9]
    frozen = rp.freeze(lambda x, start, stop: x[start:stop])
    for width, start, stop in itertools.product([4, 0, 2], bounds, bounds):
        host = np.arange(width, dtype=np.int32)
        expected = host[start:stop].tolist()
        assert values(rp.asarray(host)[start:stop]) == expected
        assert values(frozen(host, start, stop)) == expected
    assert frozen.record_count == 4  # Each bound is None or an int.


def test_views_share_memory_and_refuse_bad_ranges():
    x = rp.asarray(ints(0, 0, 0))
    kernel("increment")(x[1:2])
    assert values(x) == [0, 1, 0]
    with pytest.raises(rp.GuardError):
        x.view(offset=2, width=2)
    for index in (0.5, [0, 1]):
        with pytest.raises(rp.TypeMismatchError):
            x[index]


def test_pickle_and_repr():
    x = pickle.loads(pickle.dumps(rp.asarray(ints(1, 2))))
    assert repr(x) == "Array([1, 2], dtype=int32, device='cpu')"


def test_a_pickled_constant_stays_one():
    table = pickle.loads(pickle.dumps(rp.constant(ints(1, 2))))
    assert values(rp.freeze(lambda x: add(x, table))(ints(1))) == [2, 3]


def test_one_element_converts_to_a_number():
    digit = rp.asarray(b"1")
    assert (int(digit), float(digit)) == (49, 49.0)
    with pytest.raises(rp.ArgumentError, match="width 2"):
        int(rp.asarray(b"12"))


def test_comparing_is_refused_instead_of_false():
    x = rp.asarray(ints(0))
    for compare in (lambda: x == 0, lambda: 0.0 != x, lambda: x == rp.copy(x)):
        with pytest.raises(rp.TypeMismatchError, match="no operators"):
            compare()
    assert x not in (None, "text") and {x: 1}[x] == 1


@pytest.mark.parametrize("size", [2, 4, 12, 16])
def test_a_union_is_not_taken_for_numbers(size):
    class Blob(ctypes.Union):
        _fields_ = [("bytes", ctypes.c_uint8 * size)]

    with pytest.raises(rp.TypeMismatchError, match="elements must be"):
        rp.asarray((Blob * 3)())


def test_a_buffer_that_cannot_be_had_says_why():
    with memoryview(b"ab") as view:
        pass
    with pytest.raises(rp.TypeMismatchError, match="released"):
        rp.asarray(view)


def test_dlpack_arguments_follow_the_array_api():
    host = ints(1)
    x = rp.asarray(host)
    with pytest.raises(ValueError, match="None on the CPU"):
        x.__dlpack__(stream=1)
    with pytest.raises(TypeError, match="integer"):
        x.__dlpack__(stream="default")
    assert not np.shares_memory(np.from_dlpack(x, copy=np.True_), host)
    assert np.shares_memory(np.from_dlpack(x, device="cpu", copy=False), host)
    assert np.from_dlpack(x[:0]).shape == (0,)
