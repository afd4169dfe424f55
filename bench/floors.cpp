// Google Benchmark cases that set replays beside what the machine can do without Reprise.
#include <algorithm>
#include <cmath>

#include <benchmark/benchmark.h>
#include <tbb/global_control.h>

#include <reprise/call.hpp>

#include "bare_chain.h"
#include "chains.h"
#include "native_loop.h"

namespace bench {
namespace {

constexpr int64_t kNarrow = 16;
constexpr int64_t kWide = 4 << 20;
constexpr float kStart = 0.25F;

void finish(benchmark::State& state, const std::vector<float>& result, float expected) {
  if (result.empty() || !std::ranges::all_of(result, [&](float y) { return y == expected; })) {
    state.SkipWithError("wrong result");
  }
  state.SetItemsProcessed(state.iterations());
}

float chain_result() {
  float x = kStart;
  for (int i = 0; i < kChainLength; ++i) x = std::fma(x, kScale, kShift);
  return x;
}

template <uint32_t kDisabledPasses>
const rp::Recording& shared_chain() {
  static const rp::Recording recording = [] {
    rp::Stream stream;
    return record_chain(stream, kChainLength, kDisabledPasses);
  }();
  return recording;
}

// Each thread has its own stream and input.
void replay_chain(benchmark::State& state, const rp::Recording& (*shared)()) {
  const rp::Recording& recording = shared();
  rp::Stream stream;
  const rp::Buffer x = stream.from_host(std::vector<float>(kNarrow, kStart));
  const rp_value input = rp_value_buffer(x.get());
  rp_buffer* y = nullptr;
  for ([[maybe_unused]] auto iteration : state) {
    rp_buffer_release(y);
    rp::check(rp_freeze_replay(stream.get(), recording.get(), &input, 1, &y, 1, nullptr));
  }
  finish(state, stream.read<float>(rp::Buffer(y)), chain_result());
}

void bare_loop(benchmark::State& state) {
  const std::vector<float> x(kNarrow, kStart);
  std::vector<float> y(kNarrow);
  const std::function<void()> run = bare_chain(shared_chain<RP_PASS_ALL>(), x, y);
  for ([[maybe_unused]] auto iteration : state) run();
  finish(state, y, chain_result());
}

// It has as many calls as the chain has kernels, and each has the arguments of one.
const rp::Recording& shared_calls() {
  static const rp::Recording recording = [] {
    rp::register_call("bench.nothing", [](const rp::CallFrame&) {});
    rp::Stream stream;
    const rp::Buffer x = stream.from_host(std::vector<float>(3));
    const rp::Buffer y = stream.from_host(std::vector<float>(3));
    stream.freeze_start({{"x", x}, {"y", y}});
    for (int i = 0; i < kChainLength; ++i) {
      rp::call(stream, "bench.nothing", {x, kScale, kShift, rp::update(y)});
    }
    return stream.freeze_stop({});
  }();
  return recording;
}

void empty_calls(benchmark::State& state) {
  const rp::Recording& recording = shared_calls();
  rp::Stream stream;
  const rp::Buffer x = stream.from_host(std::vector<float>(kNarrow));
  const rp::Buffer y = stream.from_host(std::vector<float>(kNarrow, kStart));
  const rp_value inputs[] = {rp_value_buffer(x.get()), rp_value_buffer(y.get())};
  for ([[maybe_unused]] auto iteration : state) {
    rp::check(rp_freeze_replay(stream.get(), recording.get(), inputs, 2, nullptr, 0, nullptr));
  }
  finish(state, stream.read<float>(y), kStart);
}

// Both sides work on the library's buffers, so that they have the same kind of pages.
struct Axpy {
  rp::Stream stream;
  rp::Buffer x = stream.fill(stream.create(RP_F32, kWide), 0.5F);
  rp::Buffer y = stream.fill(stream.create(RP_F32, kWide), 0.0F);

  float* data(const rp::Buffer& buffer) {
    void* address = nullptr;
    rp::check(rp_buffer_data(stream.get(), buffer.get(), &address));
    return static_cast<float*>(address);
  }

  void time(benchmark::State& state, const auto& add_one) {
    add_one();
    for ([[maybe_unused]] auto iteration : state) add_one();
    finish(state, stream.read<float>(y), float(state.iterations() + 1));
  }
};

void axpy_replay(benchmark::State& state) {
  rp::check(rp_set_thread_count(int32_t(state.range(0))));
  Axpy axpy;
  rp::Stream& stream = axpy.stream;
  const rp::Kernel kernel(stream.device(), "void axpy(float a, float x, float& y) { y += a * x; }",
                          "axpy");
  stream.launch(kernel, stream.freeze_start({{"a", 0.0F}, {"x", axpy.x}, {"y", axpy.y}}));
  const rp::Recording recording = stream.freeze_stop({});
  axpy.time(state, [&] { stream.replay(recording, {2.0F, axpy.x, axpy.y}); });
}

void axpy_native(benchmark::State& state) {
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism, state.range(0));
  Axpy axpy;
  axpy.time(state, [x = axpy.data(axpy.x), y = axpy.data(axpy.y)] { native_axpy(2, x, y, kWide); });
}

BENCHMARK(bare_loop)->UseRealTime();
BENCHMARK_CAPTURE(replay_chain, unfused, shared_chain<RP_PASS_ALL>)->UseRealTime();
BENCHMARK_CAPTURE(replay_chain, fused, shared_chain<0>)->UseRealTime()->Threads(1)->Threads(2);
BENCHMARK(empty_calls)->UseRealTime();
BENCHMARK(axpy_replay)->UseRealTime()->Arg(1)->Arg(2);
BENCHMARK(axpy_native)->UseRealTime()->Arg(1)->Arg(2);

}  // namespace
}  // namespace bench

BENCHMARK_MAIN();
