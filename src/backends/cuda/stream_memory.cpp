#include "backends/cuda/stream_memory.h"

namespace reprise::cuda {

std::byte* StreamMemory::allocate(int64_t bytes) {
  CUdeviceptr memory = 0;
  const CUresult result = driver().cuMemAlloc(&memory, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  check(result, "cuMemAlloc");
  return reinterpret_cast<std::byte*>(memory);
}

// cuMemFree usually waits for the whole device, but does not promise to.
// NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded by now.
void StreamMemory::free(std::byte* memory) noexcept {
  if (stream_.try_drain()) {
    driver().cuMemFree(device_address(memory));
  } else {
    const std::lock_guard lock(mutex_);
    parked_.push_back(device_address(memory));
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded by now.
void StreamMemory::free_parked() noexcept {
  const std::lock_guard lock(mutex_);
  for (const CUdeviceptr memory : parked_) driver().cuMemFree(memory);
  parked_.clear();
}

}  // namespace reprise::cuda
