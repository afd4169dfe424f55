"""rp.matmul on the CPU."""

import importlib.util
import os

import numpy as np
import pytest
from matmul_support import ROUNDING, MatmulChecks, Matrices
from support import run_python

import reprise as rp

# For a new process, as a library is chosen once.
PRELUDE = """
import os, pathlib
import numpy as np
import reprise as rp

def is_loaded(name):
    return name in pathlib.Path("/proc/self/maps").read_text()

def check(dtype, **options):
    a, b = (np.arange(60_000, dtype=dtype).reshape(200, 300) % n for n in (5, 7))
    exact = (a.astype(int) @ b.astype(int).T).astype(dtype)
    assert (rp.matmul(a, b.T, **options).numpy() == exact).all()
    batch = rp.matmul(a.reshape(2, 100, 300), np.stack([b, b]).transpose(0, 2, 1), **options)
    assert (batch.numpy().reshape(200, 200) == exact).all()
"""


def in_new_process(*lines, blas=""):
    return run_python("\n".join([PRELUDE, *lines]), env=os.environ | {"REPRISE_BLAS": blas})


class TestMatmul(MatmulChecks):
    device = "cpu"


class TestTiles(Matrices):
    device = "cpu"

    @pytest.fixture(autouse=True)
    def default_threads_afterwards(self):
        yield
        rp.set_thread_count(0)

    @pytest.mark.parametrize(
        ("dtype", "threads"), [*zip(ROUNDING, (3, 1, 2, 2), strict=True), ("float32", 1)]
    )
    def test_long_axes_and_batches_are_cut_and_shared(self, dtype, threads):
        rp.set_thread_count(threads)
        for left, right in [
            ((1030, 40), (37, 40)),
            ((20, 30), (4100, 30)),
            ((33, 2100), (35, 2100)),
            ((1, 600), (601, 600)),
            ((5, 600), (301, 600)),
            ((5, 70, 65), (5, 67, 65)),
        ]:
            (a, x), (b, y) = self.random(left, dtype, 1), self.random(right, dtype, 2)
            bias, z = self.random(right[-2:-1], dtype, 3)
            turned = b.permute(*range(b.ndim - 2), -1, -2)
            for openmp in (False, True):
                result = rp.matmul(a, turned, bias=bias, openmp=openmp)
                self.expect(result, x, y.swapaxes(-1, -2), z, dtype)

    def test_operands_that_no_library_takes_are_cut_too(self):
        (a, x), (b, y) = self.random((530, 1040), seed=1), self.random((520, 60), seed=2)
        out = rp.zeros((530, 60), np.float32)[::-1, ::2]
        self.expect(rp.matmul(a[:, ::2], b[::-1, ::2], out=out), x[:, ::2], y[::-1, ::2])


def test_numpys_arrays_are_operands_even_with_strides_of_0():
    a = np.broadcast_to(np.float32([1, 2, 3]), (2, 4, 3))
    b = np.arange(6, dtype=np.float32).reshape(3, 2)
    run = rp.freeze(lambda a, b: rp.matmul(a, b) @ b.T)
    for function in (run.__wrapped__, run, run):
        np.testing.assert_array_equal(function(a, b).numpy(), a @ b @ b.T)
    assert run.record_count == 1


def test_each_library_is_loaded_by_its_first_use():
    in_new_process(
        "assert not is_loaded('libdnnl') and not is_loaded('/libopenblas')",
        "check(np.float32)",
        "assert is_loaded('libdnnl') and not is_loaded('/libopenblas')",
        "check(np.float64)",
        "assert is_loaded('/libopenblas')",
    )


def test_another_blas_may_be_named():
    in_new_process(
        "check(np.float32); check(np.float32, openmp=True); assert not is_loaded('libdnnl')",
        blas="libabsent.so:libm.so.6:libopenblas.so.0",
    )


def test_a_missing_library_is_named_and_a_dry_run_needs_none(tmp_path):
    run = rp.freeze(lambda a: rp.matmul(a, a))
    run(np.eye(2, dtype=np.float32))
    run.recordings[0].save(tmp_path / "square.rpr")
    output = in_new_process(
        f"loaded = rp.load({str(tmp_path / 'square.rpr')!r})",
        "assert loaded.dry_run(a=(5, 5)).output_shapes == {'out': (5, 5)}",
        "for call in (lambda: loaded(np.eye(2, dtype=np.float32)), lambda: check(np.float64)):",
        "    try: call()",
        "    except rp.UnavailableError as error: print(error)",
        "os.environ['REPRISE_BLAS'] = ''; check(np.float64)",
        blas="libabsent.so",
    )
    single, double = output.splitlines()
    assert "multiplies f32 among libabsent.so. Install oneDNN (apt install libdnnl2" in single
    assert "Install OpenBLAS" in double


@pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="needs PyTorch")
def test_under_pytorch_it_shares_the_threads_and_on_intel_the_library():
    in_new_process(
        "import torch; torch.set_num_threads(2); torch.ones(300, 300) @ torch.ones(300, 300)",
        "threads = os.listdir('/proc/self/task')",
        "for dtype in (np.float16, np.float32, np.float64): check(dtype, openmp=True)",
        "assert os.listdir('/proc/self/task') == threads and torch.get_num_threads() == 2",
        "is_intel = 'GenuineIntel' in pathlib.Path('/proc/cpuinfo').read_text()",
        "assert is_loaded('libdnnl') != is_intel and not is_loaded('/libopenblas')",
        "check(np.float32); assert torch.get_num_threads() == 2",
    )


def test_the_child_of_a_fork_multiplies_alone():
    in_new_process(
        "check(np.float32); check(np.float32, openmp=True)",
        "if os.fork() == 0: check(np.float32); check(np.float32, openmp=True); os._exit(0)",
        "assert os.wait()[1] == 0",
    )
