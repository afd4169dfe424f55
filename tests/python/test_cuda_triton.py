"""Kernels that the real Triton compiles, against NumPy."""

import numpy as np
import pytest
from cuda_support import GPU, held_back
from interface_support import check_interface

import reprise as rp

triton = pytest.importorskip("triton")
import triton.language as tl  # noqa: E402

from reprise.triton import Kernel  # noqa: E402


@triton.jit
def axpy(x, y, out, a, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    result = a * tl.load(x + i, i < n)
    if y is not None:
        result += tl.load(y + i, i < n)
    tl.store(out + i, result, i < n)


@triton.heuristics({"BLOCK": lambda args: triton.next_power_of_2(args["columns"])})
@triton.jit
def softmax(x, out, columns, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    first = tl.program_id(0) * columns
    row = tl.load(x + first + i, i < columns, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + first + i, powers / tl.sum(powers, 0), i < columns)


@triton.jit
def product(a, b, out, m, n, k, b_row, b_column, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        i = start + tl.arange(0, TILE)
        left = tl.load(a + rows * k + i[None, :], (rows < m) & (i[None, :] < k), other=0.0)
        places = i[:, None] * b_row + columns * b_column
        right = tl.load(b + places, (i[:, None] < k) & (columns < n), other=0.0)
        total = tl.dot(left, right, total)
    tl.store(out + rows * n + columns, total, (rows < m) & (columns < n))


@triton.jit(do_not_specialize=["n"])
def histogram(keys, counts, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(counts + tl.load(keys + i, i < n), 1, i < n)


@triton.jit
def store_numbers(out, flag, wide, declared: tl.int64, real: tl.float64):
    tl.store(out, tl.where(flag, wide, declared).to(tl.float64) + real)


@triton.jit
def follow(table):
    tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 1.0)


exact_axpy, any_axpy = Kernel(axpy), Kernel(axpy, specialize=False)
random = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return random.standard_normal(shape).astype(dtype)


def gpu(host):
    return rp.asarray(host, device=GPU)


def frozen_axpy(kernel):
    @rp.freeze
    def run(x, y, a):
        out, n = rp.empty(x.shape, x.dtype, device=GPU), len(x)
        kernel[lambda args: (triton.cdiv(n, args["BLOCK"]),)](x, y, out, a, n, BLOCK=512)
        return out

    return run


def check_axpy(run, n, offset=0):
    x, y, a = normal(n + offset), normal(n), random.random()
    result = run(gpu(x)[offset:], gpu(y), a)
    np.testing.assert_allclose(result.numpy(), a * x[offset:] + y, atol=1e-6)


def test_without_specialisation_one_recording_serves_all():
    run = frozen_axpy(any_axpy)
    for n, offset in [(32, 0), (1, 0), (1300, 1), (0, 0), (517, 3)]:
        check_axpy(run, n, offset)
    assert len(run.recordings) == 1


def test_each_specialisation_is_a_guard():
    run = frozen_axpy(exact_axpy)
    for count, widths in enumerate([(32, 1024, 16), (1, 1), (33, 700, 2)], 1):
        for n in widths:
            check_axpy(run, n)
        assert len(run.recordings) == count
    check_axpy(run, 32, offset=1)
    assert len(run.recordings) == 4


def test_a_saved_recording_refuses_what_its_code_does_not_hold_for():
    run = frozen_axpy(exact_axpy)
    check_axpy(run, 32)
    loaded = rp.loads(run.recordings[0].dumps())
    check_axpy(loaded, 2048)
    for n, offset in [(33, 0), (1, 0), (32, 1)]:
        with pytest.raises(rp.GuardError):
            check_axpy(loaded, n, offset)


def test_a_replay_writes_only_what_the_kernel_does_and_never_waits():
    @rp.freeze
    def run(x, out):
        any_axpy[(triton.cdiv(len(x), 512),)](x, None, out, 2.0, len(x), BLOCK=512)

    for _ in range(2):
        run(gpu(normal(5)), gpu(normal(5)))
    assert [each.written for each in run.recordings[0].inputs] == [False, True]
    host = normal(900)
    x, out = gpu(host), gpu(normal(900))
    with held_back(1):
        run(x, out)
    np.testing.assert_array_equal(out.numpy(), 2 * host)


def test_one_array_may_be_input_and_output():
    host = normal(40)
    x = gpu(host)
    any_axpy[(1,)](x, x, x, 2.0, 40, BLOCK=512)
    np.testing.assert_allclose(x.numpy(), 3 * host, rtol=1e-6)


def test_a_constexpr_from_a_size_guards_its_range():
    kernel = Kernel(softmax, specialize=False)

    @rp.freeze
    def run(x):
        out = rp.empty(x.shape, x.dtype, device=GPU)
        kernel[(x.shape[0],)](x, out, x.shape[1], num_warps=2)
        return out

    for count, shapes in enumerate([[(3, 100), (1, 65), (5, 128)], [(2, 129), (4, 200)]], 1):
        for shape in shapes:
            x = normal(*shape)
            expected = np.exp(x) / np.exp(x).sum(1, keepdims=True)
            np.testing.assert_allclose(run(gpu(x)).numpy(), expected, rtol=1e-5)
        assert len(run.recordings) == count


@pytest.mark.parametrize("dtype", [np.float16, rp.bfloat16, np.float32])
def test_a_product_follows_the_strides_of_a_transposed_view(dtype):
    kernel = Kernel(product)

    @rp.freeze
    def run(a, weights):
        b = weights.T
        (m, k), n = a.shape, b.shape[1]
        out = rp.empty((m, n), np.float32, device=GPU)
        grid = (triton.cdiv(m, 32), triton.cdiv(n, 32))
        kernel[grid](a, b, out, m, n, k, *b.strides, TILE=32, num_warps=2)
        return out

    def narrowed(integers):
        if dtype is not rp.bfloat16:
            return gpu(integers.astype(dtype))
        bits = integers.astype(np.float32).view(np.uint32) >> 16
        return gpu(bits.astype(np.uint16).view(dtype))

    for m, n, k in [(20, 48, 80), (37, 16, 32)]:
        # Small integers, which every type multiplies exactly.
        a, weights = (random.integers(-4, 5, (rows, k)) for rows in (m, n))
        result = run(narrowed(a), narrowed(weights))
        np.testing.assert_array_equal(result.numpy(), a @ weights.T)
    assert len(run.recordings) == 1


def test_the_grid_may_follow_a_count_on_the_device():
    kernel = Kernel(histogram)

    @rp.freeze
    def run(mask):
        kept, counts = rp.compress(mask), rp.zeros(len(mask), np.int32, device=GPU)
        kernel[(rp.ceil_div(kept.width, 128),)](kept, counts, kept.width, BLOCK=128)
        return counts

    for n, share in [(300, 0.5), (40, 0), (700, 0.9)]:
        mask = random.random(n) < share
        np.testing.assert_array_equal(run(gpu(mask)).numpy(), mask)
    assert len(run.recordings) == 1


def test_numbers_keep_their_widths():
    kernel, out = Kernel(store_numbers, specialize=False), gpu(np.zeros(1))
    for flag, wide, declared in [(True, 2**40 + 1, 1), (False, 2**40, -(2**35))]:
        kernel[(1,)](out, flag, wide, declared, 0.1)
        assert out.item() == (wide if flag else declared) + 0.1


def test_misuse_is_explained():
    x = gpu(normal(4))
    with pytest.raises(rp.TypeMismatchError, match=r"@triton\.jit"):
        Kernel(len)
    with pytest.raises(rp.ArgumentError, match="missing a required argument: 'BLOCK'"):
        any_axpy[(1,)](x, x, x, 1.0, 4)
    with pytest.raises(rp.ArgumentError, match="no parameter or option 'warps'"):
        any_axpy[(1,)](x, x, x, 1.0, 4, BLOCK=4, warps=1)
    with pytest.raises(rp.ArgumentError, match="grid"):
        any_axpy[1](x, x, x, 1.0, 4, BLOCK=4)
    with pytest.raises(rp.ArgumentError, match="its arrays are on cpu"):
        any_axpy[(1,)](normal(4), None, normal(4), 1.0, 4, BLOCK=4)
    with pytest.raises(rp.CompileError, match="power of 2"):
        any_axpy[(1,)](x, x, x, 1.0, 4, BLOCK=3)
    counting = rp.freeze(lambda m: exact_axpy[(1,)](x, x, x, 1.0, rp.compress(m).width, BLOCK=4))
    with pytest.raises(rp.StateError, match="do_not_specialize"):
        counting(gpu(np.ones(4, bool)))
    with pytest.raises(rp.UnavailableError, match="made from an integer"):
        Kernel(follow)[(1,)](gpu(np.zeros(1, np.int64)))


def test_nothing_released_has_changed():
    check_interface("reprise.triton")
