"""bfloat16 against PyTorch's, and against exact fractions."""

import math
import pickle
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from support import BUILD, run

import reprise as rp

BITS = rp.Kernel("void f(rp::bfloat16 x, rp::Out<uint16_t> y) { y = x.bits; }", "f")
NARROW = rp.Kernel("void f(float x, rp::Out<rp::bfloat16> y) { y = x; }", "f")
WIDEN = rp.Kernel("void f(rp::bfloat16 x, rp::Out<float> y) { y = x; }", "f")
TRIPLE = rp.Kernel("void f(rp::bfloat16& x) { x *= 3; }", "f")


def values(array):
    return WIDEN(array).numpy().tolist()


def nearest(number):
    """Python rounds a fraction's ties to even."""
    unit = Fraction(2) ** max(math.frexp(number)[1] - 8, -133)
    return float(round(Fraction(number) / unit) * unit)


def test_kernels_convert_as_torch_does():
    torch = pytest.importorskip("torch")
    upper = np.arange(2**16, dtype=np.uint32) << 16
    floats = (upper[:, None] | np.uint32([0, 1, 0x7FFF, 0x8000, 0x8001])).ravel().view(np.float32)
    expected = torch.from_numpy(floats).bfloat16()
    narrow = torch.from_dlpack(NARROW(floats))
    np.testing.assert_array_equal(narrow.float(), expected.float())
    np.testing.assert_array_equal(WIDEN(expected).numpy(), expected.float().numpy())
    TRIPLE(narrow)
    np.testing.assert_array_equal(narrow.float(), (expected * 3).float())


@pytest.mark.parametrize(
    "number",
    [
        0.1,
        -1e-40,
        2.0**-134,
        3.38e38,
        257,
        259,
        257 + 2.0**-40,
        259 - 2.0**-40,
        -(2**62 + 2**54 + 1),
    ],
)
def test_a_number_is_rounded_once(number):
    frozen = rp.freeze(lambda x: rp.full(1, x, rp.bfloat16))
    frozen(type(number)(1))
    assert rp.full(1, number, rp.bfloat16).item() == frozen(number).item() == nearest(number)
    assert WIDEN(number, width=1).item() == nearest(number)
    if isinstance(number, float):
        assert values(rp.asarray([number], rp.bfloat16)) == [nearest(number)]


def test_only_an_infinity_becomes_one():
    assert rp.full(1, -math.inf, "bfloat16").item() == -math.inf
    assert math.isnan(rp.full(1, math.nan, "bfloat16").item())
    with pytest.raises(rp.SizeOverflowError, match="does not fit"):
        rp.full(1, 3.4e38, rp.bfloat16)
    with pytest.raises(rp.SizeOverflowError, match="does not fit"):
        rp.aggregate(rp.Field.value(3.4e38, rp.bfloat16))


def test_it_is_not_float16():
    with pytest.raises(rp.TypeMismatchError, match="bf16"):
        WIDEN(np.ones(2, np.float16))
    read = rp.Kernel(
        "struct S { rp::bfloat16 x; }; void f(S s, rp::Out<float> y) { y = s.x; }", "f"
    )
    assert read(rp.aggregate(rp.Field.value(1.5, rp.bfloat16)), width=1).item() == 1.5
    with pytest.raises(rp.TypeMismatchError, match="bf16"):
        read(rp.aggregate(rp.Field.value(1.5, np.float16)), width=1)


def test_files_and_pickles_hold_it():
    table = rp.constant([0.5, 300.0], rp.bfloat16)
    add = rp.Kernel(
        "using T = rp::bfloat16; void f(T a, T b, T c, rp::Out<T> y) { y = a + b + c; }", "f"
    )
    frozen = rp.freeze(lambda x, dtype: add(x, table, rp.full(1, 2, dtype)))
    x = rp.asarray([1, 2], rp.bfloat16)
    frozen(x, rp.bfloat16)
    recording = rp.loads(frozen.recordings[0].dumps())
    assert recording.inputs[0].dtype == rp.bfloat16
    assert values(recording(pickle.loads(pickle.dumps(x)), rp.bfloat16)) == [3.5, 304]


def test_the_tool_reads_and_writes_it_as_numpy_saves_it(tmp_path):
    times = rp.Kernel("using T = rp::bfloat16; void f(T a, T x, rp::Out<T> y) { y = a * x; }", "f")
    frozen = rp.freeze(lambda x: times(2, x))
    frozen(rp.asarray([1], rp.bfloat16))
    frozen.recordings[0].save(tmp_path / "f.rpr")
    np.save(tmp_path / "x.npy", np.uint16([0x3FC0, 0xC000]).view("V2"))
    run(BUILD / "bin/reprise", "run", "f.rpr", "-i", "x=x.npy", "-o", ".", cwd=tmp_path)
    assert np.load(tmp_path / "out.npy").view(np.uint16).tolist() == [0x4040, 0xC080]


def test_numpy_shares_its_memory_through_ml_dtypes():
    ml_dtypes = pytest.importorskip("ml_dtypes")
    host = np.array([1, 2, 3], ml_dtypes.bfloat16)
    array = rp.asarray(host)
    assert array.dtype == rp.bfloat16 == ml_dtypes.bfloat16
    rp.freeze(lambda x: TRIPLE(x))(host)
    assert host.tolist() == [3, 6, 9]
    for view in (array.numpy(), np.asarray(array)):
        assert view.dtype == host.dtype and np.shares_memory(view, host)
    assert values(host[::2]) == [3, 9]
    assert BITS(host[0], width=1).item() == 0x4040


def test_only_numpy_needs_ml_dtypes():
    script = """if True:
        import pickle, sys
        sys.modules["ml_dtypes"] = None
        import numpy as np, pytest, reprise as rp
        x = pickle.loads(pickle.dumps(rp.asarray([1.5], "bfloat16")))
        assert x.dtype == rp.bfloat16 and x.item() == 1.5
        assert repr(x) == "Array([1.5], dtype=bfloat16, device='cpu')"
        for convert in (rp.Array.numpy, np.asarray):
            with pytest.raises(rp.UnavailableError, match="ml_dtypes"):
                convert(x)
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_jax_arrays_go_both_ways():
    jnp = pytest.importorskip("jax.numpy")
    x = jnp.array([1.5, -2, 300], jnp.bfloat16)
    assert values(rp.asarray(x, jnp.bfloat16)) == [1.5, -2, 300]
    assert (jnp.from_dlpack(rp.copy(x)) == x).all()
