"""rp.matmul on CUDA: by the real cuBLASLt on a GPU, and by its double on the simulated driver."""

import ctypes
import os

import numpy as np
import pytest
from cuda_support import GPU, SIMULATED, driver, needs_simulator
from matmul_support import ROUNDING, MatmulChecks, Matrices
from support import run_python

import reprise as rp

# By the rows of the first factor: two kernels, a memset and two kernels, or one kernel.
DOUBLES_TOPOLOGIES = 3


@pytest.fixture
def double():
    library = ctypes.CDLL(os.environ["REPRISE_CUBLASLT"])
    library.rpsim_cublas_products.restype = ctypes.c_int64
    yield library
    library.rpsim_cublas_withhold(0)


class TestMatmul(MatmulChecks):
    device = GPU


class TestLibrary(Matrices):
    device = GPU

    @pytest.mark.parametrize("dtype", ROUNDING)
    def test_a_transformers_shapes_replay_with_the_direct_bits(self, dtype):
        columns, depth, longest, batch = (2, 32, 33, 70) if SIMULATED else (768, 3072, 512, 70_000)
        run = rp.freeze(lambda x, weights, bias: rp.matmul(x, weights.T, bias=bias))
        (weights, y), (bias, z) = (
            self.random((columns, depth), dtype),
            self.random((columns,), dtype),
        )
        for rows in (1, 2, 7, 8, 17, longest // 2 + 1, longest, 7):
            a, x = self.random((rows, depth), dtype)
            direct = rp.matmul(a, weights.T, bias=bias)
            self.expect(direct, x, y.T, z, dtype)
            assert (self.values(run(a, weights, bias)) == self.values(direct)).all()
        self.multiply((3, 2, longest, 8), (3, 2, 8, columns), (columns,), dtype)
        self.multiply((batch, 2, 3), (batch, 3, 2), dtype=dtype)

    def test_tf32_is_only_used_on_request(self):
        a = rp.full((32, 32), 1 + 2.0**-18, np.float32, GPU)
        (found,) = set(
            rp.matmul(a, rp.full((32, 32), 1.0, np.float32, GPU), tf32=True).numpy().flat
        )
        assert found == 32 or (not SIMULATED and found == 32 + 2.0**-13)

    @pytest.mark.skipif(not SIMULATED, reason="a GPU host need not have a library for the CPU")
    def test_a_file_from_the_cpu_gives_the_direct_bits(self):
        run = rp.freeze(lambda a, b: rp.matmul(a, b))
        run(np.eye(2, dtype=np.float32), np.eye(2, dtype=np.float32))
        (a, _), (b, _) = self.random((4, 64)), self.random((64, 5))
        loaded = rp.loads(run.recordings[0].dumps())
        np.testing.assert_array_equal(loaded(a, b).numpy(), rp.matmul(a, b).numpy())

    @needs_simulator
    def test_a_batch_with_one_stride_takes_one_call_of_the_library(self, double):
        for left, right, bias, calls in [
            ((4, 2, 5), (5, 3), (3,), 1),
            ((2, 3, 2, 5), (2, 3, 5, 3), None, 1),
            ((2, 5), (4, 5, 3), (2, 3), 1),
            ((3, 1, 2, 5), (4, 5, 3), None, 3),
        ]:
            before = double.rpsim_cublas_products()
            self.multiply(left, right, bias)
            assert double.rpsim_cublas_products() - before == calls

    @needs_simulator
    def test_a_batch_longer_than_a_grid_takes_two(self, double):
        before = double.rpsim_cublas_products()
        self.multiply((65_540, 1, 1), (65_540, 1, 1))
        assert double.rpsim_cublas_products() - before == 2

    @needs_simulator
    @pytest.mark.parametrize(("withheld", "calls"), [(1, 1), (2, 0)], ids=["bias", "all"])
    def test_it_does_without_an_algorithm_that_the_library_lacks(self, double, withheld, calls):
        double.rpsim_cublas_withhold(withheld)
        before = double.rpsim_cublas_products()
        self.multiply((3, 5), (5, 4), (4,))
        assert double.rpsim_cublas_products() - before == calls

    @needs_simulator
    def test_many_lengths_make_no_wait_and_a_graph_for_each_topology(self):
        run = rp.freeze(lambda x, first, second: (x @ first.T) @ second)
        rng = np.random.default_rng(1)
        hosts = [
            rng.integers(-3, 4, shape).astype(np.float32) for shape in [(50, 32), (2, 32), (2, 1)]
        ]
        x, first, second = (rp.asarray(each, device=GPU) for each in hosts)
        run(x, first, second).wait()
        # The longest comes first, since scratch that grows is waited for.
        lengths = [50, *rng.permutation(np.tile(np.arange(1, 51), 20))[1:].tolist()]
        before, waits = rp.stats(), driver.rpsim_host_waits()
        launches = driver.rpsim_call_count(b"cuGraphLaunch")
        results = [run(x[:rows], first, second) for rows in lengths]
        assert driver.rpsim_host_waits() == waits
        assert driver.rpsim_call_count(b"cuGraphLaunch") - launches == len(lengths) == 1000
        assert rp.stats().instantiations - before.instantiations == DOUBLES_TOPOLOGIES
        assert run.record_count == 1
        exact = hosts[0] @ hosts[1].T @ hosts[2]
        for rows, result in zip(lengths, results, strict=True):
            assert (result.numpy() == exact[:rows]).all()


def test_a_missing_library_is_named():
    output = run_python(
        """
        import reprise as rp
        a = rp.zeros((2, 2), "float32", "cuda:0")
        try:
            a @ a
        except rp.UnavailableError as error:
            print(error)
        """,
        env=os.environ | {"REPRISE_CUBLASLT": "libabsent.so"},
    )
    assert "cannot load cuBLASLt: libabsent.so" in output and "Install the CUDA toolkit" in output
