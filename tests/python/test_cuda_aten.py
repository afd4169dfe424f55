"""The memory of PyTorch's operators under capture, on a double of its library."""

import os

import pytest
from cuda_support import needs_simulator
from support import BUILD, run_python

DOUBLE = BUILD / "sim/torch"


@needs_simulator
@pytest.mark.skipif(not DOUBLE.exists(), reason="needs the build tree")
def test_captures_share_a_pool_that_lives_as_long_as_their_recording():
    code = """
        import ctypes, gc
        import numpy as np
        from cuda_support import GPU, driver, held_back
        import reprise as rp

        empty_cache = ctypes.CDLL("libtorch_cuda.so").rpsim_torch_empty_cache

        @rp.freeze
        def clone_twice(x):
            for _ in range(2):
                out = rp.Return(rp.empty(x.shape, x.dtype, GPU))
                x = rp.call("reprise.aten", x, out, version=1, attributes=b"clone default t0 -> r1")
            return x

        inputs = [rp.asarray(np.arange(n, dtype="f4") + n, device=GPU) for n in range(40, 20, -1)]
        for x in inputs[:2]:
            clone_twice(x).wait()
        for _ in range(2):
            launches = driver.rpsim_call_count(b"cuGraphLaunch")
            with held_back(1):
                results = [clone_twice(x) for x in inputs[1:]]
            assert driver.rpsim_call_count(b"cuGraphLaunch") == launches + len(results)
            for x, result in zip(inputs[1:], results):
                assert np.array_equal(result.numpy(), x.numpy())
            # One temporary and one result, for every length.
            assert empty_cache() == 2

        del clone_twice, results, result
        gc.collect()
        rp.clear_caches()
        assert empty_cache() == 0
    """
    path = f"{DOUBLE}:{os.environ['LD_LIBRARY_PATH']}"
    run_python(code, env=os.environ | {"LD_LIBRARY_PATH": path})
