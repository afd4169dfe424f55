"""The CUDA paths, on a GPU or on the simulated driver. That runs work only when a wait depends on
it, so a missing order between streams shows as a wrong value."""

import functools
import gc
import pickle
import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cuda_support import (
    GPU,
    NativeStream,
    Producer,
    consume,
    gpu,
    held_back,
    needs_cpu_compiler,
    needs_two_devices,
)
from shape_support import check_random_views, counting, same
from support import add, ints, kernel, run, values

import reprise as rp


@rp.freeze
def plus_one(x):
    return add(x, 1)


@needs_cpu_compiler
def test_a_function_has_a_variant_for_each_device():
    @rp.freeze
    def f(x, level):
        return rp.reduce(kernel("gather")(rp.compress(kernel("above")(x, level)), x))

    assert [f(x, 2).item() for x in (ints(1, 3), gpu(1, 3, 5), gpu(9, 0, 9, 9))] == [3, 8, 27]
    assert list(f.reasons) == ["x: was an array of int32 on cpu, now an array of int32 on cuda:0"]
    made_on_cpu = rp.loads(f.recordings[0].dumps())
    assert made_on_cpu(gpu(4, 1, 5), 2).device == GPU
    with pytest.raises(rp.ArgumentError, match="cuda:0"):
        add(gpu(1), ints(1))


def test_a_recording_of_built_in_ops_moves_between_devices():
    f = rp.freeze(lambda x: rp.prefix_reduce(x))
    assert [values(f(x)) for x in (ints(1, 3), gpu(1, 3, 5))] == [[1, 4], [1, 4, 9]]
    assert list(f.reasons) == ["x: was an array of int32 on cpu, now an array of int32 on cuda:0"]
    result = rp.loads(f.recordings[0].dumps())(gpu(4, 1, 5))
    assert (result.device, values(result)) == (GPU, [4, 5, 10])
    with pytest.raises(rp.ArgumentError, match="cuda:0"):
        add(gpu(1), ints(1))


def test_moving_arrays():
    x, host = gpu(1, 2), ints(0, 0)
    assert (x.device, x.__dlpack_device__()) == (GPU, (2, 0))
    assert pickle.loads(pickle.dumps(x)).device == GPU
    assert np.asarray(x).tolist() == np.from_dlpack(x, device="cpu").tolist() == [1, 2]
    assert values(rp.asarray(x, device="cpu")) == [1, 2]
    rp.copy(x, out=host)
    rp.copy(host[::-1], out=x)
    assert (host.tolist(), values(x)) == ([1, 2], [2, 1])
    with pytest.raises(BufferError):
        memoryview(x)


@needs_two_devices
def test_moving_an_array_to_another_device():
    moved = rp.asarray(gpu(1, 2), device="cuda:1")
    assert (moved.device, values(moved)) == ("cuda:1", [1, 2])


def test_a_recording_makes_arrays_on_its_device():
    f = rp.freeze(lambda x: add(add(x, rp.full(1, 10, np.int32)), rp.constant(ints(100))))
    assert [f(gpu(n)).item() for n in (1, 2)] == [111, 112]
    with pytest.raises(rp.StateError, match="y, which is not on cuda:0"):
        rp.freeze(lambda x, y: kernel("increment")(y), strict=True)(gpu(1), ints(1))


def test_a_recording_goes_where_the_arrays_outside_its_arguments_are():
    table = gpu(1, 2)
    f = rp.freeze(lambda n: add(table, n))
    for n in (10, 20):
        kernel("increment")(table)
        assert values(f(n)) == [n + n // 10 + 1, n + n // 10 + 2]
    assert f.record_count == 1


def test_an_abandoned_recording_leaves_the_gpus_arrays_as_they_were():
    x, log = gpu(0, 0), []
    f = rp.freeze(lambda x: log.append(kernel("increment")(x[1:])), check=True)
    with pytest.warns(rp.RecordingWarning):
        f(x)
    checked = rp.freeze(lambda x: kernel("increment")(x), check=True)
    for _ in range(3):
        checked(x)
    assert (values(x), log) == ([3, 4], [None])


STREAMS = {
    "default": lambda: rp.Stream(GPU, native=0),
    "native": lambda: rp.Stream(GPU, native=NativeStream()),
    "own": lambda: rp.Stream(GPU),
}


@pytest.mark.parametrize("kind", STREAMS)
def test_producers_and_consumers_are_ordered(kind):
    for value in (5, 6, 7):
        producer = Producer(ints(0, 0)).queue_fill(value)
        with STREAMS[kind]():
            result = plus_one(producer)
        assert consume(result, NativeStream()) == [value + 1] * 2


def test_one_stream_never_waits_on_the_host():
    native = NativeStream()
    producer = Producer(ints(0, 0))
    with rp.Stream(GPU, native=native):
        for _ in range(3):
            plus_one(plus_one(producer))
        producer.queue_fill(0)
        with held_back(producer.stream.handle.value):
            result = plus_one(plus_one(producer.queue_fill(5)))
            result.__dlpack__(stream=native.handle.value)
    assert consume(result, native) == [7, 7]


def test_arrays_move_between_streams_and_threads():
    x = gpu(0, 0)
    for make in [*STREAMS.values()] * 2:
        with make():
            kernel("increment")(x[1:])
            x = plus_one(x)
    with ThreadPoolExecutor(2) as pool:
        for _ in range(4):
            x = pool.submit(plus_one, x).result()
    assert values(x) == [10, 16]


def test_queued_work_keeps_its_inputs():
    plus_one(gpu(0))
    producer = Producer(ints(0)).queue_fill(1)
    result = plus_one(producer)
    del producer
    gc.collect()
    overwritten = [gpu(9) for _ in range(4)]
    assert (result.item(), len(overwritten)) == (2, 4)


def test_a_stream_keeps_its_native_stream_alive():
    alive = weakref.ref(native := NativeStream())
    with rp.Stream(GPU, native=native):
        x = rp.full(1, 1, np.int32)
    del native
    assert alive() is not None
    del x
    assert alive() is None


def test_a_strided_array_shares_its_memory():
    host = np.arange(6, dtype=np.int32)
    flipped = Producer(host, shape=[3, 2], strides=[-1, 3], first=2)
    assert values(plus_one(flipped)) == (host.reshape(2, 3).T[::-1] + 1).tolist()
    shared = rp.asarray(flipped)
    kernel("increment")(flipped.memory[2::3])
    assert values(shared[0]) == [3, 6]


@pytest.mark.parametrize("seed", range(4))
def test_random_views_and_broadcasts_follow_numpy(seed):
    check_random_views(seed, GPU)


def test_a_view_leaves_with_its_shape_and_strides():
    host = counting(2, 3)
    x = rp.asarray(host.T, device=GPU).T[:, ::-1]
    interface = x.__cuda_array_interface__
    assert (interface["shape"], interface["strides"]) == ((2, 3), (4, -8))
    for back in (rp.asarray(x, device="cpu"), pickle.loads(pickle.dumps(x))):
        same(back, host[:, ::-1])
    rp.copy(host.T[::-1].T, out=x)
    x[1] = ints(7)
    same(x, np.int32([[2, 1, 0], [7, 7, 7]]))
    assert rp.asarray(x[0, 0], device="cpu").shape == x[0, 0].numpy().shape == ()


def test_a_data_error_comes_with_the_read_on_any_thread():
    f = rp.freeze(lambda i, x: kernel("gather")(i, x))
    f(rp.asarray(np.uint32([0]), device=GPU), gpu(1))
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(f, rp.asarray(np.uint32([5]), device=GPU), gpu(1)).result()
        with pytest.raises(rp.DataError):
            result.numpy()


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_ptx_from_nvcc(tmp_path):
    (tmp_path / "k.cu").write_text(
        """extern "C" __global__ void flip_blocks(const int* x, int* y) {
             extern __shared__ int tile[];
             const int i = blockIdx.x * blockDim.x + threadIdx.x;
             tile[threadIdx.x] = x[i];
             __syncthreads();
             y[i] = tile[blockDim.x - 1 - threadIdx.x];
           }"""
    )
    run("nvcc", "-ptx", "-arch=sm_75", "k.cu", cwd=tmp_path)
    params = [("in", np.int32), ("out", np.int32)]
    flip = rp.ForeignKernel((tmp_path / "k.ptx").read_text(), "flip_blocks", params, device=GPU)
    f = rp.freeze(lambda x, n: flip(x, grid=x.width // n, block=(n, 1), shared_bytes=4 * n))
    assert values(f(gpu(1, 2, 3, 4), 2)) == [2, 1, 4, 3]
    for replay in (f, rp.loads(f.recordings[0].dumps())):
        assert values(replay(gpu(1, 2, 3, 4, 5, 6), 3)) == [3, 2, 1, 6, 5, 4]
    assert f.record_count == 1


@pytest.mark.parametrize("freezing", [True, False])
def test_a_frozen_functions_new_arrays_are_on_its_arguments_device(freezing, request):
    request.addfinalizer(functools.partial(rp.set_freezing, rp.set_freezing(freezing)))
    f = rp.freeze(lambda x: add(rp.full(x.width, 1, np.int32), x))
    assert values(f(gpu(1, 2))) == [2, 3]
    assert rp.empty(1, np.int32).device == "cpu"
