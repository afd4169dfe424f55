// A chain of small kernels, at widths and addresses that change with every replay.
#include <array>

#include <reprise/foreign.hpp>

#include "../chains.h"
#include "graph.h"

namespace gpu_bench {
namespace {

constexpr int kKernels = 100;
constexpr int kShapes = 16;
constexpr uint32_t kStride = 4096;
constexpr uint32_t width_of(int shape) { return 1024 + 192 * shape; }

// The same kernel as a CUDA programmer would write it.
constexpr const char* kHandwritten = R"(
extern "C" __global__ void step(unsigned* x, unsigned width) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < width) x[i] = 3 * x[i] + 1;
})";

// Each shape has its own part of one arena, and uses the first width_of(shape) elements of it.
class Chain {
 public:
  explicit Chain(Harness& harness) : harness_(harness), stream_(harness.stream) {
    CUmodule module = nullptr;
    check(cuModuleLoadData(&module, ptx_.c_str()));
    check(cuModuleGetFunction(&handwritten_, module, "step"));
    for (int shape = 0; shape < kShapes; ++shape) {
      parts_.push_back(stream_.view(arena_, shape * kStride, kStride));
      views_.push_back(stream_.view(arena_, shape * kStride, width_of(shape)));
      counts_.push_back(stream_.from_host(std::vector{width_of(shape)}));
      addresses_.push_back(harness.address(views_.back()));
    }
  }

  rp::Kernel own_kernel() const {
    return {harness_.device, "void step(uint32_t& x) { x = 3 * x + 1; }", "step"};
  }
  // The very code that the baselines launch.
  rp::Kernel foreign_kernel() const {
    return rp::foreign_kernel(harness_.device, ptx_, "step",
                              {{RP_FOREIGN_IN_OUT, RP_U32}, {RP_FOREIGN_WIDTH, RP_U32}});
  }

  Timing time_replay(rp::Stream& stream, const rp::Kernel& kernel, uint32_t disabled_passes) {
    stream.freeze_start({{"x", views_[0]}});
    for (int i = 0; i < kKernels; ++i) stream.launch(kernel, {views_[0]});
    const rp::Recording recording = stream.freeze_stop({}, disabled_passes);
    const Timing timing = time([&](int shape) {
      const rp_value input = rp_value_buffer(views_[shape].get());
      rp::check(rp_freeze_replay(stream.get(), recording.get(), &input, 1, nullptr, 0, nullptr));
      return shape;
    });
    stream.wait();
    return timing;
  }

  // Only the device knows the width.
  Timing time_replay_after_count(const rp::Kernel& kernel) {
    stream_.freeze_start({{"x", parts_[0]}, {"count", counts_[0]}});
    const rp::Size count = stream_.size_from_element(counts_[0], 0, stream_.width(parts_[0]));
    const rp::Buffer counted = stream_.view(parts_[0], 0, count);
    for (int i = 0; i < kKernels; ++i) stream_.launch(kernel, {counted});
    const rp::Recording recording = stream_.freeze_stop({});
    return time([&](int shape) {
      const rp_value inputs[] = {rp_value_buffer(parts_[shape].get()),
                                 rp_value_buffer(counts_[shape].get())};
      rp::check(rp_freeze_replay(stream_.get(), recording.get(), inputs, 2, nullptr, 0, nullptr));
      return shape;
    });
  }

  Baseline plain_launches() {
    return {"Plain launches", time([&](int shape) {
              launch_all(shape);
              return shape;
            })};
  }

  // It cannot change its shape, so it keeps the middle one.
  Baseline static_graph() {
    const Graph graph(harness_.native, [&] { launch_all(kShapes / 2); });
    return {"Static graph", time([&](int) {
              graph.launch();
              return kShapes / 2;
            })};
  }

  Baseline recapture() {
    Graph graph(harness_.native, [&] { launch_all(0); });
    return {"Re-capture", time([&](int shape) {
              graph.recapture([&] { launch_all(shape); });
              graph.launch();
              return shape;
            })};
  }

 private:
  // `call` is offered each shape in turn, and returns the one that it ran. The check covers every
  // timed call, and the elements that none should have touched.
  Timing time(const std::function<int(int)>& call) {
    harness_.poison(arena_);
    std::array<int64_t, kShapes> runs{};
    const double seconds = harness_.time(kStride, [&](int i) { ++runs[call(i % kShapes)]; });
    std::vector<uint32_t> expected(kShapes * kStride, UINT32_MAX);
    for (int shape = 0; shape < kShapes; ++shape) {
      uint32_t x = UINT32_MAX;
      for (int64_t i = 0; i < runs[shape] * kKernels; ++i) x = 3 * x + 1;
      std::fill_n(expected.begin() + shape * kStride, width_of(shape), x);
    }
    return {seconds, stream_.read<uint32_t>(arena_) == expected};
  }

  void launch_all(int shape) {
    constexpr uint32_t kThreads = 256;
    uint32_t width = width_of(shape);
    void* parameters[] = {&addresses_[shape], &width};
    for (int i = 0; i < kKernels; ++i) {
      check(cuLaunchKernel(handwritten_, (width + kThreads - 1) / kThreads, 1, 1, kThreads, 1, 1, 0,
                           harness_.native, parameters, nullptr));
    }
  }

  Harness& harness_;
  rp::Stream& stream_;
  const std::string ptx_ = compile_to_ptx(kHandwritten);
  CUfunction handwritten_ = nullptr;
  const rp::Buffer arena_ = stream_.create(RP_U32, kShapes* kStride);
  std::vector<rp::Buffer> parts_;
  std::vector<rp::Buffer> views_;
  std::vector<rp::Buffer> counts_;
  std::vector<CUdeviceptr> addresses_;
};

}  // namespace

void time_launches(Harness& harness) {
  Chain chain(harness);
  const rp::Kernel kernel = chain.own_kernel();
  const Baseline graph = chain.static_graph();
  const Timing unfused = chain.time_replay(harness.stream, kernel, bench::kFusion);
  harness.row("100 kernels, unfused", unfused, graph, 1 / 1.1);
  const Baseline plain = chain.plain_launches();
  harness.row("100 kernels, unfused", unfused, plain, 3);
  harness.row("100 kernels, unfused", unfused, chain.recapture());
  harness.row("100 kernels, fused", chain.time_replay(harness.stream, kernel, 0), graph);
  rp::Stream plain_stream = harness.open_stream(/*plain_launches=*/true);
  harness.row("100 kernels, no graph", chain.time_replay(plain_stream, kernel, bench::kFusion),
              plain);
}

void time_foreign_launches(Harness& harness) {
  constexpr double kOfStaticGraph = 1 / 1.25;
  Chain chain(harness);
  const rp::Kernel kernel = chain.foreign_kernel();
  const Baseline graph = chain.static_graph();
  harness.row("100 foreign kernels", chain.time_replay(harness.stream, kernel, 0), graph,
              kOfStaticGraph);
  harness.row("100 foreign, after a count", chain.time_replay_after_count(kernel), graph,
              kOfStaticGraph);
}

}  // namespace gpu_bench
