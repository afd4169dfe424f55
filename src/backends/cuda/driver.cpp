#include "backends/cuda/driver.h"

#include <chrono>
#include <thread>

#include "backends/cancellation.h"
#include "backends/cuda/libraries.h"

namespace reprise::cuda {
namespace {

// Nothing can interrupt the driver's own waits. This spins, as they do, until a pause is too short
// to matter.
template <class Handle>
void poll_until_ready(CUresult (*query)(Handle), Handle handle, const char* name) {
  if (!Cancellation::is_possible()) return;
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kLongestSpin(10);
  constexpr std::chrono::microseconds kPause(100);
  const Clock::time_point spin_end = Clock::now() + kLongestSpin;
  CUresult result = CUDA_SUCCESS;
  while ((result = attempt(query, handle)) == CUDA_ERROR_NOT_READY) {
    Cancellation::current().check();
    if (Clock::now() > spin_end) std::this_thread::sleep_for(kPause);
  }
  cuda::check(result, name);
}

}  // namespace

const Driver& driver() {
  static const Driver instance;
  return instance;
}

FoundLibrary find_driver() {
  RP_CUDA(cuInit, 0);
  int version = 0;
  RP_CUDA(cuDriverGetVersion, &version);
  if (version / 1000 < CUDA_VERSION / 1000) {
    fail(RP_ERROR_UNAVAILABLE, "the driver is for CUDA ", version / 1000, " but CUDA ",
         CUDA_VERSION / 1000, " is needed. Install version 580 or later");
  }
  return {file_that_holds(reinterpret_cast<void*>(driver().cuInit)),
          absl::StrCat("CUDA ", version / 1000, ".", version % 1000 / 10)};
}

int count_gpus() try {
  find_driver();
  int count = 0;
  RP_CUDA(cuDeviceGetCount, &count);
  return count;
} catch (const Error&) {
  return 0;
}

std::string error_text(CUresult result) {
  // The stub has no error texts either.
  if (result == CUDA_ERROR_STUB_LIBRARY) return "libcuda.so.1 is the toolkit's stub, not a driver";
  const char* name = nullptr;
  const char* description = nullptr;
  driver().cuGetErrorName(result, &name);
  driver().cuGetErrorString(result, &description);
  if (name == nullptr || description == nullptr) return absl::StrCat("CUDA error ", int{result});
  return absl::StrCat(description, " (", name, ")");
}

void fail_call(CUresult result, const char* function) {
  fail(result == CUDA_ERROR_OUT_OF_MEMORY ? RP_ERROR_OUT_OF_MEMORY : RP_ERROR_DEVICE, function,
       " failed: ", error_text(result));
}

void launch(const CUDA_KERNEL_NODE_PARAMS& call, CUstream stream) {
  RP_CUDA(cuLaunchKernel, call.func, call.gridDimX, call.gridDimY, call.gridDimZ, call.blockDimX,
          call.blockDimY, call.blockDimZ, call.sharedMemBytes, stream, call.kernelParams, nullptr);
}

// If both fail the context is broken, and its work will never run.
// NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded by now.
void drain(CUstream stream) noexcept {
  if (driver().cuStreamSynchronize(stream) != CUDA_SUCCESS) driver().cuCtxSynchronize();
}

void await(CUstream stream) {
  poll_until_ready(driver().cuStreamQuery, stream, "cuStreamQuery");
  RP_CUDA(cuStreamSynchronize, stream);
}

void await(CUevent event) {
  poll_until_ready(driver().cuEventQuery, event, "cuEventQuery");
  RP_CUDA(cuEventSynchronize, event);
}

}  // namespace reprise::cuda
