// Control flow, memory spaces and cooperation between threads.
#include <array>
#include <bit>
#include <numeric>

#include "fixture.h"

namespace reprise::sim {
namespace {

using Kernels = SimTest;

// Compiled for the host, and kept as text for the device.
#define SHARED_SOURCE(name, ...) \
  __VA_ARGS__                    \
  constexpr char name[] = #__VA_ARGS__;
#define NOINLINE __attribute__((noinline))

// clang-format off
SHARED_SOURCE(kControlFlow,
  struct Mixed { float a; signed char b; double c; short d[3]; };
  NOINLINE Mixed step(Mixed m, int n, short* extra) {
    m.d[n % 3] += *extra;
    m.b -= n % 5;
    *extra = 1;
    return m;
  }
  NOINLINE int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
  NOINLINE int triple(int n) { return 3 * n; }
  NOINLINE int negate(int n) { return -n; }
  int work(int n) {
    int local[16];
    for (int i = 0; i < 16; ++i) local[i] = i * n;
    int total = 0;
    for (int i = 0; i < n % 23; ++i) {
      switch ((n + i) % 7) {
        case 0: total += local[(total & 0xFF) % 16]; break;
        case 1: local[i % 16] ^= total; continue;
        case 2: total -= fibonacci(i % 9); break;
        case 3: if (total % 5 == 1) return total; break;
        case 4: total += (n & 1 ? triple : negate)(i); break;
        default: total += 11;
      }
      ++total;
    }
    short extra = n;
    const Mixed m = step({1.5f, 2, 3.0, {4, 5, 6}}, n, &extra);
    return total + int(m.a * 2 + m.c) + m.b + m.d[0] - m.d[1] + 2 * m.d[2] + extra;
  }
)
// clang-format on

TEST_F(Kernels, DivergentLoopsCallsAndLocalArrays) {
  const CUfunction k = kernel("#define NOINLINE __noinline__\n" + std::string(kControlFlow) +
                              "KERNEL k(int* out) { out[index()] = work(index()); }");
  const CUdeviceptr out = allocate(4 * 300);
  EXPECT_OK(run(k, {3, 100}, out));
  const std::vector<int> results = download<int>(out, 300);
  for (int i = 0; i < 300; ++i) ASSERT_EQ(results[i], work(i)) << i;
}

TEST_F(Kernels, ThreeDimensionalIndices) {
  const CUfunction k = kernel(R"(KERNEL k(u32* out) {
    const u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const u32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    u32 lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    out[block * 105 + thread] = lane;
  })");
  CUdeviceptr out = allocate(4 * 24 * 105);
  void* arguments[] = {&out};
  EXPECT_OK(cuLaunchKernel(k, 2, 3, 4, 3, 5, 7, 0, nullptr, arguments, nullptr));
  const std::vector<uint32_t> lanes = download(out, 24 * 105);
  for (size_t i = 0; i < lanes.size(); ++i) ASSERT_EQ(lanes[i], i % 105 % 32) << i;
}

TEST_F(Kernels, BlockScanAfterDivergence) {
  const CUfunction k = kernel(R"(KERNEL k(u32* data) {
    extern __shared__ u32 totals[];
    u32 value = data[index()];
    while (value > 10) value = value % 2 ? value - 7 : value / 2;
    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    for (u32 d = 1; d < 32; d *= 2) {
      const u32 other = __shfl_up_sync(~0u, value, d);
      if (lane >= d) value += other;
    }
    if (lane == 31) totals[warp] = value;
    __syncthreads();
    for (u32 w = 0; w < warp; ++w) value += totals[w];
    data[index()] = value;
  })");
  std::vector<uint32_t> values(512);
  std::iota(values.begin(), values.end(), 0);
  const CUdeviceptr data = upload(values);
  EXPECT_OK(run(k, {2, 256, nullptr, 32}, data));
  for (uint32_t& value : values) {
    while (value > 10) value = value % 2 ? value - 7 : value / 2;
  }
  for (auto at = values.begin(); at != values.end(); at += 256) std::partial_sum(at, at + 256, at);
  EXPECT_EQ(download(data, 512), values);
}

TEST_F(Kernels, WarpCollectives) {
  const CUfunction k = kernel(R"(KERNEL k(u32* out) {
    const u32 lane = threadIdx.x % 32;
    out += 12 * threadIdx.x;
    int same;
    out[0] = __shfl_down_sync(~0u, lane, 3, 8);
    out[1] = __shfl_xor_sync(~0u, lane, 5);
    out[2] = __shfl_sync(~0u, lane, 2, 16);
    out[3] = __ballot_sync(~0u, lane % 4 == 1);
    out[4] = __match_any_sync(~0u, u64(lane % 4) << 40);
    out[5] = __match_all_sync(~0u, threadIdx.x / 40, &same) + 2 * same;
    out[6] = __any_sync(~0u, lane == 9) + 2 * __all_sync(~0u, lane < 31);
    if (lane % 2) out[7] = __shfl_sync(0xAAAAAAAA, lane, 7);
    else out[7] = __ballot_sync(0x55555555, lane < 8);
    out[8] = __syncthreads_count(lane < 5);
    out[9] = __syncthreads_or(threadIdx.x == 63) + 2 * __syncthreads_and(threadIdx.x > 0);
  #if __CUDA_ARCH__ >= 800
    out[10] = __reduce_add_sync(~0u, lane) + __reduce_min_sync(~0u, int(lane) - 6);
  #else
    out[10] = lane - 6 * (lane == 0);
    for (int d = 16; d > 0; d /= 2) out[10] += __shfl_xor_sync(~0u, out[10], d);
  #endif
    if (lane >= 20) return;
    out[11] = __ballot_sync(~0u, true);
  })");
  using Row = std::array<uint32_t, 12>;
  const CUdeviceptr out = allocate(64 * sizeof(Row));
  EXPECT_OK(run(k, {1, 64}, out));
  const std::vector<Row> rows = download<Row>(out, 64);
  for (uint32_t thread = 0; thread < 64; ++thread) {
    const uint32_t lane = thread % 32;
    const Row expected = {lane % 8 < 5 ? lane + 3 : lane,
                          lane ^ 5,
                          lane / 16 * 16 + 2,
                          0x22222222,
                          0x11111111u << lane % 4,
                          thread < 32 ? 1u : 0u,
                          1,
                          lane % 2 ? 7u : 0x55u,
                          10,
                          1,
                          490,
                          lane < 20 ? 0xFFFFF : kPoison};
    EXPECT_EQ(rows[thread], expected) << thread;
  }
}

TEST_F(Kernels, Atomics) {
  const CUfunction k = kernel(R"(KERNEL k(u64* out) {
    __shared__ u32 local_count;
    if (threadIdx.x == 0) local_count = 0;
    __syncthreads();
    const u32 i = index();
    atomicAdd(&local_count, 1);
    atomicAdd(out, u64(i) << 32);
    atomicMin((i64*)out + 1, -i64(i));
    atomicMax((u32*)(out + 2), 0u - i);
    atomicOr((u32*)(out + 3), 1u << i % 20);
    atomicXor(out + 4, u64(i + 1));
    atomicInc((u32*)(out + 5), 6);
    atomicDec((u32*)(out + 6), 6);
    atomicAdd((float*)(out + 7), 0.5f);
    atomicAdd((double*)(out + 8), 0.25);
    unsigned short* half = (unsigned short*)(out + 9) + 1;
    for (unsigned short seen = 0, old; (old = atomicCAS(half, seen, seen + 1)) != seen;) seen = old;
    __syncthreads();
    if (threadIdx.x == 0) atomicExch(out + 10, local_count);
  })");
  const CUdeviceptr out = upload(std::vector<uint64_t>(11));
  EXPECT_OK(run(k, {4, 50}, out));
  const std::vector<uint64_t> expected = {19900ull << 32,
                                          0 - 199ull,
                                          0xFFFFFFFF,
                                          0xFFFFF,
                                          200,
                                          200 % 7,
                                          7 - 200 % 7,
                                          std::bit_cast<uint32_t>(100.0f),
                                          std::bit_cast<uint64_t>(50.0),
                                          200 << 16,
                                          50};
  EXPECT_EQ(download<uint64_t>(out, 11), expected);
}

TEST_F(Kernels, LanesAndWarpsMayWaitForEachOther) {
  const CUfunction k = kernel(R"(KERNEL k(u32* out) {
    __shared__ volatile u32 turn;
    if (threadIdx.x == 0) turn = 39;
    __syncthreads();
    while (turn != threadIdx.x) {}
    *out = *out * 3 + threadIdx.x;
    __threadfence_block();
    turn = threadIdx.x - 1;
  })");
  const CUdeviceptr out = upload<uint32_t>({0});
  EXPECT_OK(run(k, {1, 40}, out));
  uint32_t expected = 0;
  for (int thread = 39; thread >= 0; --thread) expected = expected * 3 + thread;
  EXPECT_EQ(word_at(out), expected);
}

TEST_F(Kernels, ModuleVariablesVectorsAndTheLargestParameter) {
  const CUmodule module = load(compile(R"(
    __constant__ int weights[3] = {1, 20, 300};
    __device__ int offsets[2] = {5, 6};
    __device__ int* second = offsets + 1;
    struct Table { u32 words[8187]; };
    __noinline__ u32 through_pointer(const u32* words, u32 i) { return words[i]; }
    KERNEL k(const int4* __restrict__ in, int4* out, const __grid_constant__ Table table) {
      const int4 v = in[index()];
      out[index()] = {v.w * weights[index()], v.z + *second, int(table.words[v.y]),
                      int(through_pointer(table.words, v.x))};
    })"));
  CUdeviceptr offsets = 0;
  size_t bytes = 0;
  EXPECT_OK(cuModuleGetGlobal(&offsets, &bytes, module, "offsets"));
  EXPECT_EQ(bytes, 8u);
  EXPECT_EQ(download<int>(offsets, 2), (std::vector{5, 6}));
  EXPECT_OK(cuMemsetD32(offsets + 4, 1000, 1));

  std::array<uint32_t, 8187> table;
  std::iota(table.begin(), table.end(), 10000);
  const CUdeviceptr out = allocate(32);
  EXPECT_OK(
      run(function(module, "k"), {1, 2}, upload<int>({0, 1, 2, 3, 8186, 8000, 6, 7}), out, table));
  EXPECT_EQ(download<int>(out, 8), (std::vector{3, 1002, 10001, 10000, 140, 1006, 18000, 18186}));
}

TEST_F(Kernels, Printf) {
  const CUfunction k =
      kernel(R"(KERNEL k(int n) { printf("%d%% %.2f %s %llx\n", n, n / 8.f, "ok", 1ull << 40); })");
  testing::internal::CaptureStdout();
  EXPECT_OK(run(k, {}, -2));
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "-2% -0.25 ok 10000000000\n");
}

TEST_F(Kernels, BlockAndWarpOrderFollowsTheSeed) {
  const CUfunction k = kernel(R"(KERNEL k(u32* order, u32* count) {
    if (threadIdx.x % 32 == 0) order[atomicAdd(count, 1)] = index();
  })");
  const auto order = [&](uint64_t seed, Shape shape) {
    const CUdeviceptr out = allocate(4 * 16);
    rpsim_set_seed(seed);
    EXPECT_OK(run(k, shape, out, upload<uint32_t>({0})));
    return download(out, 16);
  };
  for (const Shape shape : {Shape{16, 32}, Shape{1, 512}}) {
    EXPECT_EQ(order(1, shape), order(1, shape));
    EXPECT_NE(order(1, shape), order(2, shape));
  }
}

}  // namespace
}  // namespace reprise::sim
