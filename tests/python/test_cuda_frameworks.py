"""Reprise beside PyTorch, CuPy and JAX on a GPU. None of them runs on the simulated driver.

The GPU bundle splits these tests among processes by "captured", "cupy" and "jax" in their names.
"""

import contextlib
import os
from types import SimpleNamespace

import numpy as np
import pytest
from cuda_support import GPU, SIMULATED, NativeStream, call, gpu, held_back, needs_two_devices
from support import add, kernel, values

import reprise as rp

LEGACY_STREAM = 1


def import_or_skip(name):
    if SIMULATED:
        pytest.skip("needs a real GPU")
    # Any other error means that it is installed but broken, which should be seen.
    return pytest.importorskip(name, exc_type=ModuleNotFoundError)


@pytest.fixture
def torch():
    torch = import_or_skip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch finds no GPU")
    yield torch
    # A capture that fails leaves its stream current.
    torch.cuda.set_stream(torch.cuda.default_stream())


@pytest.fixture
def cupy():
    cupy = import_or_skip("cupy")
    if not cupy.cuda.is_available():
        pytest.skip("CuPy finds no GPU")
    return cupy


@pytest.fixture
def jnp():
    # Otherwise it takes most of the device's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if import_or_skip("jax").default_backend() != "gpu":
        pytest.skip("JAX finds no GPU")
    return import_or_skip("jax.numpy")


@pytest.fixture(params=["torch", "cupy"])
def library(request):
    """A library's array `x` of two elements, and a side stream of that library."""
    module = request.getfixturevalue(request.param)
    if request.param == "torch":
        x, side = module.zeros(2, dtype=module.int32, device=GPU), module.cuda.Stream()
        own = dict(fill=x.fill_, handle=side.cuda_stream, on_side=lambda: module.cuda.stream(side))
    else:
        x, side = module.zeros(2, module.int32), module.cuda.Stream(non_blocking=True)
        own = dict(fill=x.fill, handle=side.ptr, on_side=lambda: side)
    call("cuCtxSynchronize")
    return SimpleNamespace(x=x, side=side, from_dlpack=module.from_dlpack, **own)


@rp.freeze
def plus_one(x):
    return add(x, 1)


def run_held_back(stream, work):
    """The result of `work(5)`, issued while the stream is held back, after some rehearsals."""
    for value in (1, 2, 3):
        work(value)
    with held_back(stream):
        result = work(5)
    call("cuCtxSynchronize")
    return result


def slow_twos():
    """Two floats that become 2 only after some milliseconds of work on a side stream."""
    x, y = rp.full(2, 0, np.float32, device=GPU), rp.full(2, 0, np.float32, device=GPU)
    kernel("churn")(x, 0, y)
    rp.wait(GPU)
    with rp.Stream(GPU, native=NativeStream()):
        kernel("churn")(x, 20_000_000, y)
    return y


@pytest.mark.parametrize("native", [lambda: None, NativeStream], ids=["own", "native"])
def test_an_import_follows_a_side_stream_with_no_host_wait(library, native):
    stream = rp.Stream(GPU, native=native())

    def work(value):
        with library.on_side():
            library.fill(value)
            with stream:
                return plus_one(library.x)

    assert values(run_held_back(library.handle, work)) == [6, 6]


def test_an_export_orders_a_side_stream_with_no_host_wait(library):
    x, native = gpu(0, 0), NativeStream()
    stream = rp.Stream(GPU, native=native)

    def work(value):
        with stream:
            y = plus_one(rp.fill(x, value))
        with library.on_side():
            return y, library.from_dlpack(y) * 2

    _, doubled = run_held_back(native.handle.value, work)
    assert doubled.tolist() == [12, 12]


def test_ops_follow_the_current_stream(library):
    def work(value):
        with library.on_side():
            library.fill(value)
            rp.copy(plus_one(add(library.x, 1)), out=library.x)
            doubled = library.x * 2
        library.side.synchronize()
        return doubled

    # An op on the default stream would not have run when the side stream reads its result.
    assert run_held_back(LEGACY_STREAM, work).tolist() == [14, 14]


def test_cupy_asarray_shares_the_memory_once_it_is_ready(cupy):
    y = slow_twos()
    shared = cupy.asarray(y)
    assert (shared.dtype, shared.tolist()) == (np.float32, [2, 2])
    shared += 1
    call("cuCtxSynchronize")
    assert values(y) == [3, 3]


def test_cupy_asarray_takes_a_view_and_an_empty_array(cupy):
    x = gpu(1, 2, 3)
    assert cupy.asarray(x[1:]).tolist() == [2, 3]
    assert cupy.asarray(x[:0]).shape == (0,)


@pytest.mark.parametrize(
    "view", [lambda x: x[::-1], lambda x: x.reshape(2, 3).T[::-1]], ids=["flat", "transposed"]
)
def test_a_cupy_array_with_negative_strides(cupy, view):
    expected = view(np.arange(6)) + 1
    assert values(plus_one(view(cupy.arange(6, dtype=np.int32)))) == expected.tolist()


def test_an_import_follows_the_work_of_jax(jnp):
    width = 1 << 24
    for value in (1, 2, 3):
        with rp.Stream(GPU, native=NativeStream()):
            last = rp.reduce(jnp.cumsum(jnp.full(width, value, np.int32)), "max")
        assert last.item() == value * width


def test_an_export_orders_the_work_of_jax(jnp):
    # Compiling the product would give the slow work time to finish.
    jnp.from_dlpack(rp.full(2, 0, np.float32, device=GPU)) * 2
    assert (jnp.from_dlpack(slow_twos()) * 2).tolist() == [4, 4]


@needs_two_devices
def test_a_tensor_that_is_not_on_the_current_device(torch):
    result = plus_one(torch.tensor([1, 2], dtype=torch.int32, device="cuda:1"))
    assert (result.device, values(result)) == ("cuda:1", [2, 3])
    assert torch.from_dlpack(result).tolist() == [2, 3]
    assert torch.cuda.current_device() == 0


@pytest.fixture(params=["current", "named"])
def capture(request, torch):
    """torch.cuda.graph, with ops that follow the current stream or are given it by name."""

    @contextlib.contextmanager
    def capture():
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph), contextlib.ExitStack() as stack:
            if request.param == "named":
                stack.enter_context(rp.Stream(GPU, native=torch.cuda.current_stream()))
            yield graph

    return capture


direct_or_frozen = pytest.mark.parametrize(
    "wrap", [lambda f: f, rp.freeze], ids=["direct", "frozen"]
)


@direct_or_frozen
def test_a_captured_graph_replays_ops_on_new_contents(torch, capture, wrap):
    f = wrap(lambda x: add(x, 1))
    static = torch.zeros(2, dtype=torch.int32, device=GPU)
    torch.from_dlpack(f(static + 10)) * 2
    with capture() as graph:
        result = f(static + 10)
        doubled = torch.from_dlpack(result) * 2
    for value in (5, 7):
        static.fill_(value)
        graph.replay()
        torch.cuda.synchronize()
        assert (values(result), doubled.tolist()) == ([value + 11] * 2, [2 * value + 22] * 2)


def test_a_captured_graph_survives_the_refusal_of_compress(torch, capture):
    static = torch.ones(2, dtype=torch.int32, device=GPU)
    mask = static > 0
    assert (values(rp.compress(mask)), values(add(static, 1))) == ([0, 1], [2, 2])
    with capture() as graph:
        with pytest.raises(rp.StateError):
            rp.compress(mask)
        result = add(static, 1)
    static.fill_(5)
    graph.replay()
    torch.cuda.synchronize()
    assert values(result) == [6, 6]


@direct_or_frozen
def test_a_captured_graph_reports_a_later_bad_index(torch, capture, wrap):
    pick = rp.Kernel(
        "void pick(int i, rp::Span<const int> x, rp::Out<int> y) { y = x[i]; }", "pick", device=GPU
    )
    f = wrap(lambda i, x: pick(i, x))
    index = torch.zeros(1, dtype=torch.int32, device=GPU)
    table = torch.tensor([10, 20], dtype=torch.int32, device=GPU)
    assert values(f(index, table)) == [10]
    with capture() as graph:
        result = f(index, table)
    index.fill_(1)
    graph.replay()
    torch.cuda.synchronize()
    assert values(result) == [20]
    index.fill_(2)
    graph.replay()
    torch.cuda.synchronize()
    with pytest.raises(rp.DataError):
        result.numpy()
