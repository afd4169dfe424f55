#include "backends/cuda/gpu.h"

#include <algorithm>

#include "backends/cuda/constants.h"
#include "backends/cuda/device/abi.h"
#include "backends/cuda/embedded.h"
#include "backends/cuda/foreign.h"
#include "backends/cuda/libraries.h"
#include "backends/cuda/mechanisms.h"
#include "backends/cuda/steering.h"

namespace reprise::cuda {
namespace {

constexpr int kOldestArchitecture = 75;
// For each thread, on every supported GPU. Past it the code loads, but no launch succeeds.
constexpr int kMostLocalBytes = 512 << 10;

constexpr int kPipelineBlocksPerMultiprocessor = 2;

CUdevice find_device(int ordinal) {
  find_driver();
  int count = 0;
  RP_CUDA(cuDeviceGetCount, &count);
  if (ordinal >= count) fail(RP_ERROR_UNAVAILABLE, "the number of GPUs is ", count);
  CUdevice device = 0;
  RP_CUDA(cuDeviceGet, &device, ordinal);
  return device;
}

int64_t total_memory(CUdevice device) {
  size_t bytes = 0;
  RP_CUDA(cuDeviceTotalMem, &bytes, device);
  return static_cast<int64_t>(bytes);
}

CUdevice if_supported(CUdevice device, int architecture) {
  if (architecture < kOldestArchitecture) {
    fail(RP_ERROR_UNAVAILABLE, "it is sm_", architecture, " but sm_", kOldestArchitecture,
         " or newer is needed");
  }
  return device;
}

CUdeviceptr allocate_dummies(const PrimaryContext& context) {
  const Scope scope(context);
  CUdeviceptr dummies = 0;
  RP_CUDA(cuMemAlloc, &dummies, kDummies * sizeof(u64) + limits::kRecordBytes);
  return dummies;
}

const char* primitive_ptx(const std::string& module) {
  for (const EmbeddedFile& file : primitive_modules()) {
    if (file.name == module + ".ptx") return file.text;
  }
  fail(RP_ERROR_INTERNAL, "the module ", module, " was not built");
}

}  // namespace

Gpu::Gpu(int ordinal)
    : ordinal_(ordinal),
      device_(find_device(ordinal)),
      architecture_(10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                    attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)),
      multiprocessors_(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)),
      memory_bytes_(total_memory(device_)),
      context_(if_supported(device_, architecture_)),
      dummies_(allocate_dummies(context_)),
      completions_(context_) {}

int Gpu::attribute(CUdevice_attribute attribute) const {
  int value = 0;
  RP_CUDA(cuDeviceGetAttribute, &value, attribute, device_);
  return value;
}

Function Gpu::fit(CUfunction function, int threads, int most_resident_blocks) const {
  int resident = 0;
  RP_CUDA(cuOccupancyMaxActiveBlocksPerMultiprocessor, &resident, function, threads, 0);
  return {function, static_cast<unsigned>(threads),
          static_cast<unsigned>(multiprocessors_ * std::clamp(resident, 1, most_resident_blocks))};
}

std::shared_ptr<const CudaCode> Gpu::load(const Image& image) {
  const auto code = std::make_shared<CudaCode>(Module(context_, image));
  CUfunction function = code->module.find(image.entry.c_str());
  int local_bytes = 0;
  RP_CUDA(cuFuncGetAttribute, &local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function);
  if (local_bytes > kMostLocalBytes) {
    fail(RP_ERROR_COMPILE, "the kernel's local variables take ", local_bytes,
         " bytes but the limit is ", kMostLocalBytes);
  }
  int most_threads = 0;
  RP_CUDA(cuFuncGetAttribute, &most_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
  if (image.parameter_bytes) {
    code->entry = {function, static_cast<unsigned>(most_threads)};
    admit_foreign(*code, image, attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
    if (!image.constants.empty()) {
      code->copies = std::make_shared<ModuleCopies>(*this, image, code->most_shared_bytes);
    }
    try_steering();
  } else {
    code->entry =
        fit(function, std::min(most_threads, kPipelineThreads), kPipelineBlocksPerMultiprocessor);
  }
  return code;
}

void Gpu::try_steering() {
  const std::lock_guard lock(trying_steering_);
  if (!has_tried_steering_) can_steer_ = mechanisms().device_updates && Steering::works(*this);
  has_tried_steering_ = true;
}

bool Gpu::can_steer_in_bodies() {
  const std::lock_guard lock(trying_steering_);
  if (!can_steer_in_bodies_) can_steer_in_bodies_ = Steering::works_in_a_loop(*this);
  return *can_steer_in_bodies_;
}

Function Gpu::primitive(const std::string& module, const char* name) {
  const std::lock_guard lock(mutex_);
  const std::pair<std::string, std::string> key(module, name);
  if (const auto known = primitives_.find(key); known != primitives_.end()) return known->second;
  if (!modules_.contains(module)) {
    modules_.try_emplace(module, context_, Image{.ptx = primitive_ptx(module)});
  }
  const Function function = fit(modules_.at(module).find(name), kBlockThreads, INT_MAX);
  return primitives_[key] = function;
}

}  // namespace reprise::cuda
