#include "backends/cuda/aten.h"

#include <mutex>
#include <optional>
#include <set>

#include "backends/aten_call.h"
#include "backends/cuda/torch_pool.h"

namespace reprise::cuda {
namespace {

// From torch/csrc/inductor/aoti_torch/c/shim.h.
class TorchStreams {
 public:
  using Guard = std::unique_ptr<void, int32_t (*)(void*)>;

  static const TorchStreams& get() {
    static const TorchStreams instance;
    return instance;
  }

  CUstream current(int device) const {
    void* stream = nullptr;
    expect_success(current_(device, &stream));
    return static_cast<CUstream>(stream);
  }

  // Until the result is destroyed.
  Guard make_current(int device, CUstream stream) const {
    void* guard = nullptr;
    expect_success(enter_(stream == CU_STREAM_LEGACY ? nullptr : stream, device, &guard));
    return {guard, leave_};
  }

  // PyTorch sets up its allocator for its first CUDA tensor, which a C program has not made.
  void start(int device) const {
    const auto code = [&](const char* name) { return library_.find<int32_t (*)()>(name)(); };
    const auto make =
        library_.find<int32_t (*)(int64_t, const int64_t*, const int64_t*, int32_t, int32_t,
                                  int32_t, void**)>("aoti_torch_empty_strided");
    const int64_t extent = 0;
    const int64_t stride = 1;
    void* tensor = nullptr;
    expect_success(make(1, &extent, &stride, code("aoti_torch_dtype_uint8"),
                        code("aoti_torch_device_type_cuda"), device, &tensor));
    library_.find<int32_t (*)(void*)>("aoti_torch_delete_tensor_object")(tensor);
  }

 private:
  static void expect_success(int32_t status) {
    if (status != 0) fail(RP_ERROR_UNAVAILABLE, "PyTorch cannot use the GPU, as it has logged");
  }

  const SharedLibrary& library_ = libtorch_cuda();
  int32_t (*const current_)(int32_t, void**) =
      library_.find<int32_t (*)(int32_t, void**)>("aoti_torch_get_current_cuda_stream");
  int32_t (*const enter_)(void*, int32_t, void**) =
      library_.find<int32_t (*)(void*, int32_t, void**)>("aoti_torch_create_cuda_stream_guard");
  int32_t (*const leave_)(void*) =
      library_.find<int32_t (*)(void*)>("aoti_torch_delete_cuda_stream_guard");
};

// A result goes back to PyTorch as soon as its copy is queued, as the allocator reuses memory in
// the stream's order. Otherwise each capture would keep its own.
struct ReleasingFrame : rp_call_frame {
  explicit ReleasingFrame(const rp_call_frame& given) : rp_call_frame(given), outer(&given) {
    fail = [](const rp_call_frame* frame, rp_status status, const char* message) {
      return rp_call_fail(static_cast<const ReleasingFrame*>(frame)->outer, status, message);
    };
    give = [](const rp_call_frame* frame, size_t arg, const rp_call_arg* own,
              void (*release)(void*), void* owner) {
      const std::unique_ptr<void, void (*)(void*)> tensor(owner, release);
      return rp_call_return(static_cast<const ReleasingFrame*>(frame)->outer, arg, own, nullptr,
                            nullptr);
    };
  }

  const rp_call_frame* outer;
};

class CudaOperator {
 public:
  CudaOperator(const Gpu& gpu, const rp_call_frame& frame) : gpu_(gpu), device_(gpu.ordinal()) {
    streams_.start(device_);
    void* state = nullptr;
    plain_.prepare(plain_.user_data, &frame, &state);
    state_.reset(state);
  }

  rp_status run(const rp_call_frame& frame) {
    auto* const stream = static_cast<CUstream>(frame.native_stream);
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    RP_CUDA(cuStreamIsCapturing, stream, &capture);
    // The allocator may query events, and a library may set itself up for this thread.
    const Scope relaxed(gpu_.context(), false);
    // A capture of PyTorch's current stream is torch.cuda.graph's, which has a pool.
    std::optional<TorchPool::Use> use;
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE && streams_.current(device_) != stream) {
      use.emplace(keep(TorchPool::of(device_, stream)));
    }
    const TorchStreams::Guard guard = streams_.make_current(device_, stream);
    const ReleasingFrame inner(frame);
    return plain_.run(state_.get(), &inner);
  }

 private:
  TorchPool& keep(std::shared_ptr<TorchPool> pool) {
    const std::lock_guard lock(mutex_);
    return **pools_.insert(std::move(pool)).first;
  }

  const Gpu& gpu_;
  const int device_;
  const TorchStreams& streams_ = TorchStreams::get();
  const rp_call_definition plain_ = aten_definition("cuda");
  std::unique_ptr<void, void (*)(void*)> state_{nullptr, plain_.release};
  std::mutex mutex_;
  // Those that its captures use.
  std::set<std::shared_ptr<TorchPool>> pools_;
};

}  // namespace

rp_call_definition aten_on_cuda(Gpu& gpu) {
  rp_call_definition definition = aten_definition("cuda");
  definition.run = [](void* state, const rp_call_frame* frame) {
    return static_cast<CudaOperator*>(state)->run(*frame);
  };
  definition.user_data = &gpu;
  definition.prepare = [](void* user_data, const rp_call_frame* frame, void** state) -> rp_status {
    *state = new CudaOperator(*static_cast<Gpu*>(user_data), *frame);
    return RP_OK;
  };
  definition.release = [](void* state) { delete static_cast<CudaOperator*>(state); };
  return definition;
}

}  // namespace reprise::cuda
