"""Kernels that Clang and Numba compiled."""

import pickle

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
