"""Kernels that Clang and Numba compiled."""

import pickle

import foreign_support
import numba
import numpy as np
import pytest
from numba import types
from support import run, values

import reprise as rp

SCALE = [("value", "float32"), ("in", "float32"), ("out", "float32")]


def check_scales(scale):
    f = rp.freeze(lambda a, x: rp.prefix_reduce(scale(a, x)))
    assert values(f(2.0, np.float32([1, 2]))) == [2, 6]
    x = np.ones(100_000, np.float32)
    for replay in (f, pickle.loads(pickle.dumps(f.recordings[0]))):
        assert np.array_equal(replay(0.5, x), np.cumsum(x / 2))
    assert f.record_count == 1


@pytest.mark.parametrize("form", ["-S", "-c"], ids=["ir", "bitcode"])
def test_clang(form, tmp_path):
    source = """void scale(float a, const float* x, float* y, long begin, long end) {
                  for (long i = begin; i < end; ++i) y[i] = a * x[i];
                }"""
    run("clang-19", "-O1", "-emit-llvm", form, "-xc", "-", "-o", tmp_path / "code", input=source)
    params = [*SCALE, ("begin", "int64"), ("end", "int64")]
    scale = rp.ForeignKernel((tmp_path / "code").read_bytes(), "scale", params)
    check_scales(pickle.loads(pickle.dumps(scale)))
    with pytest.raises(rp.Error, match="parameter"):
        rp.ForeignKernel((tmp_path / "code").read_bytes(), "scale", SCALE)


def test_numba():
    floats = types.CPointer(types.float32)

    @numba.cfunc(types.void(types.float32, floats, floats, types.int64))
    def scale(a, x, y, i):
        y[i] = a * x[i]

    params = [*SCALE, ("index", "int64")]
    check_scales(rp.ForeignKernel(scale.inspect_llvm(), scale.native_name, params))


def test_bad_declarations():
    with pytest.raises(rp.CompileError):
        rp.ForeignKernel("not IR", "f", [])
    with pytest.raises(rp.ArgumentError, match="mutable_span"):
        rp.ForeignKernel("", "f", [("read", "float32")])


def numba_kernel(x_type, y_type, body):
    signature = types.void(types.CPointer(x_type), types.CPointer(y_type), types.int64)
    compiled = numba.cfunc(signature, error_model="numpy")(body)
    return lambda x, y: rp.ForeignKernel(
        compiled.inspect_llvm(), compiled.native_name, [x, y, ("index", "int64")]
    )


def test_numba_shows_wrong_declarations():
    def square(x, y, i):
        y[i] = x[i] * x[i]

    def clear(x, y, i):
        y[i] = x[i]
        numba.carray(x, i + 1)[i] = 0

    for number, name, others in [
        (types.float32, "float32", ["float64", "int32"]),
        (types.int64, "int64", ["int32", "float64"]),
    ]:
        declare = numba_kernel(number, number, square)
        assert values(declare(("in", name), ("out", name))(np.array([2, 3], name))) == [4, 9]
        for other in others:
            with pytest.raises(rp.TypeMismatchError, match="parameter 0 .* is a buffer of"):
                declare(("in", other), ("out", name))
    with pytest.raises(rp.TypeMismatchError, match="written but is declared as only read"):
        numba_kernel(types.int32, types.int32, clear)(("in", "int32"), ("out", "int32"))


def test_numba_may_take_bits_and_leave_elements_unwritten():
    def exponents(x, y, i):
        if x[i] > 0:
            y[i] = np.float32(x[i]).view(np.int32) >> 23

    def bits(x, y, i):
        y[i] = np.float32(x[i] * x[i]).view(np.int32)

    x = np.float32([1, -1, 4])
    params = ("in", "float32"), ("out", "int32")
    y = np.full(3, -1, np.int32)
    numba_kernel(types.float32, types.int32, exponents)(*params)(x, y)
    assert y.tolist() == [127, 0, 129]
    taken = numba_kernel(types.float32, types.int32, bits)(*params)(x)
    assert values(taken) == (x * x).view(np.int32).tolist()


ON_THE_CPU = """
#define KERNEL(name, ...) void name(__VA_ARGS__, long i) {
#define END }
#define INSTANTIATE(name, ...) template void name(__VA_ARGS__, long)
"""


@pytest.fixture(scope="module", params=["-O0", "-O2"])
def make(request):
    command = ("clang++-19", request.param, "-S", "-emit-llvm", "-xc++", "-", "-o", "-")
    code = run(*command, input=ON_THE_CPU + foreign_support.SOURCE)
    return lambda name, params, **options: rp.ForeignKernel(
        code, name, [*params, ("index", np.int64)], **options
    )


class TestClang(foreign_support.Cases):
    device, last_parameter = "cpu", "long"


def test_only_cuda_has_constants_and_cuda_source():
    with pytest.raises(rp.ArgumentError, match="only CUDA has constants"):
        rp.ForeignKernel("define void @f() { ret void }", "f", [("constant", np.float32, "c")])
    with pytest.raises(rp.CompileError, match="needs a CUDA device"):
        rp.CudaKernel("__global__ void f() {}", "f", [], device="cpu")


@pytest.mark.parametrize(
    "params, message",
    [
        ([rp.ForeignParam("span", np.float32, alignment=24)], "no power of two up to 64"),
        ([rp.ForeignParam("span", np.float32, alignment=128)], "no power of two up to 64"),
        ([rp.ForeignParam("value", np.float32, optional=True)], "is no pointer"),
        ([rp.ForeignParam("in", np.float32, strided=True)], "so it must be a span"),
        ([("constant", np.float32, "c"), ("value", np.float32)], "constants come after"),
        ([("constant", np.float32)], "needs the name of its variable"),
        ([("value", np.float32, "a"), ("value", np.int32, "a")], "two parameters are named a"),
        ([rp.ForeignStruct(("value", np.float64), size=4)], "has only 4 bytes"),
        ([("value", (np.uint8, 1025))], "at most 1024 parameters, members and constants"),
        ([("value", (np.float32, (10**4, 10**4)))], "at most 32764 bytes"),
    ],
)
def test_declarations_that_make_no_sense(params, message):
    with pytest.raises(rp.Error, match=message):
        rp.ForeignKernel("", "f", params)
