#include "cuda/library.h"

#include <algorithm>

#include "cuda/foreign_code.h"

namespace rp::test::library {
namespace {

constexpr unsigned kThreads = 32;

// Like Reprise, it tries again when memory is short.
void succeed(const auto& driver_call) {
  CUresult result = driver_call();
  if (result == CUDA_ERROR_OUT_OF_MEMORY) result = driver_call();
  if (result == CUDA_SUCCESS) return;
  throw Error(result == CUDA_ERROR_OUT_OF_MEMORY ? RP_ERROR_OUT_OF_MEMORY : RP_ERROR_DEVICE,
              "the library's call of the driver failed");
}
#define LIBRARY_CUDA(call) succeed([&] { return call; })

// Its code goes when Reprise says that no work needs it.
struct State {
  State() = default;
  State(const State&) = delete;
  ~State() {
    if (module != nullptr) cuModuleUnload(module);
    if (side != nullptr) cuStreamDestroy(side);
    if (event != nullptr) cuEventDestroy(event);
  }

  CUmodule module = nullptr;
  CUfunction axpy = nullptr;
  CUstream side = nullptr;
  CUevent event = nullptr;
};

struct Work {
  CUdeviceptr address(size_t arg) const {
    return reinterpret_cast<CUdeviceptr>(frame.args[arg].data);
  }

  // y += a * x on a range. They are the first two arguments, in that order.
  void axpy(int64_t factor, int64_t first, int64_t end, CUstream on, unsigned cluster = 0) const {
    auto a = static_cast<int16_t>(factor);
    CUdeviceptr y = address(0) + first * sizeof(int32_t);
    CUdeviceptr x = address(1) + first * sizeof(int32_t);
    auto count = static_cast<int32_t>(end - first);
    void* parameters[] = {&a, &x, &y, &count};
    CUlaunchAttribute attribute{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    attribute.value.clusterDim = {cluster, 1, 1};
    const unsigned blocks = (count / kThreads + 1) * std::max(cluster, 1U);
    const CUlaunchConfig config{blocks, 1, 1,  kThreads,   1,
                                1,      0, on, &attribute, cluster > 0 ? 1U : 0U};
    LIBRARY_CUDA(cuLaunchKernelEx(&config, state.axpy, parameters, nullptr));
  }

  const State& state;
  const rp_call_frame& frame;
  CUstream stream = static_cast<CUstream>(frame.native_stream);
  int64_t width = frame.args[0].width;
};

void run_times(const Work& work) {
  const int64_t factor = work.frame.args[2].width;
  if (work.width == 0) return;
  LIBRARY_CUDA(cuMemsetD32Async(work.address(0), 0, work.width, work.stream));
  if (factor == kRefusedFactor) throw Error(RP_ERROR_DATA, "the factor is unlucky");
  if (factor == kThrowingFactor) throw std::runtime_error("the factor is too large");
  const int passes = work.width <= kMostForOnePass ? 1 : work.width <= kMostForTwoPasses ? 2 : 3;
  for (int i = 0; i < passes; ++i) {
    work.axpy(factor, work.width * i / passes, work.width * (i + 1) / passes, work.stream);
  }
}

void run_add_to(const Work& work) {
  for (int64_t i = 0; i < work.frame.args[2].width; ++i) work.axpy(1, 0, work.width, work.stream);
}

void run_add_in_halves(const Work& work) {
  CUstream side = work.state.side;
  const auto follow = [&](CUstream later, CUstream earlier) {
    LIBRARY_CUDA(cuEventRecord(work.state.event, earlier));
    LIBRARY_CUDA(cuStreamWaitEvent(later, work.state.event, 0));
  };
  follow(side, work.stream);
  work.axpy(1, 0, work.width / 2, work.stream);
  work.axpy(1, work.width / 2, work.width, side);
  follow(work.stream, side);
}

void run_add_in_clusters(const Work& work) {
  work.axpy(1, 0, work.width, work.stream, work.frame.args[2].width);
}

void run_hand_over(const Work& work) {
  rp_call_arg own = work.frame.args[0];
  const int64_t stride = own.strides[0];
  CUdeviceptr memory = 0;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  LIBRARY_CUDA(cuThreadExchangeStreamCaptureMode(&mode));
  LIBRARY_CUDA(cuMemAlloc(&memory, ((work.width - 1) * stride + 1) * sizeof(int32_t)));
  LIBRARY_CUDA(cuThreadExchangeStreamCaptureMode(&mode));
  ++counts.blocks_given;
  const int64_t run = stride == 1 ? work.width : 1;
  for (int64_t i = 0; i < work.width; i += run) {
    LIBRARY_CUDA(cuMemcpyDtoDAsync(memory + i * stride * sizeof(int32_t),
                                   work.address(1) + i * sizeof(int32_t), run * sizeof(int32_t),
                                   work.stream));
  }
  own.data = reinterpret_cast<void*>(memory);
  own.type = static_cast<rp_type>(work.frame.args[2].width);
  const auto release = [](void* owner) {
    EXPECT_EQ(cuMemFree(reinterpret_cast<CUdeviceptr>(owner)), CUDA_SUCCESS);
    ++counts.blocks_released;
  };
  rp_call_return(&work.frame, 0, &own, release, own.data);
}

void run_reversed(const Work& work) {
  Ints values(work.width);
  const size_t bytes = values.size() * sizeof(int32_t);
  LIBRARY_CUDA(cuStreamSynchronize(work.stream));
  LIBRARY_CUDA(cuMemcpyDtoH(values.data(), work.address(1), bytes));
  std::ranges::reverse(values);
  LIBRARY_CUDA(cuMemcpyHtoDAsync(work.address(0), values.data(), bytes, work.stream));
  LIBRARY_CUDA(cuStreamSynchronize(work.stream));
}

rp_status reporting(const rp_call_frame* frame, const auto& body) {
  try {
    body();
    return RP_OK;
  } catch (const Error& error) {
    return rp_call_fail(frame, error.status(), error.what());
  }
}

template <void (*kRun)(const Work&)>
void issue(Stream& on, const char* name, const std::vector<CallOperand>& args,
           bool runs_each_time = false) {
  rp_call_definition definition{sizeof(definition), name, 0, "cuda"};
  definition.run = [](void* state, const rp_call_frame* frame) {
    ++counts.runs;
    return reporting(frame, [&] { kRun({*static_cast<State*>(state), *frame}); });
  };
  definition.prepare = [](void*, const rp_call_frame* frame, void** made) {
    return reporting(frame, [&] {
      auto state = std::make_unique<State>();
      LIBRARY_CUDA(cuModuleLoadData(&state->module, std::string(kPtx).c_str()));
      LIBRARY_CUDA(cuModuleGetFunction(&state->axpy, state->module, "axpy"));
      if (kRun == run_add_in_halves) {
        LIBRARY_CUDA(cuStreamCreate(&state->side, CU_STREAM_NON_BLOCKING));
        LIBRARY_CUDA(cuEventCreate(&state->event, CU_EVENT_DISABLE_TIMING));
      }
      *made = state.release();
    });
  };
  definition.release = [](void* state) { delete static_cast<State*>(state); };
  definition.runs_each_time = runs_each_time;
  check(rp_call_register(&definition));
  call(on, name, args, {.takes_strides = kRun == run_hand_over});
}

}  // namespace

Buffer times(Stream& on, const Buffer& x, Size factor) {
  Buffer y = on.create(RP_I32, on.width(x));
  issue<run_times>(on, "library.times", {write(y), x, factor});
  return y;
}

void add_to(Stream& on, const Buffer& y, const Buffer& x, Size passes) {
  issue<run_add_to>(on, "library.add_to", {update(y), x, passes});
}

void add_in_halves(Stream& on, const Buffer& y, const Buffer& x) {
  issue<run_add_in_halves>(on, "library.add_in_halves", {update(y), x});
}

void add_in_clusters(Stream& on, const Buffer& y, const Buffer& x, Size blocks) {
  issue<run_add_in_clusters>(on, "library.add_in_clusters", {update(y), x, blocks});
}

void hand_over(Stream& on, const Buffer& y, const Buffer& x, rp_type type) {
  issue<run_hand_over>(on, "library.hand_over", {returned(y), x, Size(type)});
}

Buffer reversed(Stream& on, const Buffer& x, bool declared) {
  Buffer y = on.create(RP_I32, on.width(x));
  issue<run_reversed>(on, declared ? "library.reversed" : "library.undeclared", {write(y), x},
                      declared);
  return y;
}

}  // namespace rp::test::library
