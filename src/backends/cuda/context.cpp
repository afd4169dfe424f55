#include "backends/cuda/context.h"

#include <pthread.h>

namespace reprise::cuda {
namespace {

constinit std::atomic<bool> forked = false;

}  // namespace

bool is_forked() { return forked.load(std::memory_order_relaxed); }

PrimaryContext::PrimaryContext(CUdevice device) {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { forked.store(true, std::memory_order_relaxed); });
  RP_CUDA(cuDevicePrimaryCtxRetain, &context_, device);
  RP_CUDA(cuCtxGetId, context_, &id_);
}

// A context that is started again after a reset has its old handle and a new id.
// NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded by now.
bool PrimaryContext::is_lost() const noexcept {
  if (is_known_lost()) return true;
  unsigned long long id = id_;
  const CUresult result = driver().cuCtxGetId(context_, &id);
  if (id != id_ || result == CUDA_ERROR_CONTEXT_IS_DESTROYED ||
      result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_DEINITIALIZED) {
    is_lost_ = true;
  }
  return is_lost_;
}

Scope::Scope(const PrimaryContext& context, bool asks_driver) {
  if (asks_driver ? context.is_lost() : context.is_known_lost()) [[unlikely]] {
    fail(RP_ERROR_DEVICE, is_forked()
                              ? "CUDA does not survive a fork; start the process afresh instead"
                              : "the device was reset, which destroyed all that Reprise had on it");
  }
  check(enter(context.get()), "cuCtxPushCurrent");
}

Scope::Scope(const PrimaryContext& context, std::nothrow_t) noexcept {
  if (!context.is_lost()) enter(context.get());
}

// NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded by now.
CUresult Scope::enter(CUcontext context) noexcept {
  const CUresult result = driver().cuCtxPushCurrent(context);
  is_entered_ = result == CUDA_SUCCESS;
  is_relaxed_ = is_entered_ && driver().cuThreadExchangeStreamCaptureMode(&mode_) == CUDA_SUCCESS;
  return result;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded by now.
Scope::~Scope() {
  if (is_relaxed_) driver().cuThreadExchangeStreamCaptureMode(&mode_);
  CUcontext popped = nullptr;
  if (is_entered_) driver().cuCtxPopCurrent(&popped);
}

}  // namespace reprise::cuda
