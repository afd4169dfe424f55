// A chain of small kernels, at widths and addresses that change with every replay.
#include <algorithm>

#include <nvrtc.h>

#include "harness.h"

namespace gpu_bench {
namespace {

constexpr int kKernels = 100;
constexpr int kShapes = 16;
constexpr uint32_t kStride = 4096;
constexpr uint32_t width_of(int shape) { return 1024 + 192 * shape; }

// The same kernel as a CUDA programmer would write it.
CUfunction load_handwritten() {
  constexpr const char* kSource = R"(
extern "C" __global__ void step(unsigned* x, unsigned width) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < width) x[i] = 3 * x[i] + 1;
})";
  // NVRTC's cache uses private parts of the driver, which the simulated one lacks.
  const char* option = "--no-cache";
  nvrtcProgram program = nullptr;
  size_t size = 0;
  if (nvrtcCreateProgram(&program, kSource, "step", 0, nullptr, nullptr) != NVRTC_SUCCESS ||
      nvrtcCompileProgram(program, 1, &option) != NVRTC_SUCCESS ||
      nvrtcGetPTXSize(program, &size) != NVRTC_SUCCESS) {
    throw std::runtime_error("NVRTC cannot compile the baseline's kernel");
  }
  std::string ptx(size, '\0');
  nvrtcGetPTX(program, ptx.data());
  nvrtcDestroyProgram(&program);
  // The host's NVRTC may be of a later minor release than its driver.
  const size_t version = ptx.find(".version");
  ptx.replace(version, ptx.find('\n', version) - version, ".version 9.0");
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  check(cuModuleLoadData(&module, ptx.c_str()));
  check(cuModuleGetFunction(&function, module, "step"));
  return function;
}

class Chain {
 public:
  explicit Chain(Harness& harness) : harness_(harness), stream_(harness.stream) {
    const rp::Buffer arena = stream_.fill(stream_.create(RP_U32, kShapes * kStride), 0);
    for (int shape = 0; shape < kShapes; ++shape) {
      views_.push_back(stream_.view(arena, shape * kStride, width_of(shape)));
      addresses_.push_back(harness.address(views_.back()));
    }
  }

  // Checks one run of `call`, which takes a shape, and then times it.
  double time(const std::string& name, const std::function<void(int)>& call) {
    stream_.fill(views_[kMiddle], 0);
    call(kMiddle);
    uint32_t expected = 0;
    for (int i = 0; i < kKernels; ++i) expected = 3 * expected + 1;
    const std::vector<uint32_t> result = stream_.read<uint32_t>(views_[kMiddle]);
    harness_.require(std::ranges::count(result, expected) == std::ssize(result), name);
    return harness_.time(harness_.options.replays, [&](int i) { call(i % kShapes); });
  }

  double time_replay(rp::Stream& stream, uint32_t disabled_passes) {
    stream.freeze_start({{"x", views_[0]}});
    for (int i = 0; i < kKernels; ++i) stream.launch(kernel_, {views_[0]});
    const rp::Recording recording = stream.freeze_stop({}, disabled_passes);
    return time("a replay", [&](int shape) {
      const rp_value input = rp_value_buffer(views_[shape].get());
      rp::check(rp_freeze_replay(stream.get(), recording.get(), &input, 1, nullptr, 0, nullptr));
    });
  }

  double time_plain_launches() {
    return time("plain launches", [&](int shape) { launch_all(shape); });
  }

  // It cannot change its shape, so it keeps the middle one.
  double time_static_graph() {
    CUgraphExec exec = instantiate();
    const double seconds =
        time("the static graph", [&](int) { check(cuGraphLaunch(exec, harness_.native)); });
    check(cuGraphExecDestroy(exec));
    return seconds;
  }

  double time_recapture() {
    CUgraphExec exec = instantiate();
    const double seconds = time("re-capture", [&](int shape) {
      CUgraph graph = capture(shape);
      CUgraphExecUpdateResultInfo info;
      check(cuGraphExecUpdate(exec, graph, &info));
      check(cuGraphDestroy(graph));
      check(cuGraphLaunch(exec, harness_.native));
    });
    check(cuGraphExecDestroy(exec));
    return seconds;
  }

 private:
  static constexpr int kMiddle = kShapes / 2;

  void launch_all(int shape) {
    constexpr uint32_t kThreads = 256;
    uint32_t width = width_of(shape);
    void* parameters[] = {&addresses_[shape], &width};
    for (int i = 0; i < kKernels; ++i) {
      check(cuLaunchKernel(handwritten_, (width + kThreads - 1) / kThreads, 1, 1, kThreads, 1, 1, 0,
                           harness_.native, parameters, nullptr));
    }
  }

  CUgraph capture(int shape) {
    check(cuStreamBeginCapture(harness_.native, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    launch_all(shape);
    CUgraph graph = nullptr;
    check(cuStreamEndCapture(harness_.native, &graph));
    return graph;
  }

  CUgraphExec instantiate() {
    CUgraph graph = capture(kMiddle);
    CUgraphExec exec = nullptr;
    check(cuGraphInstantiate(&exec, graph, 0));
    check(cuGraphDestroy(graph));
    return exec;
  }

  Harness& harness_;
  rp::Stream& stream_;
  rp::Kernel kernel_{harness_.device, "void step(uint32_t& x) { x = 3 * x + 1; }", "step"};
  CUfunction handwritten_ = load_handwritten();
  std::vector<rp::Buffer> views_;
  std::vector<CUdeviceptr> addresses_;
};

}  // namespace

void time_launches(Harness& harness) {
  constexpr uint32_t kFusion = RP_PASS_FUSE_CHAINS | RP_PASS_MERGE_LAUNCHES;
  Chain chain(harness);
  rp::Stream plain_stream = harness.open_stream(/*plain_launches=*/true);
  const double graph = chain.time_static_graph();
  const double plain = chain.time_plain_launches();
  const double unfused = chain.time_replay(harness.stream, kFusion);

  harness.heading("100 small kernels");
  harness.row("Replay, fusion off", unfused, "Static graph", graph, 1 / 1.2);
  harness.row("Replay, fusion off", unfused, "Plain launches", plain, 3);
  harness.row("Replay, fusion off", unfused, "Re-capture, cuGraphExecUpdate",
              chain.time_recapture());
  harness.row("Replay as launches, fusion off", chain.time_replay(plain_stream, kFusion),
              "Plain launches", plain);
  harness.row("Replay", chain.time_replay(harness.stream, 0), "Static graph", graph);
}

}  // namespace gpu_bench
