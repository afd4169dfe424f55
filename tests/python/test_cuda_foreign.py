"""Kernels from nvcc, and CUDA C++ through NVRTC."""

import functools
import gc
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import foreign_support
import numpy as np
import pytest
from cuda_support import GPU, held_back, needs_cpu_compiler
from foreign_support import F32, I32, IN, INOUT, OUT, reloaded, strictly
from support import run, run_python

import reprise as rp

ON_CUDA = """
#define KERNEL(name, ...) __global__ void name(__VA_ARGS__, int n) { \\
  const int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) {
#define END } }
#define INSTANTIATE(name, ...) template __global__ void name(__VA_ARGS__, int)
"""
WIDTH = ("width", I32)

CONVOLUTION = """
__constant__ float taps[9];
namespace tuning { static __constant__ int radius; }
__constant__ float gain = 2;

__device__ __noinline__ float tap(int k) { return taps[k]; }

__global__ void convolve(const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = 0;
  for (int k = -tuning::radius; k <= tuning::radius; ++k) {
    if (i + k >= 0 && i + k < n) sum += tap(tuning::radius + k) * x[i + k];
  }
  y[i] = gain * sum;
}

__global__ void twice(float* x, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= gain;
}
"""
TAPS, RADIUS = ("constant", F32, "taps"), ("constant", I32, "tuning::radius")

needs_nvcc = pytest.mark.skipif(shutil.which("nvcc") is None, reason="needs nvcc")
needs_headers = pytest.mark.skipif(
    not Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include/cccl").exists(),
    reason="needs the headers of the CUDA 13 toolkit",
)


def nvcc(source, folder, *flags):
    (folder / "k.cu").write_text(source)
    run("nvcc", *flags, "k.cu", "-o", "k.out", cwd=folder)
    return (folder / "k.out").read_bytes()


def on_gpu(host):
    return rp.asarray(host, device=GPU)


def integers(*shape, dtype=F32):
    return np.random.default_rng(sum(shape)).integers(-9, 9, shape).astype(dtype)


@pytest.fixture(scope="module", params=[pytest.param("nvcc", marks=needs_nvcc), "NVRTC"])
def make(request, tmp_path_factory):
    code, cls = ON_CUDA + foreign_support.SOURCE, rp.CudaKernel
    if request.param == "nvcc":
        code, cls = nvcc(code, tmp_path_factory.mktemp("nvcc"), "-ptx"), rp.ForeignKernel
    return lambda name, params, **options: cls(code, name, [*params, WIDTH], device=GPU, **options)


class TestCuda(foreign_support.Cases):
    device, last_parameter = GPU, "int"

    def test_a_kernel_is_found_by_its_plain_name(self, make, request):
        if "NVRTC" in request.node.name:
            pytest.skip("its names are expressions, which test_a_tiled_product covers")
        super().test_a_kernel_is_found_by_its_plain_name(make)

    def test_wide_accesses_need_no_declared_alignment(self, make):
        swap = make("swap_quads", [("span", F32), ("mutable_span", F32)])
        (_, x), (_, y) = self.array(9), self.array(8)
        with pytest.raises(rp.GuardError, match="parameter 0 must be aligned to 16 bytes"):
            swap(x[1:], y, width=2)

    def test_a_struct_needs_its_pointers_declared(self, make):
        matrix = rp.ForeignStruct(rp.ForeignParam("value", I32, offset=8), ("value", I32))
        with pytest.raises(rp.TypeMismatchError, match="a pointer at offset 0, where none is"):
            make("row_sums", [matrix, OUT])

    def test_replays_with_structs_do_not_wait(self, make):
        row_sums, stream = make("row_sums", [foreign_support.MATRIX, OUT]), rp.Stream(GPU)
        f = strictly(lambda m: row_sums((m, *m.shape), width=m.shape[0]))
        with stream:
            cases = [self.array(rows, 3) for rows in (90, 90, 7, 31)]
            # So that the pool has the memory, and the code is loaded.
            sums = [f(m) for _, m in cases * 2]
            sums.clear()
            rp.wait(GPU)
            with held_back(stream.native):
                sums = [f(m) for _, m in cases]
            assert all(
                np.array_equal(s.numpy(), c[0].sum(1)) for s, c in zip(sums, cases, strict=True)
            )


@functools.cache
def convolution():
    return rp.CudaKernel(CONVOLUTION, "convolve", [IN, OUT, WIDTH, TAPS, RADIUS])


def convolve(x, taps):
    return convolution()(x, taps, taps.width // 2)


def convolved(x, taps):
    return 2 * np.correlate(x, taps, "same")


def test_constants_are_set_for_each_launch_and_replay():
    convolution()
    # Nothing but the constants orders the two launches.
    f = strictly(lambda x, a, b: (convolve(x, a), convolve(x, b)))
    for n, a, b in [(20, 3, 9), (700, 9, 1), (33, 5, 7)]:
        x, a, b = integers(n), integers(a), integers(b)
        args = list(map(on_gpu, (x, a, b)))
        for call in (f.__wrapped__, f, lambda *args: reloaded(f.recordings[0])(*args)):
            first, second = call(*args)
            assert np.array_equal(first.numpy(), convolved(x, a))
            assert np.array_equal(second.numpy(), convolved(x, b))
    assert f.record_count == 1


def test_constants_change_from_trip_to_trip():
    convolution()

    @strictly
    def f(x, taps):
        return rp.repeat(taps.shape[0], lambda x, i: (convolve(x, taps[i]), i + 1), (x, 0))[0]

    for trips in (1, 3, 2):
        x, taps = integers(12), integers(trips, 3)
        assert np.array_equal(
            f(on_gpu(x), on_gpu(taps)).numpy(), functools.reduce(convolved, taps, x)
        )
    assert f.record_count == 1


@pytest.mark.parametrize("frozen", [False, True])
def test_streams_and_threads_each_see_their_own_constants(frozen):
    convolution()
    f, x = strictly(convolve) if frozen else convolve, integers(300)
    f(on_gpu(x), on_gpu(integers(3)))

    def queue(seed):
        with rp.Stream(GPU):
            taps = [np.float32([seed, k, -1]) for k in range(4)]
            given = on_gpu(x), list(map(on_gpu, taps))
            return [(f(given[0], each), host) for each, host in zip(given[1], taps, strict=True)]

    with ThreadPoolExecutor(4) as pool:
        queued = list(pool.map(queue, range(8)))
    for y, taps in (each for batch in queued for each in batch):
        assert np.array_equal(y.numpy(), convolved(x, taps))


def test_what_a_constant_is_not_given_is_zero():
    x = on_gpu(integers(20))
    convolution()(x, on_gpu(np.ones(9, F32)), 4)
    y = convolution()(x, taps=on_gpu(F32([1])), **{"tuning::radius": 1})
    assert np.array_equal(y.numpy(), convolved(integers(20), [1, 0, 0]))


def test_a_constant_may_be_an_aggregate():
    source = """struct Settings { const int* table; int shift; };
                __constant__ Settings settings;
                __global__ void look_up(int* y) {
                  y[threadIdx.x] = settings.table[threadIdx.x] + settings.shift;
                }"""
    look_up = rp.CudaKernel(source, "look_up", [("out", I32), ("constant", np.uint8, "settings")])

    @strictly
    def f(table, shift):
        settings = rp.aggregate(rp.Field.pointer(rp.copy(table)), rp.Field.value(shift, I32))
        return look_up(settings, width=table.width, block=table.width)

    for n in (3, 40):
        table = integers(n, dtype=I32)
        assert np.array_equal(f(on_gpu(table), n).numpy(), table + n)


def test_an_unset_constant_is_refused():
    with pytest.raises(rp.TypeMismatchError, match="reads the __constant__ variable taps, which"):
        rp.CudaKernel(CONVOLUTION, "convolve", [IN, OUT, WIDTH, RADIUS])
    with pytest.raises(rp.TypeMismatchError, match="variable tuning::radius, which nothing sets"):
        rp.CudaKernel(CONVOLUTION, "convolve", [IN, OUT, WIDTH, TAPS])
    with pytest.raises(rp.TypeMismatchError, match="36 bytes long but is declared as f64"):
        rp.CudaKernel(
            CONVOLUTION, "convolve", [IN, OUT, WIDTH, ("constant", float, "taps"), RADIUS]
        )
    x = on_gpu(F32([1, 2]))
    with pytest.raises(rp.ArgumentError, match="constant taps is not set"):
        convolution()(x, None, 1)
    f = strictly(convolve)
    f(x, x[:1])
    for width in (0, 10):
        with pytest.raises(rp.GuardError, match=f"given {width} elements but takes from 1 to 9"):
            f.recordings[0].dry_run(2, width)
    # One with a value needs none, and another kernel's do not count.
    rp.CudaKernel(CONVOLUTION, "twice", [INOUT, WIDTH])(x)
    assert x.numpy().tolist() == [2, 4]


@needs_nvcc
def test_constants_and_plain_names_in_what_nvcc_made(tmp_path):
    source = CONVOLUTION.replace("static", "")
    ptx = nvcc(source, tmp_path, "-ptx")
    kernel = rp.ForeignKernel(ptx, "convolve", [IN, OUT, WIDTH, TAPS, RADIUS], device=GPU)
    x, taps = integers(40), integers(5)
    assert np.array_equal(kernel(on_gpu(x), on_gpu(taps), 2).numpy(), convolved(x, taps))
    for code in (ptx, *(nvcc(source, tmp_path, "-cubin", f"-arch=sm_{n}") for n in (75, 120))):
        with pytest.raises(rp.TypeMismatchError, match="variable taps, which nothing sets"):
            rp.ForeignKernel(code, "convolve", [IN, OUT, WIDTH, RADIUS], device=GPU)
        with pytest.raises(rp.CompileError, match="no __constant__ variable named tap; it has"):
            rp.ForeignKernel(code, "twice", [INOUT, WIDTH, ("constant", F32, "tap")], device=GPU)
        with pytest.raises(rp.CompileError, match=r"no kernel .* twice\(float\*, int\)"):
            rp.ForeignKernel(code, "thrice", [INOUT, WIDTH], device=GPU)


def test_a_tiled_product():
    source = """
    #include <cuda_runtime.h>
    template <int TILE, typename T = float>
    __global__ void MatrixMul(T* c, const T* __restrict__ a, const T* __restrict__ b, int3 size) {
      __shared__ T left[TILE][TILE], right[TILE][TILE];
      const int tx = threadIdx.x, ty = threadIdx.y;
      const int row = blockIdx.y * TILE + ty, column = blockIdx.x * TILE + tx;
      T sum = 0;
      for (int start = 0; start < size.y; start += TILE) {
        left[ty][tx] = row < size.x && start + tx < size.y ? a[row * size.y + start + tx] : 0;
        const int inner = start + ty;
        right[ty][tx] = inner < size.y && column < size.z ? b[inner * size.z + column] : 0;
        __syncthreads();
    #pragma unroll
        for (int k = 0; k < TILE; ++k) sum += left[ty][k] * right[k][tx];
        __syncthreads();
      }
      if (row < size.x && column < size.z) c[row * size.z + column] = sum;
    }"""
    params = [OUT, ("span", F32), ("span", F32), ("value", (I32, 3))]
    product = rp.CudaKernel(source, "MatrixMul<4 * SIDE>", params, compiler_options=["-DSIDE=4"])

    @strictly
    def f(a, b):
        (m, k), n = a.shape, b.shape[1]
        grid = rp.ceil_div(n, 16), rp.ceil_div(m, 16)
        return product(a, b, (m, k, n), width=m * n, grid=grid, block=(16, 16)).reshape(m, n)

    for m, k, n in [(3, 4, 5), (33, 17, 20), (16, 1, 1)]:
        a, b = integers(m, k), integers(k, n)
        assert np.array_equal(f(on_gpu(a), on_gpu(b)).numpy(), a @ b)
    assert f.record_count == 1


@needs_headers
def test_halves_cooperative_groups_and_dynamic_shared_memory():
    source = """
    #include <cooperative_groups.h>
    #include <cooperative_groups/reduce.h>
    #include <cuda_fp16.h>
    namespace cg = cooperative_groups;
    extern "C" __global__ void center(const __half* x, __half* y, int columns) {
      extern __shared__ float row[];
      const cg::thread_block block = cg::this_thread_block();
      const auto warp = cg::tiled_partition<32>(block);
      if (cg::this_grid().block_rank() != blockIdx.x) return;
      float most = -INFINITY;
      for (int j = warp.thread_rank(); j < columns; j += 32) {
        most = fmaxf(most, row[j] = __half2float(x[blockIdx.x * columns + j]));
      }
      most = cg::reduce(warp, most, cg::greater<float>());
      block.sync();
      for (int j = warp.thread_rank(); j < columns; j += 32) {
        y[blockIdx.x * columns + j] = __hsub(row[columns - 1 - j], __float2half(most));
      }
    }
    __global__ void rotate(float* x) {
      const cg::grid_group grid = cg::this_grid();
      const float next = x[(grid.thread_rank() + 1) % grid.size()];
      grid.sync();
      x[grid.thread_rank()] = next;
    }"""
    with pytest.raises(rp.CompileError, match="needs a cooperative launch"):
        rp.CudaKernel(source, "rotate", [INOUT])
    center = rp.CudaKernel(source, "center", [("in", "f2"), ("out", "f2"), ("value", I32)])
    f = strictly(
        lambda x: center(x, x.shape[1], grid=x.shape[0], block=32, shared_bytes=4 * x.shape[1])
    )
    for shape in [(2, 5), (3, 100)]:
        x = integers(*shape, dtype=np.float16)
        assert np.array_equal(f(on_gpu(x)).numpy(), (x[:, ::-1] - x.max(1, keepdims=True)).ravel())
    assert f.record_count == 1


@needs_headers
def test_cub_libcudacxx_and_standard_headers():
    source = """
    #include <algorithm>
    #include <cassert>
    #include <cfloat>
    #include <cmath>
    #include <cstdint>
    #include <cstdio>
    #include <limits>
    #include <type_traits>
    #include <cub/cub.cuh>
    #include <cuda/atomic>

    template <class T> constexpr T clipped(T x) {
      static_assert(std::is_signed_v<T> && std::numeric_limits<T>::max() == INT_MAX && FLT_MAX > 1);
      return std::max(x, T(std::floor(-M_PI)));
    }
    __global__ void scan(const int32_t* x, std::int32_t* y, int* total, int n) {
      using Scan = cub::BlockScan<int, 64>;
      __shared__ Scan::TempStorage storage;
      const uint32_t i = blockIdx.x * 64 + threadIdx.x;
      int value = i < n ? clipped(x[i]) : 0, sum;
      Scan(storage).InclusiveSum(value, value, sum);
      if (i < n) y[i] = value;
      if (threadIdx.x == 0) cuda::atomic_ref<int, cuda::thread_scope_device>(*total) += sum;
    }"""
    scan = rp.CudaKernel(source, "scan", [("in", I32), ("out", I32), ("mutable_span", I32), WIDTH])
    x, total = integers(3, 64, dtype=I32), rp.zeros(1, I32, device=GPU)
    y = scan(on_gpu(x), total, block=64)
    assert np.array_equal(y.numpy(), np.maximum(x, -4).cumsum(1).ravel())
    assert total.item() == np.maximum(x, -4).sum()


def test_it_is_cached_until_one_of_its_headers_changes(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/outer.cuh").write_text('#include "../number.h"\n')
    source = """%s
                __global__ void put(int* x) { *x = NUMBER; }"""
    plain, computed = '#include "inner/outer.cuh"', '#define FILE "number.h"\n#include FILE'

    def number(include):
        put = rp.CudaKernel(source % include, "put", [("out", I32)], include_dirs=[tmp_path])
        with rp.Stream(GPU):
            return put(width=1, block=1).item()

    for each in (1, 2):
        (tmp_path / "number.h").write_text(f"#define NUMBER {each}\n")
        assert number(plain) == number(computed) == each
    gc.collect()
    rp.clear_caches()
    compiles = rp.stats().compiles
    assert number(plain) == 2 and rp.stats().compiles == compiles


def test_a_saved_recording_needs_neither_source_nor_headers(tmp_path):
    convolution()
    f, x, taps = strictly(convolve), integers(11), integers(3)
    f(on_gpu(x), on_gpu(taps))
    f.recordings[0].save(tmp_path / "f.rpr")
    printed = run_python(f"""
        import numpy as np, reprise as rp
        x, taps = (rp.asarray(np.float32(each), device="{GPU}") for each in ([1, 2, 3], [0, 0, 1]))
        print(rp.load("{tmp_path}/f.rpr")(x, taps).numpy(), rp.stats().compiles)""")
    assert printed.split() == ["[4.", "6.", "0.]", "0"]


def test_mistakes_in_cuda_source():
    source = "__global__ void f(float* x) {\n  x[0] = 1;\n}"
    for text, name, options, message in [
        (source.replace("1", "y"), "f", [], r"source.cu:2: error: .*\"y\" is undefined"),
        (source, "g", [], '"g" is undefined'),
        (source, "f", ["--no-such-option"], "no-such-option"),
        ("#include <vector>\n" + source, "f", [], "vector"),
    ]:
        with pytest.raises(rp.CompileError, match=message):
            rp.CudaKernel(text, name, [INOUT], compiler_options=options)
    with pytest.raises(rp.TypeMismatchError, match="written but is declared as only read"):
        rp.CudaKernel(source, "f", [IN])


@pytest.mark.parametrize("device", [pytest.param("cpu", marks=needs_cpu_compiler), GPU])
def test_a_kernel_of_one_element_has_no_shared_memory(device):
    with pytest.raises(rp.CompileError, match=r"(?s)f:2.*has no __shared__ memory.*CudaKernel"):
        rp.Kernel(
            "void f(int& x) {\n __shared__ int s[2]; s[x] = x; x = s[1]; }", "f", device=device
        )
    for source in (
        "void f(int& x) { extern __shared__ int s[]; x = s[0]; }",
        "#define GLUE(a, b) a##b\nvoid f(int& x) { GLUE(__sha, red__) int s; x = s; }",
    ):
        with pytest.raises(rp.CompileError):
            rp.Kernel(source, "f", device=device)
    x = rp.asarray(I32([6]), device=device)
    rp.Kernel("void f(int& x) { x /= x - 4; /* no __shared__ */ }", "f", device=device)(x)
    assert x.item() == 3
