"""Python functions as calls on CUDA."""

from ctypes import c_size_t, c_uint64, c_void_p

import numpy as np
import pytest
from cuda_support import GPU, call, gpu
from support import add, values

import reprise as rp

LOOKUP = "void f(int i, rp::Span<const int> x, rp::Out<int> y) { y = x[i]; }"


def registered(function):
    rp.register_call(f"test_cuda_calls.{function.__name__}", function, platform="cuda")
    return lambda *args: rp.call(f"test_cuda_calls.{function.__name__}", *args)


def like(x):
    return rp.empty(x.width, np.int32, device=GPU)


def test_a_function_runs_in_each_replay_and_may_use_reprise():
    offsets = [1]

    @registered
    def shifted(x):
        return add(x, offsets[-1])

    @rp.freeze
    def f(x):
        return add(shifted(add(x, 10), rp.Return(like(x))), 100)

    for offset in (1, 2, 3):
        offsets.append(offset)
        assert values(f(gpu(*range(offset)))) == [110 + offset + i for i in range(offset)]


def test_work_on_the_given_stream_is_in_order_with_a_replay_on_another():
    @registered
    def copied(x, y, *, stream):
        to, source = (each.__cuda_array_interface__["data"][0] for each in (y, x))
        arguments = c_uint64(to), c_uint64(source), c_size_t(4 * x.width), c_void_p(stream)
        call("cuMemcpyDtoDAsync_v2", *arguments)

    @rp.freeze
    def f(x):
        return add(copied(add(x, 1), rp.Write(like(x))), 1)

    with rp.Stream(GPU):
        assert [values(f(gpu(i, 5))) for i in range(3)] == [[2, 7], [3, 7], [4, 7]]


def test_an_exception_or_a_fault_of_its_own_work_is_the_replays_error():
    @registered
    def looked_up(table, at):
        if at.width == 3:
            raise KeyError("three")
        return rp.Kernel(LOOKUP, "f", device=GPU)(at, table)

    @rp.freeze
    def f(table, at):
        return looked_up(table, at, rp.Return(like(at)))

    table = gpu(5, 6)
    assert values(f(table, gpu(1))) == [6]
    with pytest.raises(rp.CallError, match="three"):
        f(table, gpu(0, 0, 0))
    with pytest.raises(rp.CallError, match="index is 9"):
        f(table, gpu(0, 9))
    assert values(f(table, gpu(0, 1))) == [5, 6]


def test_an_array_that_the_function_keeps_becomes_empty():
    kept = []

    @registered
    def keeps(x):
        kept.append(x)

    keeps(gpu(1, 2))
    assert values(kept[0]) == []
