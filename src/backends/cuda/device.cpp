#include <atomic>

#include "backends/cuda/aten.h"
#include "backends/cuda/compiler.h"
#include "backends/cuda/cublas.h"
#include "backends/cuda/cuda_backend.h"
#include "backends/cuda/ordering.h"
#include "backends/cuda/queue.h"

namespace reprise::cuda {
namespace {

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal)
      : name_(absl::StrCat("cuda:", ordinal)), gpu_(ordinal), mover_(*this, gpu_) {}

  const std::string& name() const override { return name_; }
  Backend& backend() const override { return cuda::backend(); }
  int64_t memory_bytes() const override { return gpu_.memory_bytes(); }

  Compiler& compiler() override {
    if (compiler_ == nullptr) compiler_ = &nearest_compiler(gpu_.architecture());
    return *compiler_;
  }

  std::shared_ptr<const Code> load(const std::string& binary) override {
    const Scope scope(gpu_.context());
    return gpu_.load(Image::unpack(binary));
  }

  std::shared_ptr<const Executable> prepare(
      std::shared_ptr<const Program> program,
      std::vector<std::shared_ptr<const Code>> code) override {
    const Scope scope(gpu_.context());
    return std::make_shared<const Schedule>(*this, gpu_, std::move(program), std::move(code));
  }

  std::span<const rp_call_definition> built_in_calls() const override { return built_in_calls_; }

  std::shared_ptr<Queue> open_queue(const rp_stream_options& options) override {
    return std::make_shared<CudaQueue>(gpu_, captures_, backlogs_, mover_, options);
  }

  // A range may span several mappings, so only its ends can be checked.
  void check_memory(const void* data, int64_t bytes) override {
    const Scope scope(gpu_.context());
    const auto first = reinterpret_cast<CUdeviceptr>(data);
    check_byte(first, "the memory");
    check_byte(first + bytes - 1, "the end of the memory");
  }

  void wait_for(Buffer& buffer) override {
    const Scope scope(gpu_.context());
    const Use use{&buffer, Effect::kRead};
    wait_for_uses({&use, 1});
  }

  void order(Buffer& buffer, void* after, void* native) override {
    if (native == nullptr)
      fail(RP_ERROR_ARGUMENT, "native is null; the default stream is CU_STREAM_LEGACY");
    const Scope scope(gpu_.context());
    auto* const stream = static_cast<CUstream>(native);
    const CaptureId capture = capture_of(stream);
    const Use use{&buffer, Effect::kUpdate};
    follow_uses(stream, capture, {&use, 1});
    if (after != nullptr)
      follow_stream(gpu_.context(), stream, capture, static_cast<CUstream>(after));
  }

  // The caller may count on the order of its own stream, which a move is no part of.
  void expose(Buffer& buffer) override {
    const Scope scope(gpu_.context());
    mover_.await_copy(buffer);
    expose_buffer(buffer);
  }

  BufferRef duplicate(Buffer& buffer, int64_t offset, int64_t width) override {
    return mover_.duplicate(buffer, offset, width);
  }

  void release_finished() {
    std::vector<BufferRef> buffers;
    Captures::Entries entries;
    const Scope scope(gpu_.context(), std::nothrow);
    if (!scope) return;
    try {
      backlogs_.take_buffers(buffers);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // A broken device is for its own streams to report.
    }
    captures_.collect(entries);
    mover_.retire(/*waits=*/true);
  }

 private:
  void check_byte(CUdeviceptr address, const char* subject) const {
    unsigned type = 0;
    unsigned is_managed = 0;
    int ordinal = 0;
    CUdeviceptr for_kernels = 0;
    CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
    void* values[] = {&type, &is_managed, &ordinal, &for_kernels};
    RP_CUDA(cuPointerGetAttributes, std::size(attributes), attributes, values, address);
    if (type == CU_MEMORYTYPE_DEVICE && is_managed == 0 && ordinal != gpu_.ordinal()) {
      fail(RP_ERROR_ARGUMENT, subject, " is on cuda:", ordinal, ", not on ", name_);
    }
    if (type == 0 || for_kernels != address) {
      fail(RP_ERROR_ARGUMENT, subject, " is not device, managed or pinned memory, so ", name_,
           " cannot reach it");
    }
  }

  const std::string name_;
  Gpu gpu_;
  const std::vector<rp_call_definition> built_in_calls_{matmul_definition(gpu_),
                                                        aten_on_cuda(gpu_)};
  Captures captures_;
  Backlogs backlogs_;
  Mover mover_;
  std::atomic<Compiler*> compiler_{nullptr};
};

struct OpenDevices {
  std::mutex mutex;
  std::map<int, CudaDevice> by_ordinal;
};

OpenDevices& open_devices() {
  static OpenDevices& instance = *new OpenDevices;
  return instance;
}

}  // namespace

Device& open_device(int ordinal) {
  const std::lock_guard lock(open_devices().mutex);
  return open_devices().by_ordinal.try_emplace(ordinal, ordinal).first->second;
}

void release_finished_work() {
  std::vector<CudaDevice*> devices;
  {
    const std::lock_guard lock(open_devices().mutex);
    for (auto& [ordinal, device] : open_devices().by_ordinal) devices.push_back(&device);
  }
  for (CudaDevice* device : devices) device->release_finished();
}

}  // namespace reprise::cuda
